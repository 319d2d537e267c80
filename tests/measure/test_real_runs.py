"""Whole runs of real programs: on this machine, and through real adb."""

import csv
import json
import os
import shutil

import pytest

import hilbench
from hilbench.errors import InputError
from hilbench.measure.progress import Observer
from tests.rig.phone import wait_until
from tests.rig.scenarios import codes, command, write_scenario
from tests.rig.state import state_of
from tests.workloads import models

QUICK = {"conditions": {"max_busy": "off"}, "measure": {"warmup": 1, "iterations": 4}}


def run_local(folder, **sections):
    return hilbench.run(write_scenario(folder, **QUICK | sections), "local", folder / "run")


def test_a_sweep_over_adb_shows_each_lock_and_a_throttled_case(phone, cli, tmp_path):
    before = state_of(phone.device)
    hot = "echo 99000 >/sys/class/thermal/thermal_zone3/emul_temp"
    variants = {level: {"lock.gpu": level} for level in ("min", "680MHz", "max")}
    variants["hot"] = {
        "lock.gpu": "max",
        "hooks.before_case": {"device": f"su 0 sh -c '{hot}'"},
        "measure.iterations": 40,
    }
    scenario = write_scenario(
        tmp_path,
        workload=command("sleep 0.05"),
        lock={"cpu": "50%", "ddr": "max"},
        variants=variants,
        **QUICK,
    )
    done = cli("run", scenario, "-d", phone.serial, "-o", "run", "--json", env=phone.env)
    assert done.code == 4, done.err
    assert [case["status"] for case in done.cases] == ["valid", "valid", "valid", "suspect"]
    assert [case["telemetry"]["gpu.freq_hz"]["mean"] for case in done.cases[:3]] == [231e6, 680e6, 903e6]
    assert {"throttled", "lock-not-held"} <= set(codes(done.cases[3]))
    assert all(case["latency_ms"]["min"] >= 50 and not case["device"]["emulated"] for case in done.cases)
    assert state_of(phone.device) == before
    wait_until(lambda: not phone.processes())

    folder = tmp_path / "run" / "cases" / done.cases[3]["id"]
    starts, ticks = (
        [int(row[key]) for row in csv.DictReader((folder / name).read_text().splitlines())]
        for name, key in (("samples.csv", "start_ns"), ("telemetry.csv", "time_ns"))
    )
    assert min(ticks) <= starts[0] < starts[-1] <= max(ticks)
    assert sum(starts[0] < tick < starts[-1] for tick in ticks) >= 5


def test_a_dry_run_lists_writes_and_hooks_and_touches_nothing(phone, cli, tmp_path):
    before = state_of(phone.device)
    hooks = {"before_run": {"host": "touch hooked"}}
    scenario = write_scenario(tmp_path, workload=command("true"), sweep={"lock.gpu": "all"}, hooks=hooks)
    done = cli("run", scenario, "-d", phone.address, "--dry-run")
    assert done.code == 0
    assert "12 cases" in done.out
    assert "/sys/class/kgsl/kgsl-3d0/min_pwrlevel = 11" in done.out
    assert "before_run, on the host: touch hooked" in done.out
    assert state_of(phone.device) == before
    assert [path.name for path in (*tmp_path.iterdir(), *phone.path("/data/local/tmp").iterdir())] == [
        "scenario.yaml"
    ]


def test_a_dry_run_names_a_backend_that_the_device_lacks(cli, tmp_path):
    workload = {"runtime": "onnxruntime", "model": str(models.onnx_classifier(tmp_path / "m.onnx"))}
    scenario = write_scenario(tmp_path, workload=workload, sweep={"workload.backend": ["cpu", "nnapi"]})
    done = cli("run", scenario, "-d", "local", "--dry-run", "--json")
    (missing,) = done.json["devices"][0]["missing"]
    assert done.code == 2
    assert "a backend on the device" in missing and "nnapi" in missing.lower()


def test_airplane_mode_may_not_cut_adb_over_wifi(phone, tmp_path):
    with pytest.raises(InputError, match="would cut the network"):
        hilbench.run(
            write_scenario(tmp_path, workload=command("true"), conditions={"airplane_mode": "on"}),
            phone.address,
        )


@pytest.mark.rig
@pytest.mark.parametrize(("shell", "timer"), [("dash", "date"), ("bash", "shell"), ("mksh", "shell")])
def test_each_launch_is_timed_by_what_the_shell_has(tmp_path, monkeypatch, shell, timer):
    if not shutil.which(shell):
        pytest.skip(f"no {shell}")
    monkeypatch.setenv("HILBENCH_SHELL", shell)
    monkeypatch.setenv("HILBENCH_SAMPLER", "shell")
    (case,) = run_local(tmp_path, workload=command("echo x >>count; sleep 0.03")).cases
    assert (case.latency_ms.n, case.warmup, case.software["timer"]["name"]) == (4, 1, timer)
    assert case.latency_ms.min >= 30
    assert (tmp_path / "count").read_text() == "x\n" * 5


def test_samples_from_a_programs_output(tmp_path):
    workload = command(
        "for t in 9000 1500 2500.0 3,5e3; do echo took $t >&2; done",
        samples={"pattern": r"took (\S+)", "unit": "us"},
    )
    variants = {"some": {}, "none": {"workload.run": "echo nothing"}}
    some, none = run_local(tmp_path, workload=workload, variants=variants).cases
    assert (some.latency_ms.n, some.latency_ms.min, some.latency_ms.p50, some.latency_ms.max) == (
        3,
        1.5,
        2.5,
        3.5,
    )
    assert (none.status, none.latency_ms.p50, "no-samples" in codes(none)) == ("suspect", None, True)


def test_a_failing_case_keeps_its_output_and_the_sweep_goes_on(tmp_path):
    variants = {
        "crashes": {"workload.run": "echo about to; kill -SEGV $$"},
        "hangs": {"workload.run": "echo stuck; sleep 1000 & echo $! >pid; wait", "measure.timeout": 3},
        "absent": {"workload.run": "no-such-program"},
        "fine": {"workload.run": "true"},
    }
    run = run_local(
        tmp_path,
        workload={"runtime": "command"},
        variants=variants,
        measure={"warmup": 0, "iterations": 2},
    )
    assert [case.status for case in run.cases] == ["failed", "failed", "failed", "valid"]
    for case, words in zip(run.cases, ("SIGSEGV", "measure.timeout", "status 127"), strict=False):
        assert words in codes(case)["workload-failed"]["message"]
    assert (run.path / "cases" / run.cases[1].id / "output.txt").read_text() == "stuck\n"
    stat = f"/proc/{(tmp_path / 'pid').read_text().strip()}/cmdline"
    wait_until(lambda: not os.path.exists(stat) or not open(stat).read())  # noqa: SIM115
    assert hilbench.exit_code(run.cases) == 1


def test_a_crash_is_told_with_the_cause_that_the_program_logged(tmp_path):
    program = tmp_path / "benchncnn"
    program.write_text(
        "#!/bin/sh\necho loop_count = 4; echo network graph not ready; echo bye; kill -SEGV $$\n"
    )
    (tmp_path / "m.param").write_text("7767517\n1 1\nInput data 0 1 data\n")
    workload = {"runtime": "benchncnn", "program": "benchncnn", "model": "m.param", "shape": "8x8x3"}
    (case,) = run_local(tmp_path, workload=workload | {"backend": "gpu"}, measure={"iterations": 4}).cases
    message = codes(case)["workload-failed"]["message"]
    assert message.startswith("The program was killed (SIGSEGV): bye. Also: network graph not ready")


def test_peak_memory_of_a_command(tmp_path):
    # The looks at its memory grow rarer, so the later it has filled that, the longer it stays.
    (tmp_path / "hog.py").write_text(
        "import sys, time\n"
        "kept = b'x' * (200 << 20)\n"
        "time.sleep(1.5 + 2 * (time.time() - float(sys.argv[1])))\n"
        "print('took 1')\n"
    )
    hog = f"python3 -S {tmp_path}/hog.py $(date +%s.%N); true"
    (case,) = run_local(tmp_path, workload=command(hog, samples={"pattern": "took (1)"}), measure={}).cases
    assert 200 < case.peak_memory_mb < 260


def test_hooks_run_in_order_and_a_slow_one_fails_its_case(tmp_path):
    hooks = {
        when: [{"host": f"echo {when} >>log"}]
        for when in ("before_run", "before_case", "after_case", "after_run")
    }
    hooks["after_case"].append({"device": 'echo "$HILBENCH_DEVICE" >>log'})
    variants = {"fine": {}, "slow": {"hooks.before_case": {"host": "sleep 100", "timeout": "0.3s"}}}
    fine, slow = run_local(tmp_path, workload=command("true"), hooks=hooks, variants=variants).cases
    assert (tmp_path / "log").read_text().split() == [
        "before_run",
        "before_case",
        "after_case",
        "local",
        "after_run",
    ]
    assert (fine.status, slow.status) == ("valid", "failed")
    assert "took more than 0.3 s" in codes(slow)["hook-failed"]["message"]


def test_a_chamber_is_set_by_its_hook_or_by_a_person(tmp_path):
    sections = {
        "workload": command("true"),
        "measure": {"iterations": 2, "warmup": 0},
        "sweep": {"conditions.ambient": [-10, "40C"], "params.x": [1, 2]},
    }
    hilbench.run(
        write_scenario(tmp_path, conditions={"chamber": "echo {celsius} >>log"}, **sections),
        "local",
        tmp_path / "hooked",
    )
    assert (tmp_path / "log").read_text().split() == ["-10", "40"]
    with pytest.raises(InputError, match="or a terminal"):
        hilbench.run(write_scenario(tmp_path, **sections), "local", tmp_path / "nobody")
    person = Observer()
    asked = []
    person.can_ask, person.ask = True, asked.append
    hilbench.run(write_scenario(tmp_path, **sections), "local", tmp_path / "asked", observer=person)
    assert asked == [f"Bring local to an ambient of {celsius} C." for celsius in (-10, 40)]


def test_a_dropped_link_is_retried_after_it_reconnects(phone, tmp_path):
    before, notices = state_of(phone.device), []

    class Unplugger(Observer):
        dropped = False

        def progress(self, address, case, activity, share_done):
            if case.params["lock.gpu"] == "max" and share_done and not self.dropped:
                self.dropped = True
                phone.kill_server()

        def notice(self, message):
            notices.append(message)
            phone.start_server()

    scenario = write_scenario(
        tmp_path, workload=command("sleep 0.05"), sweep={"lock.gpu": ["min", "max"]}, **QUICK
    )
    run = hilbench.run(scenario, phone.address, tmp_path / "run", observer=Unplugger())
    assert [(case.status, case.latency_ms.n) for case in run.cases] == [("valid", 4)] * 2
    assert "Waiting up to" in notices[0]
    assert state_of(phone.device) == before
    assert json.loads((run.path / "run.json").read_text())["format"] == 1
