#pragma once
#include <sys/types.h>

#define CLOCK_BOOTTIME 7
#define TIMER_ABSTIME 1

struct timespec {
    time_t tv_sec;
    long tv_nsec;
};

int clock_gettime(int clock, struct timespec *now);
int clock_getres(int clock, struct timespec *resolution);
int clock_nanosleep(int clock, int flags, const struct timespec *until, struct timespec *left);
