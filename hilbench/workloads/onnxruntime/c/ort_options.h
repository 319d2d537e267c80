/* From the runner's flags to a session's options and its execution provider. */
#pragma once
#include "ort_api.h"

/* Reads the flags, and loads the provider's plugin if it has one. */
void prepare_ort_options(void);
/* With the threads, the open dimensions' sizes, the session's keys and the provider. */
OrtSessionOptions *requested_ort_options(void);
/* For a session on the CPU that is only looked at, and so should be quick to make. */
OrtSessionOptions *plain_ort_options(void);
