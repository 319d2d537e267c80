#include "llama_api.h"

#include <stdio.h>

#include "libraries.h"
#include "records.h"

enum { LOG_INFO = 2, LOG_WARNING = 3, LOG_ERROR = 4, LOG_CONTINUED = 5 };

LlamaApi llama;
static int least_level = LOG_INFO; /* the host reads placement from that level */

static void pass_on(int level, const char *text, UNUSED void *user_data) {
    static int last_level;
    if (level != LOG_CONTINUED) last_level = level;
    if (last_level >= least_level) fprintf(stderr, "%s%s", level == LOG_ERROR ? "ERROR: " : "", text);
}

void quieten_llama(void) { least_level = LOG_WARNING; }

static const char *told_by(const char *function_name) {
    const char *(*function)(void) = optional_function(function_name);
    return function ? function() : "unknown";
}

#define FIND(result, name, ...) llama.name = required_function(#name, "llama.cpp (a build of June 2025 or later)");

const char *open_llama(void) {
    LLAMA_FUNCTIONS(FIND)
    if (optional_function("llama_process")) {
        LLAMA_PROCESS_FUNCTIONS(FIND)
    } else {
        LLAMA_DECODE_FUNCTIONS(FIND)
    }
    llama.llama_log_set(pass_on, NULL);
    static char version[200];
    snprintf(version, sizeof version, "ggml %s, commit %s", told_by("ggml_version"), told_by("ggml_commit"));
    return version;
}
