/* The engine for a decoder that generates: a model from a prompt's tokens to those that follow.

   hilbench/workloads/onnxruntime/python/plan.py describes the plan that it follows. Each of the model's inputs is one
   `--feed "NAME ROLE PRESENT SIZE..."`, where PRESENT is `-` for an input that no output feeds. */
#include <math.h>
#include <string.h>

#include "engine.h"
#include "ort_session.h"
#include "records.h"
#include "settings.h"
#include "timing.h"

static const char *const SETTINGS[] = {
    ORT_SETTINGS, "feed", "logits", "prompt_tokens", "generated_tokens", "prefill_step", NULL,
};

enum { LENGTH = -1 };
typedef enum { TOKENS, POSITIONS, MASK, ZEROS, ONES, HAS_PAST, CACHE, BUFFER, ROLE_COUNT } Role;
static const char *const ROLES[ROLE_COUNT] = {"tokens", "positions", "mask",  "zeros",
                                              "ones",   "has_past",  "cache", "buffer"};

typedef struct {
    const char *name, *present;
    Role role;
    int element; /* ONNX's number for `type` */
    ElementType type;
    size_t rank;
    int64_t dims[MAX_RANK];
    size_t bytes; /* of `data` */
    void *data;
    const OrtMemoryInfo *home; /* where the provider makes a cache */
} Feed;

static Feed *feeds, *feeds_end;
static OrtIoBinding *binding;
static OrtMemoryInfo *on_cpu;
static const char *logits_name;
static int prompt_tokens, generated_tokens, prefill_step;
static const int64_t *prompt;
static int64_t *generated;
static bool is_profiled;

static Tensors token_row(const char *name, int count, int64_t *tokens) {
    static Tensor row;
    row = (Tensor){.name = name, .type = TYPE_INT64, .rank = 2, .dims = {1, count}, .data = tokens,
                   .bytes = (size_t)count * sizeof *tokens};
    return (Tensors){1, &row};
}

static Tensors describe(void) { return token_row("input_ids", token_count("prompt_tokens"), NULL); }

static Tensors outputs(void) { return token_row("tokens", generated_tokens, generated); }

static size_t place_among(OrtPorts ports, const char *name) {
    for (size_t index = 0; index < ports.count; index++)
        if (!strcmp(ports.names[index], name)) return index;
    fail("the model has no tensor '%s'", name);
}

static const char *next_word(char **rest) {
    if (!*rest) fail("a --feed is NAME ROLE PRESENT SIZE...");
    return strsep(rest, " ");
}

static Role role_named(const char *name) {
    for (Role role = 0; role < ROLE_COUNT; role++)
        if (!strcmp(ROLES[role], name)) return role;
    fail("this runner has no role %s. Was it built from another version of hilbench?", name);
}

/* With room for the longest that it gets. */
static Feed feed_of(char *words) {
    Feed feed = {.name = next_word(&words), .home = on_cpu};
    feed.role = role_named(next_word(&words));
    feed.present = next_word(&words);
    const OrtShapeInfo *info = ort_declared_input(place_among(ort_inputs, feed.name));
    feed.element = ort_element_of(info);
    feed.type = ort_tensor_of(feed.name, info).type;
    feed.bytes = ort_element_bytes(info);
    while (words && feed.rank < MAX_RANK) {
        int64_t size = (int64_t)number_within("a size", next_word(&words), LENGTH, INT32_MAX);
        feed.dims[feed.rank++] = size;
        size_t most = (size_t)(size == LENGTH ? prompt_tokens + generated_tokens : size);
        if (__builtin_mul_overflow(feed.bytes, most, &feed.bytes)) fail("input '%s' is too large", feed.name);
    }
    feed.data = allocate(feed.bytes, 1);
    return feed;
}

/* A buffer is bound as an output too. The binding keeps a reference of its own to each value. */
static void bind_data(const Feed *feed, int length) {
    int64_t dims[MAX_RANK];
    OrtValue *value;
    for (size_t axis = 0; axis < feed->rank; axis++) dims[axis] = feed->dims[axis] == LENGTH ? length : feed->dims[axis];
    require_ort(ort.CreateTensorWithDataAsOrtValue(on_cpu, feed->data, feed->bytes, dims, feed->rank, feed->element,
                                                   &value));
    require_ort(ort.BindInput(binding, feed->name, value));
    if (feed->role == BUFFER) require_ort(ort.BindOutput(binding, feed->present, value));
    ort.ReleaseValue(value);
}

/* Anew for each step, so that the library allocates them at their new size. */
static void bind_outputs(void) {
    require_ort(ort.BindOutputToDevice(binding, logits_name, on_cpu));
    for (const Feed *feed = feeds; feed < feeds_end; feed++)
        if (feed->role == CACHE) require_ort(ort.BindOutputToDevice(binding, feed->present, feed->home));
}

/* Libraries before 1.23 do not tell, and their caches pass through the CPU's memory. */
static void find_homes_of_caches(void) {
    if (!ort.SessionGetMemoryInfoForOutputs) return;
    const OrtMemoryInfo **homes = allocate(ort_outputs.count, sizeof *homes);
    require_ort(ort.SessionGetMemoryInfoForOutputs(ort_session, homes, ort_outputs.count));
    for (Feed *feed = feeds; feed < feeds_end; feed++)
        if (feed->role == CACHE) feed->home = homes[place_among(ort_outputs, feed->present)];
}

static int load(Tensors example, bool profiled) {
    prompt_tokens = token_count("prompt_tokens");
    generated_tokens = token_count("generated_tokens");
    prefill_step = token_count("prefill_step");
    if (!(logits_name = setting("logits"))) fail("this engine needs --logits");
    generated = allocate((size_t)generated_tokens, sizeof *generated);
    is_profiled = profiled;
    load_ort_session(example, profiled);

    require_ort(ort.CreateCpuMemoryInfo(0, 0, &on_cpu));
    feeds = feeds_end = allocate(ort_inputs.count, sizeof *feeds);
    for (int index = 0; (size_t)index < ort_inputs.count && nth_setting("feed", index); index++)
        *feeds_end++ = feed_of(nth_setting("feed", index));
    find_homes_of_caches();
    require_ort(ort.CreateIoBinding(ort_session, &binding));
    bind_outputs(); /* before the buffers, since outputs come back in the order of their first binding */
    for (const Feed *feed = feeds; feed < feeds_end; feed++)
        if (feed->role == BUFFER) bind_data(feed, 0);
    return 1;
}

static void bind(Tensors example) { prompt = input_of_size(example, 0, (size_t)prompt_tokens * sizeof *prompt)->data; }

static void put(const Feed *feed, int index, int64_t value) {
    if (feed->type == TYPE_INT64) ((int64_t *)feed->data)[index] = value;
    else if (feed->type == TYPE_INT32) ((int32_t *)feed->data)[index] = (int32_t)value;
    else if (feed->type == TYPE_FLOAT32) ((float *)feed->data)[index] = (float)value;
    else if (feed->type == TYPE_BOOL) ((bool *)feed->data)[index] = value;
    else fail("input '%s' has a type that cannot count tokens", feed->name);
}

/* Gives an input that is no cache its values for `count` tokens, which follow `seen` others. */
static void bind_counted(const Feed *feed, const int64_t *tokens, int count, int seen) {
    if (feed->role == ONES || feed->role == HAS_PAST) put(feed, 0, feed->role == ONES || seen > 0);
    for (int index = 0; index < count; index++) {
        if (feed->role == TOKENS) put(feed, index, tokens[index]);
        if (feed->role == POSITIONS) put(feed, index, seen + index);
        if (feed->role == MASK) put(feed, seen + index, 1);
    }
    bind_data(feed, feed->role == MASK ? seen + count : count);
}

/* A number that grows with the value of an fp16, which is a sign and a magnitude. */
static float order_of_half(uint16_t bits) { return (float)(bits & 0x8000 ? -(bits & 0x7fff) : bits); }

/* Of the last position. */
static int64_t likeliest_token(OrtValue *value) {
    OrtShapeInfo *info;
    require_ort(ort.GetTensorTypeAndShape(value, &info));
    Tensor logits = ort_tensor_of(logits_name, info);
    size_t count = logits.bytes / ort_element_bytes(info);
    ort.ReleaseTensorTypeAndShapeInfo(info);
    if (!logits.rank || !count) fail("the model's logits are empty");
    require_ort(ort.GetTensorMutableData(value, &logits.data));

    size_t first = count - (size_t)logits.dims[logits.rank - 1], best = first;
    float highest = -INFINITY;
    for (size_t at = first; at < count; at++) {
        float score = logits.type == TYPE_FLOAT16 ? order_of_half(((uint16_t *)logits.data)[at])
                                                  : ((float *)logits.data)[at];
        if (score > highest) {
            highest = score;
            best = at;
        }
    }
    return (int64_t)(best - first);
}

/* The likeliest token after these `count`, which follow `seen` others. */
static int64_t step(const int64_t *tokens, int count, int seen) {
    for (const Feed *feed = feeds; feed < feeds_end; feed++) {
        if (feed->role == CACHE && !seen) bind_data(feed, 0);
        if (feed->role != CACHE && feed->role != BUFFER) bind_counted(feed, tokens, count, seen);
    }
    OrtValue **values;
    size_t value_count, next = 1;
    require_ort(ort.RunWithBinding(ort_session, NULL, binding));
    require_ort(ort.GetBoundOutputValues(binding, ort_allocator, &values, &value_count));
    int64_t token = likeliest_token(values[0]);
    for (const Feed *feed = feeds; feed < feeds_end; feed++)
        if (feed->role == CACHE) require_ort(ort.BindInput(binding, feed->name, values[next++]));
    for (size_t index = 0; index < value_count; index++) ort.ReleaseValue(values[index]);
    require_ort(ort.AllocatorFree(ort_allocator, values));
    bind_outputs();
    return token;
}

static int generate(void) {
    static bool has_generated;
    if (is_profiled && has_generated) return 0; /* one request has enough steps, and the prefill is its first */
    has_generated = true;

    begin_generation(prompt_tokens, generated_tokens);
    for (int seen = 0; seen + prefill_step <= prompt_tokens; seen += prefill_step)
        generated[0] = step(prompt + seen, prefill_step, seen);
    token_ready();
    for (int made = 1; made < generated_tokens; made++) {
        generated[made] = step(&generated[made - 1], 1, prompt_tokens + made - 1);
        token_ready();
    }
    return 0;
}

static const Engine DECODER = {
    .name = "onnxruntime-decoder", .settings = SETTINGS, .open = open_ort_session, .describe = describe,
    .load = load, .report = report_ort_session, .bind = bind, .invoke = generate, .outputs = outputs,
    .finish = finish_ort_session,
};
REGISTER_ENGINE(DECODER);
