/* What changes between timed calls: the next example, and the state that the last call left. */
#pragma once
#include <stdbool.h>

#include "engine.h"

/* `examples` has `input_count` tensors for each. Returns whether `--cycle` or `--state` leaves anything to do. */
bool begin_feeding(const Engine *engine, Tensors examples, int input_count);
/* Binds the inputs of the next call. */
void feed_next(void);
