/* The timed loop of the runner and of the launch timer. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int64_t calls; /* negative: until the stop file appears */
    const char *stop_file;
    double rate_hz; /* 0: back to back */
    double phase_s;
    bool poisson;
    uint64_t random_state;
} Pace;

#define UNTIL_STOPPED {.calls = -1, .stop_file = ""}

/* Takes --calls, --stop-file, --rate, --poisson and --phase; false for any other flag. */
bool take_pace_flag(Pace *pace, const char *flag, const char *value);

/* Prints a sample for each call, and looks for the stop file, at most every `report_every_ns`.
   Returns the status of the first call that fails, which is no sample, or else 0. */
int time_calls(int (*call)(void *), void *subject, Pace pace, int64_t report_every_ns);
