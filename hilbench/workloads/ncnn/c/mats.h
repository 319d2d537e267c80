/* ncnn's Mat has no batch axis, and pads each channel. A Tensor has a batch of one, and no padding. */
#pragma once
#include "ncnn.h"
#include "tensors.h"

Mat *mat_of_input(Tensors inputs, int index);
/* Its data is the caller's to free. */
Tensor tensor_of_mat(Mat *mat, const char *name);
