import json

import pytest

from hilbench.model.compute import Calibration
from hilbench.model.explain import explain
from hilbench.model.options import Options
from hilbench.model.predict import predict
from hilbench.results.records import Latency, Layer


@pytest.fixture
def calibrated(reference):
    marked = {"calibration": Calibration(networks=20, error_percent=8)}
    units = {name: unit.model_copy(update=marked) for name, unit in reference.units.items()}
    return reference.model_copy(update={"units": units})


def explained(graph, compute, backend="gpu", ratio=1.0, like=None, **keywords):
    """A case that took `ratio` times the prediction for the policy `like`."""
    plan = predict(graph, compute, policy=like or backend, precision="fp16", options=keywords.get("options"))
    latency = Latency(p50=ratio * plan.latency_ms)
    prediction, findings = explain(
        graph, compute, backend=backend, precision="fp16", latency=latency, **keywords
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


def test_what_cannot_be_compared_is_left_out(example, reference):
    def prediction(backend):
        return explain(
            example("unet"), reference, backend=backend, precision=None, latency=Latency()
        ).prediction

    assert prediction("coreml") is None
    assert (prediction("vulkan")["policy"], prediction("vulkan")["ratio"]) == ("gpu", None)
