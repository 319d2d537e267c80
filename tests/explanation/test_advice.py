"""Each cause gets its advice, and a healthy case none. benchmarks/advice.py does the same with real runtimes."""

import os

import pytest
import yaml

import hilbench
from hilbench.explanation.explain import explain
from hilbench.explanation.trial import scenario_lines, trial_scenario
from hilbench.results.findings import finding
from hilbench.results.records import Layer, Placement
from tests.explanation.cases import contended, explained, layers, timed
from tests.rig.scenarios import emulated, model, run_on, write_scenario
from tests.workloads.models import onnx_classifier

BRIEF = {"warmup": 2, "iterations": 40}
STEADY = {"gpu": "75%", "cpu": "50%", "ddr": "max"}
HOT = {"trips": [{"follows": "skin", "at": 30, "limits": ["gpu"]}]}


def codes(told):
    return [each.code for each in told.advice]


@pytest.mark.parametrize(
    ("code", "thermal", "sections"),
    [
        ("higher-clock", None, {"lock": STEADY | {"gpu": "min"}}),
        ("lower-rate", None, {"lock": STEADY, "load": {"rate": 500}}),
        (
            "big-cores",
            None,
            {"workload": model(backend="cpu"), "qos": {"cpus": "little"}, "lock": {"cpu": "75%"}},
        ),
        (
            "shorter-bursts",
            HOT,
            {"lock": {"gpu": "max", "ddr": "max"}, "measure": {"warmup": 2, "duration": 75}},
        ),
    ],
)
def test_following_the_first_advice_makes_an_emulated_run_faster(code, thermal, sections, tmp_path):
    sections = {"workload": model(), "measure": BRIEF} | sections
    before = run_on(emulated(thermal=thermal), tmp_path, **sections)
    first = explain(before, before.cases)[0].advice[0]
    lines = yaml.safe_load(scenario_lines(first.settings))
    changed = sections | {name: sections.get(name, {}) | keys for name, keys in lines.items()}
    after = run_on(emulated(thermal=thermal), tmp_path, **changed)

    before_ms, after_ms = (getattr(run.cases[0].latency_ms, first.figure) for run in (before, after))
    assert first.code == code
    assert 1 - after_ms / before_ms > first.gain / 2


def test_a_healthy_run_gets_no_advice_and_its_trial_is_the_same_case(tmp_path):
    sections = {
        "lock": STEADY | {"cpu": {"min": "1GHz"}},
        "qos": {"cpus": "big", "nice": 1},
        "measure": BRIEF,
    }
    sections |= {
        "load": {"rate": 30, "deadline": "20ms"},
        "conditions": {"max_skin": "off", "brightness": "keep"},
    }
    run = run_on(emulated(), tmp_path, workload=model(layers=True), allow=["throttled"], **sections)
    [told] = explain(run, run.cases)
    (tmp_path / "trial.yaml").write_text(trial_scenario(told.case, told.advice))

    assert told.advice == []
    [again] = hilbench.load_scenario(tmp_path / "trial.yaml").cases()
    assert again.settings.model_dump(mode="json", exclude_none=True) == told.case.settings


SPLIT = Placement(fallback="partial", delegate="QNN", partitions=2, unsupported=["Hardmax"])
INSERTED = [Layer(name="InsertedPrecisionFreeCast_x", op="Cast", unit="CPU", time_ms=0.1)]


@pytest.mark.parametrize(
    ("fields", "device", "expected"),
    [
        ({"layers": layers(Conv=6, Relu=2, Transpose=1, Softmax=1)}, {}, []),
        ({"layers": layers(Resize=10)}, {}, []),  # it is all that the model does
        ({"layers": layers(Conv=3, Resize=7)}, {}, ["slow-operator"]),
        ({"layers": layers(Conv=3, Transpose=7)}, {}, ["fewer-layout-changes"]),
        ({"layers": layers(Conv=7, Cast=3)}, {}, ["fewer-casts"]),
        ({"layers": layers(Conv=9.9) + INSERTED}, {"abi": "x86_64"}, ["fp32"]),
        ({"layers": layers(Conv=9.9) + INSERTED}, {"abi": "arm64-v8a"}, []),
        ({"layers": layers(QLinearConv=6, QuantizeLinear=4)}, {}, ["stay-quantised"]),
        ({"layers": layers(Conv=6, QuantizeLinear=4)}, {}, ["fp32"]),
        (
            {"layers": layers("QNN", QNN_1234567_1=6) + layers(Hardmax=4), "placement": SPLIT},
            {},
            ["replace-operator"],
        ),
        ({"layers": layers("XNNPACK", Conv=5) + layers(GELU=5)}, {}, ["replace-operator"]),
        ({"placement": SPLIT}, {}, ["replace-operator"]),
        (
            {"placement": SPLIT, "findings": [finding("simulated", "", simulator="x")]},
            {},
            ["replace-operator"],
        ),
        ({"findings": [finding("simulated", "", simulator="llvmpipe")]}, {}, ["cpu"]),
        ({"workload": {"runtime": "litert", "backend": "builtin"}}, {}, ["xnnpack"]),
        ({"workload": {"options": {"session.disable_prepacking": "1"}}}, {}, ["switch-on"]),
        ({"workload": {"options": {"session.disable_prepacking": "0"}}}, {}, []),
        ({"workload": {"performance_profile": "power_saver"}}, {}, ["performance-profile"]),
        ({"findings": [contended(4, 0.4)]}, {}, ["quiet-device"]),
        ({"findings": [contended(4, 0.4)]}, {"android": "14"}, ["rival"]),
        ({"findings": [contended(4, 0.4)], "settings": {"qos": {"cpus": ["0"]}}}, {}, ["rival"]),
        ({"findings": [contended(1, 0.1, "note")]}, {"android": "14"}, []),
    ],
)
def test_each_cause_gets_its_own_advice(fields, device, expected, tmp_path):
    assert codes(explained(tmp_path, timed(**fields), **device)) == expected


def test_threads_are_cut_to_the_cores_that_they_were_allowed(tmp_path):
    workload = {"runtime": "onnxruntime", "model": str(onnx_classifier(tmp_path / "net.onnx")), "threads": 4}
    path = write_scenario(
        tmp_path, workload=workload, qos={"cpus": [min(os.sched_getaffinity(0))]}, measure=BRIEF
    )
    run = hilbench.run(path, "local", tmp_path / "run")
    # Whether they did wait is for the machine to say.
    crowded = run.cases[0].model_copy(update={"findings": [contended(1000, 0.7, in_the_way="own threads")]})
    first = explain(run, [crowded])[0].advice[0]
    assert (first.code, first.settings, first.gain) == ("fewer-threads", {"workload.threads": 1}, 0.75)


def test_at_most_three_changes_come_by_their_gain(tmp_path):
    own = layers(Conv=1, Cast=2.1, Transpose=4, QuantizeLinear=2.9)
    options = {"options": {"session.disable_prepacking": "1", "kept": "yes"}}
    told = explained(tmp_path, timed(layers=own, workload=options, findings=[contended(6, 0.6)]))
    assert codes(told) == ["fewer-layout-changes", "fp32", "fewer-casts"]


def test_a_switch_is_taken_out_and_the_other_options_stay(tmp_path):
    options = {"options": {"session.disable_prepacking": "1", "kept": "yes"}}
    [advice] = explained(tmp_path, timed(workload=options)).advice
    assert scenario_lines(advice.settings) == "workload:\n  options:\n    kept: 'yes'\n"


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (timed(6, "b", {"threads": 2}), [{"workload.threads": 2}]),
        (timed(9, "b", {"threads": 2}), []),  # as two launches differ
        (timed(6, "b", {"threads": 2, "shape": [1, 8]}), []),  # less work
        (timed(6, "b", {"model": "/models/other.onnx"}), []),
        (timed(6, "b", {"threads": 2}, findings=[finding("throttled", "")]), []),
        (timed(6, "b", {"threads": 2}, findings=[contended(2, 0.3, "note")]), []),
        (timed(6, "b", {"threads": 2}, layers=layers(Conv=11)), []),  # its other launch was no faster
    ],
)
def test_another_case_is_advised_only_if_it_did_the_same_work_clearly_faster(other, expected, tmp_path):
    told = explained(tmp_path, timed(10, "a", layers=layers(Conv=10)), other)
    assert [each.settings for each in told.advice] == expected


def test_a_case_that_has_tried_a_change_overrules_its_prediction(tmp_path):
    builtin = timed(10, "a", {"runtime": "litert", "backend": "builtin"})
    [advice] = explained(tmp_path, builtin, timed(2, "b", {"runtime": "litert", "backend": "cpu"})).advice
    assert (advice.code, advice.basis, advice.gain) == ("xnnpack", "measured", pytest.approx(0.8))
    assert explained(tmp_path, builtin, timed(11, "b", {"runtime": "litert", "backend": "cpu"})).advice == []


def test_a_lower_clock_is_advised_where_a_sweep_shows_no_loss(tmp_path):
    def at(level, share, latency_ms):
        return timed(
            latency_ms, level, settings={"lock": {"cpu": level}}, conditions={"clock_share": {"cpu": share}}
        )

    [advice] = explained(tmp_path, at("max", 1, 10), at("75%", 0.75, 10.1), at("50%", 0.5, 12)).advice
    assert (advice.code, advice.settings) == ("lower-clock", {"lock.cpu": "75%"})
