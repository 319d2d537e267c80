/* llama.cpp through libllama. A call is one request: a made-up prompt, and then the likeliest token each time. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>

#include "engine.h"
#include "llama_api.h"
#include "llama_params.h"
#include "records.h"
#include "settings.h"
#include "timing.h"

#define USUAL_THREADS 4 /* the library's default */
#define PROCESS_DECODE 1

static const char *const SETTINGS[] = {
    "prompt_tokens", "generated_tokens", "prompt_cache", "backends", "device", "n_gpu_layers", "ctx_size",
    "batch_size", "ubatch_size", "flash_attn", "cache_type_k", "cache_type_v", NULL};

static void *devices[2], *context, *memory, *batch;
static int32_t *prompt;
static int prompt_tokens, generated_tokens, vocabulary_size, batch_size, threads;
static bool caches_prompt, is_prompt_cached;

/* A release has its backends as plug-ins in one of these folders. Other builds link them, or know their place. */
static void load_backends(void) {
    for (int index = 0; !llama.ggml_backend_reg_by_name("CPU") && nth_setting("backends", index); index++)
        llama.ggml_backend_load_all_from_path(nth_setting("backends", index));
    if (!llama.ggml_backend_reg_by_name("CPU")) llama.ggml_backend_load_all();
    if (!llama.ggml_backend_reg_by_name("CPU"))
        fail("llama.cpp found no backend for this CPU: libggml-cpu*.so belongs beside libllama.so");
    llama.llama_backend_init();
}

/* The model has no inputs to fill. What the host needs to know beforehand is which devices there are. */
static Tensors describe(void) {
    load_backends();
    fputs("@hb info devices {", stdout);
    for (size_t index = 0; index < llama.ggml_backend_dev_count(); index++) {
        void *device = llama.ggml_backend_dev_get(index);
        if (index) putchar(',');
        put_json_string(llama.ggml_backend_dev_name(device));
        putchar(':');
        put_json_string(llama.ggml_backend_dev_description(device));
    }
    puts("}");
    return new_tensors(0);
}

static void *load_model(void) {
    if (setting("device") && !(devices[0] = llama.ggml_backend_dev_by_name(setting("device"))))
        fail("llama.cpp has no device %s", setting("device"));
    void *model = llama.llama_model_load_from_file(setting("graph"), llama_model_params(devices));
    if (!model) fail("llama.cpp cannot load the model");
    if (llama.llama_model_has_encoder(model)) fail("the model has an encoder, and hilbench times only decoders");
    int trained = llama.llama_model_n_ctx_train(model);
    if (trained > 0 && prompt_tokens + generated_tokens > trained)
        fail("`prompt_tokens` and `generated_tokens` add up to %d, and the model's context holds %d",
             prompt_tokens + generated_tokens, trained);
    return model;
}

/* Its threads spin while they wait for each other, so more of them than CPUs is very slow. */
static int usual_threads(void) {
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0) return USUAL_THREADS;
    return CPU_COUNT(&cpus) < USUAL_THREADS ? CPU_COUNT(&cpus) : USUAL_THREADS;
}

/* Without a pool, a build that lacks OpenMP, as Android's does, starts its threads anew for every token. */
static void start_threads(void) {
    threads = thread_count(usual_threads());
    llama.llama_set_n_threads(context, threads, threads);
    void *(*new_pool)(OpaqueStruct *) =
        llama.ggml_backend_reg_get_proc_address(llama.ggml_backend_reg_by_name("CPU"), "ggml_threadpool_new");
    OpaqueStruct params = llama.ggml_threadpool_params_default(threads);
    void *pool = new_pool ? new_pool(&params) : NULL;
    if (!pool) fail("llama.cpp cannot start %d threads", threads);
    llama.llama_attach_threadpool(context, pool, NULL);
}

/* Tokens from all over the vocabulary, and the same on every device. */
static void make_up_prompt(void *vocabulary) {
    vocabulary_size = llama.llama_vocab_n_tokens(vocabulary);
    if (vocabulary_size < 1) fail("the model has no vocabulary");
    prompt = allocate((size_t)prompt_tokens, sizeof *prompt);
    for (int index = 0; index < prompt_tokens; index++)
        prompt[index] = (int32_t)((uint32_t)(index + 1) * UINT32_C(2654435761) % (uint32_t)vocabulary_size);
    if (llama.llama_vocab_get_add_bos(vocabulary)) prompt[0] = llama.llama_vocab_bos(vocabulary);
}

static int load(UNUSED Tensors inputs, UNUSED bool profiled) {
    prompt_tokens = token_count("prompt_tokens");
    generated_tokens = token_count("generated_tokens");
    caches_prompt = setting_is("prompt_cache", "true");
    load_backends();
    void *model = load_model();
    context = llama.llama_init_from_model(model, llama_context_params(prompt_tokens + generated_tokens, caches_prompt));
    if (!context) fail("llama.cpp cannot make a context for the model");
    if (!(memory = llama.llama_get_memory(context))) fail("the model does not generate token by token");
    batch_size = (int)llama.llama_n_batch(context);
    if (llama.llama_process) batch = llama.llama_batch_ext_init(context);
    start_threads();
    make_up_prompt(llama.llama_model_get_vocab(model));
    quieten_llama();
    return 0;
}

static void report(void) {
    info_number("threads", threads);
    if (!devices[0]) return;
    fputs("@hb info placement {\"requested\":", stdout);
    put_json_string(llama.ggml_backend_reg_name(llama.ggml_backend_dev_backend_reg(devices[0])));
    fputs(",\"active\":[", stdout);
    put_json_string(llama.ggml_backend_dev_name(devices[0]));
    fputs("],\"device\":", stdout);
    put_json_string(llama.ggml_backend_dev_description(devices[0]));
    puts("}");
    send_records();
}

static void bind(UNUSED Tensors example) {}

/* At most one batch. Only its last token gets logits. */
static int evaluate(int32_t *tokens, int count, int32_t position) {
    if (!batch) return llama.llama_decode(context, llama.llama_batch_get_one(tokens, count));
    llama.llama_batch_ext_clear(batch);
    for (int index = 0; index < count; index++, position++) {
        int added = llama.llama_batch_ext_add_token(batch, 0, tokens[index]);
        if (added < 0) return added;
        llama.llama_batch_ext_set_pos(batch, added, &position);
    }
    llama.llama_batch_ext_set_output_logits(batch, count - 1, true);
    return llama.llama_process(context, PROCESS_DECODE, batch);
}

/* Reading the logits waits for the accelerator. */
static int32_t likeliest_token(void) {
    const float *logits = llama.llama_get_logits_ith(context, -1);
    if (!logits) fail("the model gave no logits");
    int32_t best = 0;
    float most = logits[0];
    for (int32_t token = 1; token < vocabulary_size; token++)
        if (logits[token] > most) most = logits[best = token];
    return best;
}

/* Returns how many of the prompt's tokens stay. Its last is always read again, for the logits. */
static int forget_last_request(void) {
    if (!is_prompt_cached) {
        llama.llama_memory_clear(memory, false);
        return 0;
    }
    if (!llama.llama_memory_seq_rm(memory, 0, prompt_tokens - 1, -1))
        fail("`prompt_cache` cannot be had: this model's state is recurrent, and cannot go back to the prompt");
    return prompt_tokens - 1;
}

static int invoke(void) {
    int cached = forget_last_request(), status;
    begin_generation(prompt_tokens - cached, generated_tokens);
    for (int at = cached; at < prompt_tokens; at += batch_size) {
        int left = prompt_tokens - at;
        if ((status = evaluate(prompt + at, left < batch_size ? left : batch_size, at))) return status;
    }
    is_prompt_cached = caches_prompt;
    /* A token that ends a text is fed back like any other. */
    for (int made = 1;; made++) {
        int32_t token = likeliest_token();
        token_ready();
        if (made == generated_tokens) return 0;
        if ((status = evaluate(&token, 1, prompt_tokens + made - 1))) return status;
    }
}

static Tensors outputs(void) { return new_tensors(0); }

static const Engine LLAMA_CPP = {
    .name = "llama.cpp", .settings = SETTINGS, .open = open_llama, .describe = describe, .load = load,
    .report = report, .bind = bind, .invoke = invoke, .outputs = outputs};
REGISTER_ENGINE(LLAMA_CPP);
