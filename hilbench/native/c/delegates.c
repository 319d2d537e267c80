#include "delegates.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "delegate_options.h"
#include "records.h"

static NamedDelegate created(const char *name, Delegate *delegate) {
    if (!delegate) fail("the %s delegate could not be created", name);
    return (NamedDelegate){name, delegate};
}

/* Version strings do not tell the two layouts apart, so a delegate is asked which field it took for its flags. */
static bool has_newer_layout(int (*get_flags)(Delegate *), Delegate *(*create)(const XnnpackOptions *)) {
    void (*destroy)(Delegate *) = required_function("TfLiteXNNPackDelegateDelete", "XNNPACK");
    XnnpackOptions marked = {.newer.runtime_flags = XNNPACK_SIGNED_8_BIT};
    Delegate *probe = created("XNNPACK", create(&marked)).delegate;
    bool newer = !(get_flags(probe) & XNNPACK_SIGNED_8_BIT);
    destroy(probe);
    return newer;
}

static NamedDelegate xnnpack(const Settings *settings) {
    Delegate *(*create)(const XnnpackOptions *) = required_function("TfLiteXNNPackDelegateCreate", "XNNPACK");
    int (*get_flags)(Delegate *) = optional_function("TfLiteXNNPackDelegateGetFlags");
    XnnpackOptions options = {.newer = {0}};
    /* Before there was GetFlags, the structure was at times so small that it came back in registers. */
    if (get_flags) {
        XnnpackOptions (*defaults)(void) = required_function("TfLiteXNNPackDelegateOptionsDefault", "XNNPACK");
        options = defaults();
    }
    uint32_t flags = XNNPACK_SIGNED_8_BIT | XNNPACK_UNSIGNED_8_BIT;
    if (is(settings->xnnpack_force_fp16, "true")) flags |= XNNPACK_FORCE_FP16;
    if (get_flags && has_newer_layout(get_flags, create)) {
        options.newer.num_threads = thread_count(settings);
        options.newer.flags |= flags;
        options.newer.weight_cache_file_path = settings->xnnpack_weight_cache_file_path;
    } else {
        options.older.num_threads = thread_count(settings);
        options.older.flags |= flags;
        options.older.weight_cache_file_path = settings->xnnpack_weight_cache_file_path;
    }
    return created("XNNPACK", create(&options));
}

static NamedDelegate gpu(const Settings *settings) {
    const char *purpose = "the GPU: add the GPU delegate's .aar or .so to `library`";
    Delegate *(*create)(const GpuOptions *) = required_function("TfLiteGpuDelegateV2Create", purpose);
    GpuOptions (*defaults)(void) = required_function("TfLiteGpuDelegateOptionsV2Default", purpose);
    GpuOptions options = defaults();
    options.is_precision_loss_allowed = !is(settings->gpu_precision_loss_allowed, "false");
    options.inference_preference =
        is(settings->gpu_inference_for_sustained_speed, "true") ? GPU_SUSTAINED_SPEED : GPU_FAST_SINGLE_ANSWER;
    if (is(settings->gpu_backend, "cl")) options.experimental_flags |= GPU_OPENCL_ONLY;
    if (is(settings->gpu_backend, "gl")) options.experimental_flags |= GPU_OPENGL_ONLY;
    if (settings->delegate_serialize_dir) options.experimental_flags |= GPU_SERIALIZE;
    options.serialization_dir = settings->delegate_serialize_dir;
    options.model_token = settings->delegate_serialize_token;
    return created("GPU", create(&options));
}

static NamedDelegate nnapi(const Settings *settings) {
    Delegate *(*create)(const NnapiOptions *) = required_function("TfLiteNnapiDelegateCreate", "NNAPI");
    NnapiOptions (*defaults)(void) = required_function("TfLiteNnapiDelegateOptionsDefault", "NNAPI");
    NnapiOptions options = defaults();
    const char *preference = settings->nnapi_execution_preference;
    if (is(preference, "low_power")) options.execution_preference = NNAPI_LOW_POWER;
    if (is(preference, "fast_single_answer")) options.execution_preference = NNAPI_FAST_SINGLE_ANSWER;
    if (is(preference, "sustained_speed")) options.execution_preference = NNAPI_SUSTAINED_SPEED;
    options.accelerator_name = settings->nnapi_accelerator_name;
    options.cache_dir = settings->delegate_serialize_dir;
    options.model_token = settings->delegate_serialize_token;
    options.disallow_nnapi_cpu = true; /* or NNAPI's own slow CPU code would pass for an accelerator */
    options.allow_fp16 = is(settings->nnapi_allow_fp16, "true");
    return created("NNAPI", create(&options));
}

static void log_error(const char *message) { fprintf(stderr, "ERROR: %s\n", message); }

static NamedDelegate external(const Settings *settings) {
    Delegate *(*create)(char **keys, char **values, size_t count, void (*)(const char *)) =
        dlsym(open_library(settings->external_delegate_path), "tflite_plugin_create_delegate");
    if (!create) fail("`delegate` has no tflite_plugin_create_delegate, so it is no external delegate");
    /* KEY:VALUE;KEY:VALUE. The delegate may keep the pointers, so they last. */
    static char **keys, **values;
    char *rest = settings->external_delegate_options;
    size_t count = 0, most = rest ? strlen(rest) : 0;
    keys = allocate(most, sizeof *keys);
    values = allocate(most, sizeof *values);
    for (; rest && *rest; count++) {
        values[count] = strsep(&rest, ";");
        keys[count] = strsep(&values[count], ":");
        if (!values[count]) fail("the delegate's option '%s' has no value", keys[count]);
    }
    return created("EXTERNAL", create(keys, values, count, log_error));
}

NamedDelegate requested_delegate(const Settings *settings) {
    if (settings->external_delegate_path) return external(settings);
    if (is(settings->use_nnapi, "true")) return nnapi(settings);
    if (is(settings->use_gpu, "true")) return gpu(settings);
    return is(settings->use_xnnpack, "true") ? xnnpack(settings) : (NamedDelegate){0};
}

NamedDelegate default_delegate(const Settings *settings) {
    bool applies = !settings->use_xnnpack && optional_function("TfLiteXNNPackDelegateCreate");
    return applies ? xnnpack(settings) : (NamedDelegate){0};
}
