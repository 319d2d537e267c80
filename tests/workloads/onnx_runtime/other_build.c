/* The real library, posing as release 1.15 with an NNAPI that takes no operator. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

enum { RELEASE = 15, FUNCTIONS = 255, GET_AVAILABLE_PROVIDERS = 125 };

typedef struct {
    void **(*get_table)(unsigned release);
    const char *(*get_version)(void);
} ApiBase;

static void *get_available_providers(const char ***names, int *count) {
    static const char *own[] = {"NnapiExecutionProvider", "CPUExecutionProvider"};
    *names = own;
    *count = 2;
    return NULL;
}

static void **get_table(unsigned release) {
    static void *table[1024]; /* a call of a later function crashes */
    if (release > RELEASE) return NULL;
    const ApiBase *(*get_base)(void) = dlsym(dlopen(REAL_LIBRARY, RTLD_NOW), "OrtGetApiBase");
    memcpy(table, get_base()->get_table(release), FUNCTIONS * sizeof *table);
    table[GET_AVAILABLE_PROVIDERS] = get_available_providers;
    return table;
}

static const char *get_version(void) { return "1.15.0"; }

const ApiBase *OrtGetApiBase(void) {
    static const ApiBase base = {get_table, get_version};
    return &base;
}

void *OrtSessionOptionsAppendExecutionProvider_Nnapi(void *options, unsigned flags) {
    FILE *note = fopen(FLAGS_FILE, "w");
    fprintf(note, "%u", flags);
    fclose(note);
    return NULL;
}
