"""A figure that rests on too little, or on a control that did not hold, does not pass as verified."""

import itertools
import os

import pytest

import hilbench
from hilbench.emulator.tree import Node
from hilbench.errors import DeviceError, ExitCode, InputError
from hilbench.measure.progress import Observer
from hilbench.workloads import emulated as runtime
from tests.measure.meddler import Meddler
from tests.rig.scenarios import codes, command, emulated, model, run_on, write_scenario

LOCKED = {"workload": model(), "lock": {"gpu": "max", "cpu": "50%"}}
GPU, CPU = "/sys/class/kgsl/kgsl-3d0", "/sys/devices/system/cpu/cpufreq/policy0"


class Blinder(Observer):
    """Once the workload runs, `is_blind` says which looks at the node find `shown`."""

    def __init__(self, device, path, is_blind, shown=""):
        self._is_running, node, looks = False, device.tree.nodes[path], itertools.count()
        device.tree.nodes[path] = Node(
            lambda: shown if self._is_running and is_blind(next(looks)) else node.read(), node.write
        )

    def progress(self, address, case, activity, share_done):
        self._is_running = activity != "preparing"


def run_blind(folder, measure, *blindness):
    device = emulated()
    (case,) = run_on(
        device, folder, {"observer": Blinder(device, *blindness)}, **LOCKED, measure=measure
    ).cases
    return case


@pytest.mark.parametrize(
    ("path", "shown", "signal", "clocks"),
    [
        (f"{CPU}/scaling_cur_freq", "<unknown>", "cpu.little.freq_hz", "unobserved"),
        (f"{CPU}/scaling_cur_freq", "0", "cpu.little.freq_hz", "unobserved"),
        (f"{GPU}/thermal_pwrlevel", "", "gpu.cap_hz", "verified"),
    ],
)
@pytest.mark.parametrize("is_blind", [lambda look: look % 9, lambda look: True])
def test_a_signal_that_is_seldom_read_verifies_nothing(tmp_path, path, shown, signal, clocks, is_blind):
    case = run_blind(tmp_path, {"duration": 6}, path, is_blind, shown)

    assert (case.checks.clocks, case.checks.heat) == (clocks, "unobserved")
    assert codes(case)["unverified"]["evidence"]["signals"] == [signal]


@pytest.mark.parametrize(
    ("is_blind", "check"),
    [(lambda look: look % 25 == 0, "verified"), (lambda look: 50 < look < 75, "unobserved")],
)
def test_a_few_misses_do_no_harm_unless_they_come_in_a_row(tmp_path, is_blind, check):
    case = run_blind(tmp_path, {"duration": 30, "sample_rate": 10}, f"{CPU}/scaling_cur_freq", is_blind)

    assert (case.checks.clocks, case.checks.heat) == (check, check)


def printing(count, time):
    return f"yes took {time} | head -n {count}"


def test_too_few_samples_and_samples_of_nothing_do_not_pass(tmp_path):
    lines = [printing(3, 2.5), printing(1000, "0.000"), printing(1000, 2.5), printing(1000, 0.001)]
    scenario = write_scenario(
        tmp_path,
        workload=command("true", samples={"pattern": r"took (\S+)"}),
        measure={"warmup": 1, "iterations": 1000},
        conditions={"max_busy": "off"},
        sweep={"workload.run": lines},
    )
    few, zeros, whole, brief = hilbench.run(scenario, "local", tmp_path / "run").cases

    assert [case.status for case in (few, zeros, whole, brief)] == ["suspect", "suspect", "valid", "valid"]
    assert "2 samples, and 1000 were asked for" in codes(few)["missing-samples"]["message"]
    assert "999 of 999 samples are 0 ms" in codes(zeros)["implausibly-fast"]["message"]
    assert hilbench.exit_code([few]) == ExitCode.INCONCLUSIVE


@pytest.mark.parametrize("measure", [{"iterations": 1000}, {"duration": 60}, {}])
def test_a_runner_that_ends_early_does_not_pass(tmp_path, monkeypatch, measure):
    inference = runtime.Inference
    monkeypatch.setattr(runtime, "Inference", lambda *given: inference(*given[:8], 5, *given[9:]))
    (case,) = run_on(emulated(), tmp_path, workload=model(), measure={"warmup": 2, **measure}).cases

    assert (case.status, case.latency_ms.n) == ("suspect", 3)
    assert "ended by itself after 3" in codes(case)["missing-samples"]["message"]


@pytest.mark.parametrize(
    ("workload", "cause"),
    [
        ({"runtime": "mnn", "model": "m.mnn"}, "MNN binds its threads"),
        (
            {"runtime": "benchncnn", "model": "m.param", "shape": "8x8x3", "options": {"powersave": "big"}},
            "ncnn chooses the cores",
        ),
    ],
)
def test_an_affinity_that_the_program_would_undo_is_refused(tmp_path, workload, cause):
    (tmp_path / workload["model"]).write_text("7767517\n1 1\nInput data 0 1 data\n")
    with pytest.raises(InputError, match=rf"qos\.cpus: .*{cause}"):
        hilbench.run(
            write_scenario(tmp_path, workload=workload, qos={"cpus": "0"}), "local", tmp_path / "run"
        )
    with pytest.raises(InputError, match=r"^missing: "):
        hilbench.run(write_scenario(tmp_path, workload=workload, qos={"nice": 5}), "local", tmp_path / "run")


@pytest.mark.parametrize(
    ("features", "conditions", "lapsed", "status"),
    [
        ([], {"battery_saver": "on", "screen": "on"}, None, "valid"),
        (["charger"], {"battery_saver": "on"}, "conditions.battery_saver", "suspect"),
        (["secure_lock_screen"], {"screen": "on"}, "conditions.screen", "suspect"),
        (["secure_lock_screen"], {}, "conditions.screen", "valid"),
    ],
)
def test_conditions_are_read_back(tmp_path, features, conditions, lapsed, status):
    device = emulated("retail-pixel", features=features)
    (case,) = run_on(
        device, tmp_path, workload=model(), measure={"duration": 15}, conditions=conditions
    ).cases

    assert [item.evidence["control"] for item in case.findings if item.code == "not-held"] == [lapsed] * bool(
        lapsed
    )
    assert case.status == status


@pytest.mark.parametrize(("best_effort", "status"), [(False, "suspect"), (True, "valid")])
def test_a_service_that_comes_back_is_reported(tmp_path, best_effort, status):
    device = emulated("snapdragon-8-gen-3")
    restart = Meddler(lambda: device.soc.system.services.update({"perf2-hal-1-0": "running"}))
    options = {"observer": restart, "best_effort": best_effort}
    (case,) = run_on(device, tmp_path, options, workload=model(), qos={"stop_services": True}).cases

    assert "perf2-hal-1-0 reads 'running'" in codes(case)["not-held"]["message"]
    assert case.status == status


def test_a_program_that_leaves_its_cores_is_found_out(tmp_path):
    cpus = sorted(os.sched_getaffinity(0))[:2]
    if len(cpus) < 2:
        pytest.skip("it takes two CPUs")
    # It works, and then stays for the next look at its threads. Those are due after 0.1, 0.4 and 1.6 s.
    busy = "sh -c 'i=0; while [ $((i += 1)) -lt 50000 ]; do :; done; sleep 2; echo took 1'"
    scenario = write_scenario(
        tmp_path,
        workload=command("true", samples={"pattern": "took (1)"}),
        qos={"cpus": str(cpus[0])},
        conditions={"max_busy": "off"},
        sweep={"workload.run": [busy.replace("sleep 2", "sleep 0.5"), f"taskset -c {cpus[1]} {busy}"]},
    )
    stays, leaves = hilbench.run(scenario, "local", tmp_path / "run").cases

    assert (stays.status, leaves.status) == ("valid", "suspect")
    assert f"may run on CPUs {cpus[1]}" in codes(leaves)["not-held"]["message"]


def test_cores_that_stay_parked_are_reported(tmp_path):
    device = emulated("retail-qualcomm")
    device.tree.nodes["/sys/devices/system/cpu/cpu7/core_ctl/active_cpus"] = Node(lambda: 0)
    sections = {"workload": model(backend="cpu"), "measure": {"duration": 2}}
    prime, big = run_on(device, tmp_path, **sections, sweep={"qos.cpus": ["prime", "big"]}).cases

    assert "cpu.prime stayed parked" in codes(prime)["not-held"]["message"]
    assert "not-held" not in codes(big)


def test_process_qos_for_an_app_is_refused(tmp_path):
    workload = model(app={"package": "com.example.app"})
    with pytest.raises(DeviceError, match=r"qos\.nice: Android starts an app itself"):
        run_on(emulated(), tmp_path, workload=workload, qos={"nice": 5})


def test_a_raspberry_pi_without_the_firmwares_node_is_asked_through_vcgencmd(tmp_path):
    device = emulated("raspberry-pi-5", compute="compute/rk3588.yaml")
    device.tree.deny("/sys/devices/platform/soc/soc:firmware/get_throttled")
    sections = {"workload": model(backend="cpu"), "lock": {"cpu": "max"}, "measure": {"duration": 12}}
    (cool,) = run_on(device, tmp_path, **sections).cases
    heat = Meddler(lambda: device.soc.forced_c.update(cpu=85.0))
    (hot,) = run_on(device, tmp_path, {"observer": heat}, **sections).cases

    assert (cool.checks.heat, hot.checks.heat) == ("verified", "violated")
    assert codes(hot)["throttled"]["evidence"]["signals"] == ["cooling device firmware"]


def test_a_sensor_that_never_moves_is_left_out(tmp_path):
    sections = {"workload": model(), "lock": {"gpu": "max"}, "measure": {"duration": 10}}
    (live,) = run_on(emulated(), tmp_path, **sections).cases
    device = emulated()
    device.soc.forced_c["npu"] = 70.0
    (stuck,) = run_on(device, tmp_path, **sections).cases

    (column,) = live.telemetry.keys() - stuck.telemetry.keys()
    assert column.startswith("temp.npu.")
    assert ["placeholder-sensor" in codes(case) for case in (live, stuck)] == [False, True]


def test_a_program_that_ends_long_before_the_duration_is_suspect(tmp_path):
    scenario = write_scenario(
        tmp_path,
        workload=command("echo 1; echo 2; echo 3; sleep 0.1", samples={"pattern": r"(\d+)"}),
        conditions={"max_busy": "off"},
        variants={
            "short": {"measure.duration": "30s"},
            "long enough": {"measure.duration": "0.1s"},
        },
    )
    short, enough = hilbench.run(scenario, "local", tmp_path / "run").cases

    assert (short.status, enough.status) == ("suspect", "valid")
    assert "30 s were asked for" in codes(short)["missing-samples"]["message"]
