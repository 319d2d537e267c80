#pragma once

#define ENOENT 2
#define EINTR 4
#define EAGAIN 11
#define EEXIST 17
#define EINVAL 22
#define ERANGE 34

int *__errno(void);
#define errno (*__errno())
