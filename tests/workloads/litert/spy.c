/* Stands in front of a real libLiteRt.so and prints what it is given, read at the offsets that the real headers
   give on 64-bit processors. With $NPU_NODES it claims that the NPU took one node of that many. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REAL(...) ((int (*)())dlsym(RTLD_NEXT, __func__))(__VA_ARGS__)

int LiteRtCreateEnvironment(int count, const char *options, void *environment) {
    fprintf(stderr, "given: environment");
    for (const char *option = options; option < options + 24 * count; option += 24) {
        if (*(const int *)(option + 8) == 2) fprintf(stderr, " %d=%ld", *(const int *)option, *(const long *)(option + 16));
        else fprintf(stderr, " %d=%s", *(const int *)option, **(char *const *)(option + 16) == '/' ? "PATH" : "?");
    }
    fprintf(stderr, "\n");
    return REAL(count, options, environment);
}

int LiteRtCreateOpaqueOptions(const char *group, char *text, void *destroy, void *options) {
    if (!strcmp(group, "qualcomm") || !strcmp(group, "xnnpack")) fprintf(stderr, "given: %s %s", group, text);
    return REAL(group, text, destroy, options);
}

/* The library locks buffers too, while it runs. */
static int running;

int LiteRtRunCompiledModel(void *model, size_t signature, size_t input_count, void *inputs, size_t output_count, void *outputs) {
    running = 1;
    int status = REAL(model, signature, input_count, inputs, output_count, outputs);
    running = 0;
    return status;
}

int LiteRtLockTensorBuffer(void *buffer, void *memory, int mode) {
    if (mode == 0 && !running) fprintf(stderr, "locked to read\n");
    return REAL(buffer, memory, mode);
}

#define CLAIM(name, type, value)                        \
    int LiteRt##name(void *subject, type *answer) {     \
        if (!getenv("NPU_NODES")) return REAL(subject, answer); \
        *answer = value;                                \
        return 0;                                       \
    }

CLAIM(GetDelegationMetricsTotalNodeCount, int, atoi(getenv("NPU_NODES")))
CLAIM(GetNumDelegationMetricsAccelerators, size_t, 1)
CLAIM(GetAcceleratorDelegationMetricsHardwareType, int, 4)
CLAIM(GetAcceleratorDelegationMetricsDelegatedNodeCount, int, 1)
CLAIM(GetAcceleratorDelegationMetricsPartitionCount, int, 1)
