import pytest

from hilbench.errors import InputError
from hilbench.formats import load_graph
from hilbench.inputs.shapes import DeclaredInput, ShapeError, input_shapes
from hilbench.inputs.units import format_shape, parse_given_shape
from hilbench.scenario.load import load_scenario
from hilbench.starter import Starter
from tests.workloads import models

TEXT = [
    DeclaredInput("input_ids", (None, None), ("batch_size", "sequence_length")),
    DeclaredInput("attention_mask", (None, None), ("batch_size", "sequence_length")),
]
CONVERTED = [DeclaredInput(f"serving_default_{name}:0", (1, None)) for name in ("mask", "input_ids")]


@pytest.mark.parametrize(
    "written",
    [
        {"ids:0": [1, 32], "past": 8},
        {"ids:0": "1x32", "past": "8"},
        "ids:0=1x32,past=8",
        " ids:0 = 1,32, past = 8",
        "{ids:0: [1, 32], past: 8}",
    ],
)
def test_sizes_by_name_in_any_spelling(written):
    shape = parse_given_shape(written)

    assert shape == {"ids:0": (1, 32), "past": 8} == parse_given_shape(format_shape(shape))


@pytest.mark.parametrize("written", ["a=", "=3", "a=1,a=2", "a=0", {"a": 1.5}, {"a": None}, {"a": {"b": 1}}])
def test_a_name_needs_one_size(written):
    with pytest.raises(ValueError, match="size"):
        parse_given_shape(written)


@pytest.mark.parametrize("inputs", [TEXT, CONVERTED], ids=["named dimensions", "unnamed"])
@pytest.mark.parametrize(
    "shape",
    [{"sequence_length": 32}, {"Sequence_Length": 32}, {"input_ids": (1, 32)}, {"input_ids": 32}, (1, 32)],
)
def test_a_length_reaches_every_input(inputs, shape):
    assert input_shapes(inputs, shape, None) == [(1, 32), (1, 32)]


def test_a_dimension_that_is_a_sum():
    mask = DeclaredInput("mask", (None, None), ("batch_size", "past_length + 1"))

    assert input_shapes([TEXT[0], mask], {"sequence_length": 1, "past_length": 7}, 2) == [(2, 1), (2, 8)]


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ({"length": 32}, r"no dimension or input 'length'.*batch_size, sequence_length.*input_ids \(\?x\?\)"),
        ({"batch_size": 2}, r"`--shape sequence_length=N`.*`shape: \{sequence_length: N\}`"),
        ({"sequence_length": (1, 32)}, "takes one number"),
        ({"input_ids": (1, 2, 3)}, "wrong number of dimensions"),
    ],
)
def test_a_shape_that_does_not_suit(shape, cause):
    with pytest.raises(ShapeError, match=cause):
        input_shapes(TEXT, shape, None)


def test_every_format_is_costed_at_a_named_shape(tmp_path):
    param = tmp_path / "m.param"
    param.write_text("7767517\n2 2\nInput in 0 1 x\nReLU relu 1 1 x y\n")
    onnx = models.onnx_doubler(tmp_path / "m.onnx", ["n", 3, "height", "width"])
    tflite = models.tflite_doubler(tmp_path / "m.tflite", [1, -1, -1, 3])

    for path in (onnx, tflite, param):
        channels = {"channels": 3} if path == param else {}
        plain = load_graph(path, (16, 8, 3))
        assert load_graph(path, {"x": (16, 8, 3)}) == plain != load_graph(path, {"x": (16, 9, 3)})
        assert load_graph(path, {"width": 16, "height": 8, **channels}) == plain
        with pytest.raises(InputError, match=r"'depth'.*height, width"):
            load_graph(path, {"depth": 3})


def test_init_writes_a_named_shape_and_a_sweep_sets_one_of_its_sizes(tmp_path):
    model = models.onnx_doubler(tmp_path / "m.onnx", ["N", "Frames.0"])
    text = Starter(model, True, ["cpu"], "N=2,Frames.0=4").text(tmp_path)
    (tmp_path / "s.yaml").write_text(text.replace("sweep:", "sweep:\n  workload.shape.Frames.0: [8, 16]"))

    shapes = [case.settings.workload.shape for case in load_scenario(tmp_path / "s.yaml").cases()]
    assert shapes == [{"N": 2, "Frames.0": 8}, {"N": 2, "Frames.0": 16}]


@pytest.mark.parametrize("name", ["h", "h0", "lstm/c_in", "state"])
def test_a_recurrent_state_has_the_batch_and_not_the_length(name):
    inputs = [DeclaredInput(name, (1, None, 128)), DeclaredInput("features", (None, None, 80))]

    assert input_shapes(inputs, (4, 50, 80), None) == [(1, 4, 128), (4, 50, 80)]
    assert input_shapes(inputs, {"sequence_length": 50}, None) == [(1, 1, 128), (1, 50, 80)]


def test_a_decoder_without_sizes_is_told_how_to_generate():
    cache = DeclaredInput("past_key_values.0.key", (None, 3, None, 64))
    for inputs, is_decoder in ((TEXT, False), ([*TEXT, cache], True)):
        with pytest.raises(ShapeError, match="sequence_length: N") as raised:
            input_shapes(inputs, None, None)
        assert ("`generated_tokens`" in str(raised.value)) == is_decoder
