/* What several engines tell the host, or find out for it. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* One layer of a profiled call, as the record `step.N`. `delegated` says that a delegate timed it itself. */
void report_step(int64_t node, const char *name, double time_ms, bool delegated);
/* A number in /proc/self/status, such as "Threads:". 0 if it cannot be read. */
double own_status(const char *label);
