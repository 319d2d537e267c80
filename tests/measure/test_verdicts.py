"""A figure that rests on too little, or on a control that did not hold, does not pass as verified."""

import itertools

import pytest

import hilbench
from hilbench.emulator.tree import Node
from hilbench.errors import ExitCode, InputError
from hilbench.measure.progress import Observer
from hilbench.workloads import emulated as runtime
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
