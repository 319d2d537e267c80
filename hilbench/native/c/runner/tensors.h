/* Tensors between the host and an engine. hilbench/workloads/runner/tensor_stream.py describes the files. */
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define MAX_RANK 16

/* The line protocol's numbers, which are also TensorFlow Lite's. The host refuses any other. */
typedef enum {
    TYPE_OTHER = 0, TYPE_BOOL = 6,
    TYPE_FLOAT16 = 10, TYPE_FLOAT32 = 1, TYPE_FLOAT64 = 11, TYPE_COMPLEX64 = 8, TYPE_COMPLEX128 = 12,
    TYPE_INT8 = 9, TYPE_INT16 = 7, TYPE_INT32 = 2, TYPE_INT64 = 4,
    TYPE_UINT8 = 3, TYPE_UINT16 = 17, TYPE_UINT32 = 16, TYPE_UINT64 = 13,
} ElementType;

/* One that is read from a file has only its shape and its data. */
typedef struct {
    const char *name;
    ElementType type;
    int rank;
    int32_t dims[MAX_RANK];     /* -1 where the model leaves a size open */
    const char *axes[MAX_RANK]; /* the dimensions' names, where the format has them */
    double scale;               /* 0 unless it is quantised */
    int32_t zero_point;
    size_t bytes;
    void *data;
} Tensor;

typedef struct {
    int count;
    Tensor *items;
} Tensors;

Tensors new_tensors(int count);
/* Ends the program if the file had too few. */
const Tensor *input_at(Tensors inputs, int index);
/* Ends the program unless that input has as many bytes as the model takes. */
const Tensor *input_of_size(Tensors inputs, int index, size_t bytes);

Tensors read_tensors(FILE *file);
void write_tensors(Tensors tensors, FILE *file);
/* A record with each tensor's name, type, shape and quantisation. */
void describe_tensors(const char *key, Tensors tensors);
