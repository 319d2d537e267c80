/* What the kernel counts around a call, read between calls. The Python runner's counters.py does the same. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define UNOBSERVED (-1)

/* As `Counters` in hilbench/protocol.py. Where `calls` is 0, nothing was read. */
typedef struct {
    int64_t calls, cpu_ns, wait_ns, preemptions, sleeps, minor_faults, major_faults, core, threads, allowed_cores;
} Counters;

bool counters_are_wanted(void);
void report_counters(const Counters *counters);

/* Of calls in this process. The first comes before each call, and leaves a pause since the last one uncounted. */
void resume_counting(void);
/* The loop itself has slept until then. */
void discount_nap(int64_t until_ns);
/* Typical calls may share a reading, unless a pause follows. */
Counters count_call(int64_t start_ns, int64_t end_ns, bool pause_follows);

/* Of a child that has ended. It reaps the child, whose files in /proc last until then. */
Counters count_launch(pid_t child, int64_t call_ns);
