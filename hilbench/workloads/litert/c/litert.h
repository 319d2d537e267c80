/* The part of LiteRT's own C API (litert/c/, from 2.1.3) that the runner uses, looked up at run time. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct LiteRtEnvironment LiteRtEnvironment;
typedef struct LiteRtModel LiteRtModel;
typedef struct LiteRtSubgraph LiteRtSubgraph;
typedef struct LiteRtSignature LiteRtSignature;
typedef struct LiteRtTensor LiteRtTensor;
typedef struct LiteRtOptions LiteRtOptions;
typedef struct LiteRtCompiledModel LiteRtCompiledModel;
typedef struct LiteRtRequirements LiteRtRequirements;
typedef struct LiteRtBuffer LiteRtBuffer;

enum { LITERT_CPU = 1, LITERT_GPU = 2, LITERT_NPU = 4 };
static inline const char *unit_name(int unit) { return unit == LITERT_GPU ? "GPU" : unit == LITERT_NPU ? "NPU" : "CPU"; }

enum { LITERT_LOCK_TO_READ = 0, LITERT_LOCK_TO_WRITE = 1 };
enum { LITERT_HOST_MEMORY = 1 };
enum { LITERT_QUANTIZED_PER_TENSOR = 1 };
enum { LITERT_NOT_WHOLLY_COMPILED = 504 };

/* LiteRtEnvOption. The nesting and the 64-bit member decide where the value lies, which differs by processor. */
typedef struct {
    enum {
        LITERT_PLUGIN_FOLDER = 0, LITERT_DISPATCH_FOLDER = 1, LITERT_COMPILER_CACHE = 18,
        LITERT_RUNTIME_FOLDER = 22, LITERT_UNITS_TO_REGISTER = 24,
    } tag;
    struct {
        enum { LITERT_INTEGER = 2, LITERT_TEXT = 8 } type;
        union {
            int64_t integer;
            const char *text;
        };
    } value;
} LiteRtEnvironmentOption;

#define LITERT_MAX_RANK 8

typedef struct {
    unsigned rank : 7, has_strides : 1;
    int32_t dims[LITERT_MAX_RANK];
    uint32_t strides[LITERT_MAX_RANK];
} LiteRtLayout;

typedef struct {
    int element_type; /* TensorFlow Lite's numbers */
    LiteRtLayout layout;
} LiteRtTensorType;

typedef struct {
    float scale;
    int64_t zero_point;
} LiteRtQuantization;

/* Each is `LiteRt` and its name in the library, and returns a status. 0 is success. */
#define LITERT_FUNCTIONS(F)                                                                                         \
    F(CreateEnvironment, int, const LiteRtEnvironmentOption *, LiteRtEnvironment **)                                \
    F(GetModelSubgraph, LiteRtModel *, size_t, LiteRtSubgraph **)                                                   \
    F(GetNumSubgraphOps, LiteRtSubgraph *, size_t *)                                                                \
    F(GetNumSubgraphInputs, LiteRtSubgraph *, size_t *)                                                             \
    F(GetNumSubgraphOutputs, LiteRtSubgraph *, size_t *)                                                            \
    F(GetSubgraphInput, LiteRtSubgraph *, size_t, LiteRtTensor **)                                                  \
    F(GetSubgraphOutput, LiteRtSubgraph *, size_t, LiteRtTensor **)                                                 \
    F(GetNumModelSignatures, LiteRtModel *, size_t *)                                                               \
    F(GetModelSignature, LiteRtModel *, size_t, LiteRtSignature **)                                                 \
    F(GetSignatureSubgraph, LiteRtSignature *, LiteRtSubgraph **)                                                   \
    F(GetTensorName, LiteRtTensor *, const char **)                                                                 \
    F(GetRankedTensorType, LiteRtTensor *, LiteRtTensorType *)                                                      \
    F(GetQuantizationTypeId, LiteRtTensor *, int *)                                                                 \
    F(GetPerTensorQuantization, LiteRtTensor *, LiteRtQuantization *)                                               \
    F(CreateOptions, LiteRtOptions **)                                                                              \
    F(SetOptionsHardwareAccelerators, LiteRtOptions *, int)                                                         \
    F(CreateOpaqueOptions, const char *, void *, void (*)(void *), void **)                                         \
    F(AddOpaqueOptions, LiteRtOptions *, void *)                                                                    \
    F(CreateCompiledModel, LiteRtEnvironment *, LiteRtModel *, LiteRtOptions *, LiteRtCompiledModel **)             \
    F(CompiledModelResizeInputTensorNonStrict, LiteRtCompiledModel *, size_t, size_t, const int *, size_t)          \
    F(GetCompiledModelInputTensorLayout, LiteRtCompiledModel *, size_t, size_t, LiteRtLayout *)                     \
    F(GetCompiledModelOutputTensorLayouts, LiteRtCompiledModel *, size_t, size_t, LiteRtLayout *, bool)             \
    F(GetCompiledModelInputBufferRequirements, LiteRtCompiledModel *, size_t, size_t, LiteRtRequirements **)        \
    F(GetCompiledModelOutputBufferRequirements, LiteRtCompiledModel *, size_t, size_t, LiteRtRequirements **)       \
    F(CreateManagedTensorBufferFromRequirements, LiteRtEnvironment *, const LiteRtTensorType *,                     \
      LiteRtRequirements *, LiteRtBuffer **)                                                                        \
    F(GetTensorBufferType, LiteRtBuffer *, int *)                                                                   \
    F(GetTensorBufferPackedSize, LiteRtBuffer *, size_t *)                                                          \
    F(LockTensorBuffer, LiteRtBuffer *, void **, int)                                                               \
    F(UnlockTensorBuffer, LiteRtBuffer *)                                                                           \
    F(RunCompiledModel, LiteRtCompiledModel *, size_t, size_t, LiteRtBuffer **, size_t, LiteRtBuffer **)

#define LITERT_DECLARE(name, ...) int (*name)(__VA_ARGS__);
extern struct LiteRt {
    LITERT_FUNCTIONS(LITERT_DECLARE)
} litert;

void find_litert_functions(void);
/* Ends the program unless `status` is success. */
void litert_require(int status, const char *function);
#define LITERT(name, ...) litert_require(litert.name(__VA_ARGS__), #name)
