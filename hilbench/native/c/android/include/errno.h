#pragma once

#define ENOENT 2
#define EINTR 4

int *__errno(void);
#define errno (*__errno())
