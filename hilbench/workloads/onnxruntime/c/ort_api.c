#include "ort_api.h"

#include <stdio.h>

#include "libraries.h"
#include "records.h"

enum { OLDEST_RELEASE = 5, NEWEST_RELEASE = 24 }; /* of those that brought a function which the engine calls */
enum { SEVERITY_WARNING = 2 };

typedef void (*AnyFunction)(void);

typedef struct {
    const AnyFunction *(*get_table)(uint32_t release);
    const char *(*get_version)(void);
} ApiBase;

struct OrtFunctions ort;
OrtEnv *ort_environment;

void require_ort(OrtStatus *status) {
    if (status) fail("%s", ort.GetErrorMessage(status));
}

/* On Android the library would write to logcat, and its log has the reason when a provider takes nothing. */
static void log_to_stderr(UNUSED void *unused, int severity, UNUSED const char *category, UNUSED const char *id,
                          UNUSED const char *place, const char *message) {
    fprintf(stderr, "%s: %s\n", severity > SEVERITY_WARNING ? "ERROR" : "WARNING", message);
}

#define TAKE(index, since, result, name, ...) \
    if (release >= since) ort.name = (result (*)(__VA_ARGS__))table[index];

const char *open_ort(void) {
    const ApiBase *(*get_base)(void) = required_function("OrtGetApiBase", "any model: it is ONNX Runtime's C API");
    const ApiBase *base = get_base();
    /* A library complains in its log when it is asked for a later table than its own. */
    uint32_t release = NEWEST_RELEASE;
    unsigned minor;
    if (sscanf(base->get_version(), "1.%u", &minor) == 1 && minor < release) release = minor;
    const AnyFunction *table = NULL;
    while (release >= OLDEST_RELEASE && !(table = base->get_table(release))) release--;
    if (!table) fail("ONNX Runtime %s is too old: the runner needs 1.%d or later", base->get_version(), OLDEST_RELEASE);
    ORT_FUNCTIONS(TAKE)
    require_ort(ort.CreateEnvWithCustomLogger(log_to_stderr, NULL, SEVERITY_WARNING, "hilbench", &ort_environment));
    return base->get_version();
}
