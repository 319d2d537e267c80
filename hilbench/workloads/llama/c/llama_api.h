/* The part of llama.cpp's C API that the engine calls. It needs a build of June 2025 or later. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Any struct that the API passes by value. Their fields change from build to build, so the library fills each
   one itself. Every ABI passes and returns a large struct in memory, and as these are always the last argument,
   the library takes its own length of this one and ignores the rest. */
typedef union {
    unsigned char bytes[2048];
    int32_t words[512];
    void *pointers[2048 / sizeof(void *)];
} OpaqueStruct;

typedef void (*LlamaLogger)(int level, const char *text, void *user_data);

#define LLAMA_FUNCTIONS(X)                                                                  \
    X(void, llama_log_set, LlamaLogger, void *)                                             \
    X(void, llama_backend_init, void)                                                       \
    X(void, ggml_backend_load_all, void)                                                    \
    X(void, ggml_backend_load_all_from_path, const char *)                                  \
    X(size_t, ggml_backend_dev_count, void)                                                 \
    X(void *, ggml_backend_dev_get, size_t)                                                 \
    X(void *, ggml_backend_dev_by_name, const char *)                                       \
    X(const char *, ggml_backend_dev_name, void *)                                          \
    X(const char *, ggml_backend_dev_description, void *)                                   \
    X(void *, ggml_backend_dev_backend_reg, void *)                                         \
    X(void *, ggml_backend_reg_by_name, const char *)                                       \
    X(const char *, ggml_backend_reg_name, void *)                                          \
    X(void *, ggml_backend_reg_get_proc_address, void *, const char *)                      \
    X(OpaqueStruct, ggml_threadpool_params_default, int)                                    \
    X(OpaqueStruct, llama_model_default_params, void)                                       \
    X(void *, llama_model_load_from_file, const char *, OpaqueStruct)                       \
    X(bool, llama_model_has_encoder, void *)                                                \
    X(int32_t, llama_model_n_ctx_train, void *)                                             \
    X(void *, llama_model_get_vocab, void *)                                                \
    X(int32_t, llama_vocab_n_tokens, void *)                                                \
    X(bool, llama_vocab_get_add_bos, void *)                                                \
    X(int32_t, llama_vocab_bos, void *)                                                     \
    X(OpaqueStruct, llama_context_default_params, void)                                     \
    X(void *, llama_init_from_model, void *, OpaqueStruct)                                  \
    X(uint32_t, llama_n_batch, void *)                                                      \
    X(void, llama_set_n_threads, void *, int32_t, int32_t)                                  \
    X(void, llama_attach_threadpool, void *, void *, void *)                                \
    X(void *, llama_get_memory, void *)                                                     \
    X(void, llama_memory_clear, void *, bool)                                               \
    X(bool, llama_memory_seq_rm, void *, int32_t, int32_t, int32_t)                         \
    X(float *, llama_get_logits_ith, void *, int32_t)

/* Builds of 2026 deprecate the first way to evaluate tokens, and earlier ones lack the second. */
#define LLAMA_DECODE_FUNCTIONS(X)                                                           \
    X(OpaqueStruct, llama_batch_get_one, int32_t *, int32_t)                                \
    X(int32_t, llama_decode, void *, OpaqueStruct)
#define LLAMA_PROCESS_FUNCTIONS(X)                                                          \
    X(void *, llama_batch_ext_init, void *)                                                 \
    X(void, llama_batch_ext_clear, void *)                                                  \
    X(int32_t, llama_batch_ext_add_token, void *, int32_t, int32_t)                         \
    X(bool, llama_batch_ext_set_pos, void *, int32_t, const int32_t *)                      \
    X(bool, llama_batch_ext_set_output_logits, void *, int32_t, bool)                       \
    X(int32_t, llama_process, void *, int, void *)

#define LLAMA_FIELD(result, name, ...) result (*name)(__VA_ARGS__);
typedef struct {
    LLAMA_FUNCTIONS(LLAMA_FIELD)
    LLAMA_DECODE_FUNCTIONS(LLAMA_FIELD)
    LLAMA_PROCESS_FUNCTIONS(LLAMA_FIELD)
} LlamaApi;

extern LlamaApi llama;

/* Fills `llama`, and returns the library's version. */
const char *open_llama(void);
/* From now on only warnings and errors are passed on, since a write would disturb the timing. */
void quieten_llama(void);
