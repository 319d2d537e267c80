#pragma once
#include <stddef.h>
#include <stdint.h>

typedef long time_t, off_t; /* so 4 bytes on arm and x86 */
typedef __PTRDIFF_TYPE__ ssize_t;
typedef int pid_t;
