#include "delegates.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "delegate_options.h"
#include "libraries.h"
#include "records.h"
#include "settings.h"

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

static NamedDelegate xnnpack(void) {
    Delegate *(*create)(const XnnpackOptions *) = required_function("TfLiteXNNPackDelegateCreate", "XNNPACK");
    int (*get_flags)(Delegate *) = optional_function("TfLiteXNNPackDelegateGetFlags");
    XnnpackOptions options = {.newer = {0}};
    /* Before there was GetFlags, the structure was at times so small that it came back in registers. */
    if (get_flags) {
        XnnpackOptions (*defaults)(void) = required_function("TfLiteXNNPackDelegateOptionsDefault", "XNNPACK");
        options = defaults();
    }
    uint32_t flags = XNNPACK_SIGNED_8_BIT | XNNPACK_UNSIGNED_8_BIT;
    if (setting_is("xnnpack_force_fp16", "true")) flags |= XNNPACK_FORCE_FP16;
    if (get_flags && has_newer_layout(get_flags, create)) {
        options.newer.num_threads = thread_count(1);
        options.newer.flags |= flags;
        options.newer.weight_cache_file_path = setting("xnnpack_weight_cache_file_path");
    } else {
        options.older.num_threads = thread_count(1);
        options.older.flags |= flags;
        options.older.weight_cache_file_path = setting("xnnpack_weight_cache_file_path");
    }
    return created("XNNPACK", create(&options));
}

static NamedDelegate gpu(void) {
    const char *purpose = "the GPU: add the GPU delegate's .aar or .so to `library`";
    Delegate *(*create)(const GpuOptions *) = required_function("TfLiteGpuDelegateV2Create", purpose);
    GpuOptions (*defaults)(void) = required_function("TfLiteGpuDelegateOptionsV2Default", purpose);
    GpuOptions options = defaults();
    options.is_precision_loss_allowed = !setting_is("gpu_precision_loss_allowed", "false");
    options.inference_preference =
        setting_is("gpu_inference_for_sustained_speed", "true") ? GPU_SUSTAINED_SPEED : GPU_FAST_SINGLE_ANSWER;
    if (setting_is("gpu_backend", "cl")) options.experimental_flags |= GPU_OPENCL_ONLY;
    if (setting_is("gpu_backend", "gl")) options.experimental_flags |= GPU_OPENGL_ONLY;
    if (setting("delegate_serialize_dir")) options.experimental_flags |= GPU_SERIALIZE;
    options.serialization_dir = setting("delegate_serialize_dir");
    options.model_token = setting("delegate_serialize_token");
    return created("GPU", create(&options));
}

static NamedDelegate nnapi(void) {
    Delegate *(*create)(const NnapiOptions *) = required_function("TfLiteNnapiDelegateCreate", "NNAPI");
    NnapiOptions (*defaults)(void) = required_function("TfLiteNnapiDelegateOptionsDefault", "NNAPI");
    NnapiOptions options = defaults();
    const char *preference = "nnapi_execution_preference";
    if (setting_is(preference, "low_power")) options.execution_preference = NNAPI_LOW_POWER;
    if (setting_is(preference, "fast_single_answer")) options.execution_preference = NNAPI_FAST_SINGLE_ANSWER;
    if (setting_is(preference, "sustained_speed")) options.execution_preference = NNAPI_SUSTAINED_SPEED;
    options.accelerator_name = setting("nnapi_accelerator_name");
    options.cache_dir = setting("delegate_serialize_dir");
    options.model_token = setting("delegate_serialize_token");
    options.disallow_nnapi_cpu = true; /* or NNAPI's own slow CPU code would pass for an accelerator */
    options.allow_fp16 = setting_is("nnapi_allow_fp16", "true");
    return created("NNAPI", create(&options));
}

static void log_error(const char *message) { fprintf(stderr, "ERROR: %s\n", message); }

static NamedDelegate external(void) {
    Delegate *(*create)(char **keys, char **values, size_t count, void (*)(const char *)) =
        dlsym(open_library(setting("external_delegate_path")), "tflite_plugin_create_delegate");
    if (!create) fail("`delegate` has no tflite_plugin_create_delegate, so it is no external delegate");
    /* KEY:VALUE;KEY:VALUE. The delegate may keep the pointers, so they last. */
    static char **keys, **values;
    char *rest = setting("external_delegate_options");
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

NamedDelegate requested_delegate(void) {
    if (setting("external_delegate_path")) return external();
    if (setting_is("use_nnapi", "true")) return nnapi();
    if (setting_is("use_gpu", "true")) return gpu();
    return setting_is("use_xnnpack", "true") ? xnnpack() : (NamedDelegate){0};
}

NamedDelegate default_delegate(void) {
    bool applies = !setting("use_xnnpack") && optional_function("TfLiteXNNPackDelegateCreate");
    return applies ? xnnpack() : (NamedDelegate){0};
}
