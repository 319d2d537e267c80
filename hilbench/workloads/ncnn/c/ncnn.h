/* The part of ncnn that the runner uses, looked up in a library loaded at run time. */
#pragma once
#include <stddef.h>

typedef struct Option Option;
typedef struct Mat Mat;
typedef struct Extractor Extractor;

/* These two handles hold a pointer to the C++ object. An Extractor and a Mat are the object itself. */
typedef struct {
    void *object;
} Net, Layer;

typedef struct DataReader {
    void *object;
    void *scan;
    size_t (*read)(struct DataReader *, void *into, size_t bytes);
} DataReader;

/* Each is `ncnn_` and its name in c_api.h, where all have been since 20230816. A status of 0 is success. */
#define NCNN_FUNCTIONS(F)                                               \
    F(const char *, version, void)                                      \
    F(Net *, net_create, void)                                          \
    F(Option *, net_get_option, Net *)                                  \
    F(int, net_load_param, Net *, const char *)                         \
    F(int, net_load_model, Net *, const char *)                         \
    F(int, net_load_model_datareader, Net *, DataReader *)              \
    F(int, net_get_input_count, Net *)                                  \
    F(int, net_get_output_count, Net *)                                 \
    F(const char *, net_get_input_name, Net *, int)                     \
    F(const char *, net_get_output_name, Net *, int)                    \
    F(int, net_get_input_index, Net *, int)                             \
    F(int, net_get_output_index, Net *, int)                            \
    F(DataReader *, datareader_create, void)                            \
    F(int, option_get_num_threads, Option *)                            \
    F(void, option_set_num_threads, Option *, int)                      \
    F(int, option_get_use_vulkan_compute, Option *)                     \
    F(void, option_set_use_vulkan_compute, Option *, int)               \
    F(Extractor *, extractor_create, Net *)                             \
    F(void, extractor_destroy, Extractor *)                             \
    F(int, extractor_input_index, Extractor *, int, Mat *)              \
    F(int, extractor_extract_index, Extractor *, int, Mat **)           \
    F(Mat *, mat_create, void)                                          \
    F(Mat *, mat_create_1d, int w, void *allocator)                     \
    F(Mat *, mat_create_2d, int w, int h, void *allocator)              \
    F(Mat *, mat_create_3d, int w, int h, int c, void *allocator)       \
    F(Mat *, mat_create_4d, int w, int h, int d, int c, void *allocator) \
    F(void, mat_destroy, Mat *)                                         \
    F(int, mat_get_dims, Mat *)                                         \
    F(int, mat_get_w, Mat *)                                            \
    F(int, mat_get_h, Mat *)                                            \
    F(int, mat_get_d, Mat *)                                            \
    F(int, mat_get_c, Mat *)                                            \
    F(size_t, mat_get_elemsize, Mat *)                                  \
    F(int, mat_get_elempack, Mat *)                                     \
    F(size_t, mat_get_cstep, Mat *)                                     \
    F(void *, mat_get_data, Mat *)                                      \
    F(const char *, layer_get_name, Layer *)                            \
    F(const char *, layer_get_type, Layer *)                            \
    F(int, layer_get_support_vulkan, Layer *)                           \
    F(int, layer_get_top_count, Layer *)                                \
    F(int, layer_get_top, Layer *, int)

#define NCNN_DECLARE(result, name, ...) result (*name)(__VA_ARGS__);
extern struct Ncnn {
    NCNN_FUNCTIONS(NCNN_DECLARE)
} ncnn;

/* The C API cannot list a net's layers or the GPUs. The shared library also exports its public C++ functions,
   and these can be called from C, with `this` as the first argument and a reference as a pointer. */
#define NET_LAYERS "_ZNK4ncnn3Net6layersEv"
#define EXTRACTOR_SET_LIGHT_MODE "_ZN4ncnn9Extractor14set_light_modeEb"
#define EXTRACTOR_EXTRACT "_ZN4ncnn9Extractor7extractEiRNS_3MatEi"
#define GET_DEFAULT_GPU_INDEX "_ZN4ncnn21get_default_gpu_indexEv"
#define GET_GPU_COUNT "_ZN4ncnn13get_gpu_countEv"
#define GET_GPU_INFO "_ZN4ncnn12get_gpu_infoEi"
#define GPU_INFO_DEVICE_NAME "_ZNK4ncnn7GpuInfo11device_nameEv"
#define CPU_SUPPORT_ARM_ASIMDHP "_ZN4ncnn23cpu_support_arm_asimdhpEv"
