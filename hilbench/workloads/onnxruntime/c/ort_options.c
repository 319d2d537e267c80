#include "ort_options.h"

#include <stdio.h>
#include <string.h>

#include "libraries.h"
#include "records.h"
#include "settings.h"

enum { DEVICE_GPU = 1, DEVICE_NPU = 2 };

typedef struct {
    size_t count;
    const char **keys, **values;
} Pairs;

static Pairs dimensions, session_keys, provider_options;

/* Each pair is two flags, since a key or a value may have any character that could part them. */
static Pairs pairs_of(const char *key_flag, const char *value_flag) {
    int count = 0;
    while (nth_setting(key_flag, count) && nth_setting(value_flag, count)) count++;
    Pairs pairs = {(size_t)count, allocate((size_t)count, sizeof(char *)), allocate((size_t)count, sizeof(char *))};
    for (int index = 0; index < count; index++) {
        pairs.keys[index] = nth_setting(key_flag, index);
        pairs.values[index] = nth_setting(value_flag, index);
    }
    return pairs;
}

void prepare_ort_options(void) {
    if (!setting("provider")) fail("this engine needs --provider");
    dimensions = pairs_of("dimension", "size");
    session_keys = pairs_of("session_key", "session_value");
    provider_options = pairs_of("provider_key", "provider_value");
    if (!setting("plugin")) return;
    if (!ort.RegisterExecutionProviderLibrary) fail("a provider's plugin needs ONNX Runtime 1.22 or later");
    /* Qualcomm's plugin takes the name that it is registered under as its provider's. */
    require_ort(ort.RegisterExecutionProviderLibrary(ort_environment, setting("provider"), setting("plugin")));
}

static void append_plugin(OrtSessionOptions *options) {
    const OrtEpDevice *const *devices, *chosen = NULL;
    size_t count;
    int wanted_type = setting_is("unit", "gpu") ? DEVICE_GPU : DEVICE_NPU;
    require_ort(ort.GetEpDevices(ort_environment, &devices, &count));
    /* Where ONNX Runtime discovers no accelerator, as on most phones and boards, a plugin is listed with the CPU. */
    for (size_t index = count; index-- > 0;)
        if (setting_is("provider", ort.EpDevice_EpName(devices[index])) &&
            (!chosen || ort.HardwareDevice_Type(ort.EpDevice_Device(devices[index])) == wanted_type))
            chosen = devices[index];
    if (!chosen) fail("the plugin of %s finds no device to run on", setting("provider"));
    require_ort(ort.SessionOptionsAppendExecutionProvider_V2(options, ort_environment, &chosen, 1,
                                                             provider_options.keys, provider_options.values,
                                                             provider_options.count));
}

static void require_built_in(void) {
    char **names, listed[512] = "";
    int count;
    require_ort(ort.GetAvailableProviders(&names, &count));
    for (int index = 0; index < count; index++) {
        if (setting_is("provider", names[index])) return;
        size_t used = strlen(listed);
        snprintf(listed + used, sizeof listed - used, "%s%s", index ? ", " : "", names[index]);
    }
    fail("this build of ONNX Runtime has no %s, and `library` has no plugin for it. It has: %s", setting("provider"),
         listed);
}

static void append_built_in(OrtSessionOptions *options) {
    require_built_in();
    if (setting("nnapi_flags")) {
        OrtStatus *(*append)(OrtSessionOptions *, uint32_t flags) =
            required_function("OrtSessionOptionsAppendExecutionProvider_Nnapi", "NNAPI");
        require_ort(append(options, (uint32_t)number_within("--nnapi_flags", setting("nnapi_flags"), 0, 255)));
    } else if (setting("built_in")) {
        if (!ort.SessionOptionsAppendExecutionProvider) fail("%s needs ONNX Runtime 1.12 or later", setting("provider"));
        require_ort(ort.SessionOptionsAppendExecutionProvider(options, setting("built_in"), provider_options.keys,
                                                              provider_options.values, provider_options.count));
    }
}

OrtSessionOptions *requested_ort_options(void) {
    OrtSessionOptions *options;
    require_ort(ort.CreateSessionOptions(&options));
    require_ort(ort.SetIntraOpNumThreads(options, thread_count(0)));
    for (size_t index = 0; index < dimensions.count; index++) {
        int64_t size = (int64_t)number_within("--size", dimensions.values[index], 0, INT32_MAX);
        require_ort(ort.AddFreeDimensionOverrideByName(options, dimensions.keys[index], size));
    }
    for (size_t index = 0; index < session_keys.count; index++)
        require_ort(ort.AddSessionConfigEntry(options, session_keys.keys[index], session_keys.values[index]));
    if (setting("plugin")) append_plugin(options);
    else append_built_in(options);
    return options;
}

OrtSessionOptions *plain_ort_options(void) {
    OrtSessionOptions *options;
    require_ort(ort.CreateSessionOptions(&options));
    require_ort(ort.SetSessionGraphOptimizationLevel(options, ORT_NO_OPTIMIZATION));
    require_ort(ort.AddSessionConfigEntry(options, "session.disable_prepacking", "1"));
    return options;
}
