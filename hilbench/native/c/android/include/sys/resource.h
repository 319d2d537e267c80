#pragma once
#include <sys/types.h>

#define RLIMIT_NOFILE 7
#define RUSAGE_THREAD 1

struct rlimit {
    unsigned long rlim_cur, rlim_max;
};

struct timeval {
    time_t tv_sec;
    long tv_usec;
};

struct rusage {
    struct timeval ru_utime, ru_stime;
    long ru_maxrss, ru_ixrss, ru_idrss, ru_isrss, ru_minflt, ru_majflt, ru_nswap;
    long ru_inblock, ru_oublock, ru_msgsnd, ru_msgrcv, ru_nsignals, ru_nvcsw, ru_nivcsw;
};

int getrlimit(int resource, struct rlimit *limit);
int setrlimit(int resource, const struct rlimit *limit);
int getrusage(int who, struct rusage *usage);
