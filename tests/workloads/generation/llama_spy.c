/* Stands in front of the real libllama, which it links. It logs what the library holds whenever logits are read.
   With -DSHIFTED it is a later build, in which a new field comes before those of a context. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <llama.h>
#include <stdio.h>
#include <string.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

float *llama_get_logits_ith(struct llama_context *context, int32_t index) {
    fprintf(stderr, "spy: holds %d\n", llama_memory_seq_pos_max(llama_get_memory(context), 0) + 1);
    return REAL(llama_get_logits_ith)(context, index);
}

void llama_memory_clear(llama_memory_t memory, bool data) {
    fputs("spy: cleared\n", stderr);
    REAL(llama_memory_clear)(memory, data);
}

#ifdef SHIFTED
struct llama_context_params llama_context_default_params(void) {
    struct llama_context_params params = REAL(llama_context_default_params)();
    memmove((char *)&params + 4, &params, sizeof params - 4);
    params.n_ctx = 0;
    return params;
}
#endif
