import json
import shutil

import pytest

from hilbench.analysis.fit_sources import read_run
from hilbench.errors import InputError
from hilbench.inputs import shipped
from hilbench.measure.run import run
from hilbench.model.fitting.fit import fit
from hilbench.model.predict import predict


@pytest.fixture
def folder(write, tmp_path):
    for name in ("mobilenet-v2", "patch-mixer"):
        shutil.copy(shipped.folder("scenarios") / "models" / f"{name}.yaml", tmp_path)
    scenario = """
        workload: {runtime: litert, model: patch-mixer.yaml, backend: gpu, precision: fp16}
        lock: {cpu: max, gpu: max, ddr: max}
        measure: {warmup: 1, iterations: 20}
        variants:
          top: {workload.layers: true}
          slow: {lock.gpu: 400MHz, workload.batch: 2}
          other: {workload.model: mobilenet-v2.yaml, workload.shape: 96x96x3}
          split: {workload.backend: fusion}
    """
    return run(write("scenario.yaml", scenario), "emu:rk3566", tmp_path / "run").path


def test_a_run_is_fitted_at_the_clocks_it_had(folder):
    read = read_run(folder)
    assert [item.clock_share["gpu"] for item in read.usable] == [1, 0.5, 1]
    assert [bool(item.layers) for item in read.usable] == [True, False, False]
    assert [reason.rpartition(": ")[2] for reason in read.skipped] == ["it did not run on one unit"]
    compute = fit(read.usable).compute
    for item in read.usable:
        plan = predict(item.graph, compute, **item.conditions)
        assert (plan.latency_ms, plan.label) == (pytest.approx(item.latency_ms, rel=0.1), "estimate")


def test_suspect_cases_and_changed_models_are_skipped(folder):
    (slow,) = folder.glob("cases/slow-*/case.json")
    slow.write_text(json.dumps(json.loads(slow.read_text()) | {"status": "suspect"}))
    (folder.parent / "mobilenet-v2.yaml").write_text("input: 8x8x3\nlayers: [{op: relu}]")
    read = read_run(folder)
    assert len(read.usable) == 1
    assert read.skipped[0].endswith("it is suspect")
    assert read.skipped[1].endswith("has changed since it was measured")


def test_time_in_a_queue_is_not_fitted(write, tmp_path):
    scenario = f"""
        workload: {{runtime: litert, model: {shipped.folder("scenarios") / "models/patch-mixer.yaml"}}}
        lock: {{cpu: max, ddr: max}}
        measure: {{warmup: 1, iterations: 20}}
        load: {{rate: 5000fps}}
    """
    paced = run(write("paced.yaml", scenario), "emu:rk3566", tmp_path / "run")
    (case,), (item,) = paced.cases, read_run(paced.path).usable
    assert item.latency_ms == case.pacing.service_ms.p50 < case.latency_ms.p50 / 2


def test_runs_of_two_socs_are_not_mixed(folder):
    other = run(folder.parent / "scenario.yaml", "emu:rk3588", folder.parent / "other").path
    with pytest.raises(InputError, match="rk3566 and rk3588"):
        fit([*read_run(folder).usable, *read_run(other).usable])
