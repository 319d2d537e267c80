/* The loaded model, which the engine for single calls shares with the one for decoders. */
#pragma once
#include <stdbool.h>

#include "ort_api.h"
#include "tensors.h"

#define ORT_SETTINGS \
    "provider", "plugin", "built_in", "unit", "nnapi_flags", "provider_key", "provider_value", "session_key", \
    "session_value", "dimension", "size", "profile", "optimized_model", "context_model"

typedef struct {
    size_t count;
    char **names;
    OrtValue **values;
} OrtPorts;

extern OrtSession *ort_session;
extern OrtAllocator *ort_allocator;
extern OrtPorts ort_inputs, ort_outputs;

/* As in engine.h. */
const char *open_ort_session(void);
int load_ort_session(Tensors example, bool profiled);
void report_ort_session(void);
void finish_ort_session(void);

const OrtShapeInfo *ort_declared_input(size_t input);
/* ONNX's number for the type. */
int ort_element_of(const OrtShapeInfo *info);
size_t ort_element_bytes(const OrtShapeInfo *info);
/* Without data. `bytes` means something only where no dimension is open. */
Tensor ort_tensor_of(const char *name, const OrtShapeInfo *info);
