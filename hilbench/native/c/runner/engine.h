/* What the runner needs of a runtime. Each has its engines in hilbench/workloads/RUNTIME/c/.

   An engine loads one model and keeps it until the program ends. Where it cannot go on, it calls `fail`. */
#pragma once
#include <stdbool.h>

#include "tensors.h"

typedef struct {
    const char *name;            /* as `--engine` has it */
    const char *const *settings; /* its own `--NAME VALUE` flags, up to a NULL */

    /* Finds its functions in the libraries. Returns their version. */
    const char *(*open)(void);
    /* The model's inputs, without data. This must not need an accelerator. */
    Tensors (*describe)(void);
    /* Gets the model ready for inputs shaped like the first of `inputs`, and returns how many it takes.
       This is what counts as load time. With `profiled`, the calls that follow are watched layer by layer. */
    int (*load)(Tensors inputs, bool profiled);
    /* Prints what the runtime tells of placement and threads. May be NULL. */
    void (*report)(void);
    /* Gives the model one example, whose shapes may differ from the last one's. It may come before each call. */
    void (*bind)(Tensors example);
    /* One inference, to the end of the accelerator's work. This alone is timed. Returns 0, or a status. */
    int (*invoke)(void);
    /* The outputs of the last inference. They need to last only until the next, after which it may be
       asked again. */
    Tensors (*outputs)(void);
    /* Called after the last inference of `time` and `steps`. May be NULL. */
    void (*finish)(void);
} Engine;

/* The linker gathers the engines into one table, so a new one needs no line elsewhere. */
#define REGISTER_ENGINE(engine) \
    __attribute__((used, retain, section("hilbench_engines"))) static const Engine *const registered = &engine
