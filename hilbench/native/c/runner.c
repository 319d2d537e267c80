/* Runs a .tflite model with the user's TensorFlow Lite or LiteRT library. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "delegates.h"
#include "records.h"
#include "settings.h"
#include "steps.h"
#include "tensors.h"
#include "tflite.h"
#include "timing.h"

static const char USAGE[] = "usage: hilbench-runner describe|time|steps|outputs (--library FILE)... --graph FILE"
                            " [--inputs FILE] [--outputs FILE] [--SETTING VALUE]... " PACE_USAGE;

static double ms_since(int64_t start_ns) { return (double)(now_ns() - start_ns) / 1e6; }

static FILE *open_file(const char *path, const char *mode) {
    if (!path) fail("%s", USAGE);
    FILE *file = fopen(path, mode);
    if (!file) fail("%s: %s", path, strerror(errno));
    return file;
}

static Interpreter *interpreter_for(const char *path, const InterpreterOptions *options, const char *delegate) {
    void *model = tflite.ModelCreateFromFile(path);
    if (!model) fail("the model cannot be read as a .tflite file");
    Interpreter *interpreter = tflite.InterpreterCreate(model, options);
    if (!interpreter && delegate) fail("the %s delegate refused the model, or the library cannot run it", delegate);
    if (!interpreter) fail("the library cannot run this model");
    return interpreter;
}

static void allocate_tensors(Interpreter *interpreter) {
    if (tflite.InterpreterAllocateTensors(interpreter) != 0) fail("the model's tensors could not be allocated");
}

static Interpreter *load(const Settings *settings, FILE *inputs, bool watched) {
    /* Outside the stable API, but it lets a delegate compile once, for the shapes that will run. */
    int (*apply)(Interpreter *, Delegate *) = optional_function("TfLiteInterpreterModifyGraphWithDelegate");
    int64_t start_ns = now_ns();
    InterpreterOptions *options = tflite.InterpreterOptionsCreate();
    tflite.InterpreterOptionsSetNumThreads(options, thread_count(settings));
    if (watched) watch_steps(options);
    NamedDelegate requested = requested_delegate(settings), usual = default_delegate(settings);
    if (!apply && requested.delegate) tflite.InterpreterOptionsAddDelegate(options, requested.delegate);
    if (!apply && usual.delegate) tflite.InterpreterOptionsAddDelegate(options, usual.delegate);
    const char *name = requested.delegate ? requested.name : usual.name;
    Interpreter *interpreter = interpreter_for(settings->graph, options, apply ? NULL : name);
    shape_inputs(interpreter, inputs);
    if (apply && requested.delegate && apply(interpreter, requested.delegate) != 0)
        fail("the %s delegate refused the model", requested.name);
    int status = apply && usual.delegate ? apply(interpreter, usual.delegate) : 0;
    if (status != 0 && status != STATUS_DELEGATE_DOES_NOT_APPLY) fail("XNNPACK refused the model: try `backend: builtin`");
    allocate_tensors(interpreter);
    info_number("init_ms", ms_since(start_ns));
    if (requested.delegate || (usual.delegate && status == 0)) info_text("delegate", name);
    return interpreter;
}

static int invoke(void *interpreter) { return tflite.InterpreterInvoke(interpreter); }

static void require_success(int status) {
    if (status != 0) fail("an inference failed with status %d", status);
}

/* getrusage would count the peak of the process that forked this one. */
static void report_peak_memory(void) {
    FILE *status = fopen("/proc/self/status", "r");
    char line[256];
    double peak_kb;
    while (status && fgets(line, sizeof line, status))
        if (sscanf(line, "VmHWM: %lf", &peak_kb) == 1) info_number("peak_memory_mb", peak_kb / 1024);
    if (status) fclose(status);
}

static void time_inferences(const Settings *settings, Pace pace, bool watched) {
    FILE *inputs = open_file(settings->inputs, "rb");
    Interpreter *interpreter = load(settings, inputs, watched);
    fill_inputs(interpreter, inputs);
    int64_t start_ns = now_ns();
    require_success(invoke(interpreter));
    info_number("first_ms", ms_since(start_ns));
    const char *cache = settings->xnnpack_weight_cache_file_path;
    if (cache && access(cache, F_OK) != 0) fail("this library's XNNPACK wrote no cache");
    require_success(time_calls(invoke, interpreter, pace, REPORT_EVERY_NS));
    report_peak_memory();
}

static void save_outputs(const Settings *settings) {
    FILE *inputs = open_file(settings->inputs, "rb"), *outputs = open_file(settings->outputs, "wb");
    Interpreter *interpreter = load(settings, inputs, false);
    do {
        shape_inputs(interpreter, inputs);
        allocate_tensors(interpreter);
        fill_inputs(interpreter, inputs);
        require_success(invoke(interpreter));
        write_outputs(interpreter, outputs);
    } while (tflite.InterpreterGetInputTensorCount(interpreter) && has_example(inputs));
    describe_tensors(interpreter);
}

/* Returns how many words the flag was. */
static int take_flag(Settings *settings, Pace *pace, char **words) {
    int taken = take_pace_flag(pace, words);
    if (taken) return taken;
    if (!words[1]) fail("%s", USAGE);
    if (is(words[0], "--library")) add_library(words[1]);
    else if (!take_setting(settings, words[0], words[1]))
        fail("this runner has no flag %s. Was it built from another version of hilbench?", words[0]);
    return 2;
}

int main(int argc, char **argv) {
    say_hello("native-runner");
    Settings settings = {0};
    Pace pace = UNTIL_STOPPED;
    if (argc < 2) fail("%s", USAGE);
    for (char **words = argv + 2; *words;) words += take_flag(&settings, &pace, words);
    if (!settings.graph) fail("%s", USAGE);
    find_tflite_functions();
    info_text("version", tflite.Version());

    const char *task = argv[1];
    if (is(task, "describe")) describe_tensors(interpreter_for(settings.graph, NULL, NULL));
    else if (is(task, "time") || is(task, "steps")) time_inferences(&settings, pace, is(task, "steps"));
    else if (is(task, "outputs")) save_outputs(&settings);
    else fail("%s", USAGE);
    send_records();
    _exit(0); /* the library's threads still run, and its destructors would pull their data from under them */
}
