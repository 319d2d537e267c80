import json
import signal
import subprocess
import sys

import pytest

import hilbench
from hilbench.analysis.expectations import exit_code
from hilbench.errors import InputError
from hilbench.measure.session import RunOptions
from hilbench.results.findings import finding
from hilbench.results.folder import load_run
from hilbench.scenario.load import load_scenario
from hilbench.tuning import trials
from hilbench.tuning.tune import tune
from tests.rig.phone import wait_until
from tests.rig.scenarios import command, model, write_scenario

TOP_CLOCKS = {"cpu": "max", "gpu": "max", "ddr": "max"}
# It prints the time that it is given, and fails on `0`.
PRINTS = command(
    "[ {ms} != 0 ] && for i in $(seq 20); do echo took {ms}; done", samples={"pattern": "took ([0-9]+)"}
)


def tuned(folder, device="emu:rk3566", objective="p50", **sections):
    scenario = load_scenario(write_scenario(folder, **sections))
    run = tune(scenario, RunOptions((device,), folder / "run"), objective)
    return run, run.manifest.answers[0]


def test_it_finds_the_workgroup_that_fills_the_gpus_warps(tmp_path):
    key = "workload.scheduler.workgroup"
    run, answer = tuned(tmp_path, workload=model(), lock=TOP_CLOCKS, sweep={key: [1, 3, 64, 4096]})
    best = run.cases[0]
    assert best.params == answer.evidence["winner"]["params"] == {key: 64}
    assert (best.warmup, best.latency_ms.n, best.checks.clocks) == (10, 100, "verified")
    assert 0.05 < answer.evidence["share_of_peak_flops"] < 1 and "of peak FLOPS" in answer.sentence
    assert answer.evidence["settings"][-1]["calls"] == 4
    assert exit_code(run.cases, [answer]) == 0


def test_it_says_how_many_settings_costly_launches_left_untried(tmp_path):
    workload = model() | {"backend": "gpu", "cache": False, "shape": "32x32x3"}
    run, answer = tuned(
        tmp_path, workload=workload, lock=TOP_CLOCKS, sweep={"workload.batch": {"from": 1, "to": 40}}
    )
    untried = answer.evidence["untried"]
    assert untried == 40 - len(list((run.path / "trials").iterdir())) > 0
    assert f"{untried} settings that were unlikely to win were not tried" in answer.sentence


def test_batches_are_compared_per_item_within_the_bound_on_a_call(tmp_path):
    sweep, expect = {"workload.batch": [1, 4, 16]}, {"p50": "<= 250ms"}
    run, answer = tuned(tmp_path, workload=model(), lock=TOP_CLOCKS, sweep=sweep, expect=expect)
    assert run.cases[0].params == {"workload.batch": 4}
    assert [point["within_expect"] for point in answer.evidence["front"]] == [True, True, False]
    assert answer.charts[0].x_label == "time per call (ms)"


def test_a_figure_that_is_better_when_higher_is_maximised(tmp_path):
    sections = {"workload": model(), "lock": {"ddr": "max"}, "sweep": {"lock.gpu": ["min", "50%", "max"]}}
    run, answer = tuned(tmp_path, objective="throughput", **sections)
    assert run.cases[0].params == {"lock.gpu": "max"}
    values = [setting["value"] for setting in answer.evidence["settings"]]
    assert values == sorted(values, reverse=True)
    assert values[0] == pytest.approx(run.cases[0].throughput_per_s, rel=0.05)
    with pytest.raises(InputError, match="Did you mean 'memory'"):
        tuned(tmp_path, objective="memroy", **sections)


def test_the_most_frugal_clock_is_not_the_fastest(tmp_path):
    sections = {"workload": model(), "lock": {"ddr": "max"}, "sweep": {"lock.gpu": ["min", "50%", "max"]}}
    run, answer = tuned(tmp_path, "emu:tensor-g2", "energy", **sections)
    sweep = hilbench.run(
        write_scenario(tmp_path, **sections, measure={"duration": 2}), "emu:tensor-g2", tmp_path / "all"
    )
    assert run.cases[0].id == min(sweep.cases, key=lambda case: case.energy.per_inference_mj).id
    assert run.cases[0].id != min(sweep.cases, key=lambda case: case.latency_ms.p50).id
    assert answer.evidence["unit"] == "mJ"


def test_a_bound_that_nothing_meets_fails_without_a_winner(tmp_path):
    run, answer = tuned(tmp_path, workload=model(), sweep={"workload.batch": [1, 2]}, expect={"p50": "1ms"})
    assert "No setting is within `expect`. Nearest: batch=1" in answer.sentence
    assert exit_code(run.cases, [answer]) == 1 and not (run.path / "winner.yaml").exists()


def test_where_every_setting_is_suspect_it_is_inconclusive(tmp_path):
    run, answer = tuned(tmp_path, workload=model(), sweep={"workload.batch": [1, 2]}, deny=["unlocked"])
    assert "2 suspect" in answer.sentence and exit_code(run.cases, [answer]) == 4


@pytest.mark.parametrize(
    ("code", "winner"), [("contended", "max"), ("throttled", "max"), ("fallback", "min")]
)
def test_a_setting_that_met_a_passing_disturbance_gets_a_second_try(tmp_path, monkeypatch, code, winner):
    measured, pending = trials._measured, [finding(code, "It struck once.", severity="suspect")]

    def disturbed_once(session, plan):
        case = measured(session, plan)
        if case.params == {"lock.gpu": "max"} and pending:
            return case.model_copy(update={"status": "suspect", "findings": [pending.pop()]})
        return case

    monkeypatch.setattr(trials, "_measured", disturbed_once)
    _, answer = tuned(tmp_path, workload=model(), lock={"ddr": "max"}, sweep={"lock.gpu": ["min", "max"]})
    assert answer.evidence["winner"]["params"] == {"lock.gpu": winner}


def test_a_flat_battery_ends_the_search(tmp_path):
    sections = {"sweep": {"workload.batch": [1, 2]}, "conditions": {"min_battery": 100}}
    run, answer = tuned(tmp_path, "emu:reference", workload=model(), **sections)
    assert "Cut short after 1 of 2" in answer.sentence and exit_code(run.cases, [answer]) == 3


@pytest.mark.parametrize(
    ("sections", "objective", "cause"),
    [
        ({}, "p50", "needs a `sweep` or `variants`"),
        ({"experiment": "soak", "sweep": {"workload.batch": [1, 2]}}, "p50", "an experiment itself"),
        ({"sweep": {"workload.batch": [1, 2]}}, "energy", "needs power rails or a battery"),
    ],
)
def test_mistakes_are_named(tmp_path, sections, objective, cause):
    with pytest.raises(InputError, match=cause):
        tuned(tmp_path, objective=objective, workload=model(), **sections)


def test_a_failing_setting_is_left_out_and_the_winner_runs_from_elsewhere(cli, tmp_path):
    (tmp_path / "it's here").mkdir()
    (tmp_path / "it's here/bench").write_text(PRINTS["run"].replace("{ms}", '"$1"'))
    workload = PRINTS | {"run": "sh bench {params.ms}"}
    file = write_scenario(tmp_path / "it's here", workload=workload, sweep={"params.ms": [9, 0, 3]})
    done = cli("tune", file, "-d", "local", "-o", "out", "--json")
    assert done.code == 0 and [case["params"]["params.ms"] for case in done.cases] == [3, 9]
    assert "1 failed" in done.json["answers"][0]["sentence"]
    (again,) = hilbench.run(tmp_path / "out/winner.yaml", output=tmp_path / "again").cases
    assert (again.id, again.latency_ms.p50) == (done.cases[0]["id"], 3)


def test_a_real_model_on_this_machine(tmp_path):
    models = pytest.importorskip("tests.workloads.models")
    models.onnx_classifier(tmp_path / "net.onnx")
    run, answer = tuned(
        tmp_path,
        "local",
        workload={"runtime": "onnxruntime", "model": "net.onnx", "threads": 1},
        variants={"single": {"workload.batch": 1}, "many": {"workload.batch": 64}},
        measure={"iterations": 20},
        allow=["implausibly-fast"],  # so small a model is, on a fast machine
    )
    # Which is faster is for the machine to say.
    assert {(case.params["variant"], case.latency_ms.n) for case in run.cases} == {
        ("single", 20),
        ("many", 20),
    }
    (winner,) = load_scenario(run.path / "winner.yaml").cases()
    assert (winner.id, winner.settings.workload.model) == (answer.cases[0], tmp_path / "net.onnx")


def test_ctrl_c_keeps_what_is_known(tmp_path):
    line = f"if [ -e {tmp_path}/out/trials ]; then touch {tmp_path}/stuck; sleep 60; fi; {PRINTS['run']}"
    file = write_scenario(tmp_path, workload=PRINTS | {"run": line}, sweep={"params.ms": [1, 2]})
    argv = [sys.executable, "-m", "hilbench", "tune", file, "-d", "local", "-o", tmp_path / "out", "--json"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as process:
        try:
            wait_until((tmp_path / "stuck").exists, 60)
        finally:
            process.send_signal(signal.SIGINT)
        summary = json.loads(process.stdout.read())
    assert process.returncode == 130 and summary["cases"] == []
    assert "Best so far, unconfirmed" in load_run(tmp_path / "out").manifest.answers[0].sentence
