/* Making the delegate that the settings ask for. */
#pragma once
#include "tflite.h"

typedef struct {
    const char *name;
    Delegate *delegate; /* NULL: there is none */
} NamedDelegate;

NamedDelegate requested_delegate(void);
/* XNNPACK, for whatever else the CPU has to run. Apps get it by default, but the C API leaves it out. */
NamedDelegate default_delegate(void);
