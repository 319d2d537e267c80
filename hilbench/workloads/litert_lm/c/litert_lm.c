/* LiteRT-LM through its C API, as of 0.18. A call is one request in a session of its own.

   Its stream cannot time tokens: a callback is a piece of text, and none comes for half a character or after a
   stop token. So the library's benchmark mode is set to one step for each decode, and that is called in a loop. */
#include <stdint.h>
#include <string.h>

#include "engine.h"
#include "libraries.h"
#include "records.h"
#include "settings.h"
#include "timing.h"

#define FUNCTIONS(X)                                                                                   \
    X(void, set_min_log_level, int)                                                                    \
    X(const char *, get_last_error_message, void)                                                      \
    X(void *, loaded_file_create, const char *)                                                        \
    X(uint32_t, loaded_file_max_context_tokens, void *)                                                \
    X(void, loaded_file_delete, void *)                                                                \
    X(void *, engine_settings_create, const char *, const char *, const char *, const char *)          \
    X(void, engine_settings_enable_benchmark, void *)                                                  \
    X(void, engine_settings_set_num_prefill_tokens, void *, int)                                       \
    X(void, engine_settings_set_num_decode_tokens, void *, int)                                        \
    X(void, engine_settings_set_max_num_tokens, void *, int)                                           \
    X(void, engine_settings_set_prefill_chunk_size, void *, int)                                       \
    X(void, engine_settings_set_num_threads, void *, int)                                              \
    X(void, engine_settings_set_activation_data_type, void *, int)                                     \
    X(void, engine_settings_set_cache_dir, void *, const char *)                                       \
    X(void, engine_settings_set_litert_dispatch_lib_dir, void *, const char *)                         \
    X(void, engine_settings_set_enable_speculative_decoding, void *, bool)                             \
    X(void, engine_settings_set_gpu_wait_for_weight_uploads, void *, bool)                             \
    X(void, engine_settings_set_single_threaded_execution, void *, bool)                               \
    X(void *, engine_create, void *)                                                                   \
    X(void *, engine_create_session, void *, void *)                                                   \
    X(void *, input_data_create, int, const void *, size_t)                                            \
    X(int, session_run_prefill, void *, void **, size_t)                                               \
    X(void *, session_run_decode, void *)                                                              \
    X(int, session_rewind_to_step, void *, int)                                                        \
    X(void *, session_get_benchmark_info, void *)                                                      \
    X(void, session_delete, void *)                                                                    \
    X(void, responses_delete, void *)                                                                  \
    X(int, benchmark_info_get_prefill_token_count_at, void *, int)                                     \
    X(int, benchmark_info_get_decode_token_count_at, void *, int)                                      \
    X(void, benchmark_info_delete, void *)

#define FIELD(result, name, ...) result (*name)(__VA_ARGS__);
#define FIND(result, name, ...) lm.name = required_function("litert_lm_" #name, "LiteRT-LM 0.18");

static struct {
    FUNCTIONS(FIELD)
} lm;

enum { LOG_VERBOSE = 0, LOG_ERROR = 4, INPUT_TEXT = 0, FLOAT32 = 0, FLOAT16 = 1, USUAL_THREADS = 4 };

static const char *const SETTINGS[] = {
    "prompt_tokens", "generated_tokens", "backend", "precision", "cache_dir", "dispatch_dir",
    "max_num_tokens", "prefill_chunk_size", NULL};
static const char PROMPT[] = "Tell me a story"; /* the benchmark mode cuts or pads it to the length */

static void *engine, *prompt;
static int prompt_tokens, generated_tokens;

static const char *open_library_functions(void) {
    FUNCTIONS(FIND)
    return "C API"; /* it has no function that gives its version */
}

static Tensors no_tensors(void) { return new_tensors(0); }

static void require(bool succeeded, const char *action) {
    if (!succeeded) fail("LiteRT-LM cannot %s: %s", action, lm.get_last_error_message() ?: "it gives no cause");
}

/* Past the end of its cache, the library fails with a message about something else. */
static void require_room(void) {
    void *file = lm.loaded_file_create(setting("graph"));
    require(file, "open the model");
    int room = setting("max_num_tokens") ? token_count("max_num_tokens") : (int)lm.loaded_file_max_context_tokens(file);
    lm.loaded_file_delete(file);
    if (room > 0 && prompt_tokens + generated_tokens > room)
        fail("`prompt_tokens` and `generated_tokens` add up to %d, and the model's context holds %d",
             prompt_tokens + generated_tokens, room);
}

static void *engine_settings(void) {
    void *settings = lm.engine_settings_create(setting("graph"), setting("backend") ?: "cpu", NULL, NULL);
    require(settings, "open the model");
    lm.engine_settings_enable_benchmark(settings);
    lm.engine_settings_set_num_prefill_tokens(settings, prompt_tokens);
    lm.engine_settings_set_num_decode_tokens(settings, 1);
    lm.engine_settings_set_enable_speculative_decoding(settings, false); /* a step would be several tokens */
    lm.engine_settings_set_single_threaded_execution(settings, true);    /* no thread to wake for each step */
    lm.engine_settings_set_cache_dir(settings, setting("cache_dir") ?: ":nocache");
    if (setting_is("backend", "cpu")) lm.engine_settings_set_num_threads(settings, thread_count(USUAL_THREADS));
    if (setting_is("backend", "gpu")) lm.engine_settings_set_gpu_wait_for_weight_uploads(settings, true);
    if (setting("dispatch_dir")) lm.engine_settings_set_litert_dispatch_lib_dir(settings, setting("dispatch_dir"));
    if (setting("precision"))
        lm.engine_settings_set_activation_data_type(settings, setting_is("precision", "fp16") ? FLOAT16 : FLOAT32);
    if (setting("max_num_tokens")) lm.engine_settings_set_max_num_tokens(settings, token_count("max_num_tokens"));
    if (setting("prefill_chunk_size"))
        lm.engine_settings_set_prefill_chunk_size(settings, token_count("prefill_chunk_size"));
    return settings;
}

static int load(UNUSED Tensors inputs, UNUSED bool profiled) {
    prompt_tokens = token_count("prompt_tokens");
    generated_tokens = token_count("generated_tokens");
    require_room();
    lm.set_min_log_level(LOG_VERBOSE); /* the host reads placement from that level */
    require((engine = lm.engine_create(engine_settings())), "load the model");
    lm.set_min_log_level(LOG_ERROR);
    require((prompt = lm.input_data_create(INPUT_TEXT, PROMPT, strlen(PROMPT))), "take a prompt");
    return 0;
}

static void report(void) {
    if (setting_is("backend", "cpu")) info_number("threads", thread_count(USUAL_THREADS));
}

static void bind(UNUSED Tensors example) {}

/* The library's own count of the first request, which is no sample. */
static void check_lengths_once(void *session) {
    static bool is_checked;
    if (is_checked) return;
    void *counts = lm.session_get_benchmark_info(session);
    require(counts, "count its tokens");
    int read = lm.benchmark_info_get_prefill_token_count_at(counts, 0), made = 0;
    for (int turn = 0; turn < generated_tokens; turn++) made += lm.benchmark_info_get_decode_token_count_at(counts, turn);
    if (read != prompt_tokens || made != generated_tokens)
        fail("LiteRT-LM read %d tokens and generated %d, in place of %d and %d", read, made, prompt_tokens, generated_tokens);
    lm.benchmark_info_delete(counts);
    is_checked = true;
}

static int invoke(void) {
    begin_generation(prompt_tokens, generated_tokens);
    void *session = lm.engine_create_session(engine, NULL);
    require(session, "start a session");
    require(lm.session_run_prefill(session, &prompt, 1) == 0, "read the prompt");
    for (int made = 0; made < generated_tokens; made++) {
        /* A session decodes once for each prefill. Going back to the step where it stands lets it go on. */
        require(lm.session_rewind_to_step(session, prompt_tokens + made) == 0, "go on from the last token");
        void *response = lm.session_run_decode(session);
        require(response, "generate a token");
        token_ready();
        lm.responses_delete(response);
    }
    check_lengths_once(session);
    lm.session_delete(session);
    return 0;
}

static const Engine LITERT_LM = {
    .name = "litert-lm", .settings = SETTINGS, .open = open_library_functions, .describe = no_tensors, .load = load,
    .report = report, .bind = bind, .invoke = invoke, .outputs = no_tensors};
REGISTER_ENGINE(LITERT_LM);
