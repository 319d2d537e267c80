#include "mats.h"

#include <string.h>

#include "records.h"

#define VALUE_BYTES 4 /* a float, or one of Embed's integers */

static size_t channel_bytes(Mat *mat) {
    return (size_t)ncnn.mat_get_w(mat) * (size_t)ncnn.mat_get_h(mat) * (size_t)ncnn.mat_get_d(mat) * VALUE_BYTES;
}

static char *channel_of(Mat *mat, size_t channel) {
    return (char *)ncnn.mat_get_data(mat) + channel * ncnn.mat_get_cstep(mat) * VALUE_BYTES;
}

/* `sizes` are outermost first. */
static Mat *new_mat(int rank, const int32_t *sizes) {
    if (rank == 1) return ncnn.mat_create_1d(sizes[0], NULL);
    if (rank == 2) return ncnn.mat_create_2d(sizes[1], sizes[0], NULL);
    if (rank == 3) return ncnn.mat_create_3d(sizes[2], sizes[1], sizes[0], NULL);
    return ncnn.mat_create_4d(sizes[3], sizes[2], sizes[1], sizes[0], NULL);
}

Mat *mat_of_input(Tensors inputs, int index) {
    const Tensor *input = input_at(inputs, index);
    if (input->rank < 2 || input->rank > 5 || input->dims[0] != 1 || !input->bytes)
        fail("input %d does not suit ncnn, which takes a batch of 1 with one to four more dimensions", index);
    Mat *mat = new_mat(input->rank - 1, input->dims + 1);
    if (!ncnn.mat_get_data(mat)) fail("out of memory");
    size_t channels = (size_t)ncnn.mat_get_c(mat), bytes = channel_bytes(mat);
    const char *values = input_of_size(inputs, index, channels * bytes)->data;
    for (size_t channel = 0; channel < channels; channel++)
        memcpy(channel_of(mat, channel), values + channel * bytes, bytes);
    return mat;
}

Tensor tensor_of_mat(Mat *mat, const char *name) {
    Tensor tensor = {.name = name, .type = TYPE_FLOAT32, .rank = 1, .dims = {1}};
    if (!ncnn.mat_get_data(mat)) { /* as from a detector that found nothing */
        tensor.dims[tensor.rank++] = 0;
        return tensor;
    }
    if (ncnn.mat_get_elempack(mat) != 1 || ncnn.mat_get_elemsize(mat) != VALUE_BYTES)
        fail("ncnn did not unpack output '%s' into 32-bit numbers", name);
    int rank = ncnn.mat_get_dims(mat);
    if (rank >= 3) tensor.dims[tensor.rank++] = ncnn.mat_get_c(mat);
    if (rank >= 4) tensor.dims[tensor.rank++] = ncnn.mat_get_d(mat);
    if (rank >= 2) tensor.dims[tensor.rank++] = ncnn.mat_get_h(mat);
    tensor.dims[tensor.rank++] = ncnn.mat_get_w(mat);

    size_t channels = (size_t)ncnn.mat_get_c(mat), bytes = channel_bytes(mat);
    tensor.bytes = channels * bytes;
    tensor.data = allocate(channels, bytes);
    for (size_t channel = 0; channel < channels; channel++)
        memcpy((char *)tensor.data + channel * bytes, channel_of(mat, channel), bytes);
    return tensor;
}
