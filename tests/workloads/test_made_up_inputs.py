import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from onnx import TensorProto, helper

from hilbench import formats
from hilbench.results.records import FedInputs
from hilbench.scenario.workload import Workload
from hilbench.workloads import input_findings
from hilbench.workloads.runner.loop import tensors
from hilbench.workloads.runner.loop.engine import JobError, Port
from hilbench.workloads.runner.loop.tensors import InputSettings
from tests.workloads import models

IDS = Port("input", (None, None), "int64", axes=("batch_size", "phonemes"))
PIPER = [IDS, Port("input_lengths", (None,), "int64", axes=("batch_size",)), Port("scales", (3,), "float32")]
VAD = [
    Port("input", (None, None), "float32"),
    Port("state", (2, None, 128), "float32"),
    Port("sr", (), "int64"),
]


def fed(ports, **settings):
    """The first example by name, and what is said of the inputs."""
    timed = tensors.timed_examples(ports, InputSettings(**settings))
    said = [each.message for each in input_findings.of_fed(FedInputs(**tensors.account_of(timed)).tensors)]
    return {port.name: array for port, array in zip(ports, timed[0].inputs, strict=True)}, "".join(said)


def test_a_voice_gets_as_many_phonemes_as_its_shape_has():
    inputs, said = fed(PIPER, shape=(1, 40), vocabularies={"input": 256})

    assert inputs["input_lengths"].tolist() == [40]
    assert len(set(inputs["input"][0])) > 20 and 4 <= inputs["input"].min() < inputs["input"].max() < 128
    assert said == (
        "Inputs were made up. input (1x40): random ids, 4 to 127; input_lengths (1): 40, the length of input; "
        "scales (3): 0.667, 1, 0.8."
    )


@pytest.mark.parametrize(
    ("name", "shape", "dtype", "expected"),
    [
        ("attention_mask", (None, None), "int64", [[1, 1, 1]]),
        ("serving_default_input_mask:0", (None, None), "float32", [[1, 1, 1]]),
        ("src_key_padding_mask", (None, None), "bool", [[False] * 3]),
        ("attn_mask", (1, 1, 2), "float16", [[[0, 0]]]),
        ("tokenTypeIds", (None, None), "int32", [[0, 0, 0]]),
        ("position_ids", (None, None), "int64", [[0, 1, 2]]),
        ("x_lens", (None,), "int32", [3]),
        ("length", (), "int64", 3),
        ("max_length", (1,), "int32", [1]),
        ("sampling_rate", (), "float32", 16000),
        ("sid", (None,), "int64", [0]),
        ("speed", (1,), "float32", [1]),
        ("h0", (1, 1, 2), "float32", [[[0, 0]]]),
        ("cached_len_0", (2, 1), "int64", [[0], [0]]),
        ("use_cache_branch", (1,), "bool", [False]),
    ],
)
def test_an_input_is_filled_by_what_it_is(name, shape, dtype, expected):
    inputs, _ = fed([IDS, Port(name, shape, dtype)], shape=(1, 3))

    assert inputs[name].tolist() == expected and inputs[name].dtype == dtype


@pytest.mark.parametrize(
    ("declared", "shape"), [((1, 80, None), (1, 80, 50)), ((1, None, 80), (1, 50, 80)), ((1, 50, 80), None)]
)
def test_a_length_is_of_the_time_axis(declared, shape):
    inputs, _ = fed([Port("features", declared, "float32"), Port("length", (1,), "int64")], shape=shape)

    assert inputs["length"].tolist() == [50]


def test_each_length_and_size_belongs_to_its_own_input():
    ports = [
        Port("image", (1, 3, 6, 9), "float32"),
        Port("text", (1, 4), "int64"),
        Port("text_lengths", (1,), "int64"),
        Port("orig_target_sizes", (1, 2), "int64"),
        Port("encoder_hidden_states", (1, 4, 2), "float32"),
    ]
    inputs, _ = fed(ports)

    assert (inputs["text_lengths"].tolist(), inputs["orig_target_sizes"].tolist()) == ([4], [[6, 9]])
    assert inputs["encoder_hidden_states"].all()


def test_the_data_need_not_be_the_first_input(tmp_path):
    ports = [Port(name, (1, 3), "int32") for name in ("segment_ids", "attention_mask", "input_ids")]
    np.save(tmp_path / "ids.npy", [[7, 8, 9]])
    inputs, _ = fed(ports, paths=[str(tmp_path)])

    assert [array.tolist() for array in inputs.values()] == [[[0, 0, 0]], [[1, 1, 1]], [[7, 8, 9]]]


def test_only_random_inputs_are_called_random():
    names = [next(tensors.examples([port], [], (1, 8), None))[0] for port in (VAD[0], IDS)]

    assert names == ["random", "made up"]
    assert "input (1x8): ones" in fed([IDS], shape=(1, 8))[1]


def test_a_size_that_was_set_to_1_is_said():
    assert fed(PIPER, shape={"phonemes": 5})[1].endswith("Set to 1, for want of a shape: batch_size.")
    inputs, said = fed(VAD, shape=(4, 512))
    assert inputs["state"].shape == (2, 4, 128) and "Set to 1" not in said


def test_values_give_an_input_its_size_and_the_others_follow():
    inputs, said = fed(PIPER, values={"input": [1, 20, 2], "scales": 0.5})

    assert [array.tolist() for array in inputs.values()] == [[[1, 20, 2]], [3], [0.5] * 3]
    assert said == "Inputs were made up. input_lengths (1): 3, the length of input."


def test_a_file_needs_only_the_inputs_that_the_scenario_lacks(tmp_path):
    np.save(tmp_path / "chunks.npy", np.ones((5, 1, 16), np.float32))
    inputs, said = fed(VAD, paths=[str(tmp_path)], values={"sr": 8000}, state={"state": "stateN"})

    assert (inputs["input"].shape, inputs["sr"], inputs["state"].any(), said) == ((1, 16), 8000, False, "")


def test_a_file_with_a_misspelt_input_is_refused(tmp_path):
    np.savez(tmp_path / "x.npz", input=np.ones((1, 4)), lenghts=[4])

    with pytest.raises(JobError, match="holds input, lenghts; the model takes"):
        fed(PIPER, paths=[str(tmp_path)])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (
            {"values": {"rate": 1}},
            r"`values`: the model has no input 'rate'. Its inputs: input \(\?x\?\), input_l",
        ),
        ({"values": {"scales": [1, 2]}}, "is 2, and input 'scales' is 3"),
        ({"values": {"input_lengths": 1.5}}, "of int64, cannot hold"),
        ({"values": {"input": [1, 2]}}, "is 1x2, and input 'input' is 1x4"),
        ({"state": {"cache_*": "new_*"}}, r"`state`: the model has no input 'cache_\*'"),
    ],
)
def test_values_that_do_not_suit_the_model(settings, cause):
    with pytest.raises(JobError, match=cause):
        fed(PIPER, shape=(1, 4), **settings)


@pytest.mark.parametrize(
    ("value", "cause"),
    [([[1], [1, 2]], "one length"), ([], "not empty"), ("loud", "not a number"), ([0] * 5000, "the limit")],
)
def test_a_value_is_a_number_or_a_tensor(value, cause):
    with pytest.raises(ValueError, match=cause):
        Workload(runtime="litert", values={"x": value})


def test_one_line_names_many_states():
    ports = [Port(name, (1,), "float32") for name in ("x", "cached_0", "cached_1")]

    assert tensors.states_of(ports, {"cached_*": "new_cached_*"}) == {1: "new_cached_0", 2: "new_cached_1"}


def test_the_size_of_a_vocabulary_is_read_from_each_format(tmp_path):
    table, kinds = np.zeros((37, 2), np.float32), schema.TensorType
    nodes = [
        helper.make_node("Cast", ["x"], ["ids"], to=TensorProto.INT32),
        helper.make_node("Gather", ["table", "ids"], ["y"]),
    ]
    onnx = models.save_onnx(tmp_path / "m.onnx", nodes, [1, 4], {"table": table}, TensorProto.INT64)
    parts = [
        ("x", (4,), kinds.INT32, None),
        ("t", table, kinds.FLOAT32, None),
        ("y", (4, 2), kinds.FLOAT32, None),
    ]
    tflite = models._tflite(tmp_path / "m.tflite", parts, [("GATHER", [1, 0], 2)])
    param = tmp_path / "m.param"
    param.write_text("7767517\n3 4\nInput in 0 1 x\nSplit s 1 2 x a b\nEmbed e 1 1 b y 0=2 1=37 3=74\n")

    assert [formats.vocabularies(path) for path in (onnx, tflite, param)] == [{"x": 37}] * 3
    assert formats.vocabularies(models.onnx_classifier(tmp_path / "other.onnx")) == {}
