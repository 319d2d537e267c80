/* The runner's `--NAME VALUE` flags. Those for delegates have benchmark_model's names and values. */
#pragma once
#include <stdbool.h>

#define SETTINGS(S)                                                                                   \
    S(graph) S(num_threads) S(inputs) S(outputs) S(use_xnnpack) S(xnnpack_force_fp16)                 \
    S(xnnpack_weight_cache_file_path) S(use_gpu) S(gpu_backend) S(gpu_precision_loss_allowed)         \
    S(gpu_inference_for_sustained_speed) S(use_nnapi) S(nnapi_accelerator_name) S(nnapi_allow_fp16)   \
    S(nnapi_execution_preference) S(delegate_serialize_dir) S(delegate_serialize_token)               \
    S(external_delegate_path) S(external_delegate_options)

/* What was not given is NULL. */
#define FIELD(name) char *name;
typedef struct {
    SETTINGS(FIELD)
} Settings;

/* False for an unknown flag. */
bool take_setting(Settings *settings, const char *flag, char *value);
bool is(const char *setting, const char *value);
/* At least 1. */
int thread_count(const Settings *settings);
