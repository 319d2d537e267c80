#include "tensors.h"

#include <inttypes.h>
#include <math.h>

#include "records.h"

#define MAX_RANK 16

typedef struct {
    uint32_t bytes, rank;
    int dims[MAX_RANK];
} Header;

static void read_exactly(void *into, size_t bytes, FILE *file) {
    if (bytes && fread(into, 1, bytes, file) != bytes) fail("the file of inputs ends too soon");
}

static Header read_header(FILE *file) {
    Header header;
    read_exactly(&header, offsetof(Header, dims), file);
    if (header.rank > MAX_RANK) fail("an input has more than %d dimensions", MAX_RANK);
    read_exactly(header.dims, header.rank * sizeof *header.dims, file);
    return header;
}

static bool has_shape(const Tensor *tensor, const Header *header) {
    bool same = tflite.TensorNumDims(tensor) == (int)header->rank;
    for (int axis = 0; same && axis < (int)header->rank; axis++)
        same = tflite.TensorDim(tensor, axis) == header->dims[axis];
    return same;
}

void shape_inputs(Interpreter *interpreter, FILE *file) {
    off_t start = ftello(file);
    for (int index = 0; index < tflite.InterpreterGetInputTensorCount(interpreter); index++) {
        Header header = read_header(file);
        if (!has_shape(tflite.InterpreterGetInputTensor(interpreter, index), &header) &&
            tflite.InterpreterResizeInputTensor(interpreter, index, header.dims, (int)header.rank) != 0)
            fail("input %d cannot be given that shape", index);
        fseeko(file, (off_t)header.bytes, SEEK_CUR);
    }
    fseeko(file, start, SEEK_SET);
}

void fill_inputs(Interpreter *interpreter, FILE *file) {
    for (int index = 0; index < tflite.InterpreterGetInputTensorCount(interpreter); index++) {
        Header header = read_header(file);
        Tensor *tensor = tflite.InterpreterGetInputTensor(interpreter, index);
        size_t bytes = tflite.TensorByteSize(tensor);
        if (header.bytes != bytes) fail("input %d takes %zu bytes, not %" PRIu32, index, bytes, header.bytes);
        /* The library gives no memory to an input that nothing reads. */
        if (tflite.TensorData(tensor)) read_exactly(tflite.TensorData(tensor), bytes, file);
        else fseeko(file, (off_t)bytes, SEEK_CUR);
    }
}

bool has_example(FILE *file) { return ungetc(getc(file), file) != EOF; }

void write_outputs(const Interpreter *interpreter, FILE *file) {
    for (int index = 0; index < tflite.InterpreterGetOutputTensorCount(interpreter); index++) {
        const Tensor *tensor = tflite.InterpreterGetOutputTensor(interpreter, index);
        Header header = {.bytes = (uint32_t)tflite.TensorByteSize(tensor),
                         .rank = (uint32_t)tflite.TensorNumDims(tensor)};
        if (header.rank > MAX_RANK || (header.bytes && !tflite.TensorData(tensor)))
            fail("output %d cannot be read", index);
        for (int axis = 0; axis < (int)header.rank; axis++) header.dims[axis] = tflite.TensorDim(tensor, axis);
        fwrite(&header, offsetof(Header, dims) + header.rank * sizeof *header.dims, 1, file);
        if (header.bytes) fwrite(tflite.TensorData(tensor), header.bytes, 1, file);
    }
    if (fflush(file) != 0 || ferror(file)) fail("the outputs cannot be written. Is the device's storage full?");
}

/* Only recent libraries tell which dimensions the model leaves open. They are -1. */
static void put_shape(const Tensor *tensor) {
    const int *(*get_signature)(const Tensor *) = optional_function("TfLiteTensorGetDimsSignature");
    const int *rank_and_dims = get_signature ? get_signature(tensor) : NULL;
    int rank = rank_and_dims ? rank_and_dims[0] : tflite.TensorNumDims(tensor);
    for (int axis = 0; axis < rank; axis++)
        printf("%s%d", axis ? "," : "", rank_and_dims ? rank_and_dims[axis + 1] : tflite.TensorDim(tensor, axis));
}

static void describe(const char *key, const Interpreter *interpreter, int count,
                     Tensor *(*get)(const Interpreter *, int32_t)) {
    printf("@hb info %s [", key);
    for (int index = 0; index < count; index++) {
        const Tensor *tensor = get(interpreter, index);
        Quantization quantization = tflite.TensorQuantizationParams(tensor);
        printf("%s{\"name\":", index ? "," : "");
        put_json_string(tflite.TensorName(tensor));
        printf(",\"type\":%d,\"scale\":%.17g,\"zero_point\":%" PRId32 ",\"shape\":[", tflite.TensorType(tensor),
               isfinite(quantization.scale) ? quantization.scale : 0, quantization.zero_point);
        put_shape(tensor);
        printf("]}");
    }
    puts("]");
    send_records();
}

void describe_tensors(const Interpreter *interpreter) {
    describe("inputs", interpreter, tflite.InterpreterGetInputTensorCount(interpreter),
             tflite.InterpreterGetInputTensor);
    describe("outputs", interpreter, tflite.InterpreterGetOutputTensorCount(interpreter),
             tflite.InterpreterGetOutputTensor);
}
