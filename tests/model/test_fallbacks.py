"""Operators that an accelerator does not take: in profiles, in plans and in fits."""

import itertools
import json
from dataclasses import replace

import numpy as np
import pytest
from rich.console import Console, Group

from hilbench.errors import InputError
from hilbench.model.compute import dump_compute, load_compute, prior
from hilbench.model.fitting.fit import UnitFit, fit, starting_profile
from hilbench.model.fitting.measurement import Measurement
from hilbench.model.fitting.priors import NCNN_COVARIANCE, Prior, prior_for
from hilbench.model.fitting.solver import UNKNOWNS
from hilbench.model.predict import POLICIES, pose, predict
from hilbench.model.timeline import simulate
from hilbench.report.views.model import fit_view

CONV = "{op: conv, channels: 32, kernel: 3}"


def refusing(compute, *operators):
    return compute.with_unit("gpu", unsupported_operators=operators)


@pytest.fixture
def network(table):
    def with_operator(op, count, side=32, convs=3):
        return table(f"{side}x{side}x32", *[CONV] * convs, *[f"{{op: {op}}}", CONV] * count)

    return with_operator


@pytest.fixture
def measure(network):
    """Tanh and sigmoid are of one class, so no efficiency can tell them apart."""

    def on(device, **fields):
        shapes = [(0, 16, 2), (0, 96, 9), (5, 32, 1), (2, 64, 4), (8, 16, 6)]
        graphs = [network(op, *shape) for op in ("tanh", "sigmoid") for shape in shapes]
        return [
            Measurement(
                f"net{index}", graph, "gpu", predict(graph, device, policy="gpu").latency_ms, **fields
            )
            for index, graph in enumerate(graphs)
        ]

    return on


def sent_back(measurements, assumed=()):
    belief = Prior(refusing(prior(), *assumed))
    unit_fit = UnitFit(measurements, starting_profile(measurements, belief.typical), belief)
    return unit_fit.without().units["gpu"].unsupported_operators


def test_no_policy_puts_an_operator_on_a_unit_that_does_not_take_it(reference, table):
    graph = table("64x64x32", CONV, "{op: tanh}", CONV, "{op: sigmoid}", CONV)
    compute = refusing(reference, "TANH").with_unit("npu", unsupported_operators=("Tanh",))
    for policy in POLICIES:
        assert predict(graph, compute, policy=policy).layers[1].unit == "cpu"
    plan = predict(graph, compute, policy="gpu")
    assert [segment.unit for segment in plan.segments] == ["gpu", "cpu", "gpu"]
    assert plan.unsupported == ["tanh"]
    assert plan.handoff_ms > predict(graph, reference, policy="gpu").handoff_ms


def test_two_names_in_one_string_are_not_ignored(reference, write):
    with pytest.raises(InputError, match="Write a list"):
        load_compute(write("mine.yaml", dump_compute(refusing(reference, "Tanh, Erf"), "mine")))


def test_a_call_is_paid_once_and_a_readback_on_every_return(reference, network):
    graph, compute = network("tanh", 2), refusing(reference, "tanh")

    def added_ms(**changes):
        after, before = (
            predict(graph, each, policy="gpu") for each in (compute.with_unit("gpu", **changes), compute)
        )
        return after.latency_ms - before.latency_ms

    assert added_ms(call_us=700) == pytest.approx(0.7)
    assert added_ms(readback_gbps=1) == pytest.approx(3 * 32**3 * 4 / 1e6)


@pytest.mark.parametrize("call_us", [(10, 10), (10, 1e5), (1e5, 1e5)])
def test_optimal_weighs_the_cost_of_a_call(reference, network, call_us):
    graph = network("tanh", 1, side=128, convs=2)
    compute = reference.with_unit("gpu", call_us=call_us[0]).with_unit("npu", call_us=call_us[1])
    problem = pose(graph, compute, policy="optimal")
    best_ms = min(simulate(problem, each).latency_ms() for each in itertools.product(*problem.choices))
    assert predict(graph, compute, policy="optimal").latency_ms == pytest.approx(best_ms)


def test_a_fit_learns_stores_and_says_what_goes_back(measure, network, write):
    device = refusing(prior(), "tanh").with_unit("gpu", wake_us=1200, dispatch_us=60)
    result = fit(measure(device))
    saved = load_compute(write("fitted.yaml", dump_compute(result.compute, "fitted")))
    graph = network("tanh", 12, side=48)
    plan, truth = (predict(graph, each, policy="gpu") for each in (saved, device))
    assert plan.unsupported == ["tanh"]
    assert plan.latency_ms == pytest.approx(truth.latency_ms, rel=0.1)
    assert result.as_json()["units"]["gpu"]["unsupported_operators"] == ["tanh"]
    console = Console(width=80)
    with console.capture() as shown:
        console.print(Group(*fit_view(result)))
    assert "gpu: leaves tanh to the CPU (in 3 measured networks)" in shown.get()


def test_noise_sends_nothing_back(measure):
    noise = np.random.default_rng(1).lognormal(0, 0.1, 10)
    rows = [
        replace(each, latency_ms=each.latency_ms * by)
        for each, by in zip(measure(prior()), noise, strict=True)
    ]
    assert sent_back(rows) == ()


def test_an_assumption_stands_until_latencies_refute_it(measure):
    assert sent_back(measure(prior()), assumed=("tanh", "erf")) == ("erf",)


def test_the_runtime_s_own_word_outweighs_latencies_and_assumptions(measure):
    assert sent_back(measure(refusing(prior(), "tanh"), without_fallback=True), assumed=("erf",)) == ()


def test_a_network_that_is_left_out_sends_nothing_back(measure):
    rows = measure(refusing(prior(), "tanh"))
    del rows[2:4]
    unit_fit = UnitFit(rows, starting_profile(rows, prior()), Prior(prior()))
    assert unit_fit.without().units["gpu"].unsupported_operators == ("tanh",)
    assert unit_fit.without("net4").units["gpu"].unsupported_operators == ()


def test_ncnn_s_prior_is_for_its_networks_alone_and_matches_the_terms(network):
    ncnn, onnx = (Measurement(name, network("tanh", 0), "gpu", 1.0) for name in ("a.param", "b.onnx"))
    assert prior_for([ncnn, onnx]).typical == prior() != prior_for([ncnn]).typical
    for unit, rows in json.loads(NCNN_COVARIANCE.read_bytes()).items():
        assert set(rows) == set(UNKNOWNS)
        assert np.linalg.eigvalsh(prior_for([ncnn]).covariance(unit)).min() > 0
