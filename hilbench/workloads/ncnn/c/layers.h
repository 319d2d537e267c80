/* The layers of a loaded net: where each one runs, and how long it takes. */
#pragma once
#include "ncnn.h"

/* Prints the `placement` record. `gpu` is the name of the Vulkan device, or NULL. */
void report_ncnn_placement(Net *net, const char *gpu);
/* One inference, with a `step` record for each layer. Returns 0, or a status. */
int time_ncnn_layers(Net *net, Extractor *extractor);
