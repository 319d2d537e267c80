/* The engine for ONNX Runtime's C API. hilbench/workloads/onnxruntime/native.py writes its flags. */
#include "ort_session.h"

#include <string.h>
#include <unistd.h>

#include "engine.h"
#include "ort_options.h"
#include "ort_report.h"
#include "records.h"
#include "settings.h"

static const char *const SETTINGS[] = {ORT_SETTINGS, NULL};

/* By ONNX's number for the type. Strings, bfloat16 and the later ones are left out. */
static const struct {
    ElementType type;
    size_t bytes;
} ELEMENTS[] = {
    [1] = {TYPE_FLOAT32, 4}, [2] = {TYPE_UINT8, 1}, [3] = {TYPE_INT8, 1}, [4] = {TYPE_UINT16, 2},
    [5] = {TYPE_INT16, 2}, [6] = {TYPE_INT32, 4}, [7] = {TYPE_INT64, 8}, [9] = {TYPE_BOOL, 1},
    [10] = {TYPE_FLOAT16, 2}, [11] = {TYPE_FLOAT64, 8}, [12] = {TYPE_UINT32, 4}, [13] = {TYPE_UINT64, 8},
    [14] = {TYPE_COMPLEX64, 8}, [15] = {TYPE_COMPLEX128, 16},
};

OrtSession *ort_session;
OrtAllocator *ort_allocator;
OrtPorts ort_inputs, ort_outputs;
static bool is_profiled;

const char *open_ort_session(void) {
    const char *version = open_ort();
    require_ort(ort.GetAllocatorWithDefaultOptions(&ort_allocator));
    prepare_ort_options();
    return version;
}

static OrtPorts ports_of(OrtStatus *(*get_count)(const OrtSession *, size_t *),
                         OrtStatus *(*get_name)(const OrtSession *, size_t, OrtAllocator *, char **)) {
    OrtPorts ports;
    require_ort(get_count(ort_session, &ports.count));
    ports.names = allocate(ports.count, sizeof *ports.names);
    ports.values = allocate(ports.count, sizeof *ports.values);
    for (size_t index = 0; index < ports.count; index++)
        require_ort(get_name(ort_session, index, ort_allocator, &ports.names[index]));
    return ports;
}

static OrtStatus *create_session(const char *model, const OrtSessionOptions *options) {
    OrtStatus *status = ort.CreateSession(ort_environment, model, options, &ort_session);
    if (status) return status;
    ort_inputs = ports_of(ort.SessionGetInputCount, ort.SessionGetInputName);
    ort_outputs = ports_of(ort.SessionGetOutputCount, ort.SessionGetOutputName);
    return NULL;
}

int ort_element_of(const OrtShapeInfo *info) {
    int element;
    require_ort(ort.GetTensorElementType(info, &element));
    return element;
}

static size_t row_in_table(const OrtShapeInfo *info) {
    size_t element = (size_t)ort_element_of(info);
    return element < sizeof ELEMENTS / sizeof *ELEMENTS ? element : 0;
}

size_t ort_element_bytes(const OrtShapeInfo *info) { return ELEMENTS[row_in_table(info)].bytes; }

Tensor ort_tensor_of(const char *name, const OrtShapeInfo *info) {
    size_t rank, element = row_in_table(info);
    require_ort(ort.GetDimensionsCount(info, &rank));
    if (rank > MAX_RANK) fail("tensor '%s' has more than %d dimensions", name, MAX_RANK);
    Tensor tensor = {.name = name, .type = ELEMENTS[element].type, .rank = (int)rank, .bytes = ELEMENTS[element].bytes};
    int64_t dims[MAX_RANK];
    require_ort(ort.GetDimensions(info, dims, rank));
    require_ort(ort.GetSymbolicDimensions(info, tensor.axes, rank));
    for (size_t axis = 0; axis < rank; axis++) {
        if (dims[axis] > INT32_MAX) fail("tensor '%s' is too large", name);
        tensor.dims[axis] = (int32_t)dims[axis];
        tensor.bytes *= (size_t)dims[axis];
    }
    return tensor;
}

const OrtShapeInfo *ort_declared_input(size_t input) {
    OrtTypeInfo *type;
    const OrtShapeInfo *info;
    require_ort(ort.SessionGetInputTypeInfo(ort_session, input, &type));
    require_ort(ort.CastTypeInfoToTensorInfo(type, &info));
    if (!info) fail("input '%s' is no tensor; only tensors of numbers can be fed", ort_inputs.names[input]);
    return info;
}

static Tensors describe(void) {
    /* A model that was compiled beforehand loads only with its provider. */
    if (create_session(setting("graph"), plain_ort_options()))
        require_ort(create_session(setting("graph"), requested_ort_options()));
    Tensors found = new_tensors((int)ort_inputs.count);
    for (size_t index = 0; index < ort_inputs.count; index++)
        found.items[index] = ort_tensor_of(ort_inputs.names[index], ort_declared_input(index));
    return found;
}

/* The model as it was compiled last time, or else the original, with options that will save it so. */
static const char *cached_model(OrtSessionOptions *options) {
    const char *compiled = setting("context_model") ? setting("context_model") : setting("optimized_model");
    if (!compiled) return setting("graph");
    if (access(compiled, F_OK) == 0) {
        require_ort(ort.SetSessionGraphOptimizationLevel(options, ORT_NO_OPTIMIZATION));
        return compiled;
    }
    if (setting("context_model")) {
        require_ort(ort.AddSessionConfigEntry(options, "ep.context_enable", "1"));
        require_ort(ort.AddSessionConfigEntry(options, "ep.context_file_path", compiled));
    } else {
        require_ort(ort.SetOptimizedModelFilePath(options, compiled));
        /* Otherwise it refers to the original's external weights, as if they were beside it. */
        require_ort(ort.AddSessionConfigEntry(options, "session.optimized_model_external_initializers_file_name",
                                              "compiled.data"));
    }
    return setting("graph");
}

int load_ort_session(UNUSED Tensors example, bool profiled) {
    OrtSessionOptions *options = requested_ort_options();
    is_profiled = profiled;
    if (profiled && !setting("profile")) fail("`steps` needs --profile");
    if (profiled) require_ort(ort.EnableProfiling(options, setting("profile")));
    require_ort(create_session(profiled ? setting("graph") : cached_model(options), options));
    return (int)ort_inputs.count;
}

void report_ort_session(void) {
    report_ort_placement(ort_session);
    report_ort_threads();
}

static void release_values(OrtPorts ports) {
    for (size_t index = 0; index < ports.count; index++) {
        if (ports.values[index]) ort.ReleaseValue(ports.values[index]);
        ports.values[index] = NULL;
    }
}

static void bind(Tensors example) {
    static OrtMemoryInfo *on_cpu;
    static int *elements;
    if (!on_cpu) {
        require_ort(ort.CreateCpuMemoryInfo(0, 0, &on_cpu));
        elements = allocate(ort_inputs.count, sizeof *elements);
        for (size_t index = 0; index < ort_inputs.count; index++)
            elements[index] = ort_element_of(ort_declared_input(index));
    }
    release_values(ort_inputs);
    for (size_t index = 0; index < ort_inputs.count; index++) {
        const Tensor *input = input_at(example, (int)index);
        int64_t dims[MAX_RANK];
        for (int axis = 0; axis < input->rank; axis++) dims[axis] = input->dims[axis];
        require_ort(ort.CreateTensorWithDataAsOrtValue(on_cpu, input->data, input->bytes, dims, (size_t)input->rank,
                                                       elements[index], &ort_inputs.values[index]));
    }
}

/* The library makes the outputs anew, since their sizes may differ from call to call. It makes them in the CPU's
   memory, so it returns only when the accelerator has finished. */
static int invoke(void) {
    release_values(ort_outputs);
    require_ort(ort.Run(ort_session, NULL, (OrtNames)ort_inputs.names, (const OrtValue *const *)ort_inputs.values,
                        ort_inputs.count, (OrtNames)ort_outputs.names, ort_outputs.count, ort_outputs.values));
    return 0;
}

/* Maps and sequences, which classical models end in, are left out. */
static Tensors tensor_outputs(void) {
    static Tensors found;
    if (!found.items) found = new_tensors((int)ort_outputs.count);
    found.count = 0;
    for (size_t index = 0; index < ort_outputs.count; index++) {
        int is_tensor = 0;
        OrtShapeInfo *info;
        if (ort_outputs.values[index]) require_ort(ort.IsTensor(ort_outputs.values[index], &is_tensor));
        if (!is_tensor) continue;
        require_ort(ort.GetTensorTypeAndShape(ort_outputs.values[index], &info));
        Tensor *output = &found.items[found.count++];
        *output = ort_tensor_of(ort_outputs.names[index], info);
        memset(output->axes, 0, sizeof output->axes); /* their names go with `info` */
        ort.ReleaseTensorTypeAndShapeInfo(info);
        require_ort(ort.GetTensorMutableData(ort_outputs.values[index], &output->data));
    }
    return found;
}

void finish_ort_session(void) {
    char *path;
    if (is_profiled) require_ort(ort.SessionEndProfiling(ort_session, ort_allocator, &path));
}

static const Engine SESSION = {
    .name = "onnxruntime", .settings = SETTINGS, .open = open_ort_session, .describe = describe,
    .load = load_ort_session, .report = report_ort_session, .bind = bind, .invoke = invoke,
    .outputs = tensor_outputs, .finish = finish_ort_session,
};
REGISTER_ENGINE(SESSION);
