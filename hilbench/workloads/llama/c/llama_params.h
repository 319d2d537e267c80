/* The library's default parameters, with the runner's settings written into them. */
#pragma once
#include "llama_api.h"

/* `devices` ends in NULL, and must outlast the loading. */
OpaqueStruct llama_model_params(void **devices);
OpaqueStruct llama_context_params(int tokens, bool rewinds);
