import ast
import time

import numpy as np
import pytest

from hilbench.protocol import Decoder
from hilbench.workloads.python.base import RUNNER
from hilbench.workloads.runner import tensors, timing
from hilbench.workloads.runner.engine import JobError, Port


def port(*shape, **more):
    return Port("x", shape, more.pop("dtype", "float32"), **more)


@pytest.mark.parametrize("file", sorted(RUNNER.glob("*.py")), ids=lambda file: file.name)
def test_the_runner_stands_alone_on_python_3_8(file):
    tree = ast.parse(file.read_text(), feature_version=(3, 8))

    imports = [ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert not [line for line in imports if "hilbench" in line or "from .." in line]


def test_samples_are_on_the_boot_clock_and_stop_at_the_file(capsys, tmp_path):
    stop = tmp_path / "stop"
    began_ns = timing.now_ns()
    timing.stream_samples(lambda: (stop.touch(), time.sleep(0.06)), None, str(stop))

    ((sample,),) = map(Decoder().decode, capsys.readouterr().out.splitlines())
    assert began_ns <= sample.start_ns <= timing.now_ns() - sample.duration_ns
    assert sample.duration_ns >= 60e6


@pytest.mark.parametrize(
    ("declared", "shape", "batch", "expected"),
    [
        (port(None, 3, None, None), (320, 240, 3), 2, (2, 3, 240, 320)),
        (port(1, None, None, 3), (320, 240, 3), None, (1, 240, 320, 3)),
        (port(None, None, None, None, channels_last=True), (320, 240, 3), None, (1, 240, 320, 3)),
        (port(None, 3, None, None), (3, 240, 320), None, (1, 3, 240, 320)),
        (port(None, None), (128,), None, (1, 128)),
        (port(None, None), (4, 128), None, (4, 128)),
    ],
)
def test_a_shape_is_width_height_channels_or_the_tensors_own(declared, shape, batch, expected):
    assert tensors.shapes([declared], shape, batch) == [expected]


def test_a_fixed_batch_is_not_ignored():
    with pytest.raises(JobError, match="fixed at 1x8"):
        tensors.shapes([port(1, 8)], None, 4)


def test_inputs_by_name_from_a_folder(tmp_path):
    ports = [Port("ids", (1, None), "int64"), Port("mask", (1, None), "int64")]
    for name, length in (("b.npz", 3), ("a.npz", 2)):
        np.savez(tmp_path / name, mask=np.ones((1, length)), ids=np.full((1, length), 7))

    found = [
        (name, inputs[0].tolist()) for name, inputs in tensors.examples(ports, [str(tmp_path)], None, None)
    ]
    assert found == [("a.npz", [[7, 7]]), ("b.npz", [[7, 7, 7]])]


def test_quantising_saturates_and_does_not_wrap():
    quantised = port(3, dtype="uint8", scale=0.5, zero_point=128)

    assert tensors.stored([quantised], [np.array([-1e5, 1.0, 1e5])])[0].tolist() == [0, 130, 255]
