import numpy as np
import pytest

from hilbench.scenario.workload import Workload
from hilbench.workloads import reference
from tests.workloads import models


@pytest.fixture
def kept(tmp_path, monkeypatch):
    monkeypatch.setenv("HILBENCH_CACHE", str(tmp_path / "cache"))
    return lambda: {path: path.stat().st_mtime_ns for path in tmp_path.glob("cache/references/*")}


def test_a_reference_is_computed_once_until_the_model_changes(tmp_path, kept):
    workload = Workload(
        runtime="onnxruntime", model=models.onnx_doubler(tmp_path / "m.onnx", [1, 4]), check=True
    )
    first, before = reference.compute(workload), kept()
    np.testing.assert_array_equal(reference.compute(workload).outputs[0][0], 2 * first.inputs[0][0])
    assert len(before) == 1 and kept() == before

    models.onnx_doubler(workload.model, [1, 300])
    assert reference.compute(workload).outputs[0][0].shape == (1, 300)


def test_the_users_examples_are_not_kept(tmp_path, kept):
    np.save(tmp_path / "x.npy", np.ones((1, 4), np.float32))
    model = models.onnx_doubler(tmp_path / "m.onnx", [1, 4])
    right = reference.compute(
        Workload(runtime="onnxruntime", model=model, inputs=[tmp_path / "x.npy"], check=True)
    )
    assert right.outputs[0][0].tolist() == [[2, 2, 2, 2]] and not kept()
