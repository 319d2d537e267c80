/* Delegates for a machine without accelerators. It is linked with a real library, and its functions hide that one's.

   Each prints the options that it was given, read at the byte offsets that the real headers give on 64-bit
   processors. $BEHAVIOUR makes it `idle`, `refuse` the model, or be `absent`; otherwise it is XNNPACK in disguise.
   $LOG is a line for it to log. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define INT(offset) (*(const int32_t *)((const char *)options + offset))
#define TEXT(offset) text(*(const char *const *)((const char *)options + offset))

static const char *text(const char *value) { return value ? strrchr(value, '/') ? "PATH" : value : "-"; }
static int behaves(const char *way) { return getenv("BEHAVIOUR") && !strcmp(getenv("BEHAVIOUR"), way); }
static int prepare(void) { return behaves("refuse"); }

static void *delegate(void) {
    static struct {
        void *data;
        int (*prepare)(void);
        void *rest[8];
    } takes_nothing = {.prepare = prepare};
    void *(*real)(const void *) = dlsym(RTLD_NEXT, "TfLiteXNNPackDelegateCreate");
    if (getenv("LOG")) fprintf(stderr, "%s\n", getenv("LOG"));
    return behaves("absent") ? NULL : behaves("idle") || behaves("refuse") ? &takes_nothing : real(NULL);
}

typedef struct {
    int32_t words[14];
} Options;

Options TfLiteGpuDelegateOptionsV2Default(void) { return (Options){{-1, 0, 1, 0, 0, 0, 1, 0, 1}}; }

void *TfLiteGpuDelegateV2Create(const void *options) {
    fprintf(stderr, "given: lossy=%d preference=%d flags=%d partitions=%d folder=%s token=%s\n", INT(0), INT(4),
            INT(24), INT(32), TEXT(40), TEXT(48));
    return delegate();
}

Options TfLiteNnapiDelegateOptionsDefault(void) { return (Options){{[0] = -1, [8] = 1, [10] = 3}}; }

void *TfLiteNnapiDelegateCreate(const void *options) {
    fprintf(stderr, "given: preference=%d name=%s folder=%s token=%s no_cpu=%d fp16=%d partitions=%d\n", INT(0),
            TEXT(8), TEXT(16), TEXT(24), INT(32), INT(36), INT(40));
    return delegate();
}

void *tflite_plugin_create_delegate(char **keys, char **values, size_t count, void (*report)(const char *)) {
    fprintf(stderr, "given:");
    for (size_t index = 0; index < count; index++) fprintf(stderr, " %s=%s", keys[index], text(values[index]));
    fprintf(stderr, "\n");
    if (behaves("absent")) report("no NPU here");
    return delegate();
}

#ifdef OLDER_XNNPACK
static int last_flags;

Options TfLiteXNNPackDelegateOptionsDefault(void) { return (Options){{[1] = 8}}; }
int TfLiteXNNPackDelegateGetFlags(void) { return last_flags; }

void *TfLiteXNNPackDelegateCreate(const void *options) {
    last_flags = INT(4);
    if (INT(0)) fprintf(stderr, "given: threads=%d flags=%d cache=%s\n", INT(0), INT(4), TEXT(24));
    return delegate();
}
#endif
