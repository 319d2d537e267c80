#include "tensors.h"

#include <inttypes.h>
#include <math.h>
#include <stdbool.h>

#include "records.h"

typedef struct {
    uint32_t bytes, rank;
} Header;

Tensors new_tensors(int count) { return (Tensors){count, allocate((size_t)count, sizeof(Tensor))}; }

const Tensor *input_at(Tensors inputs, int index) {
    if (index >= inputs.count) fail("the file of inputs ends too soon");
    return &inputs.items[index];
}

const Tensor *input_of_size(Tensors inputs, int index, size_t bytes) {
    const Tensor *input = input_at(inputs, index);
    if (input->bytes != bytes) fail("input %d takes %zu bytes, not %zu", index, bytes, input->bytes);
    return input;
}

static void read_exactly(void *into, size_t bytes, FILE *file) {
    if (bytes && fread(into, 1, bytes, file) != bytes) fail("the file of inputs ends too soon");
}

static Tensor read_shape(FILE *file) {
    Header header;
    read_exactly(&header, sizeof header, file);
    if (header.rank > MAX_RANK) fail("an input has more than %d dimensions", MAX_RANK);
    Tensor tensor = {.rank = (int)header.rank, .bytes = header.bytes};
    read_exactly(tensor.dims, header.rank * sizeof *tensor.dims, file);
    return tensor;
}

static bool has_more(FILE *file) { return ungetc(getc(file), file) != EOF; }

Tensors read_tensors(FILE *file) {
    int count = 0;
    for (; has_more(file); count++) fseeko(file, (off_t)read_shape(file).bytes, SEEK_CUR);
    fseeko(file, 0, SEEK_SET);
    Tensors tensors = new_tensors(count);
    for (Tensor *tensor = tensors.items; tensor < tensors.items + count; tensor++) {
        *tensor = read_shape(file);
        tensor->data = allocate(tensor->bytes, 1);
        read_exactly(tensor->data, tensor->bytes, file);
    }
    return tensors;
}

void write_tensors(Tensors tensors, FILE *file) {
    for (int index = 0; index < tensors.count; index++) {
        const Tensor *tensor = &tensors.items[index];
        if (tensor->bytes && !tensor->data) fail("output %d cannot be read", index);
        Header header = {(uint32_t)tensor->bytes, (uint32_t)tensor->rank};
        fwrite(&header, sizeof header, 1, file);
        fwrite(tensor->dims, sizeof *tensor->dims, header.rank, file);
        if (tensor->bytes) fwrite(tensor->data, tensor->bytes, 1, file);
    }
    if (fflush(file) != 0 || ferror(file)) fail("the outputs cannot be written. Is the device's storage full?");
}

static void put_tensor(const Tensor *tensor) {
    printf("{\"name\":");
    put_json_string(tensor->name);
    printf(",\"type\":%d,\"scale\":%.17g,\"zero_point\":%" PRId32 ",\"shape\":[", (int)tensor->type,
           isfinite(tensor->scale) ? tensor->scale : 0, tensor->zero_point);
    for (int axis = 0; axis < tensor->rank; axis++) printf("%s%" PRId32, axis ? "," : "", tensor->dims[axis]);
    printf("],\"axes\":[");
    for (int axis = 0; axis < tensor->rank; axis++) {
        if (axis) putchar(',');
        put_json_string(tensor->axes[axis]);
    }
    printf("]}");
}

void describe_tensors(const char *key, Tensors tensors) {
    printf("@hb info %s [", key);
    for (int index = 0; index < tensors.count; index++) {
        if (index) putchar(',');
        put_tensor(&tensors.items[index]);
    }
    puts("]");
    send_records();
}
