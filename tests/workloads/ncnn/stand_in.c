/* A stand-in for libncnn.so, which no package registry has. It runs a chain of Input, InnerProduct, ReLU, Embed
   and Permute layers, pads channels as ncnn does, and calls its CPU a GPU when asked to. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST 16
#define CXX(symbol) __asm__(symbol)

typedef struct { int dims, w, h, d, c; size_t cstep; float *data; } Mat;
typedef struct { int threads, vulkan; } Option;
typedef struct { char type[32], name[32], top[32]; int index, param[32]; float *weights; } Layer;
typedef struct { Layer *object; } LayerHandle;
typedef struct { Layer **begin, **end; } Vector;
typedef struct { void *object; Option option; int count; Layer layers[MOST], *pointers[MOST]; Vector vector; } Net;
typedef struct { Net *net; Mat *blobs[MOST]; } Extractor;
typedef struct Reader { void *object, *scan; size_t (*read)(struct Reader *, void *, size_t); } Reader;

const char *ncnn_version(void) { return "1.0.stand-in"; }

static Mat *new_mat(int dims, int w, int h, int d, int c) {
    Mat *mat = malloc(sizeof *mat);
    size_t size = (size_t)w * h * d, cstep = dims > 2 ? (size + 3) / 4 * 4 : size;
    *mat = (Mat){dims, w, h, d, c, cstep, dims ? calloc(cstep * c, 4) : NULL};
    return mat;
}
static Mat *copy_of(const Mat *mat) {
    Mat *copy = new_mat(mat->dims, mat->w, mat->h, mat->d, mat->c);
    memcpy(copy->data, mat->data, mat->cstep * mat->c * 4);
    return copy;
}
Mat *ncnn_mat_create(void) { return new_mat(0, 0, 0, 0, 0); }
Mat *ncnn_mat_create_1d(int w, void *allocator) { return new_mat(1, w, 1, 1, 1); }
Mat *ncnn_mat_create_2d(int w, int h, void *allocator) { return new_mat(2, w, h, 1, 1); }
Mat *ncnn_mat_create_3d(int w, int h, int c, void *allocator) { return new_mat(3, w, h, 1, c); }
Mat *ncnn_mat_create_4d(int w, int h, int d, int c, void *allocator) { return new_mat(4, w, h, d, c); }
void ncnn_mat_destroy(Mat *mat) { free(mat->data), free(mat); }
#define GETTER(type, field) type ncnn_mat_get_##field(Mat *mat) { return mat->field; }
GETTER(int, dims) GETTER(int, w) GETTER(int, h) GETTER(int, d) GETTER(int, c) GETTER(size_t, cstep) GETTER(void *, data)
size_t ncnn_mat_get_elemsize(Mat *mat) { return 4; }
int ncnn_mat_get_elempack(Mat *mat) { return 1; }

int ncnn_option_get_num_threads(Option *option) { return option->threads; }
void ncnn_option_set_num_threads(Option *option, int threads) { option->threads = threads; }
int ncnn_option_get_use_vulkan_compute(Option *option) { return option->vulkan; }
void ncnn_option_set_use_vulkan_compute(Option *option, int on) { option->vulkan = on; }

Net *ncnn_net_create(void) {
    Net *net = calloc(1, sizeof *net);
    net->object = net, net->option.threads = 3;
    return net;
}
Option *ncnn_net_get_option(Net *net) { return &net->option; }
int ncnn_net_get_input_count(Net *net) { return 1; }
int ncnn_net_get_output_count(Net *net) { return 1; }
int ncnn_net_get_input_index(Net *net, int at) { return 0; }
int ncnn_net_get_output_index(Net *net, int at) { return net->count - 1; }
const char *ncnn_net_get_input_name(Net *net, int at) { return net->layers[0].top; }
const char *ncnn_net_get_output_name(Net *net, int at) { return net->layers[net->count - 1].top; }

int ncnn_net_load_param(Net *net, const char *path) {
    FILE *file = fopen(path, "r");
    fscanf(file, "7767517 %d %*d", &net->count);
    for (int index = 0, key; index < net->count; index++) {
        Layer *layer = net->pointers[index] = &net->layers[index];
        fscanf(file, index ? "%31s %31s 1 1 %*s %31s" : "%31s %31s 0 1 %31s", layer->type, layer->name, layer->top);
        while (fscanf(file, "%d=", &key) == 1) fscanf(file, "%d", &layer->param[key]);
        layer->index = index;
        if (!strstr("Input InnerProduct ReLU Embed Permute", layer->type))
            return fprintf(stderr, "layer %s not exists or registered\n", layer->type), -1;
    }
    net->vector = (Vector){net->pointers, net->pointers + net->count};
    return fclose(file);
}

Reader *ncnn_datareader_create(void) { return calloc(1, sizeof(Reader)); }
int ncnn_net_load_model_datareader(Net *net, Reader *reader) {
    for (Layer *layer = net->layers + 1; layer < net->layers + net->count; layer++) {
        size_t bytes = 4 * layer->param[strcmp(layer->type, "Embed") ? 2 : 3];
        int tag;
        layer->weights = malloc(bytes);
        if (bytes && reader->read(reader, &tag, 4) + reader->read(reader, layer->weights, bytes) != 4 + bytes)
            return fprintf(stderr, "layer load_model %d %s failed\n", layer->index, layer->name), -1;
    }
    return 0;
}
static size_t read_file(Reader *reader, void *into, size_t bytes) { return fread(into, 1, bytes, reader->object); }
int ncnn_net_load_model(Net *net, const char *path) {
    return ncnn_net_load_model_datareader(net, &(Reader){fopen(path, "rb"), NULL, read_file});
}

static Mat *forward(const Layer *layer, const Mat *in) {
    int width = layer->param[0];
    Mat *out;
    if (!strcmp(layer->type, "ReLU")) {
        out = copy_of(in);
        for (size_t at = 0; at < in->cstep * in->c; at++) out->data[at] = in->data[at] < 0 ? 0 : in->data[at];
    } else if (!strcmp(layer->type, "Embed")) {
        out = new_mat(2, width, in->w, 1, 1);
        for (int at = 0; at < in->w; at++)
            memcpy(out->data + at * width, layer->weights + ((int *)in->data)[at] * width, width * 4);
    } else if (!strcmp(layer->type, "Permute")) { /* its order 1, which swaps width and height */
        out = new_mat(in->dims, in->h, in->w, in->d, in->c);
        for (int plane = 0; plane < in->c * in->d; plane++) {
            size_t start = plane / in->d * in->cstep + plane % in->d * in->w * in->h;
            for (int at = 0; at < in->w * in->h; at++)
                out->data[start + at % in->w * in->h + at / in->w] = in->data[start + at];
        }
    } else {
        out = new_mat(1, width, 1, 1, 1);
        for (int at = 0; at < width * in->w; at++) out->data[at / in->w] += layer->weights[at] * in->data[at % in->w];
    }
    return out;
}

static Mat *computed(Extractor *extractor, int blob) {
    if (!extractor->blobs[blob])
        extractor->blobs[blob] = forward(&extractor->net->layers[blob], computed(extractor, blob - 1));
    return extractor->blobs[blob];
}
Extractor *ncnn_extractor_create(Net *net) {
    Extractor *extractor = calloc(1, sizeof *extractor);
    return extractor->net = net, extractor;
}
void ncnn_extractor_destroy(Extractor *extractor) {
    for (int blob = 0; blob < MOST; blob++)
        if (extractor->blobs[blob]) ncnn_mat_destroy(extractor->blobs[blob]);
    free(extractor);
}
int ncnn_extractor_input_index(Extractor *extractor, int blob, Mat *mat) { return extractor->blobs[blob] = copy_of(mat), 0; }
int ncnn_extractor_extract_index(Extractor *extractor, int blob, Mat **mat) { return *mat = copy_of(computed(extractor, blob)), 0; }

const char *ncnn_layer_get_name(LayerHandle *layer) { return layer->object->name; }
const char *ncnn_layer_get_type(LayerHandle *layer) { return layer->object->type; }
int ncnn_layer_get_support_vulkan(LayerHandle *layer) { return !(layer->object->param[31] & 16); }
int ncnn_layer_get_top_count(LayerHandle *layer) { return 1; }
int ncnn_layer_get_top(LayerHandle *layer, int at) { return layer->object->index; }

void ncnn_net_set_vulkan_device(Net *net, int gpu) {}
int gpu_count(void) CXX("_ZN4ncnn13get_gpu_countEv");
int gpu_count(void) { return 1; }
int default_gpu(void) CXX("_ZN4ncnn21get_default_gpu_indexEv");
int default_gpu(void) { return 0; }
const void *gpu_info(int gpu) CXX("_ZN4ncnn12get_gpu_infoEi");
const void *gpu_info(int gpu) { return "llvmpipe"; }
const char *device_name(const void *info) CXX("_ZNK4ncnn7GpuInfo11device_nameEv");
const char *device_name(const void *info) { return info; }
int has_fp16(void) CXX("_ZN4ncnn23cpu_support_arm_asimdhpEv");
int has_fp16(void) { return 0; }

#ifndef SPARE /* without these it is an older release that does not list its layers either */
#define SETTER(name) void ncnn_option_set_##name(Option *option, int on) {}
SETTER(use_fp16_packed) SETTER(use_fp16_storage) SETTER(use_fp16_arithmetic) SETTER(use_bf16_storage)

void *ncnn_pipelinecache_create(int gpu) { return malloc(1); }
void ncnn_option_set_pipeline_cache(Option *option, void *cache) {}
int ncnn_pipelinecache_load(void *cache, const char *path) { return !fopen(path, "r"); }
int ncnn_pipelinecache_save(void *cache, const char *path) { return !fopen(path, "w"); }

const Vector *layers(Net *net) CXX("_ZNK4ncnn3Net6layersEv");
const Vector *layers(Net *net) { return &net->vector; }
void set_light_mode(Extractor *extractor, bool on) CXX("_ZN4ncnn9Extractor14set_light_modeEb");
void set_light_mode(Extractor *extractor, bool on) {}
int extract(Extractor *extractor, int blob, Mat *mat, int type) CXX("_ZN4ncnn9Extractor7extractEiRNS_3MatEi");
int extract(Extractor *extractor, int blob, Mat *mat, int type) { return !computed(extractor, blob); }
#endif
