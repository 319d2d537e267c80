/* Watching an interpreter go through its plan, by way of the library's telemetry hooks. */
#pragma once
#include "tflite.h"

/* From now on each step is a record `step.N`: [node, operator, ms, whether a delegate timed it]. */
void watch_steps(InterpreterOptions *options);
