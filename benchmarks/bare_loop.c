/* Takes the place of the runner's timed loop, and sets it against the runtime's own calls in a bare loop.

   The engine's source is included, so that both loops use one loaded model. They take turns, so that the machine's
   drift hits both alike. The runner's side is whole: clocks, counters, formatting and writing to the host. */
#include ENGINE_SOURCE

#include <stdio.h>

#include "timing.h"

enum { TURNS = 60, CALLS = 2000 };

static void bare_call(void) {
#if defined(INTERPRETER_API)
    tflite.InterpreterInvoke(interpreter);
#elif defined(COMPILED_MODEL_API)
    litert.RunCompiledModel(compiled, signature, 1, inputs.buffers, 1, outputs.buffers);
#elif defined(ORT_API)
    ort.ReleaseValue(ort_outputs.values[0]);
    ort_outputs.values[0] = NULL;
    ort.Run(ort_session, NULL, (OrtNames)ort_inputs.names, (const OrtValue *const *)ort_inputs.values, 1,
            (OrtNames)ort_outputs.names, 1, ort_outputs.values);
#elif defined(NCNN_API)
    Extractor *extractor = ncnn.extractor_create(net);
    Mat *output;
    ncnn.extractor_input_index(extractor, input_blobs[0].index, input_blobs[0].mat);
    ncnn.extractor_extract_index(extractor, output_blobs[0].index, &output);
    ncnn.mat_destroy(output);
    ncnn.extractor_destroy(extractor);
#endif
}

int __real_time_calls(int (*call)(void *), void *subject, Pace pace, int64_t report_every_ns);

int __wrap_time_calls(int (*call)(void *), void *subject, Pace pace, int64_t report_every_ns) {
    pace.calls = CALLS;
    pace.stop_file = "";
    for (int turn = 0; turn < TURNS; turn++) {
        int64_t began_ns = now_ns();
        for (int made = 0; made < CALLS; made++) bare_call();
        int64_t between_ns = now_ns();
        int status = __real_time_calls(call, subject, pace, report_every_ns);
        if (status) return status;
        printf("turn %f %f\n", (double)(between_ns - began_ns) / CALLS, (double)(now_ns() - between_ns) / CALLS);
    }
    return 0;
}
