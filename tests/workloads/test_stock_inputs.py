"""What a stock program is told of a scenario's named shapes and values, and what is said of the rest."""

import shutil

import numpy as np
import pytest

from hilbench.scenario.workload import Workload
from hilbench.workloads import runtime_named
from hilbench.workloads.stock.base import Counts, Placed
from tests.workloads import models


class Folder:
    """As much of a device as it takes to give a program its files."""

    def __init__(self, path):
        self.scratch = str(path)

    def place(self, files):
        for file in files:
            shutil.copy(file, self.scratch)
        return self.scratch


def told(runtime, model, **keys):
    """The program's arguments, and the notes on its inputs."""
    workload, program = Workload(runtime=runtime, model=model, **keys), runtime_named(runtime)
    assert not list(program.problems(workload))
    arguments = program.arguments(workload, Counts(1, 1), Placed("tools", "model", Folder(model.parent)))
    return " ".join(arguments), [note.message for note in program.input_findings(workload)]


@pytest.fixture
def image_model(tmp_path):
    return models.tflite_doubler(tmp_path / "image.tflite", signature=[-1, -1, -1, 3])


@pytest.fixture
def two_inputs(tmp_path):
    (path := tmp_path / "two.param").write_text("7767517\n2 2\nInput a 0 1 image\nInput b 0 1 extra 0=7\n")
    return path


@pytest.mark.parametrize("shape", [{"height": 6, "width": 8}, {"x": [1, 6, 8, 3]}])
def test_benchmark_model_takes_sizes_by_name(image_model, shape):
    arguments, (note,) = told("benchmark_model", image_model, shape=shape)
    assert "--input_layer=x:0 --input_layer_shape=1,6,8,3" in arguments and "value_files" not in arguments
    assert note.startswith("benchmark_model made up its own inputs.")
    assert ("Set to 1, for want of a shape: batch_size." in note) == ("height" in shape)


def test_benchmark_model_takes_values(image_model, tmp_path):
    arguments, notes = told("benchmark_model", image_model, shape={"x": [1, 2, 5, 3]}, values={"x": 0.5})
    assert f"--input_layer_shape=1,2,5,3 --input_layer_value_files=x::0:{tmp_path}/0.raw" in arguments
    assert list(np.fromfile(tmp_path / "0.raw", np.float32)) == [0.5] * 30
    assert notes == []


def test_perf_test_sets_dimensions_by_name(tmp_path):
    model = models.onnx_doubler(tmp_path / "text.onnx", ["batch", "length"])
    arguments, (note,) = told("onnxruntime_perf_test", model, shape={"length": 32})
    assert "-f batch:1 -f length:32" in arguments
    assert note == "onnxruntime_perf_test made up its own inputs. Set to 1, for want of a shape: batch."


def test_benchncnn_gets_a_size_for_each_input(two_inputs):
    arguments, notes = told("benchncnn", two_inputs, shape={"width": 8, "height": 6, "channels": 3})
    assert arguments.endswith("shape=[8,6,3],[7]")
    assert notes == ["benchncnn made up its own inputs."]


def test_a_named_shape_that_cannot_be_passed_on_is_refused(tmp_path, two_inputs):
    (tmp_path / "m.ms").touch()
    refusals = [
        ("benchncnn", two_inputs, {"extra": 9}, "input 'image' has no size"),
        ("benchncnn", two_inputs, {"depth": 9}, "no dimension or input 'depth'"),
        ("mindspore", tmp_path / "m.ms", {"width": 9}, "by place, not by name"),
    ]
    for runtime, model, shape, cause in refusals:
        problems = runtime_named(runtime).problems(Workload(runtime=runtime, model=model, shape=shape))
        assert cause in dict(problems)["shape"]
