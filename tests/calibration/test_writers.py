import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from hilbench.calibration.network import Network
from hilbench.calibration.writers import WRITERS, Unwritable, graph_of, write
from hilbench.formats import load_graph, stored_precision
from hilbench.formats.graph.kinds import HEAVY
from tests.calibration.real_runtimes import run

SUFFIXES = (".onnx", ".tflite", ".param")
IMAGE, TOKENS, HEADS = (8, 10, 7), (6, 16), (2, 6, 4)


def attention(net, x):
    query, key, value = (net.reshape(net.dense(x, 16), (6, 2, 8)) for _ in range(3))
    scores = net.matmul(net.transpose(query, (1, 0, 2)), net.transpose(key, (1, 2, 0)))
    weights = net.softmax(scores)
    heads = net.matmul(weights, net.transpose(value, (1, 0, 2)))
    return net.layer_norm(net.binary(x, net.reshape(net.transpose(heads, (1, 0, 2)), TOKENS), "add"))


def squeeze_and_excite(net, x):
    gate = net.unary(net.conv(net.unary(net.conv(net.global_pool(x), 4), "relu"), 8), "hard_sigmoid")
    return net.binary(x, gate, "mul")


def convnext(net, x):
    pixels = net.layer_norm(net.transpose(net.conv(x, 8, 7, groups=8), (1, 2, 0)))
    return net.binary(x, net.transpose(net.dense(pixels, 8), (2, 0, 1)), "add")


def unary(op, positive=False):
    return IMAGE, lambda net, x: net.unary(net.unary(x, "sigmoid") if positive else x, op)


def binary(op, operand, shape=IMAGE):
    def build(net, x):
        other = operand or net.unary(net.unary(net.input(shape), "abs"), "sigmoid")
        return net.binary(net.unary(x, "sigmoid"), other, op)

    return shape, build


ACTIVATIONS = (
    "relu relu6 prelu leaky_relu sigmoid tanh hard_swish hard_sigmoid gelu erf swish abs neg sin elu"
)
CASES = {
    "pointwise": (IMAGE, lambda net, x: net.conv(x, 12)),
    "strided": (IMAGE, lambda net, x: net.conv(x, 12, 3, 2)),
    "patches": (IMAGE, lambda net, x: net.conv(x, 12, 4, 4)),
    "grouped": (IMAGE, lambda net, x: net.conv(x, 12, 3, groups=2)),
    "depthwise": (IMAGE, lambda net, x: net.conv(net.unary(net.conv(x, 8, 5, 2, 8), "relu6"), 16)),
    "folded": (IMAGE, lambda net, x: net.unary(net.batch_norm(net.conv(x, 12, 3)), "relu")),
    "deconv": (IMAGE, lambda net, x: net.deconv(net.deconv(x, 6, 2, 2), 3, 3, 2)),
    "dense": (TOKENS, lambda net, x: net.dense(net.unary(net.dense(x, 24), "relu"), 5)),
    "classifier": (IMAGE, lambda net, x: net.softmax(net.dense(net.global_pool(x), 5))),
    "flattened": (IMAGE, lambda net, x: net.dense(net.reshape(net.conv(x, 2), (1, 140)), 5)),
    "matmul": (HEADS, lambda net, x: net.matmul(x, net.input((2, 4, 3)))),
    "attention": (TOKENS, attention),
    "excite": (IMAGE, squeeze_and_excite),
    "convnext": (IMAGE, convnext),
    "max_pool": (IMAGE, lambda net, x: net.pool(x, "max", 3, 2)),
    "average_pool": (IMAGE, lambda net, x: net.pool(x, "average", 3, 1)),
    "mean": (TOKENS, lambda net, x: net.binary(x, net.mean(x), "sub")),
    "squared": (TOKENS, lambda net, x: net.binary(net.unary(x, "tanh"), 2.0, "pow")),
    "batch_norm": (IMAGE, lambda net, x: net.batch_norm(x)),
    "lrn": (IMAGE, lambda net, x: net.lrn(x)),
    "concat": (IMAGE, lambda net, x: net.concat([x, net.unary(x, "sigmoid"), net.slice(x, 3)])),
    "token_concat": (TOKENS, lambda net, x: net.concat([x, net.slice(x, 3)])),
    "pad": (IMAGE, lambda net, x: net.pad(x, 5, 1)),
    "nearest": (IMAGE, lambda net, x: net.resize(x, 2, "nearest")),
    "bilinear": (IMAGE, lambda net, x: net.resize(x, 2, "bilinear")),
    "transpose": (IMAGE, lambda net, x: net.transpose(x, (2, 0, 1))),
    "shuffle": (IMAGE, lambda net, x: net.channel_shuffle(x, 2)),
    "gather": (TOKENS, lambda net, x: net.binary(x, net.gather(9, 16, 6), "add")),
    **{op: unary(op) for op in ACTIVATIONS.split()},
    **{op: unary(op, positive=True) for op in ("sqrt", "exp")},
    **{
        f"{op}_{b}": binary(op, b)
        for op in ("add", "sub", "mul", "div", "pow")
        for b in ("", "channel", "scalar")
    },
    "token_bias": binary("add", "channel", TOKENS),
}
LACKING = {
    (".tflite", "fp32"): {"erf"},
    (".tflite", "fp16"): {"erf"},
    (".tflite", "int8"): {
        "erf",
        "lrn",
        "sqrt",
        "neg",
        "sin",
        "squared",
        *(name for name in CASES if name[:3] in ("div", "pow")),
    },
}


def network(*names):
    net = Network()
    for name in names:
        shape, build = CASES[name]
        build(net, net.input(shape))
    return net


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return lambda names: run(network(*names), tmp_path_factory.mktemp("expected") / "all.onnx")


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("fp16", 5e-3), ("int8", 0.1)])
def test_the_real_runtimes_compute_the_same(tmp_path, expected, suffix, precision, tolerance):
    lacking = LACKING.get((suffix, precision), set())
    names = [name for name in CASES if name not in lacking]
    net = network(*names)
    outputs = run(net, tmp_path / f"all{suffix}", precision)
    assert [output.shape for output in outputs] == [tensor.shape for tensor in net.outputs]
    errors = {
        name: np.linalg.norm(output - right) / np.linalg.norm(right)
        for name, output, right in zip(names, outputs, expected(names), strict=True)
    }
    assert {name: error for name, error in errors.items() if not error < tolerance} == {}
    for name in lacking:
        with pytest.raises(Unwritable, match="TFLite has no"):
            write(network(name), tmp_path / f"one{suffix}", precision)


@pytest.mark.parametrize("suffix", [".onnx", ".tflite"])
def test_dynamic_quantisation_stores_bytes_and_computes_the_same(tmp_path, expected, suffix):
    names, path = ["dense", "classifier", "attention"], tmp_path / f"dynamic{suffix}"
    for output, right in zip(run(network(*names), path, "int8-dynamic"), expected(names), strict=True):
        np.testing.assert_allclose(output, right, atol=0.06)
    assert stored_precision(path) == load_graph(path).precision == "int8"


def test_ncnn_computes_in_floats_between_quantised_dense_layers(tmp_path):
    graph = load_graph(write(network("dense"), tmp_path / "dense.param", "int8"))
    precisions = [(layer.op, layer.precision or graph.precision) for layer in graph.layers[1:]]
    assert precisions == [("Gemm", "int8"), ("ReLU", "fp32"), ("Gemm", "int8")]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_the_readers_count_the_right_work(tmp_path, suffix, precision):
    net = network("strided", "grouped", "depthwise", "deconv", "dense", "matmul")
    graph = load_graph(write(net, tmp_path / f"heavy{suffix}", precision))
    assert [
        (layer.kind, layer.flops / 2, layer.output_elements) for layer in graph.layers if layer.kind in HEAVY
    ] == [
        ("conv", 12 * 20 * 8 * 9, 12 * 20),
        ("conv", 12 * 70 * 4 * 9, 12 * 70),
        ("depthwise", 8 * 20 * 25, 8 * 20),
        ("pointwise", 16 * 20 * 8, 16 * 20),
        ("conv", 8 * 70 * 6 * 4, 6 * 280),
        ("conv", 6 * 280 * 3 * 9, 3 * 1120),
        ("gemm", 6 * 16 * 24, 6 * 24),
        ("gemm", 6 * 24 * 5, 6 * 5),
        ("gemm", 2 * 6 * 4 * 3, 2 * 6 * 3),
    ]
    assert (graph.precision == "int8") == (precision == "int8")


@pytest.mark.parametrize(
    ("suffix", "precision"), [(suffix, each) for suffix in SUFFIXES for each in WRITERS[suffix].precisions]
)
def test_a_probe_is_costed_as_its_file_would_be(tmp_path, suffix, precision):
    def costed(graph):
        unnamed = [replace(layer, name="", tensors=(), weight_elements=0) for layer in graph.layers]
        return unnamed, graph.outputs, graph.float_activations, graph.runtime_fuses

    names = ["dense", "attention"] if "dynamic" in precision else CASES
    net = network(*(name for name in names if name not in LACKING.get((suffix, precision), ())))
    own, read = graph_of(net, suffix, precision), load_graph(write(net, tmp_path / f"all{suffix}", precision))
    assert costed(own) == costed(read)
    for ours, theirs in zip(own.layers, read.layers, strict=True):
        assert 0 <= ours.weight_elements - theirs.weight_elements <= ours.channels  # a bias


@pytest.mark.parametrize(
    ("suffix", "name", "ops"),
    [
        (".onnx", "folded", "Conv BatchNormalization Relu"),
        (".tflite", "folded", "CONV_2D"),
        (".param", "folded", "Convolution"),
        (".onnx", "dense", "MatMul Add Relu MatMul Add"),
        (".tflite", "classifier", "MEAN FULLY_CONNECTED SOFTMAX"),
        (".tflite", "matmul", "BATCH_MATMUL"),
        (".tflite", "transpose", "TRANSPOSE"),
    ],
)
def test_operators_are_those_of_the_exporters(tmp_path, suffix, name, ops):
    graph = load_graph(write(network(name), tmp_path / f"one{suffix}"))
    assert [layer.op for layer in graph.layers if layer.kind != "input"] == ops.split()


@pytest.mark.parametrize(
    "step",
    [
        lambda net, x: net.conv(x, 8, 3),
        lambda net, x: net.unary(net.conv(x, 8, 3, groups=8), "relu"),
        lambda net, x: net.binary(x, net.conv(x, 8), "add"),
        lambda net, x: net.binary(x, "channel", "mul"),
        lambda net, x: net.batch_norm(x),
    ],
)
def test_a_deep_chain_stays_in_the_range_of_fp16(tmp_path, step):
    net = Network()
    x = net.input(IMAGE)
    for _ in range(50):
        x = step(net, x)
    (output,) = run(net, tmp_path / "deep.tflite")
    assert 0.01 < np.abs(output).max() < 1000


def test_weights_differ_between_layers_and_not_between_files(tmp_path):
    first, second = (operation.weights[0]() for operation in network("pointwise", "pointwise").operations)
    assert not np.array_equal(first, second)
    files = [write(network("attention"), tmp_path / name).read_bytes() for name in ("a.tflite", "b.tflite")]
    assert files[0] == files[1]


def test_what_a_format_lacks_is_refused(tmp_path):
    for name, precision in [("a.pte", "fp32"), ("a.param", "int8-dynamic"), ("a.onnx", "int4")]:
        with pytest.raises(Unwritable):
            write(network("dense"), tmp_path / name, precision)
    assert not list(tmp_path.iterdir())


def test_writing_needs_no_extra(tmp_path):
    script = """
import pathlib, sys
sys.modules.update(dict.fromkeys(["onnx", "onnxruntime", "ai_edge_litert", "ncnn", "google"]))
from hilbench.calibration.network import Network
from hilbench.calibration.writers import WRITERS, write
net = Network()
net.conv(net.input((3, 4, 4)), 4)
for suffix in WRITERS:
    write(net, pathlib.Path(sys.argv[1], "probe" + suffix))
"""
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    assert len(list(tmp_path.iterdir())) == 4
