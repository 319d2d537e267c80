/* The delegates' option structures, as far as the runner sets them.

   A library returns its defaults by value, and later versions append fields. So each structure ends in
   room for those, which keeps the library from writing or reading past it. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#define ROOM_TO_GROW void *later_fields[32]

/* TfLiteXNNPackDelegateOptions. In April 2025 a field was put in front of `flags`. */
typedef union {
    struct {
        int32_t num_threads;
        uint32_t flags;
        void *weights_cache;
        bool handle_variable_ops;
        const char *weight_cache_file_path;
    } older;
    struct {
        int32_t num_threads;
        uint32_t runtime_flags;
        uint32_t flags;
        void *weights_cache;
        bool handle_variable_ops;
        const char *weight_cache_file_path;
        ROOM_TO_GROW;
    } newer;
} XnnpackOptions;

enum { XNNPACK_SIGNED_8_BIT = 1, XNNPACK_UNSIGNED_8_BIT = 2, XNNPACK_FORCE_FP16 = 4 };

/* TfLiteGpuDelegateOptionsV2 */
typedef struct {
    int32_t is_precision_loss_allowed;
    int32_t inference_preference;
    int32_t inference_priorities[3];
    int64_t experimental_flags;
    int32_t max_delegated_partitions;
    const char *serialization_dir;
    const char *model_token;
    ROOM_TO_GROW;
} GpuOptions;

enum { GPU_FAST_SINGLE_ANSWER = 0, GPU_SUSTAINED_SPEED = 1 };
enum { GPU_OPENCL_ONLY = 2, GPU_OPENGL_ONLY = 4, GPU_SERIALIZE = 8 };

/* TfLiteNnapiDelegateOptions */
typedef struct {
    int execution_preference;
    const char *accelerator_name;
    const char *cache_dir;
    const char *model_token;
    int disallow_nnapi_cpu;
    int allow_fp16;
    ROOM_TO_GROW;
} NnapiOptions;

enum { NNAPI_LOW_POWER = 0, NNAPI_FAST_SINGLE_ANSWER = 1, NNAPI_SUSTAINED_SPEED = 2 };
