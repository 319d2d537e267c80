/* Runs a model with a runtime's own library, through one of the engines. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "engine.h"
#include "feeding.h"
#include "libraries.h"
#include "records.h"
#include "reports.h"
#include "settings.h"
#include "timing.h"
#include "vulkan.h"

static const char USAGE[] = "usage: hilbench-runner gpus | describe|time|steps|outputs [--engine NAME]"
                            " (--library FILE)... --graph FILE [--inputs FILE] [--outputs FILE]"
                            " [--SETTING VALUE]... " PACE_USAGE;
static const char *const COMMON_SETTINGS[] = {
    "engine", "library", "graph", "inputs", "outputs", "num_threads", "cycle", "state", NULL,
};
/* The host names no engine for this one, so that runners from before there were others keep working. */
static const char DEFAULT_ENGINE[] = "litert-interpreter";

extern const Engine *const __start_hilbench_engines[], *const __stop_hilbench_engines[];
static const Engine *engine;

static const Engine *engine_named(const char *name) {
    for (const Engine *const *each = __start_hilbench_engines; each < __stop_hilbench_engines; each++)
        if (!strcmp((*each)->name, name)) return *each;
    fail("this runner has no engine %s. Was it built from another version of hilbench?", name);
}

static double ms_since(int64_t start_ns) { return (double)(now_ns() - start_ns) / 1e6; }

static FILE *open_file(const char *flag, const char *mode) {
    if (!setting(flag)) fail("%s", USAGE);
    FILE *file = fopen(setting(flag), mode);
    if (!file) fail("%s: %s", setting(flag), strerror(errno));
    return file;
}

/* Returns how many inputs an example has. */
static int load(Tensors inputs, bool profiled) {
    int64_t start_ns = now_ns();
    int input_count = engine->load(inputs, profiled);
    info_number("init_ms", ms_since(start_ns));
    if (engine->report) engine->report();
    return input_count;
}

static void require_success(int status) {
    if (status != 0) fail("an inference failed with status %d", status);
}

/* getrusage would count the peak of the process that forked this one. */
static void report_peak_memory(void) {
    double peak_kb = own_status("VmHWM:");
    if (peak_kb > 0) info_number("peak_memory_mb", peak_kb / 1024);
}

static int invoke(UNUSED void *subject) { return engine->invoke(); }

static void time_inferences(Pace pace, bool profiled) {
    Tensors inputs = read_tensors(open_file("inputs", "rb"));
    if (begin_feeding(engine, inputs, load(inputs, profiled))) pace.prepare = feed_next;
    engine->bind(inputs);
    int64_t start_ns = now_ns();
    require_success(engine->invoke());
    info_number("first_ms", ms_since(start_ns));
    require_success(time_calls(invoke, NULL, pace, REPORT_EVERY_NS));
    report_peak_memory();
    if (engine->finish) engine->finish();
}

static void save_outputs(void) {
    Tensors left = read_tensors(open_file("inputs", "rb")), outputs;
    FILE *file = open_file("outputs", "wb");
    int input_count = load(left, false);
    do {
        engine->bind(left);
        require_success(engine->invoke());
        write_tensors(outputs = engine->outputs(), file);
        left = (Tensors){left.count - input_count, left.items + input_count};
    } while (input_count && left.count > 0);
    describe_tensors("outputs", outputs);
}

/* Returns how many words the flag was. */
static int take_flag(Pace *pace, char **words) {
    int taken = take_pace_flag(pace, words);
    if (taken) return taken;
    if (!words[1] || words[0][0] != '-' || words[0][1] != '-') fail("%s", USAGE);
    add_setting(words[0] + 2, words[1]);
    return 2;
}

static void run_model(const char *task, char **flags) {
    Pace pace = UNTIL_STOPPED;
    while (*flags) flags += take_flag(&pace, flags);
    if (!setting("graph")) fail("%s", USAGE);
    engine = engine_named(setting("engine") ? setting("engine") : DEFAULT_ENGINE);
    refuse_other_settings(COMMON_SETTINGS, engine->settings);
    for (int index = 0; nth_setting("library", index); index++) add_library(nth_setting("library", index));
    info_text("version", engine->open());

    if (!strcmp(task, "describe")) describe_tensors("inputs", engine->describe());
    else if (!strcmp(task, "time")) time_inferences(pace, false);
    else if (!strcmp(task, "steps")) time_inferences(pace, true);
    else if (!strcmp(task, "outputs")) save_outputs();
    else fail("%s", USAGE);
}

int main(int argc, char **argv) {
    say_hello("native-runner");
    if (argc < 2) fail("%s", USAGE);
    if (!strcmp(argv[1], "gpus")) list_vulkan_devices();
    else run_model(argv[1], argv + 2);
    send_records();
    _exit(0); /* the library's threads still run, and its destructors would pull their data from under them */
}
