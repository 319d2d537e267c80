"""What the host makes of a .pte file, with no ExecuTorch."""

import random

import pytest

from hilbench.scenario.workload import Workload
from hilbench.starter import Starter
from hilbench.workloads import runtime_named
from hilbench.workloads.executorch import model
from tests.workloads.executorch_runtime.programs import method, save


def problems(path, **keys):
    return dict(runtime_named("executorch").problems(Workload(runtime="executorch", model=path, **keys)))


@pytest.mark.parametrize(
    ("delegates", "kernel", "backends", "fallback", "operators"),
    [
        ((), True, {"cpu"}, "none", {"CPU": 1}),
        (("XnnpackBackend",), True, {"cpu", "xnnpack"}, "none", {"Xnnpack": 1, "CPU": 1}),
        (("VulkanBackend",) * 2, True, {"gpu", "vulkan"}, "partial", {"Vulkan": 2, "CPU": 1}),
        (("QnnBackend",), False, {"npu"}, "none", {"Qnn": 1}),
        (("CoreMLBackend",), False, {"cpu", "gpu", "npu"}, "unknown", {"CoreML": 1}),
    ],
)
def test_the_export_decides_the_backend_and_the_placement(
    delegates, kernel, backends, fallback, operators, tmp_path
):
    path = save(tmp_path / "m.pte", method(delegates=delegates, kernel=kernel))
    placement = model.placement(Workload(runtime="executorch", model=path))

    assert {name for name in model.CHOICES["backend"] if not problems(path, backend=name)} == backends
    assert (placement.fallback, placement.operators) == (fallback, operators)
    assert placement.unsupported == ["aten::add"] * (fallback == "partial")
    assert ("cpu" in Starter(path, emulated=False).tried_backends()) == ("cpu" in backends)


def test_a_mistake_is_named(tmp_path):
    path = save(tmp_path / "m.pte", method("encode"), method("half", dtype=15))

    assert problems(path) == {}
    assert "no method 'x'. It has: encode, half" in problems(path, options={"method": "x"})["model"]
    assert "input_0 is of type bfloat16" in problems(path, options={"method": "half"})["model"]
    assert "method" in problems(path, options={"metod": "x"})["options"]
    assert "runs only as `backend: cpu`" in problems(path, backend="npu")["backend"]
    assert problems(path, layers=True).keys() == {"layers"}
    assert problems(path, program=path, shape="1x2x2x3").keys() == {"shape"}


def test_a_damaged_file_is_refused_and_never_crashes(tmp_path):
    whole, path, rng = save(tmp_path / "m.pte").read_bytes(), tmp_path / "m.pte", random.Random(0)
    for content in (b"", b"PK\x03\x04 a zip, as torch.save writes", whole[: len(whole) // 2]):
        path.write_bytes(content)
        assert "not an ExecuTorch program, or is cut short" in problems(path)["model"]
    for _ in range(200):
        at = rng.randrange(len(whole))
        path.write_bytes(whole[:at] + rng.randbytes(1) + whole[at + 1 :])
        assert problems(path).keys() <= {"model"}
