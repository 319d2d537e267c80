import itertools
from dataclasses import replace
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hilbench.errors import InputError
from hilbench.formats.graph.kinds import HEAVY, Kind
from hilbench.model.graphs import Graph, Layer
from hilbench.model.policies.optimal import lower_bound_ms
from hilbench.model.predict import POLICIES, pose, predict
from hilbench.model.timeline import simulate
from hilbench.scenario.scheduler import Options
from hilbench.vocabulary import PRECISIONS

seeded = settings(max_examples=40, derandomize=True, deadline=None, database=None)
CLOCKS = ("cpu", "gpu", "npu", "ddr")


@st.composite
def graphs(draw, min_layers=1, max_layers=6, branched=True):
    layers = [Layer("input", "input", "input", (), 0, 0, 10 ** draw(st.integers(2, 6)))]
    for index in range(1, 1 + draw(st.integers(min_layers, max_layers))):
        earlier = st.lists(st.integers(max(index - 3, 0), index - 1), min_size=1, max_size=2, unique=True)
        sources = tuple(draw(earlier)) if branched else (index - 1,)
        kind = draw(st.sampled_from([*HEAVY, *get_args(Kind)[2:]]))
        size = 4 ** draw(st.integers(5, 11))
        read = sum(layers[source].output_elements for source in sources)
        depth = draw(st.sampled_from([3, 64, 512])) if kind in HEAVY else 1
        layers.append(
            Layer(f"l{index}", kind, kind, sources, 2.0 * size * depth, read, size, 64 * depth, 64, depth)
        )
    unread = set(range(len(layers))) - {source for layer in layers for source in layer.sources}
    return Graph("random", tuple(layers), tuple(sorted(unread)))


conditions = st.fixed_dictionaries(
    {
        "precision": st.sampled_from(PRECISIONS),
        "clock_share": st.fixed_dictionaries({clock: st.sampled_from([1, 0.6, 0.2]) for clock in CLOCKS}),
        "skin_c": st.sampled_from([25, 45]),
        "options": st.builds(
            Options,
            min_segment=st.integers(1, 3),
            gpu_cap=st.sampled_from([100, 30]),
            queue=st.dictionaries(st.sampled_from(CLOCKS[:3]), st.sampled_from([0.0005, 0.005]), max_size=2),
        ),
    }
)
any_graph = graphs() | graphs(branched=False) | graphs(12, 18)


@seeded
@given(graphs() | graphs(branched=False), conditions)
def test_optimal_equals_brute_force(reference, graph, conditions):
    problem = pose(graph, reference, policy="optimal", **conditions)
    best_ms = min(
        simulate(problem, placement).latency_ms() for placement in itertools.product(*problem.choices)
    )
    assert predict(graph, reference, policy="optimal", **conditions).latency_ms == pytest.approx(best_ms)
    assert lower_bound_ms(problem) <= best_ms * (1 + 1e-9)


@seeded
@given(any_graph, conditions)
def test_optimal_never_loses(reference, graph, conditions):
    plans = {policy: predict(graph, reference, policy=policy, **conditions) for policy in POLICIES}
    best = plans["optimal"]
    assert best.latency_ms <= min(plan.latency_ms for plan in plans.values()) * (1 + 1e-9)
    assert best.lower_bound_ms <= best.latency_ms * (1 + 1e-9)


@seeded
@given(any_graph, conditions, st.sampled_from(CLOCKS), st.sampled_from([1.01, 1.5, 4]))
def test_a_higher_clock_is_never_slower(reference, graph, conditions, clock, factor):
    shares = conditions["clock_share"]
    raised = conditions | {"clock_share": shares | {clock: shares[clock] * factor}}
    for policy in POLICIES:
        before, after = (predict(graph, reference, policy=policy, **each) for each in (conditions, raised))
        assert after.latency_ms <= before.latency_ms * (1 + 1e-9), policy


@seeded
@given(graphs(10, 30, branched=False), conditions)
def test_on_a_long_chain_optimal_meets_the_lower_bound(reference, graph, conditions):
    bound_ms = lower_bound_ms(pose(graph, reference, policy="optimal", **conditions))
    plan = predict(graph, reference, policy="optimal", **conditions)
    if not conditions["options"].queue:
        assert plan.latency_ms == pytest.approx(bound_ms)
        assert plan.latency_ms == pytest.approx(plan.handoff_ms + sum(step.time_ms for step in plan.layers))
    assert plan.latency_ms >= bound_ms * (1 - 1e-9)


def units(plan):
    return [step.unit for step in plan.layers]


@pytest.mark.parametrize(
    ("policy", "placed", "unsupported"),
    [
        ("cpu", "cpu cpu cpu cpu cpu", ["Mine"]),
        ("gpu", "gpu cpu gpu cpu gpu", ["Mine", "lstm"]),
        ("npu", "npu npu npu cpu npu", ["Mine"]),
        ("npu-priority", "npu npu npu cpu npu", ["Mine"]),
        ("nnapi", "npu cpu cpu cpu cpu", ["Mine", "conv", "layer_norm", "lstm"]),
    ],
)
def test_placement_by_support(table, reference, policy, placed, unsupported):
    graph = table(
        "64x64", "{op: conv}", "{op: lstm}", "{op: layer_norm}", "{op: Mine}", "{op: conv, dynamic: true}"
    )
    plan = predict(graph, reference, policy=policy)
    assert (units(plan), plan.unsupported) == (placed.split(), unsupported)


@pytest.mark.parametrize("state", [{"skin_c": 42}, {"options": Options(queue={"npu": "5ms"})}])
def test_npu_priority_leaves_a_hot_or_busy_npu(example, reference, state):
    assert set(units(predict(example("unet"), reference, policy="npu-priority", **state))) == {"cpu"}


@pytest.fixture
def fusion(example, reference):
    def plan(skin_c=25, **options):
        return predict(example("unet"), reference, policy="fusion", skin_c=skin_c, options=Options(**options))

    return plan


def test_heat_moves_heavy_work_to_the_npu(fusion):
    def convolutions(plan):
        return {step.unit for step in plan.layers if step.op == "conv"}

    assert convolutions(fusion(41.9)) == convolutions(fusion(45, hot_skin=50)) == {"gpu", "npu"}
    assert convolutions(fusion(42)) == {"npu"}


def test_fusion_avoids_a_queue(fusion):
    assert set(units(fusion(queue={"npu": "1s"}))) == {"gpu"}


def test_only_fusable_types_reach_the_npu(fusion):
    assert {step.op for step in fusion().layers if step.unit == "npu"} > {"conv"}
    assert {step.op for step in fusion(fusable=["conv"]).layers if step.unit == "npu"} == {"conv"}


@pytest.mark.parametrize("cap", [0, 2, 20])
def test_the_gpu_share_is_capped(fusion, cap):
    steps = fusion(gpu_cap=cap, queue={"npu": "1s"}).layers
    share = 100 * sum(step.flops for step in steps if step.unit == "gpu") / sum(step.flops for step in steps)
    assert cap - 5 <= share <= cap


@pytest.mark.parametrize("length", [3, 10, 20])
def test_segments_keep_their_minimum_length(fusion, length):
    assert min(segment.layers for segment in fusion(min_segment=length).segments) >= length


def test_pins_take_patterns(fusion):
    assert {step.name for step in fusion(pinned={"up*": "cpu"}).layers if step.unit == "cpu"} == {
        "up1",
        "up2",
    }
    with pytest.raises(InputError, match="Did you mean 'enter'"):
        fusion(pinned={"entre": "gpu"})


def test_a_pin_cannot_override_support(table, reference):
    with pytest.raises(InputError, match="no npu that can run layer 'a'"):
        predict(
            table("8", "{op: Mine, name: a}"),
            reference,
            policy="fusion",
            options=Options(pinned={"a": "npu"}),
        )


@pytest.mark.parametrize("policy", ["nnapi", "fusion", "optimal"])
def test_a_cpu_alone_is_enough(example, reference, policy):
    graph = replace(example("unet"), runtime_fuses=False)
    bare = reference.model_copy(update={"units": {"cpu": reference.units["cpu"]}})
    assert predict(graph, bare, policy=policy).latency_ms == predict(graph, bare, policy="cpu").latency_ms
