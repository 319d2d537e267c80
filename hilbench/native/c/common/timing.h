/* The timed loop of the runner and of the launch timer. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "counters.h"

typedef struct {
    int64_t calls; /* negative: until the stop file appears */
    const char *stop_file;
    double rate_hz; /* 0: back to back */
    double phase_s;
    bool poisson;
    uint64_t random_state;
    /* In a pipeline: each call takes a byte from one FIFO, unless a slot is free, and then puts one into the next. */
    bool relayed;
    int fifo_before, fifo_after;
    int64_t free_slots;
    /* Gets each call ready, before the wait for its turn and outside its time. May be NULL. */
    void (*prepare)(void);
    /* Follows each call that is a process of its own. If NULL, this process's threads are counted. */
    Counters (*finish_launch)(int64_t call_ns);
} Pace;

#define UNTIL_STOPPED {.calls = -1, .stop_file = ""}

#define PACE_USAGE \
    "[--calls N] [--stop-file FILE] [--rate HZ [--poisson SEED] [--phase SECONDS]] [--relay FIFO FIFO SLOTS]"

/* Takes one of those flags from the front of `words`, which end in NULL. Returns how many words that was, or 0. */
int take_pace_flag(Pace *pace, char **words);

/* A call that generates says so first, and then tells of each token as soon as it is known. */
void begin_generation(int prompt_tokens, int generated_tokens);
void token_ready(void);

/* Prints a sample for each call, and looks for the stop file, at most every `report_every_ns`.
   Returns the status of the first call that fails, which is no sample, or else 0. */
int time_calls(int (*call)(void *), void *subject, Pace pace, int64_t report_every_ns);
