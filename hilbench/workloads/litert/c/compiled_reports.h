/* What a compiled model tells of where it runs and of its layers. */
#pragma once
#include "litert.h"

/* What the engine knows by itself. */
typedef struct {
    int unit;
    bool strict;       /* the model compiled with no other unit allowed */
    bool holds_buffer; /* an input or an output lies in the unit's memory */
    size_t operators;  /* before compiling, since an NPU's compiler merges those that it takes */
} Compilation;

/* The record `placement`. */
void report_delegation(LiteRtCompiledModel *compiled, Compilation compilation);

/* These two go around an inference of a model that was compiled with `enable_profiling`. */
void start_profile(LiteRtCompiledModel *compiled);
void report_profile(void);
