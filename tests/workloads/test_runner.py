import ast
import itertools
import re
import time
from pathlib import Path

import numpy as np
import pytest

from hilbench import workloads
from hilbench.inputs import shapes
from hilbench.protocol import Decoder
from hilbench.workloads.runner.loop import pacing, tensors, timing
from hilbench.workloads.runner.loop.engine import JobError, Port

PUSHED = [
    Path(shapes.__file__),
    *sorted(
        file
        for name in ("runner/loop", "*/python")
        for file in Path(workloads.__file__).parent.glob(f"{name}/*.py")
    ),
]


def port(*shape, **more):
    return Port("x", shape, more.pop("dtype", "float32"), **more)


@pytest.mark.parametrize("file", PUSHED, ids=lambda file: "/".join(file.parts[-3:]))
def test_the_runner_stands_alone_on_python_3_8(file):
    tree = ast.parse(file.read_text(), feature_version=(3, 8))

    imports = [ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert not [
        line
        for line in imports
        if "hilbench" in re.sub(r"hilbench\.(workloads\.runner\.loop|inputs\.shapes)", "", line)
        or "from .." in line
    ]


def test_samples_are_on_the_boot_clock_and_stop_at_the_file(capsys, tmp_path):
    stop = tmp_path / "stop"
    began_ns = timing.now_ns()
    timing.stream_samples(lambda: (stop.touch(), time.sleep(0.06)), None, str(stop))

    (sample,) = sum(map(Decoder().decode, capsys.readouterr().out.splitlines()), [])  # noqa: RUF017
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


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (port(None, None, None, dtype="int64", axes=("n", "h", "w")), (2, 16, 32)),
        (port(2, None, 128, axes=(None, "n", None)), (2, 2, 128)),
        (port(None, 1, None, None), (2, 1, 16, 32)),
        (port(None), (2,)),
        (port(3), (3,)),
        (port(), ()),
    ],
    ids=["mask", "state", "unnamed mask", "lengths", "settings", "scalar"],
)
def test_other_inputs_follow_the_main_one(other, expected):
    image = port(None, 3, None, None, axes=("n", None, "h", "w"))

    assert tensors.shapes([image, other], (32, 16, 3), 2) == [(2, 3, 16, 32), expected]


def test_a_size_that_nothing_tells_is_asked_for():
    ports = [Port("ids", (None, None), "int64"), Port("past", (None, 3, None, 64), "float32")]

    with pytest.raises(JobError, match=r"'past'.*`--shape height=N`"):
        tensors.shapes(ports, (8,), None)


def test_litert_resizes_the_inputs_that_are_like_the_main_one():
    ports = tensors.opened([port(1, 384), port(1, 384), port(3)], (128,), 2)

    assert tensors.shapes(ports, (128,), 2) == [(2, 128), (2, 128), (3,)]


def test_a_file_gives_the_sizes_that_a_batch_leaves_open(tmp_path):
    np.save(tmp_path / "two.npy", np.zeros((2, 5)))
    ports, paths = [port(None, None)], [str(tmp_path / "two.npy")]

    assert next(tensors.examples(ports, paths, None, 2))[1][0].shape == (2, 5)
    with pytest.raises(JobError, match=r"is 2x5, and input 'x' is 3x\?"):
        next(tensors.examples(ports, paths, None, 3))


@pytest.mark.parametrize("value", [0.5, 300, -1])
def test_values_that_an_integer_input_cannot_hold_are_refused(tmp_path, value):
    np.save(tmp_path / "x.npy", np.array([value]))

    with pytest.raises(JobError, match="uint8, cannot hold"):
        next(tensors.examples([port(1, dtype="uint8")], [str(tmp_path / "x.npy")], None, None))


def test_boundary_inputs_leave_settings_and_empty_tensors_alone():
    ports = [port(1, None), port(3), port(1, None, 8)]
    usual = [np.ones((1, 4)), np.ones(3), np.ones((1, 0, 8))]
    data, settings, empty = dict(tensors.boundary_examples(ports, usual))["huge"]

    assert (data.max(), settings.max(), empty.shape) == (1e5, 1, (1, 0, 8))


def test_paced_streams_share_a_grid_after_days_of_uptime(monkeypatch):
    ten_days_ns = 864_000 * 10**9
    monkeypatch.setattr(pacing, "now_ns", lambda: ten_days_ns - 1000)
    slow, fast = (list(itertools.islice(pacing._arrivals(hz, None, 0), 3)) for hz in (30, 60))

    assert slow[:2] == fast[::2] == [ten_days_ns, ten_days_ns + 33_333_333]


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
    assert tensors.stored([quantised], [np.array([-300, 1, 300])])[0].tolist() == [0, 130, 255]
