/* Fields move between builds, so none is written at a fixed place alone: it must stand among the default values
   that its neighbours have always had. A build where they are not found is refused. */
#include "llama_params.h"

#include <string.h>

#include "records.h"
#include "settings.h"

#define SEARCHED_BYTES 256 /* the largest of these structs has had under 200 */

enum { F16 = 1, SPLIT_BY_LAYER = 1, UNSPECIFIED = -1 };

static void require_known(bool is_known, const char *what) {
    if (!is_known) fail("this build of llama.cpp keeps %s where hilbench cannot find it: use another build", what);
}

/* The first place from `from` on, in steps of `alignment`, that holds `defaults`. NULL if there is none. */
static void *find(OpaqueStruct *params, const void *from, size_t alignment, const void *defaults, size_t bytes) {
    for (size_t at = 0; at + bytes <= SEARCHED_BYTES; at += alignment)
        if (params->bytes + at >= (const unsigned char *)from && !memcmp(params->bytes + at, defaults, bytes))
            return params->bytes + at;
    return NULL;
}

static void apply(const char *name, int32_t *field) {
    if (setting(name)) *field = (int32_t)number_within(name, setting(name), -1, 1e9);
}

OpaqueStruct llama_model_params(void **devices) {
    OpaqueStruct params = llama.llama_model_default_params();
    /* The devices, the tensors' overrides, the layers to offload (-1, 999 or 0 by default) and how to split them. */
    int32_t *layers = (int32_t *)&params.pointers[2];
    bool is_usual = layers[0] == -1 || layers[0] == 999 || layers[0] == 0;
    require_known(!params.pointers[0] && !params.pointers[1] && is_usual && layers[1] == SPLIT_BY_LAYER,
                  "a model's devices");
    params.pointers[0] = devices;
    *layers = devices[0] ? 999 : 0;
    apply("n_gpu_layers", layers);
    return params;
}

static void set_flash_attention(OpaqueStruct *params) {
    /* The kinds of RoPE scaling, pooling, attention and flash attention, and then RoPE's base. */
    static const int32_t defaults[] = {UNSPECIFIED, UNSPECIFIED, UNSPECIFIED, UNSPECIFIED, 0};
    int32_t *kinds = find(params, params, sizeof *kinds, defaults, sizeof defaults);
    require_known(kinds, "`flash_attn`");
    apply("flash_attn", &kinds[3]);
}

static int32_t *cache_types(OpaqueStruct *params) {
    /* A callback and its data, and then the types of the keys and the values. */
    static const struct {
        void *callback[2];
        int32_t types[2];
    } defaults = {.types = {F16, F16}};
    void **callback = find(params, params, sizeof *callback, &defaults, sizeof defaults);
    return callback ? (int32_t *)&callback[2] : NULL;
}

/* llama.cpp's own programs keep only a sliding window's worth of keys and values for the layers that have one. */
static void shorten_sliding_windows(OpaqueStruct *params, const void *from) {
    /* embeddings, offload_kqv, no_perf, op_offload and swa_full */
    static const bool defaults[] = {false, true, true, true, true};
    bool *flags = find(params, from, sizeof(void *), defaults, sizeof defaults);
    if (flags) flags[4] = false;
}

OpaqueStruct llama_context_params(int tokens, bool rewinds) {
    OpaqueStruct params = llama.llama_context_default_params();
    /* The sizes of the context, a batch and a micro-batch, and the number of sequences. */
    static const int32_t defaults[] = {512, 2048, 512, 1};
    require_known(!memcmp(params.words, defaults, sizeof defaults), "the size of its context");
    int32_t *types = cache_types(&params);
    if (types && !rewinds) shorten_sliding_windows(&params, types + 2);
    if (setting("cache_type_k") || setting("cache_type_v")) {
        require_known(types, "the types of its cache");
        apply("cache_type_k", &types[0]);
        apply("cache_type_v", &types[1]);
    }
    if (setting("flash_attn")) set_flash_attention(&params);
    params.words[0] = tokens;
    apply("ctx_size", &params.words[0]);
    apply("batch_size", &params.words[1]);
    apply("ubatch_size", &params.words[2]);
    return params;
}
