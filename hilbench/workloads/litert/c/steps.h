/* Watching a model go through its plan. Each step is a record `step.N`: [node, operator, ms, whether a delegate timed it]. */
#pragma once
#include <stdbool.h>

#include "tflite.h"

void put_step(int64_t node, const char *name, double time_ms, bool delegated);
/* From now on an interpreter with these options reports its steps, by way of the library's telemetry hooks. */
void watch_steps(InterpreterOptions *options);
