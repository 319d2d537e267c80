"""The scheduler model advises only once it is calibrated. On the emulator, following it must then pay."""

import shlex

import pytest

import hilbench
from hilbench.explanation.calibrations import calibration_command
from hilbench.explanation.explain import explain
from hilbench.explanation.trial import trial_scenario
from hilbench.model.compute import Calibration, dump_compute, load_compute
from hilbench.model.profiles import kept_profile
from hilbench.results.findings import finding
from tests.explanation.cases import explained, prediction, timed
from tests.report.synthetic import write_run
from tests.rig.scenarios import emulated, model, run_on


def calibrated(error_percent=5):
    """The emulator's own costs, as if they had been measured on a phone."""
    compute = load_compute("reference")
    for unit in compute.units:
        compute = compute.with_unit(unit, calibration=Calibration(networks=20, error_percent=error_percent))
    return compute


@pytest.fixture(scope="module")
def on_the_gpu(tmp_path_factory):
    sections = {
        "lock": {"gpu": "50%", "npu": "max", "ddr": "max", "cpu": "max"},
        "measure": {"warmup": 2, "iterations": 30},
    }
    return run_on(emulated(), tmp_path_factory.mktemp("gpu"), workload=model(), **sections)


def test_following_the_calibrated_model_gains_what_it_predicts(on_the_gpu, tmp_path):
    [told] = explain(on_the_gpu, on_the_gpu.cases, compute=calibrated())
    advice = {each.code: each for each in told.advice}
    (tmp_path / "trial.yaml").write_text(trial_scenario(told.case, told.advice))
    tried = hilbench.run(tmp_path / "trial.yaml", output=tmp_path / "tried")
    times_ms = {case.params["variant"]: case.latency_ms.p50 for case in tried.cases}

    assert advice.keys() == {"other-unit", "lower-clock"}
    assert advice["other-unit"].settings["workload.backend"] == "npu"
    for code in ("other-unit", "lower-clock"):
        assert 1 - times_ms[code] / times_ms["as-run"] == pytest.approx(advice[code].gain, abs=0.1)


def test_int8_is_advised_where_arithmetic_is_the_limit(tmp_path):
    sections = {"lock": {"gpu": "75%", "ddr": "max"}, "measure": {"warmup": 1, "iterations": 12}}
    run = run_on(emulated(), tmp_path, workload=model("unet"), **sections)
    first = explain(run, run.cases, compute=calibrated())[0].advice[0]
    quantised = run_on(emulated(), tmp_path, workload=model("unet", precision="int8"), **sections)

    assert (first.code, first.needs.split()[0]) == ("int8", "Quantise")
    gain = 1 - quantised.cases[0].latency_ms.p50 / run.cases[0].latency_ms.p50
    assert gain == pytest.approx(first.gain, abs=0.1)


def test_an_estimate_a_rough_fit_and_a_model_that_misses_the_case_give_no_advice(on_the_gpu):
    far_off = calibrated().with_unit("gpu", dispatch_us=10_000.0)
    for compute in (None, load_compute("reference"), calibrated(error_percent=44), far_off):
        assert explain(on_the_gpu, on_the_gpu.cases, compute=compute)[0].advice == []


def test_a_calibration_is_found_for_a_run_from_before_it(on_the_gpu, cli, tmp_path):
    [measured], phone = on_the_gpu.cases, {"address": "A1", "soc": "chip"}
    workload = dict(measured.workload)
    write_run(
        tmp_path / "early",
        timed(measured.latency_ms.p50, workload=workload, conditions=measured.conditions),
        devices=[phone],
    )
    before = cli("explain", "early").out
    kept_profile(phone).write_text(dump_compute(calibrated(), "phone"))
    after = cli("explain", "early").out

    assert "No advice" in before and "hilbench calibrate -d A1 --runtime litert --backend gpu" in before
    assert "Run it on the NPU." in after and "hilbench calibrate" not in after


@pytest.mark.parametrize(
    ("fields", "options"),
    [
        ({}, ""),
        (
            {"workload": {"backend": "gpu", "threads": 2}, "prediction": prediction()},
            "--backend gpu --threads 2",
        ),
        ({"prediction": prediction() | {"label": "rough"}}, ""),
        ({"prediction": prediction() | {"label": "calibrated"}}, None),
        ({"workload": {"model": "/models/net.ort"}}, None),  # whose graph cannot be read
        ({"workload": {"runtime": "litert", "backend": "builtin", "model": "/models/net.tflite"}}, None),
        ({"workload": {"runtime": "onnxruntime_perf_test"}}, None),
        ({"workload": {"backend": "npu"}, "findings": [finding("simulated", "")]}, None),
    ],
)
def test_a_calibration_is_suggested_where_it_can_be_made_and_would_help(fields, options, tmp_path):
    words = calibration_command(explained(tmp_path, timed(**fields)).case)
    expected = f"hilbench calibrate -d A1 --runtime onnxruntime {options} -o calibrated.yaml"
    assert words == (None if options is None else shlex.split(expected))
