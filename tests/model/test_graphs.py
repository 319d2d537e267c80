import random
from pathlib import Path

import numpy as np
import pytest

from hilbench.errors import InputError
from hilbench.formats.graph.fusing import fuse_operators
from hilbench.model.fitting.times import read_times
from hilbench.model.graphs import load_graph
from hilbench.model.predict import predict

# The same network in every format: conv 3x3/2, ReLU, depthwise 3x3, a residual add, and an unknown operator.
FLOPS = [2 * 16 * 16 * 8 * 27, 2048, 2 * 2048 * 9, 4096, 2048]
KINDS = ["conv", "activation", "depthwise", "elementwise", "custom"]
SOURCES = [(0,), (1,), (2,), (2, 3), (4,)]

TABLE = """
    input: 32x32x3
    layers:
      - {op: conv, channels: 8, kernel: 3, stride: 2, activation: relu}
      - {op: depthwise, kernel: 3}
      - {op: add, inputs: [-2, -1]}
      - {op: Mystery}
"""
PARAM = """
    7767517
    7 8
    Input data 0 1 data 0=32 1=32 2=3
    Convolution conv 1 1 data a 0=8 1=3 3=2 4=1 6=216
    ReLU relu 1 1 a b
    Split split 1 2 b b0 b1
    ConvolutionDepthWise dw 1 1 b1 c 0=8 1=3 4=-233 6=72 7=8
    BinaryOp add 2 1 b0 c d 0=0
    Mystery last 1 1 d e
"""


def onnx_file(path, nodes=None, shape=("N", 3, 32, 32), weights=None, opset=17):
    onnx = pytest.importorskip("onnx")
    make = onnx.helper.make_node
    nodes = nodes or [
        make("Conv", ["x", "w"], ["a"], strides=[2, 2], pads=[1] * 4),
        make("Relu", ["a"], ["b"]),
        make("Conv", ["b", "dw"], ["c"], group=8, pads=[1] * 4),
        make("Add", ["b", "c"], ["d"]),
        make("Mystery", ["d"], ["y"], domain="mine"),
    ]
    weights = weights or {"w": (8, 3, 3, 3), "dw": (8, 1, 3, 3)}
    graph = onnx.helper.make_graph(
        nodes,
        "net",
        [onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)],
        [onnx.helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
        [onnx.numpy_helper.from_array(np.zeros(size, np.float32), name) for name, size in weights.items()],
    )
    opsets = [onnx.helper.make_opsetid("", opset), onnx.helper.make_opsetid("mine", 1)]
    onnx.save(onnx.helper.make_model(graph, opset_imports=opsets), path)
    return path


def tflite_file(path, with_custom=True, change=lambda tensors: None):
    schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
    flatbuffers = pytest.importorskip("flatbuffers")

    def filled(kind, **fields):
        value = kind()
        vars(value).update(fields)
        return value

    constants = [(8, 3, 3, 3), (1, 3, 3, 8), (8,)]
    shapes = [*constants, (1, 32, 32, 3), *[(1, 16, 16, 8)] * 5]
    builtin, options = schema.BuiltinOperator, schema.BuiltinOptions
    conv = filled(schema.Conv2DOptionsT, strideW=2, strideH=2)
    depthwise = filled(schema.DepthwiseConv2DOptionsT, strideW=1, strideH=1, depthMultiplier=1)
    operators = [
        (builtin.CONV_2D, [3, 0, 2], options.Conv2DOptions, conv),
        (builtin.RELU, [4], 0, None),
        (builtin.DEPTHWISE_CONV_2D, [5, 1, 2], options.DepthwiseConv2DOptions, depthwise),
        (builtin.ADD, [5, 6], 0, None),
        (builtin.CUSTOM, [7], 0, None),
    ][: 4 + with_custom]
    graph = filled(
        schema.SubGraphT,
        tensors=[
            filled(schema.TensorT, shape=list(shape), name=f"t{index}", buffer=(index + 1) * (index < 3))
            for index, shape in enumerate(shapes)
        ],
        inputs=[3],
        outputs=[3 + len(operators)],
        operators=[
            filled(
                schema.OperatorT,
                opcodeIndex=at,
                inputs=reads,
                outputs=[4 + at],
                builtinOptionsType=kind,
                builtinOptions=own,
            )
            for at, (_, reads, kind, own) in enumerate(operators)
        ],
    )
    change(graph.tensors)
    model = filled(
        schema.ModelT,
        version=3,
        subgraphs=[graph],
        buffers=[
            schema.BufferT(),
            *(filled(schema.BufferT, data=np.zeros(4 * np.prod(size), np.uint8)) for size in constants),
        ],
        operatorCodes=[
            filled(
                schema.OperatorCodeT,
                deprecatedBuiltinCode=code,
                customCode="Mystery" if code == builtin.CUSTOM else None,
            )
            for code, *_ in operators
        ],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())
    return path


@pytest.fixture(params=["yaml", "param", "onnx", "tflite"])
def network(request, write, tmp_path):
    if request.param in ("yaml", "param"):
        return write(f"net.{request.param}", TABLE if request.param == "yaml" else PARAM)
    return {"onnx": onnx_file, "tflite": tflite_file}[request.param](tmp_path / f"net.{request.param}")


def test_every_format_gives_the_same_graph(network):
    graph = load_graph(network)
    assert [layer.flops for layer in graph.layers[1:]] == FLOPS
    assert [layer.kind for layer in graph.layers[1:]] == KINDS
    assert [layer.sources for layer in graph.layers[1:]] == SOURCES
    assert (graph.weight_elements, graph.custom_ops, graph.outputs) == (216 + 72, ["Mystery"], (5,))


def test_another_shape_scales_the_work(network):
    if network.suffix == ".tflite":
        tflite_file(network, with_custom=False)
    assert [layer.flops for layer in load_graph(network, (64, 32, 3)).layers[1:5]] == [
        2 * n for n in FLOPS[:4]
    ]


def test_a_batch_shares_its_weights(network):
    one, four = load_graph(network), load_graph(network, batch=4)
    assert (four.flops, four.weight_elements) == (4 * one.flops, one.weight_elements)


def test_a_batch_replaces_the_files_own(tmp_path):
    path = onnx_file(tmp_path / "four.onnx", shape=(4, 3, 32, 32))
    assert [load_graph(path, batch=batch).flops / sum(FLOPS) for batch in (1, 4, 8)] == [4, 4, 8]


def test_damaged_files_are_read_or_refused_but_never_crash(network):
    whole, chance, refused = network.read_bytes(), random.Random(0), 0
    for attempt in range(120):
        damaged = bytearray(whole[: chance.randrange(len(whole))] if attempt % 4 == 0 else whole)
        for _ in range(3 * bool(damaged)):
            damaged[chance.randrange(len(damaged))] = chance.choice(b"0123456789-=, \x00\xff")
        network.write_bytes(damaged)
        try:
            load_graph(network)
        except InputError as error:
            assert network.name in str(error)
            refused += 1
    assert refused > 20


@pytest.mark.parametrize("network", ["param", "onnx", "tflite"], indirect=True)
def test_channels_first_is_caught(network):
    with pytest.raises(InputError, match="width x height x channels"):
        load_graph(network, (3, 64, 64))


def test_an_open_onnx_axis_needs_a_shape(tmp_path):
    path = onnx_file(tmp_path / "open.onnx", shape=("N", 3, "H", "W"))
    with pytest.raises(InputError, match=r"\?x3x\?x\?: give a shape"):
        load_graph(path)
    assert load_graph(path, (1, 3, 32, 32)).flops == sum(FLOPS)


def test_an_open_tflite_axis_needs_a_shape(tmp_path):
    def opened(tensors):
        for tensor in tensors[3:]:
            tensor.shape, tensor.shapeSignature = [1, 1, 1, tensor.shape[3]], [-1, -1, -1, tensor.shape[3]]

    path = tflite_file(tmp_path / "open.tflite", False, opened)
    with pytest.raises(InputError, match=r"\?x\?x\?x3: give a shape"):
        load_graph(path)
    assert load_graph(path, (32, 32, 3)).flops == sum(FLOPS[:4])


def test_quantised_weights_settle_the_precision(tmp_path, reference):
    int8 = pytest.importorskip("ai_edge_litert.schema_py_generated").TensorType.INT8
    path = tmp_path / "net.tflite"
    assert predict(load_graph(tflite_file(path)), reference).precision == "fp32"
    tflite_file(path, change=lambda tensors: setattr(tensors[0], "type", int8))
    assert predict(load_graph(path), reference).precision == "int8"


def test_an_unknown_onnx_operator_is_not_sized_by_its_weights(tmp_path):
    nodes = [pytest.importorskip("onnx").helper.make_node("Mystery", ["x", "w"], ["y"], domain="mine")]
    graph = load_graph(onnx_file(tmp_path / "net.onnx", nodes, (1, 8), {"w": (64, 64)}))
    assert graph.layers[1].output_elements == 8


def test_onnx_shapes_that_depend_on_data_are_dynamic(tmp_path):
    make = pytest.importorskip("onnx").helper.make_node
    nodes = [make("Relu", ["x"], ["a"]), make("NonZero", ["a"], ["b"]), make("Cast", ["b"], ["y"], to=1)]
    graph = load_graph(onnx_file(tmp_path / "dynamic.onnx", nodes))
    assert [layer.dynamic for layer in graph.layers[1:]] == [False, True, True]


def test_onnx_shape_arithmetic_is_followed(tmp_path):
    make = pytest.importorskip("onnx").helper.make_node
    nodes = [
        make("Shape", ["x"], ["shape"]),
        make("Constant", [], ["halves"], value_ints=[1, 1, 2]),
        make("Div", ["shape", "halves"], ["halved"]),
        make("Constant", [], ["doubles"], value_ints=[2, 1, 1]),
        make("Mul", ["halved", "doubles"], ["target"]),
        make("Unsqueeze", ["target"], ["nested"], axes=[0]),
        make("Squeeze", ["nested"], ["flat"], axes=[0]),
        make("Reshape", ["x", "flat"], ["heads"]),
        make("MatMul", ["heads", "w"], ["y"]),
    ]
    path = onnx_file(tmp_path / "heads.onnx", nodes, ("N", "tokens", 16), {"w": (8, 5)}, opset=12)
    (product,) = load_graph(path, (10, 16)).layers[1:]
    assert (product.flops, product.dynamic) == (2 * (2 * 10 * 5) * 8, False)


def test_a_shape_that_an_onnx_file_cannot_take(tmp_path):
    make = pytest.importorskip("onnx").helper.make_node
    nodes = [make("Constant", [], ["to"], value_ints=[1, 3072]), make("Reshape", ["x", "to"], ["y"])]
    with pytest.raises(InputError, match="fixed size"):
        load_graph(onnx_file(tmp_path / "fixed.onnx", nodes), (64, 64, 3))


def test_an_onnx_lstm_has_a_step_for_each_token(tmp_path):
    nodes = [pytest.importorskip("onnx").helper.make_node("LSTM", ["x", "w", "r"], ["y"], hidden_size=16)]
    path = onnx_file(tmp_path / "lstm.onnx", nodes, (20, 1, 8), {"w": (1, 64, 8), "r": (1, 64, 16)})
    lstm = load_graph(path).layers[1]
    assert (lstm.steps, lstm.flops) == (20, 2 * 20 * 64 * (8 + 16))


def test_published_sizes(example):
    mobilenet = example("mobilenet-v2")
    assert mobilenet.flops / 2 == pytest.approx(300e6, rel=0.02)
    assert mobilenet.weight_elements == pytest.approx(3.4e6, rel=0.03)
    light = Path(pytest.importorskip("onnx").__file__).parent / "backend/test/data/light"
    assert load_graph(light / "light_vgg19.onnx").flops / 2 == pytest.approx(19.6e9, rel=0.01)


@pytest.mark.parametrize(
    "line",
    [
        "Convolution x 1 1 in out 0=4 1=3 11=1 2=2 3=2 4=1 15=2 6=96",
        "Deconvolution x 1 1 in out 0=4 1=3 3=2 4=1 18=1 6=288",
        "Pooling x 1 1 in out 1=3 2=2",
        "Pooling x 1 1 in out 1=3 2=2 3=1 5=1",
        "Pooling x 1 1 in out 1=3 2=2 5=2",
        "Pooling x 1 1 in out 7=1 8=2 18=3",
        "Crop x 1 1 in out 0=2 1=1 3=5 4=6 5=4",
        "Crop x 1 1 in out -23309=2,1,-4 -23310=2,-1,2147483647 -23311=2,0,2",
        "Slice x 1 2 in out rest -23300=2,-233,-233 1=1",
        "Padding x 1 1 in out 0=1 1=2 2=3 8=4",
        "Permute x 1 1 in out 0=3",
        "Permute x 1 1 in out 0=4",
        "Reshape x 1 1 in out 0=0 1=-1",
        "Reduction x 1 1 in out 0=3 1=0 -23303=1,1 4=1 5=1",
        "Interp x 1 1 in out 0=1 1=2.0 2=1.5",
        "PixelShuffle x 1 1 in out 0=2",
        "Reorg x 1 1 in out 0=2",
        "InnerProduct x 1 1 in out 0=2 2=2240",
    ],
)
def test_ncnn_shapes_agree_with_ncnn(line, write, tmp_path):
    ncnn = pytest.importorskip("ncnn")
    path = write(
        "one.param",
        f"7767517\n3 {2 + int(line.split()[3])}\nInput in 0 1 in 0=14 1=10 2=8\n{line}\nSoftmax end 1 1 out end\n",
    )
    (tmp_path / "one.bin").write_bytes(bytes(20_000))
    picture = ncnn.Mat(14, 10, 8)
    with ncnn.Net() as net:
        net.opt.use_vulkan_compute, net.opt.num_threads = False, 1
        assert net.load_param(str(path)) == 0
        assert net.load_model(str(tmp_path / "one.bin")) == 0
        with net.create_extractor() as extractor:
            extractor.input("in", picture)
            status, result = extractor.extract("out")
            assert status == 0
            shape = np.array(result).shape
    end = load_graph(path).layers[-1]
    assert (end.input_elements, end.channels) == (np.prod(shape), shape[0 if len(shape) == 3 else -1])


def test_real_ncnn_graphs_agree_with_the_shapes_stored_in_them(latency_folder):
    checked = 0
    for measurement in read_times(latency_folder / "rk3566-cpu-1t.csv").usable:
        sizes = {
            layer.name: layer.output_elements for layer in measurement.graph.layers if layer.kind != "custom"
        }
        for words in map(str.split, Path(measurement.network).read_text().splitlines()[2:]):
            for hint in (word for word in words if word.startswith("-23330=4,") and words[1] in sizes):
                assert sizes[words[1]] == np.prod([int(size) for size in hint.split(",")[2:]]), words[1]
                checked += 1
    assert checked > 1500


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("{op: conv, chanels: 8}", "table.yaml:2: .*chanels: unknown key. Did you mean 'channels'"),
        ("{op: relu, name: first}, {op: add, inputs: [frist]}", "table.yaml:2: .*Did you mean 'first'"),
        ("{op: add, inputs: [-2]}", "no row 2 above"),
        ("{op: conv, groups: 2}", "2 groups do not divide 3"),
        ("{name: lonely}", "either `op` or `layers`"),
        ("{op: flatten}", "no layer that computes"),
        ("{repeat: 1000, layers: [{op: relu, repeat: 1000}]}", "limit of 100,000 layers"),
    ],
)
def test_mistakes_in_a_table(table, rows, message):
    with pytest.raises(InputError, match=message):
        table("8x8x3", rows)


def test_fusion_keeps_a_tensor_that_another_layer_reads(table):
    fused = fuse_operators(table("8x8x3", "{op: conv, name: a, activation: relu}", "{op: conv}"))
    assert [layer.fused for layer in fused.layers[1:]] == [("a/relu",), ()]
    shared = table("8x8x3", "{op: conv}", "{op: relu}", "{op: add, inputs: [-1, -2]}")
    assert fuse_operators(shared) == shared
