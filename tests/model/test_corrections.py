"""A device whose kernels stray from any roofline, and what a prediction says of its own error."""

import random
from dataclasses import replace

import numpy as np
import pytest

from hilbench.calibration.network import Network
from hilbench.calibration.writers import graph_of
from hilbench.errors import InputError
from hilbench.model.compute import Calibration, dump_compute, load_compute
from hilbench.model.corrections import Corrections
from hilbench.model.fitting.fit import fit
from hilbench.model.fitting.kernel_fit import COVARIANCE, KernelFit
from hilbench.model.fitting.measurement import Measurement
from hilbench.model.predict import predict

ROOFLINE = load_compute("reference").with_unit("cpu", corrections=Corrections(covariance=COVARIANCE))


def chain(seed, last=None):
    """Pointwise and depthwise convolutions, of which half have channels that are no multiple of 16."""
    dice, net = random.Random(seed), Network()
    x = net.input((32, *[dice.choice((28, 40, 56))] * 2))
    for _ in range(4):
        x = net.conv(x, 16 * dice.randint(2, 6) + dice.choice((0, 4)))
        x = net.conv(x, x.channels, 3, groups=x.channels)
    if last:
        last(net, x)
    return graph_of(net, ".param")


def true_ms(graph):
    """Its depthwise kernels take four times as long where they cannot use their fast path."""
    steps = predict(graph, ROOFLINE, policy="cpu").layers
    slow = [layer.kind == "depthwise" and layer.channels % 16 != 0 for layer in graph.layers[1:]]
    return sum(step.time_ms * (1 + 3 * is_slow) for step, is_slow in zip(steps, slow, strict=True))


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory):
    graphs, noise = list(map(chain, range(60))), np.random.default_rng(0).lognormal(0, 0.02, 60)
    noise[7] = 3  # a launch that something disturbed
    timings = [
        Measurement("", graph, "cpu", true_ms(graph) * by) for graph, by in zip(graphs, noise, strict=True)
    ]
    calibration = Calibration(networks=60, error_percent=4, spread_percent={"fp32": 10}, runtime="ncnn")
    compute = ROOFLINE.with_unit(
        "cpu", corrections=KernelFit(timings, ROOFLINE).corrections(), calibration=calibration
    )
    path = tmp_path_factory.mktemp("profile") / "mine.yaml"
    path.write_text(dump_compute(compute, "mine"))
    return path


def test_a_slow_path_is_learnt_from_whole_latencies(calibrated):
    compute = load_compute(calibrated)
    errors = {
        name: [
            abs(predict(graph, each, policy="cpu").latency_ms / true_ms(graph) - 1)
            for graph in map(chain, range(100, 120))
        ]
        for name, each in (("corrected", compute), ("roofline", ROOFLINE))
    }
    assert np.median(errors["corrected"]) < 0.06 and np.median(errors["roofline"]) > 0.3


def test_the_interval_widens_with_what_no_probe_had(calibrated):
    compute = load_compute(calibrated)
    inside = predict(chain(100), compute)
    assert (inside.label, list(inside.confidence.outside)) == ("calibrated", [])
    assert inside.interval_ms == pytest.approx((inside.latency_ms / 1.1, inside.latency_ms * 1.1))

    outside = predict(chain(100, lambda net, x: net.lrn(net.lrn(x))), compute)
    assert outside.label == "rough" and outside.confidence.factor > 1.5
    assert outside.confidence.outside[0].startswith("Nothing measured on the cpu had lrn in fp32")

    foreign = predict(replace(chain(100), runtime="litert"), compute)
    assert foreign.confidence.outside == ["The cpu was fitted to ncnn, and this model runs on litert."]
    assert predict(chain(100), ROOFLINE).interval_ms is None


def test_a_damaged_table_of_corrections_is_named(calibrated, tmp_path):
    lines = calibrated.read_text().splitlines()
    row = next(at for at, line in enumerate(lines) if line.endswith("|")) + 1
    lines[row] = lines[row].rpartition(" ")[0]
    (tmp_path / "cut.yaml").write_text("\n".join(lines))
    with pytest.raises(InputError, match="is not as `hilbench calibrate` wrote it"):
        load_compute(tmp_path / "cut.yaml")


def test_runtimes_are_fitted_apart():
    graphs = [
        (replace(chain(seed), runtime=name), slower)
        for name, slower in (("ncnn", 1), ("litert", 3))
        for seed in range(5)
    ]
    timings = [
        Measurement(f"{at}.net", graph, "cpu", slower * predict(graph, ROOFLINE, policy="cpu").latency_ms)
        for at, (graph, slower) in enumerate(graphs)
    ]
    compute = fit(timings).compute
    ncnn, litert = (
        predict(replace(chain(9), runtime=name), compute).latency_ms for name in ("ncnn", "litert")
    )
    assert litert / ncnn == pytest.approx(3, rel=0.03)
