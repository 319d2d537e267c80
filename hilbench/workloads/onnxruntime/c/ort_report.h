/* The records that say how a session runs. */
#pragma once
#include "ort_api.h"

void report_ort_placement(const OrtSession *session);
void report_ort_threads(void);
