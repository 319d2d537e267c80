/* Watching an interpreter go through its plan. */
#pragma once
#include "tflite.h"

/* From now on an interpreter with these options reports its steps, by way of the library's telemetry hooks. */
void watch_steps(InterpreterOptions *options);
