/* The part of TensorFlow Lite's C API that the runner uses, looked up in libraries loaded at run time. */
#pragma once
#include <stddef.h>
#include <stdint.h>

typedef struct TfLiteTensor TfLiteTensor;
typedef struct Interpreter Interpreter;
typedef struct InterpreterOptions InterpreterOptions;
typedef struct Delegate Delegate;

typedef struct {
    float scale;
    int32_t zero_point;
} Quantization;

/* kTfLiteApplicationError: the graph is as it was, and can run without the delegate. */
enum { STATUS_DELEGATE_DOES_NOT_APPLY = 3 };

/* Each is `TfLite` and its name in the library. A status of 0 is success. */
#define TFLITE_FUNCTIONS(F)                                                                \
    F(const char *, Version, void)                                                         \
    F(void *, ModelCreateFromFile, const char *)                                           \
    F(InterpreterOptions *, InterpreterOptionsCreate, void)                                \
    F(void, InterpreterOptionsSetNumThreads, InterpreterOptions *, int32_t)                \
    F(void, InterpreterOptionsAddDelegate, InterpreterOptions *, Delegate *)               \
    F(Interpreter *, InterpreterCreate, const void *, const InterpreterOptions *)          \
    F(int, InterpreterResizeInputTensor, Interpreter *, int32_t, const int *, int32_t)     \
    F(int, InterpreterAllocateTensors, Interpreter *)                                      \
    F(int, InterpreterInvoke, Interpreter *)                                               \
    F(int32_t, InterpreterGetInputTensorCount, const Interpreter *)                        \
    F(int32_t, InterpreterGetOutputTensorCount, const Interpreter *)                       \
    F(TfLiteTensor *, InterpreterGetInputTensor, const Interpreter *, int32_t)             \
    F(TfLiteTensor *, InterpreterGetOutputTensor, const Interpreter *, int32_t)            \
    F(const char *, TensorName, const TfLiteTensor *)                                      \
    F(int, TensorType, const TfLiteTensor *)                                               \
    F(int32_t, TensorNumDims, const TfLiteTensor *)                                        \
    F(int32_t, TensorDim, const TfLiteTensor *, int32_t)                                   \
    F(size_t, TensorByteSize, const TfLiteTensor *)                                        \
    F(void *, TensorData, const TfLiteTensor *)                                            \
    F(Quantization, TensorQuantizationParams, const TfLiteTensor *)

#define DECLARE(result, name, ...) result (*name)(__VA_ARGS__);
extern struct TfLite {
    TFLITE_FUNCTIONS(DECLARE)
} tflite;
