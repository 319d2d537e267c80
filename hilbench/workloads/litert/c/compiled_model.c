/* The engine for LiteRT's CompiledModel API, which is its way to the GPU and the NPU. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "compiled_reports.h"
#include "engine.h"
#include "libraries.h"
#include "litert.h"
#include "records.h"
#include "settings.h"

/* The last three can be repeated. Each value is a line of TOML for one of LiteRT's groups of options. */
static const char *const SETTINGS[] = {
    "unit", "cpu_fallback", "use_xnnpack", "library_folder", "compiler_cache",
    "cpu_option", "gpu_option", "qualcomm_option", NULL,
};

/* The main graph's inputs or its outputs. The signature has them in the same order. */
typedef struct {
    Tensors tensors;
    LiteRtBuffer **buffers;
} Side;

static LiteRtEnvironment *environment;
static LiteRtModel *model;
static LiteRtCompiledModel *compiled;
static size_t signature, operator_count;
static Side inputs, outputs;
static LiteRtBuffer *awaited_output;
static int unit;
static bool is_profiled;

static const char *open_api(void) {
    find_litert_functions();
    unit = setting_is("unit", "gpu") ? LITERT_GPU : setting_is("unit", "npu") ? LITERT_NPU : LITERT_CPU;
    const char *(*version)(void) = optional_function("TfLiteVersion");
    return version ? version() : "unknown";
}

static void create_environment(int units) {
    LiteRtEnvironmentOption options[5] = {{LITERT_UNITS_TO_REGISTER, {LITERT_INTEGER, {.integer = units}}}};
    int count = 1;
    const char *folder = setting("library_folder"), *cache = setting("compiler_cache");
    if (folder) options[count++] = (LiteRtEnvironmentOption){LITERT_RUNTIME_FOLDER, {LITERT_TEXT, {.text = folder}}};
    if (folder && units & LITERT_NPU) {
        options[count++] = (LiteRtEnvironmentOption){LITERT_PLUGIN_FOLDER, {LITERT_TEXT, {.text = folder}}};
        options[count++] = (LiteRtEnvironmentOption){LITERT_DISPATCH_FOLDER, {LITERT_TEXT, {.text = folder}}};
    }
    if (cache) options[count++] = (LiteRtEnvironmentOption){LITERT_COMPILER_CACHE, {LITERT_TEXT, {.text = cache}}};
    LITERT(CreateEnvironment, count, options, &environment);
}

static void set_shape(Tensor *tensor, const LiteRtLayout *layout) {
    if (layout->rank > LITERT_MAX_RANK) fail("tensor '%s' has no shape that can be used", tensor->name);
    tensor->rank = layout->rank;
    memcpy(tensor->dims, layout->dims, (size_t)tensor->rank * sizeof *tensor->dims);
}

static Tensor described(LiteRtTensor *own) {
    const char *name;
    LiteRtTensorType type;
    int kind;
    LiteRtQuantization quantization = {0, 0};
    LITERT(GetTensorName, own, &name);
    if (litert.GetRankedTensorType(own, &type) != 0) fail("tensor '%s' has no shape that can be used", name);
    LITERT(GetQuantizationTypeId, own, &kind);
    if (kind == LITERT_QUANTIZED_PER_TENSOR) LITERT(GetPerTensorQuantization, own, &quantization);
    /* The name is copied, since an NPU's compiler rewrites the model. */
    Tensor tensor = {.name = memcpy(allocate(strlen(name) + 1, 1), name, strlen(name)),
                     .type = (ElementType)type.element_type, .scale = quantization.scale,
                     .zero_point = (int32_t)quantization.zero_point};
    set_shape(&tensor, &type.layout);
    return tensor;
}

static Side side_of(LiteRtSubgraph *graph, int (*get_count)(LiteRtSubgraph *, size_t *),
                    int (*get_tensor)(LiteRtSubgraph *, size_t, LiteRtTensor **)) {
    size_t count;
    litert_require(get_count(graph, &count), "GetNumSubgraphInputs or Outputs");
    Side side = {new_tensors((int)count), allocate(count, sizeof *side.buffers)};
    for (size_t index = 0; index < count; index++) {
        LiteRtTensor *own;
        litert_require(get_tensor(graph, index, &own), "GetSubgraphInput or Output");
        side.tensors.items[index] = described(own);
    }
    return side;
}

/* The interpreter runs the main graph, whose signature need not be the first. */
static size_t signature_of(LiteRtSubgraph *graph) {
    size_t count;
    LITERT(GetNumModelSignatures, model, &count);
    for (size_t index = 0; index < count; index++) {
        LiteRtSignature *each;
        LiteRtSubgraph *its_graph;
        LITERT(GetModelSignature, model, index, &each);
        LITERT(GetSignatureSubgraph, each, &its_graph);
        if (its_graph == graph) return index;
    }
    if (count) fail("none of the model's signatures is for its main graph");
    return 0;
}

static void read_model(void) {
    /* In 2.1.6 this function gained an argument under the same name, and CreateModelFromFd appeared. */
    void *create = required_function("LiteRtCreateModelFromFile", "any model");
    int status = optional_function("LiteRtCreateModelFromFd")
        ? ((int (*)(LiteRtEnvironment *, const char *, LiteRtModel **))create)(environment, setting("graph"), &model)
        : ((int (*)(const char *, LiteRtModel **))create)(setting("graph"), &model);
    if (status != 0) fail("the model cannot be read as a .tflite file");
    LiteRtSubgraph *graph;
    LITERT(GetModelSubgraph, model, 0, &graph);
    LITERT(GetNumSubgraphOps, graph, &operator_count);
    signature = signature_of(graph);
    inputs = side_of(graph, litert.GetNumSubgraphInputs, litert.GetSubgraphInput);
    outputs = side_of(graph, litert.GetNumSubgraphOutputs, litert.GetSubgraphOutput);
}

static Tensors describe(void) {
    create_environment(LITERT_CPU);
    read_model();
    return inputs.tensors;
}

static void keep(UNUSED void *text) {}

/* `own_line`, and the values of the setting `flag`. */
static void add_group(LiteRtOptions *options, const char *group, const char *flag, const char *own_line) {
    size_t size = strlen(own_line) + 1;
    for (int index = 0; nth_setting(flag, index); index++) size += strlen(nth_setting(flag, index)) + 1;
    if (size == 1) return;
    char *text = allocate(size, 1), *end = text + snprintf(text, size, "%s", own_line);
    for (int index = 0; nth_setting(flag, index); index++)
        end += snprintf(end, size - (size_t)(end - text), "%s\n", nth_setting(flag, index));
    void *opaque;
    LITERT(CreateOpaqueOptions, group, text, keep, &opaque);
    LITERT(AddOpaqueOptions, options, opaque);
}

static bool is_strict(void) { return unit != LITERT_CPU && setting_is("cpu_fallback", "false"); }

static void compile(int units) {
    char threads[32];
    snprintf(threads, sizeof threads, "num_threads = %d\n", thread_count(1));
    LiteRtOptions *options;
    LITERT(CreateOptions, &options);
    LITERT(SetOptionsHardwareAccelerators, options, units);
    /* The CPU's group has been renamed twice, and a library passes over a name that it does not know. */
    add_group(options, "xnnpack", "cpu_option", threads);
    add_group(options, "cpu_delegate", "cpu_option", threads);
    add_group(options, "cpu_options", "cpu_option", threads);
    add_group(options, "gpu_options", "gpu_option", "");
    add_group(options, "qualcomm", "qualcomm_option", "");
    if (is_profiled) add_group(options, "runtime_options_string", "", "enable_profiling = true\n");
    int status = litert.CreateCompiledModel(environment, model, options, &compiled);
    if (status == LITERT_NOT_WHOLLY_COMPILED && is_strict()) fail("the %s does not take the whole model", unit_name(unit));
    if (status != 0) fail("the model cannot be compiled for the %s (status %d)", unit_name(unit), status);
}

static void replace_buffer(Side *side, int index, const LiteRtLayout *layout, LiteRtRequirements *requirements) {
    void (*destroy)(LiteRtBuffer *) = required_function("LiteRtDestroyTensorBuffer", "any model");
    Tensor *tensor = &side->tensors.items[index];
    LiteRtTensorType type = {(int)tensor->type, *layout};
    set_shape(tensor, layout);
    if (side->buffers[index]) destroy(side->buffers[index]);
    LITERT(CreateManagedTensorBufferFromRequirements, environment, &type, requirements, &side->buffers[index]);
    LITERT(GetTensorBufferPackedSize, side->buffers[index], &tensor->bytes);
}

/* NULL if all of them are in the CPU's memory. */
static LiteRtBuffer *smallest_on_accelerator(Side side) {
    int smallest = -1;
    for (int index = 0; index < side.tensors.count; index++) {
        int memory;
        LITERT(GetTensorBufferType, side.buffers[index], &memory);
        if (memory == LITERT_HOST_MEMORY) continue;
        if (smallest < 0 || side.tensors.items[index].bytes < side.tensors.items[smallest].bytes) smallest = index;
    }
    return smallest < 0 ? NULL : side.buffers[smallest];
}

static void allocate_buffers(void) {
    LiteRtRequirements *requirements;
    LiteRtLayout layout, *layouts = allocate((size_t)outputs.tensors.count, sizeof *layouts);
    if (litert.GetCompiledModelOutputTensorLayouts(compiled, signature, (size_t)outputs.tensors.count, layouts, true) != 0)
        fail("the model's tensors could not be allocated");
    for (int index = 0; index < inputs.tensors.count; index++) {
        LITERT(GetCompiledModelInputTensorLayout, compiled, signature, (size_t)index, &layout);
        LITERT(GetCompiledModelInputBufferRequirements, compiled, signature, (size_t)index, &requirements);
        replace_buffer(&inputs, index, &layout, requirements);
    }
    for (int index = 0; index < outputs.tensors.count; index++) {
        LITERT(GetCompiledModelOutputBufferRequirements, compiled, signature, (size_t)index, &requirements);
        replace_buffer(&outputs, index, &layouts[index], requirements);
    }
    free(layouts);
    /* A GPU may still be at work when an inference returns. It works in order, so reading one output waits for all. */
    awaited_output = unit == LITERT_GPU ? smallest_on_accelerator(outputs) : NULL;
}

/* Returns whether any input had another shape. */
static bool shape_inputs(Tensors example) {
    bool changed = false;
    for (int index = 0; index < inputs.tensors.count; index++) {
        const Tensor *wanted = input_at(example, index);
        size_t rank = (size_t)wanted->rank;
        LiteRtLayout present;
        LITERT(GetCompiledModelInputTensorLayout, compiled, signature, (size_t)index, &present);
        if (present.rank == rank && !memcmp(present.dims, wanted->dims, rank * sizeof *present.dims)) continue;
        if (rank > LITERT_MAX_RANK ||
            litert.CompiledModelResizeInputTensorNonStrict(compiled, signature, (size_t)index, wanted->dims, rank) != 0)
            fail("input %d cannot be given that shape", index);
        changed = true;
    }
    return changed;
}

static int load(Tensors example, bool profiled) {
    int units = is_strict() ? unit : unit | LITERT_CPU;
    is_profiled = profiled;
    /* The CPU's accelerator is XNNPACK. Where it is not registered, the built-in kernels run. */
    create_environment(setting_is("use_xnnpack", "false") ? units & ~LITERT_CPU : units);
    read_model();
    compile(units);
    shape_inputs(example);
    allocate_buffers();
    return inputs.tensors.count;
}

static void report(void) {
    info_number("threads", thread_count(1));
    if (unit == LITERT_CPU) {
        if (!setting_is("use_xnnpack", "false")) info_text("delegate", "XNNPACK");
        return;
    }
    info_text("delegate", unit_name(unit));
    bool holds_buffer = smallest_on_accelerator(inputs) || smallest_on_accelerator(outputs);
    report_delegation(compiled, (Compilation){unit, is_strict(), holds_buffer, operator_count});
}

static void bind(Tensors example) {
    if (shape_inputs(example)) allocate_buffers();
    for (int index = 0; index < inputs.tensors.count; index++) {
        const Tensor *input = input_of_size(example, index, inputs.tensors.items[index].bytes);
        void *memory;
        LITERT(LockTensorBuffer, inputs.buffers[index], &memory, LITERT_LOCK_TO_WRITE);
        memcpy(memory, input->data, input->bytes);
        LITERT(UnlockTensorBuffer, inputs.buffers[index]);
    }
}

static int invoke(void) {
    void *memory;
    if (is_profiled) start_profile(compiled);
    int status = litert.RunCompiledModel(compiled, signature, (size_t)inputs.tensors.count, inputs.buffers,
                                         (size_t)outputs.tensors.count, outputs.buffers);
    if (status == 0 && awaited_output) status = litert.LockTensorBuffer(awaited_output, &memory, LITERT_LOCK_TO_READ);
    if (status == 0 && awaited_output) status = litert.UnlockTensorBuffer(awaited_output);
    if (is_profiled) report_profile();
    return status;
}

static Tensors read_outputs(void) {
    for (int index = 0; index < outputs.tensors.count; index++) {
        Tensor *output = &outputs.tensors.items[index];
        void *memory;
        free(output->data);
        LITERT(LockTensorBuffer, outputs.buffers[index], &memory, LITERT_LOCK_TO_READ);
        output->data = memcpy(allocate(output->bytes, 1), memory, output->bytes);
        LITERT(UnlockTensorBuffer, outputs.buffers[index]);
    }
    return outputs.tensors;
}

static const Engine COMPILED_MODEL = {
    "litert-compiled-model", SETTINGS, open_api, describe, load, report, bind, invoke, read_outputs, NULL,
};
REGISTER_ENGINE(COMPILED_MODEL);
