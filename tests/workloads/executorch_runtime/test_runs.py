"""The real runtime on `local`, and a stand-in for `executor_runner` behind real adbd."""

import importlib.util

import numpy as np
import pytest

import hilbench
from hilbench.errors import HilbenchError
from tests.conftest import require
from tests.workloads.conftest import failure, finding
from tests.workloads.executorch_runtime.programs import SHAPE, method, save
from tests.workloads.models import save_onnx

pytestmark = pytest.mark.rig


@pytest.fixture
def check(tmp_path):
    """Against a model of another runtime that doubles its input."""
    from onnx import helper

    path = save_onnx(tmp_path / "right.onnx", [helper.make_node("Add", ["x", "x"], ["y"])], SHAPE, {})
    return {"check": {"reference": path, "boundary": False, "max_error": 1e-6}}


@pytest.fixture
def installed():
    require(not importlib.util.find_spec("executorch") and "executorch is not installed: see .ci/run")


def test_the_real_runtime_times_and_checks_a_model(installed, check, measure, tmp_path):
    methods = (
        method("tripled", 3),
        method(),
        method("last", dim_order=(0, 2, 3, 1)),
        method("open", dynamic=True),
    )
    cases = measure(
        {"runtime": "executorch", "model": save(tmp_path / "m.pte", *methods)},
        forward={"threads": 3, **check},
        tripled={"options": {"method": "tripled"}, **check},
        channels_last={"options": {"method": "last"}, **check},
        smaller={"options": {"method": "open"}, "shape": {"input_0": [1, 2, 2, 3]}},
        fixed={"shape": {"input_0": [1, 2, 2, 3]}},
    )
    forward = cases["forward"]

    assert (forward.latency_ms.n, forward.threads, forward.placement.operators) == (6, 3, {"CPU": 1})
    assert forward.startup_ms.init > 0 and forward.software["executorch"]
    assert forward.accuracy.max_error == cases["channels_last"].accuracy.max_error == 0
    assert finding(cases["tripled"], "wrong-output")
    assert cases["smaller"].latency_ms.n == 6
    assert "exported as fixed at 1x4x4x3: it cannot be 1x2x2x3" in failure(cases["fixed"])


def test_a_model_file_is_enough(installed, cli, tmp_path):
    done = cli("run", save(tmp_path / "m.pte"), "-d", "local", "-n", "20", "--warmup", "1", "--json")
    cpu, *others = done.cases

    assert (cpu["latency_ms"]["n"], cpu["accuracy"]["max_error"]) == (20, 0)
    assert [case["status"] for case in others] == ["skipped", "skipped"]


def test_executor_runner_gives_samples_from_logcat_or_stderr(stand_ins, check, measure, scenario, tmp_path):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).random((2, *SHAPE), np.float32))
    workload = {"runtime": "executorch", "model": save(tmp_path / "m.pte")}
    cases = measure(
        workload | {"program": stand_ins.program("executor_runner")},
        stand_ins.address,
        logcat={"threads": 2, "inputs": "x.npy", **check},
        **{mode: {"env": {"STAND_IN": mode}} for mode in ("stderr", "no-logging", "no-backend")},
    )
    for case in (cases["logcat"], cases["stderr"]):
        assert (case.latency_ms.n, case.latency_ms.min, case.latency_ms.max, case.warmup) == (6, 3, 8, 2)
        assert (case.startup_ms.init, case.startup_ms.first, case.placement.fallback) == (12.5, 1, "none")
    assert (cases["logcat"].threads, cases["stderr"].threads) == (2, 4)
    assert (len(cases["logcat"].accuracy.inputs), cases["logcat"].accuracy.max_error) == (2, 0)
    assert [bool(finding(cases[name], "made-up-inputs")) for name in ("logcat", "stderr")] == [False, True]
    assert "-DEXECUTORCH_ENABLE_LOGGING=ON" in failure(cases["no-logging"])
    assert "VulkanBackend is not registered" in failure(cases["no-backend"])
    with pytest.raises(HilbenchError, match="executor_runner: name it as `program`"):
        hilbench.run(scenario(workload), stand_ins.address, tmp_path / "without")
