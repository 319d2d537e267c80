#pragma once
#include <sys/resource.h>
#include <sys/types.h>

#define P_PID 1
#define WEXITED 4
#define WNOWAIT 0x01000000
#define CLD_EXITED 1

/* As far as it describes a child. */
typedef union {
    struct {
        int si_signo, si_errno, si_code;
        _Alignas(void *) pid_t si_pid;
        unsigned si_uid;
        int si_status;
    };
    char whole[128];
} siginfo_t;

int waitid(int kind, unsigned id, siginfo_t *ending, int options);
pid_t wait4(pid_t child, int *status, int options, struct rusage *usage);
