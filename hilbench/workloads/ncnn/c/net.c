/* The engine for ncnn's C API, on the CPU or through Vulkan. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine.h"
#include "layers.h"
#include "libraries.h"
#include "mats.h"
#include "ncnn.h"
#include "records.h"
#include "settings.h"

static const char *const SETTINGS[] = {
    "weights",        /* the .bin file. Without it they are zeros. */
    "gpu",            /* a Vulkan device's number, or `default` */
    "precision",      /* fp32, fp16 or bf16. The model alone decides on int8. */
    "option",         /* NAME=NUMBER, for ncnn_option_set_NAME. It can be repeated. */
    "pipeline_cache", /* a file that is read if it is there, and written at the end */
    NULL,
};

/* An input or output of the net. */
typedef struct {
    int index;
    Mat *mat;
} Blob;

struct Ncnn ncnn;
static Net *net;
static const char *gpu_name;
static void *pipeline_cache;
static bool times_layers;
static int input_count, output_count;
static Blob *input_blobs, *output_blobs;

#define FIND(result, name, ...) ncnn.name = required_function("ncnn_" #name, "any model: use ncnn 20230816 or later");

static const char *open_api(void) {
    NCNN_FUNCTIONS(FIND)
    net = ncnn.net_create();
    return ncnn.version();
}

static void require_success(int status, const char *what) {
    if (status != 0) fail("%s failed with ncnn's status %d", what, status);
}

static void load_graph(void) {
    require_success(ncnn.net_load_param(net, setting("graph")), "reading the .param file");
    input_count = ncnn.net_get_input_count(net);
    output_count = ncnn.net_get_output_count(net);
    if (!output_count) fail("the model has no output");
}

/* ncnn does not keep an input's sizes, so the host reads them from the .param file. */
static Tensors describe(void) {
    load_graph();
    Tensors inputs = new_tensors(input_count);
    for (int index = 0; index < input_count; index++)
        inputs.items[index] = (Tensor){.name = ncnn.net_get_input_name(net, index), .type = TYPE_FLOAT32};
    return inputs;
}

static void set_option(const char *name, int value, const char *purpose) {
    char setter[128];
    snprintf(setter, sizeof setter, "ncnn_option_set_%s", name);
    void (*set)(Option *, int) = required_function(setter, purpose);
    set(ncnn.net_get_option(net), value);
}

static void use_pipeline_cache(const char *path, int gpu) {
    static const char PURPOSE[] = "`cache`: use ncnn 20260526 or later";
    void *(*create)(int gpu) = required_function("ncnn_pipelinecache_create", PURPOSE);
    int (*load_file)(void *cache, const char *) = required_function("ncnn_pipelinecache_load", PURPOSE);
    void (*set)(Option *, void *cache) = required_function("ncnn_option_set_pipeline_cache", PURPOSE);
    if (!(pipeline_cache = create(gpu))) fail("the Vulkan device %s cannot be used", gpu_name);
    if (access(path, F_OK) == 0) require_success(load_file(pipeline_cache, path), "reading the pipeline cache");
    set(ncnn.net_get_option(net), pipeline_cache);
}

static void use_gpu(const char *wanted) {
    static const char PURPOSE[] = "a GPU: use a build with Vulkan, 20240820 or later";
    void (*set_device)(Net *, int) = required_function("ncnn_net_set_vulkan_device", PURPOSE);
    int (*gpu_count)(void) = required_function(GET_GPU_COUNT, PURPOSE);
    int (*default_gpu)(void) = required_function(GET_DEFAULT_GPU_INDEX, PURPOSE);
    const void *(*gpu_info)(int) = required_function(GET_GPU_INFO, PURPOSE);
    const char *(*device_name)(const void *info) = required_function(GPU_INFO_DEVICE_NAME, PURPOSE);
    if (gpu_count() < 1) fail("there is no Vulkan device");
    int gpu = strcmp(wanted, "default") ? (int)number_within("the Vulkan device", wanted, 0, gpu_count() - 1)
                                        : default_gpu();
    gpu_name = device_name(gpu_info(gpu));
    ncnn.option_set_use_vulkan_compute(ncnn.net_get_option(net), true);
    set_device(net, gpu);
    if (setting("pipeline_cache")) use_pipeline_cache(setting("pipeline_cache"), gpu);
}

/* ncnn's own choice is fp16 wherever the processor has it. */
static void set_precision(void) {
    static const char PURPOSE[] = "`precision`: use ncnn 20260113 or later";
    if (setting_is("precision", "fp16") && !gpu_name) {
        int (*cpu_has_fp16)(void) = required_function(CPU_SUPPORT_ARM_ASIMDHP, "fp16 on a CPU");
        if (!cpu_has_fp16()) fail("for fp16 ncnn needs a GPU, or an Arm CPU from v8.2");
    }
    if (setting_is("precision", "fp32") || setting_is("precision", "bf16")) {
        set_option("use_fp16_packed", false, PURPOSE);
        set_option("use_fp16_storage", false, PURPOSE);
        set_option("use_fp16_arithmetic", false, PURPOSE);
        set_option("use_bf16_storage", setting_is("precision", "bf16"), PURPOSE);
    }
}

static void set_raw_options(void) {
    char *name;
    for (int index = 0; (name = nth_setting("option", index)); index++) {
        char *equals = strchr(name, '=');
        if (!equals) fail("--option takes NAME=NUMBER, not '%s'", name);
        *equals = '\0';
        set_option(name, (int)number_within(name, equals + 1, INT_MIN, INT_MAX), "that key of `options`");
    }
}

static size_t read_zeros(UNUSED DataReader *reader, void *into, size_t bytes) {
    memset(into, 0, bytes);
    return bytes;
}

static int load_weights(void) {
    if (setting("weights")) return ncnn.net_load_model(net, setting("weights"));
    DataReader *zeros = ncnn.datareader_create();
    zeros->read = read_zeros;
    return ncnn.net_load_model_datareader(net, zeros);
}

static Blob *blobs(int count, int (*index_of)(Net *, int)) {
    Blob *found = allocate((size_t)count, sizeof *found);
    for (int at = 0; at < count; at++) found[at].index = index_of(net, at);
    return found;
}

/* A net takes inputs of any size, so it needs none to get ready. */
static int load(UNUSED Tensors inputs, bool profiled) {
    Option *options = ncnn.net_get_option(net);
    ncnn.option_set_num_threads(options, thread_count(ncnn.option_get_num_threads(options)));
    if (setting("gpu")) use_gpu(setting("gpu"));
    set_precision();
    set_raw_options();
    load_graph();
    require_success(load_weights(), "loading the weights");
    input_blobs = blobs(input_count, ncnn.net_get_input_index);
    output_blobs = blobs(output_count, ncnn.net_get_output_index);
    times_layers = profiled;
    return input_count;
}

static void report(void) {
    info_number("threads", ncnn.option_get_num_threads(ncnn.net_get_option(net)));
    report_ncnn_placement(net, gpu_name);
}

static void bind(Tensors example) {
    for (int at = 0; at < input_count; at++) {
        if (input_blobs[at].mat) ncnn.mat_destroy(input_blobs[at].mat);
        input_blobs[at].mat = mat_of_input(example, at);
    }
}

/* Extracting waits for the GPU, and brings the output to the CPU. */
static int extract_outputs(Extractor *extractor) {
    int status = 0;
    for (Blob *output = output_blobs; !status && output < output_blobs + output_count; output++) {
        if (output->mat) ncnn.mat_destroy(output->mat);
        status = ncnn.extractor_extract_index(extractor, output->index, &output->mat);
    }
    return status;
}

/* An extractor keeps what it has computed, so each inference takes a new one. */
static int invoke(void) {
    Extractor *extractor = ncnn.extractor_create(net);
    for (int at = 0; at < input_count; at++)
        ncnn.extractor_input_index(extractor, input_blobs[at].index, input_blobs[at].mat);
    int status = times_layers ? time_ncnn_layers(net, extractor) : extract_outputs(extractor);
    ncnn.extractor_destroy(extractor);
    return status;
}

static Tensors outputs(void) {
    static Tensors last;
    if (!last.items) last = new_tensors(output_count);
    for (int at = 0; at < output_count; at++) {
        free(last.items[at].data);
        last.items[at] = tensor_of_mat(output_blobs[at].mat, ncnn.net_get_output_name(net, at));
    }
    return last;
}

static void finish(void) {
    if (!pipeline_cache) return;
    int (*save)(void *cache, const char *) = required_function("ncnn_pipelinecache_save", "`cache`");
    require_success(save(pipeline_cache, setting("pipeline_cache")), "writing the pipeline cache");
}

static const Engine NET = {"ncnn", SETTINGS, open_api, describe, load, report, bind, invoke, outputs, finish};
REGISTER_ENGINE(NET);
