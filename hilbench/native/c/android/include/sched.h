#pragma once
#include <sys/types.h>

#ifdef __LP64__
#define CPU_SETSIZE 1024
#else
#define CPU_SETSIZE 32
#endif

typedef struct {
    unsigned long __bits[CPU_SETSIZE / __LONG_WIDTH__];
} cpu_set_t;

int __sched_cpucount(size_t bytes, const cpu_set_t *cpus);
#define CPU_COUNT(cpus) __sched_cpucount(sizeof(cpu_set_t), cpus)

int sched_getaffinity(pid_t thread, size_t bytes, cpu_set_t *cpus);
int sched_getcpu(void);
