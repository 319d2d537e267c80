#include "feeding.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "records.h"
#include "settings.h"

typedef struct {
    int input;
    Tensor values; /* the first example's, with the input's type and quantisation */
    const char *output;
} State;

static const Engine *engine;
static Tensors examples, next;
static int example_count, example, state_count;
static State *states;

/* `--state "INPUT TYPE SCALE ZERO_POINT OUTPUT"`: the input by its number, the output by its name or number. */
static State state_of(const char *text) {
    int input, type, zero_point, length = 0;
    double scale;
    if (sscanf(text, "%d %d %lf %d %n", &input, &type, &scale, &zero_point, &length) != 4 || input < 0 ||
        input >= next.count)
        fail("--state takes \"INPUT TYPE SCALE ZERO_POINT OUTPUT\", not '%s'", text);
    State state = {input, *input_at(examples, input), text + length};
    state.values.type = (ElementType)type;
    state.values.scale = scale;
    state.values.zero_point = zero_point;
    return state;
}

bool begin_feeding(const Engine *fed, Tensors all, int input_count) {
    engine = fed;
    examples = all;
    next = new_tensors(input_count);
    example_count = setting_is("cycle", "true") && input_count ? all.count / input_count : 1;
    while (nth_setting("state", state_count)) state_count++;
    states = allocate((size_t)state_count, sizeof *states);
    for (int index = 0; index < state_count; index++) states[index] = state_of(nth_setting("state", index));
    return example_count > 1 || state_count;
}

static const Tensor *output_named(Tensors outputs, const char *name) {
    for (int index = 0; index < outputs.count; index++)
        if (!strcmp(outputs.items[index].name, name)) return &outputs.items[index];
    bool is_number = *name && !name[strspn(name, "0123456789")];
    if (is_number && strtod(name, NULL) < outputs.count) return &outputs.items[atoi(name)];
    char listed[1024] = "";
    for (int index = 0; index < outputs.count; index++)
        snprintf(listed + strlen(listed), sizeof listed - strlen(listed), "%s%s", index ? ", " : "",
                 outputs.items[index].name);
    fail("`state`: the model has no output '%s'. Its outputs: %s", name, listed);
}

#define REQUANTISE(type, least, most)                                                             \
    for (size_t at = 0; at < into->bytes / sizeof(type); at++) {                                  \
        double real = (((const type *)from->data)[at] - from->zero_point) * from->scale;          \
        long long step = llround(real / into->scale) + into->zero_point;                          \
        ((type *)into->data)[at] = (type)(step < (least) ? (least) : step > (most) ? (most) : step); \
    }

/* A converter gives a state's input and its output each a scale of its own. */
static void copy_values(Tensor *into, const Tensor *from) {
    bool is_rescaled =
        into->scale > 0 && from->scale > 0 && (into->scale != from->scale || into->zero_point != from->zero_point);
    if (is_rescaled && into->type == TYPE_INT8) REQUANTISE(int8_t, INT8_MIN, INT8_MAX)
    else if (is_rescaled && into->type == TYPE_UINT8) REQUANTISE(uint8_t, 0, UINT8_MAX)
    else if (is_rescaled && into->type == TYPE_INT16) REQUANTISE(int16_t, INT16_MIN, INT16_MAX)
    else if (into->bytes) memmove(into->data, from->data, into->bytes); /* an output may be the input itself */
}

static void keep_state(State *state, Tensors outputs) {
    const Tensor *output = output_named(outputs, state->output);
    if (output->type != state->values.type)
        fail("output '%s' has another type than the input that it is the state of", output->name);
    if (output->bytes != state->values.bytes)
        fail("output '%s' has %zu bytes, and its input %zu: a state has to keep its size", output->name,
             output->bytes, state->values.bytes);
    if (output->bytes && !output->data) fail("output '%s' cannot be read", output->name);
    copy_values(&state->values, output);
    next.items[state->input] = state->values;
}

void feed_next(void) {
    example = (example + 1) % example_count;
    memcpy(next.items, examples.items + example * next.count, (size_t)next.count * sizeof *next.items);
    Tensors outputs = state_count ? engine->outputs() : (Tensors){0, NULL};
    for (int index = 0; index < state_count; index++) keep_state(&states[index], outputs);
    engine->bind(next);
}
