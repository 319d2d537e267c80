"""The released Python API, used as its manual shows."""

import json
from pathlib import Path

import pytest

import hilbench
from tests.released.surface import frozen, lost, parameters


def test_functions_take_the_arguments_that_they_took():
    then = frozen("python")
    now = {name: parameters(name) for name in then}
    assert lost(then, now) == {}
    required = {
        name: {each for each in now[name] if "?" not in each and f"{each}?" not in now[name]} for name in now
    }
    assert lost(required, then) == {}


def test_a_run_and_its_observer(files):
    seen = []

    class Watching(hilbench.Observer):
        def run_started(self, folder, cases, already_finished):
            seen.append((folder.name, cases, already_finished))

        def progress(self, address, case, activity, share_done):
            assert (address, list(case.params)) == ("emu:rk3566", ["workload.backend"])

        def case_finished(self, result):
            seen.append(result.params["workload.backend"])

    options = {
        "best_effort": False,
        "resume": False,
        "share": False,
        "shard": None,
        "wait_s": 0,
        "reconnect_s": 1,
    }
    scenario = hilbench.load_scenario("unfinished.yaml")
    run = hilbench.run(scenario, ["emu:rk3566"], "new", profile="rk3566", observer=Watching(), **options)

    assert seen == [("new", 2, 0), "cpu", "gpu"]
    assert [(case.status, case.latency_ms.p99 > 0) for case in run.cases] == [("valid", True)] * 2
    assert hilbench.exit_code(run.cases, run.manifest.answers) == 0
    assert (run.path, run.unfinished) == (Path("new"), 0)


@pytest.mark.parametrize("fresh", [False, True], ids=["stored", "measured"])
def test_the_open_parts_of_a_case_are_read_by_key(files, fresh):
    (case,) = (hilbench.run("single.yaml", output="new") if fresh else hilbench.load_run("runs/single")).cases

    assert case.settings["workload"]["backend"] == case.settings.get("workload").get("backend") == "gpu"
    assert case.settings["measure"]["iterations"] == 10
    assert "lock" in case.settings
    assert case.prediction["ratio"] == pytest.approx(case.latency_ms.p50 / case.prediction["latency_ms"])
    assert case.prediction["best"]["gain"] >= 0
    assert case.prediction["layers"][0]["name"] == "stem"
    assert (case.prediction["nearest_policy"], case.prediction.get("label")) == ("gpu", "circular")
    assert case.telemetry["gpu.freq_hz"]["max"] == 600e6
    assert json.loads(case.model_dump_json())["settings"]["workload"]["precision"] == "fp16"


def test_the_other_functions(files):
    from hilbench.workloads.importing import import_log

    assert "gpu" in [clock["name"] for clock in hilbench.inspect("emu:rk3588")["clocks"]]
    assert [lock.clock for lock in hilbench.lock("emu:rk3588", {"gpu": "max"}).locks] == ["gpu"]
    assert hilbench.restore("emu:rk3588") == []
    assert "name: mine" in hilbench.capture_profile("emu:rk3588", "mine")
    assert import_log(Path("benchncnn.txt"), Path("new")).cases[0].latency_ms.mean == 2


def test_errors(files):
    with pytest.raises(hilbench.InputError):
        hilbench.run("absent.yaml")
    with pytest.raises(hilbench.DeviceError):
        hilbench.lock("emu:unrooted", {"gpu": "max"})
    assert issubclass(hilbench.InputError, hilbench.HilbenchError)
    assert issubclass(hilbench.DeviceError, hilbench.HilbenchError)


@pytest.mark.parametrize(
    "workload", ["{runtime: streaming}", "{runtime: stock, model: net.bin, program: tool.sh}"]
)
def test_a_plug_in_runtime(files, importable, workload):
    importable("plugin")
    Path("net.bin").write_text("weights")
    Path("tool.sh").write_text('#!/bin/sh\nfor run in $(seq "$2"); do echo "took 2.5 ms"; done\n')
    Path("mine.yaml").write_text(f"workload: {workload}\nmeasure: {{warmup: 2, iterations: 5}}")

    (case,) = hilbench.run("mine.yaml", "local", "new").cases

    assert (case.latency_ms.n, case.latency_ms.p50) == (5, 2.5), case.findings
    assert case.metrics == {"score": 7}
