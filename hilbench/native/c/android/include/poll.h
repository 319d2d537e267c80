#pragma once

#define POLLIN 1

struct pollfd {
    int fd;
    short events, revents;
};

int poll(struct pollfd *descriptors, unsigned count, int timeout_ms);
