"""Graphs that are small enough for a simulator."""

import numpy as np
from onnx import TensorProto, helper, save

from tests.workloads.models import save_onnx

_KERNELS = np.random.default_rng(1).normal(0, 0.2, (2, 4, 4, 3, 3)).astype(np.float32)


def convolutions(path, between="Relu", shape=(1, 4, 8, 8)):
    nodes = [
        helper.make_node("Conv", ["x", "k1"], ["a"], name="first", pads=[1] * 4),
        helper.make_node(between, ["a"], ["b"], name="between"),
        helper.make_node("Conv", ["b", "k2"], ["y"], name="second", pads=[1] * 4),
    ]
    return save_onnx(path, nodes, shape, {"k1": _KERNELS[0], "k2": _KERNELS[1]})


def quantised_convolution(path):
    """With float inputs and outputs, as quantisation tools leave a model."""
    weights = {
        "k": np.rint(_KERNELS[0] * 128 + 128).astype(np.uint8),
        "fine": np.float32(1 / 128),
        "coarse": np.float32(1 / 32),
        "zero": np.uint8(128),
    }
    nodes = [
        helper.make_node("QuantizeLinear", ["x", "fine", "zero"], ["x8"]),
        helper.make_node("DequantizeLinear", ["x8", "fine", "zero"], ["x32"]),
        helper.make_node("DequantizeLinear", ["k", "fine", "zero"], ["k32"]),
        helper.make_node("Conv", ["x32", "k32"], ["a"], pads=[1] * 4),
        helper.make_node("QuantizeLinear", ["a", "coarse", "zero"], ["y8"]),
        helper.make_node("DequantizeLinear", ["y8", "coarse", "zero"], ["y"]),
    ]
    return save_onnx(path, nodes, (1, 4, 8, 8), weights)


def scaled(path):
    """Its first input is a fixed one, and it asks for the shape of the second."""
    nodes = [helper.make_node("Mul", ["gain", "x"], ["y"]), helper.make_node("Shape", ["x"], ["size"])]
    declare = helper.make_tensor_value_info
    inputs = [declare("gain", TensorProto.FLOAT, [1]), declare("x", TensorProto.FLOAT, ["batch", "length"])]
    outputs = [declare("y", TensorProto.FLOAT, None), declare("size", TensorProto.INT64, None)]
    graph = helper.make_graph(nodes, "scaled", inputs, outputs)
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return path
