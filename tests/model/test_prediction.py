import json
from pathlib import Path

import numpy as np
import pytest

import hilbench
from hilbench.analysis.fit_sources import read_run
from hilbench.analysis.model_inputs import ModelInputs
from hilbench.analysis.prediction import explain, with_prediction
from hilbench.calibration.network import Network
from hilbench.calibration.writers import write
from hilbench.model.compute import Calibration
from hilbench.model.predict import predict
from hilbench.results.records import CaseResult, Latency, Layer
from hilbench.scenario.scheduler import Options
from tests.report.synthetic import case
from tests.rig.scenarios import model, write_scenario


@pytest.fixture
def calibrated(reference):
    marked = {"calibration": Calibration(networks=20, error_percent=8)}
    units = {name: unit.model_copy(update=marked) for name, unit in reference.units.items()}
    return reference.model_copy(update={"units": units})


def explained(graph, compute, backend="gpu", ratio=1.0, like=None, options=None, **keywords):
    """A case that took `ratio` times the prediction for the policy `like`."""
    plan = predict(graph, compute, policy=like or backend, precision="fp16", options=options)
    latency = Latency(p50=ratio * plan.latency_ms)
    prediction, findings = explain(
        ModelInputs(Path(), graph, backend, "fp16", options=options), compute, latency, **keywords
    )
    return json.loads(json.dumps(prediction)), {finding.code: finding for finding in findings}


def test_ratio_best_plan_and_nearest_policy(example, reference):
    prediction, findings = explained(example("unet"), reference, ratio=1.1)
    best_ms = predict(example("unet"), reference, policy="optimal", precision="fp16").latency_ms
    assert (prediction["ratio"], findings) == (pytest.approx(1.1), {})
    assert prediction["best"]["gain"] == pytest.approx(1 - best_ms / prediction["latency_ms"])
    assert explained(example("unet"), reference, "npu", like="cpu")[0]["nearest_policy"] == "cpu"


def test_labels(example, reference, calibrated):
    graph = example("unet")
    assert explained(graph, reference)[0]["label"] == "estimate"
    assert explained(graph, calibrated)[0]["label"] == "calibrated"
    assert explained(graph, calibrated, emulated=True)[0]["label"] == "circular"


def test_an_estimate_is_given_more_room(example, reference, calibrated):
    assert "below-model" in explained(example("unet"), calibrated, ratio=1.5)[1]
    assert "below-model" not in explained(example("unet"), reference, ratio=1.5)[1]
    assert "below-model" in explained(example("unet"), reference, ratio=2.5)[1]


def test_measured_layers_are_matched_through_a_profilers_names(example, calibrated):
    profile = [
        Layer(name=name, time_ms=ms)
        for name, ms in [("enter/relu_nchwc", 500), ("[up1]:3", 0.001), ("other", 9)]
    ]
    prediction, findings = explained(example("unet"), calibrated, ratio=3, layers=profile)
    assert {row["name"]: row["measured_ms"] for row in prediction["layers"] if row["ratio"]} == {
        "enter": 500,
        "up1": 0.001,
    }
    assert findings["below-model"].evidence["layers"] == ["enter"]


def test_over_split_goes_with_a_minimum_segment(example, reference):
    graph = example("small-warper")
    assert explained(graph, reference, "fusion")[1]["over-split"].evidence["segments"] == 13
    assert not explained(graph, reference, "fusion", options=Options(min_segment=4))[1]


def test_bandwidth_bound(table, reference):
    assert set(explained(table("8192", "{op: dense, channels: 8192}"), reference)[1]) == {"bandwidth-bound"}


@pytest.mark.parametrize(
    ("backend", "policy", "reason"),
    [
        ("vulkan", "gpu", None),
        ("builtin", "cpu", None),
        (None, "cpu", None),
        ("coreml", None, "the scheduler model has no backend 'coreml'"),
        ("npu", None, "the profile has no unit for 'npu'"),
    ],
)
def test_a_backend_is_predicted_on_its_unit_or_the_case_says_why_not(reference, backend, policy, reason):
    no_npu = reference.model_copy(update={"units": {unit: reference.units[unit] for unit in ("cpu", "gpu")}})
    workload = {"model": model()["model"], "backend": backend}
    _, fields = case(id="a", settings={"workload": workload})
    predicted = with_prediction(CaseResult(**fields), no_npu)
    assert (predicted.prediction and predicted.prediction["policy"], predicted.no_prediction) == (
        policy,
        reason,
    )


def test_builtin_is_the_cpu_on_the_emulator(tmp_path):
    sections = {"sweep": {"workload.backend": ["cpu", "builtin"]}, "measure": {"warmup": 1, "iterations": 5}}
    scenario = write_scenario(tmp_path, workload=model(), lock={"cpu": "max", "ddr": "max"}, **sections)
    cpu, builtin = hilbench.run(scenario, "emu:reference", tmp_path / "run").cases
    assert (builtin.status, builtin.prediction["policy"]) == ("valid", "cpu")
    assert builtin.prediction["latency_ms"] == pytest.approx(cpu.prediction["latency_ms"])


def test_an_fp16_file_is_costed_as_fp16(tmp_path):
    onnx = pytest.importorskip("onnx")
    x, y = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT16, [1, 64]) for name in "xy")
    weights = onnx.numpy_helper.from_array(np.ones((64, 64), np.float16), "w")
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("MatMul", ["x", "w"], ["y"])], "net", [x], [y], [weights]
    )
    onnx.save(onnx.helper.make_model(graph), tmp_path / "half.onnx")
    workload = {"runtime": "onnxruntime", "model": "half.onnx"}
    scenario = write_scenario(tmp_path, workload=workload, measure={"warmup": 1, "iterations": 5})
    run = hilbench.run(scenario, "emu:reference", tmp_path / "run")
    assert run.cases[0].prediction["precision"] == read_run(run.path).usable[0].precision == "fp16"


@pytest.mark.parametrize(
    ("version", "label"), [("1.0", "calibrated"), (None, "calibrated"), ("1.1", "rough")]
)
def test_another_version_of_the_runtime_lies_outside_the_calibration(tmp_path, reference, version, label):
    calibration = Calibration(networks=20, error_percent=8, runtime="ncnn", version="1.0")
    net = Network()
    net.conv(net.input((8, 8, 8)), 8)
    workload = {"model": str(write(net, tmp_path / "net.param"))}
    _, fields = case(id="a", settings={"workload": workload}, software={"ncnn": version})
    predicted = with_prediction(CaseResult(**fields), reference.with_unit("cpu", calibration=calibration))

    reasons = ["The cpu was calibrated with ncnn 1.0, and this ran on 1.1."] if label == "rough" else []
    assert (predicted.prediction["label"], predicted.prediction["outside"]) == (label, reasons)
