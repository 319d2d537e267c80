/* The engine for TensorFlow Lite's classic C API, which LiteRT keeps. Its flags are benchmark_model's. */
#include <string.h>
#include <unistd.h>

#include "delegates.h"
#include "engine.h"
#include "libraries.h"
#include "records.h"
#include "settings.h"
#include "steps.h"
#include "tflite.h"

static const char *const SETTINGS[] = {
    "use_xnnpack", "xnnpack_force_fp16", "xnnpack_weight_cache_file_path",
    "use_gpu", "gpu_backend", "gpu_precision_loss_allowed", "gpu_inference_for_sustained_speed",
    "use_nnapi", "nnapi_accelerator_name", "nnapi_allow_fp16", "nnapi_execution_preference",
    "delegate_serialize_dir", "delegate_serialize_token", "external_delegate_path", "external_delegate_options",
    NULL,
};

struct TfLite tflite;
static Interpreter *interpreter;
static const char *applied_delegate;

#define FIND(result, name, ...) tflite.name = required_function("TfLite" #name, "any model: it is part of the C API");

static const char *open_api(void) {
    TFLITE_FUNCTIONS(FIND)
    return tflite.Version();
}

static void create_interpreter(const InterpreterOptions *options, const char *delegate) {
    void *model = tflite.ModelCreateFromFile(setting("graph"));
    if (!model) fail("the model cannot be read as a .tflite file");
    interpreter = tflite.InterpreterCreate(model, options);
    if (!interpreter && delegate) fail("the %s delegate refused the model, or the library cannot run it", delegate);
    if (!interpreter) fail("the library cannot run this model");
}

static Tensor as_it_is(const TfLiteTensor *own) {
    Quantization quantization = tflite.TensorQuantizationParams(own);
    Tensor tensor = {.name = tflite.TensorName(own), .type = (ElementType)tflite.TensorType(own),
                     .rank = tflite.TensorNumDims(own), .scale = quantization.scale,
                     .zero_point = quantization.zero_point, .bytes = tflite.TensorByteSize(own),
                     .data = tflite.TensorData(own)};
    if (tensor.rank < 0 || tensor.rank > MAX_RANK) fail("tensor '%s' has no shape that can be used", tensor.name);
    for (int axis = 0; axis < tensor.rank; axis++) tensor.dims[axis] = tflite.TensorDim(own, axis);
    return tensor;
}

static Tensors describe(void) {
    /* Only recent libraries tell which dimensions the model leaves open. */
    const int *(*get_signature)(const TfLiteTensor *) = optional_function("TfLiteTensorGetDimsSignature");
    create_interpreter(NULL, NULL);
    Tensors inputs = new_tensors(tflite.InterpreterGetInputTensorCount(interpreter));
    for (int index = 0; index < inputs.count; index++) {
        const TfLiteTensor *own = tflite.InterpreterGetInputTensor(interpreter, index);
        Tensor *input = &inputs.items[index];
        *input = as_it_is(own);
        const int *rank_and_dims = get_signature ? get_signature(own) : NULL;
        if (rank_and_dims && rank_and_dims[0] == input->rank)
            memcpy(input->dims, rank_and_dims + 1, (size_t)input->rank * sizeof *input->dims);
    }
    return inputs;
}

static void shape_inputs(Tensors inputs) {
    for (int index = 0; index < tflite.InterpreterGetInputTensorCount(interpreter); index++) {
        const Tensor *wanted = input_at(inputs, index);
        Tensor present = as_it_is(tflite.InterpreterGetInputTensor(interpreter, index));
        bool fits = present.rank == wanted->rank && !memcmp(present.dims, wanted->dims, sizeof present.dims);
        if (!fits && tflite.InterpreterResizeInputTensor(interpreter, index, wanted->dims, wanted->rank) != 0)
            fail("input %d cannot be given that shape", index);
    }
}

static void allocate_tensors(void) {
    if (tflite.InterpreterAllocateTensors(interpreter) != 0) fail("the model's tensors could not be allocated");
}

static int load(Tensors inputs, bool profiled) {
    /* Outside the stable API, but it lets a delegate compile once, for the shapes that will run. */
    int (*apply)(Interpreter *, Delegate *) = optional_function("TfLiteInterpreterModifyGraphWithDelegate");
    InterpreterOptions *options = tflite.InterpreterOptionsCreate();
    tflite.InterpreterOptionsSetNumThreads(options, thread_count(1));
    if (profiled) watch_steps(options);
    NamedDelegate requested = requested_delegate(), usual = default_delegate();
    if (!apply && requested.delegate) tflite.InterpreterOptionsAddDelegate(options, requested.delegate);
    if (!apply && usual.delegate) tflite.InterpreterOptionsAddDelegate(options, usual.delegate);
    const char *name = requested.delegate ? requested.name : usual.name;
    create_interpreter(options, apply ? NULL : name);
    shape_inputs(inputs);
    if (apply && requested.delegate && apply(interpreter, requested.delegate) != 0)
        fail("the %s delegate refused the model", requested.name);
    int status = apply && usual.delegate ? apply(interpreter, usual.delegate) : 0;
    if (status != 0 && status != STATUS_DELEGATE_DOES_NOT_APPLY) fail("XNNPACK refused the model: try `backend: builtin`");
    allocate_tensors();
    if (requested.delegate || (usual.delegate && status == 0)) applied_delegate = name;
    return tflite.InterpreterGetInputTensorCount(interpreter);
}

static void report(void) {
    if (applied_delegate) info_text("delegate", applied_delegate);
    info_number("threads", thread_count(1));
}

static void bind(Tensors example) {
    shape_inputs(example);
    allocate_tensors();
    for (int index = 0; index < tflite.InterpreterGetInputTensorCount(interpreter); index++) {
        Tensor own = as_it_is(tflite.InterpreterGetInputTensor(interpreter, index));
        const Tensor *input = input_of_size(example, index, own.bytes);
        /* The library gives no memory to an input that nothing reads. */
        if (own.data) memcpy(own.data, input->data, own.bytes);
    }
}

static int invoke(void) { return tflite.InterpreterInvoke(interpreter); }

static Tensors outputs(void) {
    static Tensors found;
    if (!found.items) found = new_tensors(tflite.InterpreterGetOutputTensorCount(interpreter));
    for (int index = 0; index < found.count; index++)
        found.items[index] = as_it_is(tflite.InterpreterGetOutputTensor(interpreter, index));
    return found;
}

static void finish(void) {
    const char *cache = setting("xnnpack_weight_cache_file_path");
    if (cache && access(cache, F_OK) != 0) fail("this library's XNNPACK wrote no cache");
}

static const Engine INTERPRETER = {
    "litert-interpreter", SETTINGS, open_api, describe, load, report, bind, invoke, outputs, finish,
};
REGISTER_ENGINE(INTERPRETER);
