"""Where the time goes, and what differs between two cases."""

import pytest

from hilbench.report.explanation import in_words
from hilbench.report.layers import layer_tables
from hilbench.results.records import Layer, Placement
from hilbench.workloads.onnxruntime.python.trace import layers_in_trace
from tests.explanation.cases import explained, layers, prediction, timed


def test_operators_are_summed_and_the_rest_of_the_latency_is_named(tmp_path):
    told = explained(tmp_path, timed(32, layers=layers(Add=[1, 1, 2], MatMul=[5, 7])))
    rows = [(each.op, each.count, each.time_ms, each.share) for each in told.breakdown.operators]
    assert rows == [("MatMul", 2, 12, 0.75), ("Add", 3, 4, 0.25)]
    assert "16.0 ms, which leaves 16.0 ms (50%) unaccounted for" in in_words(told).time


def test_layers_that_outlast_the_call_promise_no_more_than_their_share(tmp_path):
    told = explained(tmp_path, timed(10, layers=layers(Resize=16, Conv=4)))
    assert "100% more" in in_words(told).time
    assert [(each.code, each.gain_ms(told.case)) for each in told.advice] == [("slow-operator", 8)]


def test_a_long_table_ends_in_the_sum_of_the_rest(tmp_path):
    told = explained(tmp_path, timed(layers=layers(**{f"Op{n}": 1 for n in range(20)})))
    assert in_words(told).operators.rows[-1] == ["8 more", "8", "8.00", "40%"]


def test_no_layer_is_lost_twice(tmp_path):
    on_gpu = layers("CUDA", Conv=10, Cast=1, Transpose=2, QuantizeLinear=0.5)
    copy = Layer(name="copy", op="MemcpyToHost", unit="CUDA", time_ms=3, transfer_ms=3)
    own = [*on_gpu, copy, *layers(Hardmax=1.5, Cast=2)]
    told = explained(tmp_path, timed(20, layers=own, placement=Placement(fallback="partial")))
    lost_ms = {each.kind: each.time_ms for each in told.breakdown.overheads}
    assert lost_ms == {"fallback": 3.5, "hand-off": 3, "layout": 2, "cast": 1, "quantisation": 0.5}
    assert told.breakdown.unaccounted_ms == pytest.approx(0)


def test_a_profile_of_cycles_without_types_is_ranked_by_name(tmp_path):
    told = explained(tmp_path, timed(layers=[Layer(name="a", cycles=100), Layer(name="b", cycles=300)]))
    assert in_words(told).operators.rows == [["b", "1", "300", "75%"], ["a", "1", "100", "25%"]]
    assert (told.breakdown.layers_ms, told.advice) == (None, [])


def test_layers_that_were_fused_away_head_no_list(tmp_path):
    predicted = prediction(("fused", 9, None), ("on time", 3, 3), ("late", 1, 2), ("later", 1, 5))
    told = explained(tmp_path, timed(layers=layers(Conv=[3, 2, 5]), prediction=predicted))
    assert [(each.name, each.lost_ms) for each in told.breakdown.behind_model] == [("later", 4), ("late", 1)]
    assert [row[0] for row in layer_tables(told.case)[1].rows] == ["later", "on time", "late", "fused"]


def test_a_slow_profiler_puts_no_layer_behind_the_model(tmp_path):
    predicted = prediction(("first", 5, 15), ("second", 5, 15))
    told = explained(tmp_path, timed(10, layers=layers(Conv=[15, 15]), prediction=predicted))
    assert told.breakdown.behind_model == []


def test_against_tells_what_came_went_and_changed(tmp_path):
    new = timed(12, "new", layers=layers(MatMul=8.2, Softmax=2, Erf=[0.5, 0.5], Cast=0.8))
    old = timed(10, "old", layers=layers(MatMul=8, Softmax=1, BiasGelu=[0.3, 0.3]))
    told = explained(tmp_path, new, old, against="old")
    assert {each.now.op: (each.status, round(each.change_ms, 6)) for each in told.against.operators} == {
        "MatMul": ("same", 0.2),
        "Softmax": ("changed", 1),
        "Erf": ("came", 1),
        "Cast": ("came", 0.8),
        "BiasGelu": ("went", -0.6),
    }
    assert "Fusion lost: BiasGelu x2, with Erf in its place." in in_words(told).losses
    assert "Against old, the latency changes by +2.00 ms (+20%)" in in_words(told).time
    back = explained(tmp_path, old, new, against="new")
    assert "Fusion gained: BiasGelu x2, in place of Erf." in in_words(back).losses


def test_against_a_case_without_layers_compares_only_the_latency(tmp_path):
    told = explained(tmp_path, timed(12, "new", layers=layers(Conv=12)), timed(10, "old"), against="old")
    assert told.against.operators == []
    assert "old has no layer times" in told.notes[-1]


def test_a_loop_counts_without_its_body_and_its_body_for_each_turn():
    def node(name, op, start_us, duration_us):
        arguments = {"op_name": op, "provider": "CPUExecutionProvider"}
        return {
            "cat": "Node",
            "name": f"{name}_kernel_time",
            "ts": start_us,
            "dur": duration_us,
            "args": arguments,
        }

    call = [node("before", "Add", 0, 50), node("body", "MatMul", 110, 400), node("body", "MatMul", 520, 400)]
    call += [node("loop", "Loop", 100, 900), {"cat": "Session", "name": "model_run"}]
    times_ms = {layer["name"]: layer["time_ms"] for layer in layers_in_trace(call * 3)}
    assert times_ms == {"before": 0.05, "body": 0.8, "loop": 0.1}
