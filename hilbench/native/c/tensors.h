/* Tensors between files and an interpreter. hilbench/workloads/litert_c/tensor_stream.py describes the files. */
#pragma once
#include <stdbool.h>
#include <stdio.h>

#include "tflite.h"

/* Gives the inputs the shapes of the file's next example, and leaves the file where it was. */
void shape_inputs(Interpreter *interpreter, FILE *file);
/* Copies that example into the inputs, which must be allocated by now. */
void fill_inputs(Interpreter *interpreter, FILE *file);
bool has_example(FILE *file);
void write_outputs(const Interpreter *interpreter, FILE *file);

/* The records `inputs` and `outputs`: each tensor's name, type, shape and quantisation. */
void describe_tensors(const Interpreter *interpreter);
