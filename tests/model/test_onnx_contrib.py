"""ONNX Runtime's own operators: the sizes against a real run, and the arithmetic against the plain form."""

import numpy as np
import pytest

from hilbench.formats.graph.kinds import HEAVY
from hilbench.model.graphs import load_graph

onnx = pytest.importorskip("onnx")
ort = pytest.importorskip("onnxruntime")
make = onnx.helper.make_node

PICTURE = {"x": np.ones((1, 3, 16, 16), np.float32)}


def ones(*shape, kind=np.float32):
    return np.ones(shape, kind)


def saved(path, nodes, feeds, weights):
    def declared(name, array):
        return onnx.helper.make_tensor_value_info(
            name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
        )

    graph = onnx.helper.make_graph(
        nodes,
        "net",
        [declared(*feed) for feed in feeds.items()],
        [onnx.helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
        [onnx.numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    opsets = [onnx.helper.make_opsetid("", 17), onnx.helper.make_opsetid("com.microsoft", 1)]
    onnx.save(onnx.helper.make_model(graph, opset_imports=opsets, ir_version=9), path)
    return path


def checked_flops(path, feeds):
    """Those of the layers that multiply, once every layer's size is seen to be what a run gives."""
    model = onnx.load(path)
    del model.graph.value_info[:]
    onnx.save(model, path)
    graph = load_graph(path)
    names = [tensor for layer in graph.layers for tensor in layer.tensors]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name != "y")
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    arrays = ort.InferenceSession(model.SerializeToString(), options).run(names, feeds)
    sizes = {name: array.size for name, array in zip(names, arrays, strict=True)}
    for layer in (layer for layer in graph.layers if layer.tensors):
        assert layer.output_elements == sum(sizes[tensor] for tensor in layer.tensors), layer.op
    assert not graph.custom_ops
    return sum(layer.flops for layer in graph.layers if layer.kind in HEAVY)


@pytest.fixture
def plain(tmp_path):
    nodes = [
        make("Conv", ["x", "w"], ["a"], strides=[2, 2], pads=[1] * 4),
        make("Relu", ["a"], ["b"]),
        make("Sigmoid", ["b"], ["c"]),
        make("Concat", ["b", "c"], ["d"], axis=1),
        make("AveragePool", ["d"], ["e"], kernel_shape=[2, 2], strides=[2, 2]),
        make("GlobalAveragePool", ["e"], ["f"]),
        make("Mul", ["f", "e"], ["g"]),
        make("Flatten", ["g"], ["h"]),
        make("Gemm", ["h", "dense"], ["i"], transB=1),
        make("Relu", ["i"], ["j"]),
        make("Softmax", ["j"], ["y"]),
    ]
    return saved(tmp_path / "plain.onnx", nodes, PICTURE, {"w": ones(8, 3, 3, 3), "dense": ones(10, 256)})


def operators(path):
    return {node.op_type for node in onnx.load(path).graph.node}


def test_a_network_that_its_optimiser_saved(plain, tmp_path):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path := tmp_path / "optimised.onnx")
    ort.InferenceSession(plain, options)
    assert "FusedConv" in operators(path)
    assert checked_flops(path, PICTURE) == checked_flops(plain, PICTURE) == 2 * (8 * 8 * 8 * 27 + 2560)


def test_a_network_that_its_quantiser_saved(plain, tmp_path):
    quantization = pytest.importorskip("onnxruntime.quantization")
    feeds, path = iter([PICTURE]), tmp_path / "quantised.onnx"

    class Pictures(quantization.CalibrationDataReader):
        def get_next(self):
            return next(feeds, None)

    quantization.quantize_static(
        plain,
        path,
        Pictures(),
        quantization.QuantFormat.QOperator,
        activation_type=quantization.QuantType.QUInt8,
    )
    assert {"QGemm", "QLinearConcat", "QLinearGlobalAveragePool"} <= operators(path)
    assert checked_flops(path, PICTURE) == checked_flops(plain, PICTURE)
    assert load_graph(path).precision == "int8"


TOKENS = ones(2, 5, 32)


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "multiplications"),
    [
        ("FusedMatMul", [TOKENS, ones(2, 7, 32)], {"transB": 1}, 10 * 32 * 7),
        ("FusedMatMul", [TOKENS, ones(2, 5, 7)], {"transA": 1}, 10 * 32 * 7),
        ("FusedMatMul", [TOKENS, ones(5, 32, 7)], {"transBatchA": 1}, 10 * 32 * 7),
        ("DynamicQuantizeMatMul", [TOKENS, ones(32, 7, kind=np.int8), ones(1)], {}, 10 * 32 * 7),
        (
            "MatMulIntegerToFloat",
            [TOKENS.astype(np.uint8), ones(32, 7, kind=np.int8), ones(1), ones(1)],
            {},
            10 * 32 * 7,
        ),
        (
            "MatMulNBits",
            [TOKENS, ones(7, 1, 16, kind=np.uint8), ones(7)],
            {"K": 32, "N": 7, "bits": 4, "block_size": 32},
            10 * 32 * 7,
        ),
        ("Attention", [TOKENS, ones(32, 96), ones(96)], {"num_heads": 4}, 10 * 32 * 96 + 2 * 10 * 5 * 32),
        ("SkipLayerNormalization", [TOKENS, TOKENS, ones(32)], {}, 0),
    ],
)
def test_the_operators_of_transformers(tmp_path, op, operands, attributes, multiplications):
    arrays = {f"in{index}": array for index, array in enumerate(operands)}
    nodes = [make(op, list(arrays), ["a"], domain="com.microsoft", **attributes), make("Relu", ["a"], ["y"])]
    feeds = {"in0": arrays.pop("in0")}
    assert checked_flops(saved(tmp_path / "one.onnx", nodes, feeds, arrays), feeds) == 2 * multiplications
