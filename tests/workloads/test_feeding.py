"""The models here count, and some fail at a known count. That shows what the timed calls were given."""

import importlib.util
import time

import numpy as np
import onnx
import pytest
from ai_edge_litert import schema_py_generated as schema
from onnx import TensorProto, helper, numpy_helper

from hilbench.protocol import Decoder
from hilbench.workloads.runner.loop import pacing, tensors, timing
from hilbench.workloads.runner.loop.engine import JobError, RunnerJob
from hilbench.workloads.runner.loop.feeding import Feeder, in_sequence
from tests.workloads import models
from tests.workloads.conftest import failure, finding
from tests.workloads.onnx_runtime.conftest import ORT_LIBRARY

LITERT_LIBRARY = f"{importlib.util.find_spec('ai_edge_litert').submodule_search_locations[0]}/libLiteRt.so"


def onnx_counter(path, limit=100):
    """Adds the sum of `x` to `count`, and fails once that reaches `limit`."""
    nodes = [
        helper.make_node("ReduceSum", ["x"], ["sum"], keepdims=0),
        helper.make_node("Add", ["count", "sum"], ["next"]),
        helper.make_node("Gather", ["table", "next"], ["y"]),
    ]
    declare = helper.make_tensor_value_info
    graph = helper.make_graph(
        nodes,
        "counter",
        [declare("x", TensorProto.INT64, [1, "length"]), declare("count", TensorProto.INT64, [1])],
        [declare("y", TensorProto.FLOAT, [1]), declare("next", TensorProto.INT64, [1])],
        [numpy_helper.from_array(np.zeros(limit, np.float32), "table")],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return path


def tflite_counter(path, limit=100):
    """Adds 1, and fails once it is given `limit`. Its output is quantised more finely than its input."""
    kinds = schema.TensorType
    parts = [
        ("count", (1,), kinds.INT8, 1.0),
        ("one", np.ones(1, np.int8), kinds.INT8, 1.0),
        ("table", np.zeros(limit, np.float32), kinds.FLOAT32, None),
        ("index", (1,), kinds.INT32, None),
        ("looked_up", (1,), kinds.FLOAT32, None),
        ("real", (1,), kinds.FLOAT32, None),
        ("next", (1,), kinds.INT8, 0.5),
    ]
    operators = [("DEQUANTIZE", [0], 5), ("CAST", [5], 3), ("GATHER", [2, 3], 4), ("ADD", [0, 1], 6)]
    return models._tflite(path, parts, operators)


def ncnn_counter(path):
    path.write_text("7767517\n2 2\nInput in 0 1 count 0=1\nBinaryOp add 1 1 count next 0=0 1=1 2=1.0\n")
    return path


def engine_for(runtime, model, **settings):
    job = RunnerJob("", "time", str(model), str(model.parent), threads=1, **settings)
    return importlib.import_module(f"hilbench.workloads.{runtime}.python.engine").load(job)


def ones(folder, *lengths):
    folder.mkdir()
    for number, length in enumerate(lengths):
        np.save(folder / f"{number}.npy", np.ones((1, length), np.int64))
    return folder


@pytest.mark.parametrize(
    ("runtime", "make", "name", "cache"),
    [
        ("onnxruntime", onnx_counter, "m.onnx", False),
        ("litert", tflite_counter, "m.tflite", False),
        ("litert", tflite_counter, "m.tflite", True),
        ("ncnn", ncnn_counter, "m.param", False),
    ],
    ids=["onnx", "interpreter", "compiled model", "ncnn"],
)
def test_the_state_flows_through_each_python_engine(tmp_path, capsys, runtime, make, name, cache):
    engine = engine_for(runtime, make(tmp_path / name), cache=str(tmp_path / "cache") if cache else None)
    settings = tensors.InputSettings(
        values={"x": [1]} if runtime == "onnxruntime" else {}, state={"count": "next"}
    )
    (example,) = tensors.timed_examples(engine.ports(), settings)
    feeder = Feeder(engine, [example.inputs], settings.state)
    feeder.call()
    timing.stream_samples(feeder.call, 3, "", feeder.prepare)
    pacing.stream_in_turn(feeder.call, 2, "", ["--rate", "1000"], feeder.prepare)

    assert engine.outputs(feeder._returned)["next"].ravel().tolist() == [6]


def test_preparing_a_call_is_not_timed(capsys):
    prepared = []

    def prepare():
        time.sleep(0.001)
        prepared.append(timing.now_ns())

    timing.stream_samples(list, 2, "", prepare)
    pacing.stream_in_turn(list, 2, "", ["--rate", "1000"], prepare)

    samples = [record for line in capsys.readouterr().out.splitlines() for record in Decoder().decode(line)]
    assert all(ready_ns <= sample.start_ns for ready_ns, sample in zip(prepared, samples, strict=True))


@pytest.mark.parametrize("runner", [{}, {"library": ORT_LIBRARY}], ids=["python", "native"])
def test_timing_cycles_through_examples_of_differing_sizes_and_carries_the_state(tmp_path, measure, runner):
    workload = {
        "runtime": "onnxruntime",
        "model": onnx_counter(tmp_path / "m.onnx", limit=60),
        "inputs": ones(tmp_path / "examples", 1, 2, 20),
        "values": {"count": 10},
        "state": {"count": "next"},
        "cycle": True,
    }

    assert f"idx={10 + 3 * (1 + 2 + 20)} " in failure(measure(workload | runner))


def test_the_first_example_alone_is_timed_unless_asked_and_the_result_says_what_was_fed(tmp_path, measure):
    workload = {
        "runtime": "onnxruntime",
        "library": ORT_LIBRARY,
        "model": onnx_counter(tmp_path / "m.onnx", limit=20),
        "inputs": ones(tmp_path / "examples", 1, 50),
        "audio_duration": "20ms",
    }
    cases = measure(workload, plain={}, no_output={"state": {"count": "nxt"}}, other={"state": {"count": 0}})
    case = cases["plain"]

    assert (case.inputs.examples, case.latency_ms.n) == (1, 6)
    assert [(each.name, each.source, each.content) for each in case.inputs.tensors] == [
        ("x", "file", "0.npy"),
        ("count", "made up", "ones"),
    ]
    assert finding(case, "made-up-inputs").message == "Inputs were made up. count (1): ones."
    assert case.real_time_factor == pytest.approx(case.latency_ms.mean / 20)
    assert "no output 'nxt'. Its outputs: y, next" in failure(cases["no_output"])
    assert "another type" in failure(cases["other"])


def test_the_check_gives_each_example_the_state_before_it(tmp_path):
    engine = engine_for("onnxruntime", onnx_counter(tmp_path / "m.onnx"))
    examples = [(str(size), [np.ones((1, size), np.int64), np.zeros(1, np.int64)]) for size in (1, 2, 3)]

    assert [inputs[1][0] for _, inputs in in_sequence(engine, examples, {"count": "1"})] == [0, 1, 3]
    with pytest.raises(JobError, match="has to keep its size"):
        list(in_sequence(engine, examples, {"x": "next"}))


@pytest.mark.rig
def test_the_native_runner_knows_a_tflite_files_open_sizes(tmp_path, measure):
    image = (1, 1, 1, 3), schema.TensorType.FLOAT32, None
    model = models._tflite(
        tmp_path / "m.tflite", [("x", *image), ("y", *image)], [("ADD", [0, 0], 1)], [1, -1, -1, 3]
    )
    np.save(tmp_path / "a.npy", np.ones((1, 2, 2, 3), np.float32))
    np.save(tmp_path / "b.npy", np.ones((1, 6, 4, 3), np.float32))
    cases = measure(
        {"runtime": "litert", "library": LITERT_LIBRARY, "model": model},
        named={"shape": {"height": 8, "width": 9}},
        cycled={"inputs": [tmp_path / "a.npy", tmp_path / "b.npy"], "cycle": True},
        stored={},
        misspelt={"shape": {"hight": 8}},
    )

    assert cases["named"].inputs.tensors[0].shape == [1, 8, 9, 3]
    assert (cases["cycled"].inputs.examples, cases["cycled"].latency_ms.n) == (2, 6)
    assert (
        "Set to 1, for want of a shape: height, width." in finding(cases["stored"], "made-up-inputs").message
    )
    assert "Its open dimensions: height, width" in failure(cases["misspelt"])
