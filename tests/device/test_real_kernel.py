"""What the other device tests ask of the emulator's nodes, asked of a real kernel's."""

import os
import re
import subprocess
import sys

import pytest

from tests.conftest import require
from tests.rig.machine import Machine, why_no_machine
from tests.rig.phone import wait_until
from tests.rig.scenarios import codes, command, write_scenario

CPU = "/sys/devices/system/cpu"
LITTLE, BIG = f"{CPU}/cpufreq/policy0", f"{CPU}/cpufreq/policy2"
GPU = "/sys/class/devfreq/gpu"
TUNABLE = f"{CPU}/cpufreq/schedutil/rate_limit_us"
THERMOMETER = "/sys/module/parts/parameters/celsius"
CONTROLS = (
    f"{CPU}/cpufreq/policy*/scaling_{{min_freq,max_freq,governor,setspeed}}",
    "/sys/class/devfreq/*/{min_freq,max_freq,governor}",
    TUNABLE,
    f"{CPU}/cpu*/cpuidle/state*/disable",
    "/proc/sys/kernel/sched_energy_aware",
)
BUILT_WITHOUT = {"5.10.": "idle_states", "6.12.": "cpuset"}  # by Debian
BRIEFLY = {"measure": {"warmup": 1, "iterations": 3}, "conditions": {"max_busy": "off"}}

pytestmark = [pytest.mark.rig, pytest.mark.xdist_group("kernel")]  # one worker boots it


@pytest.fixture(scope="module")
def booted(tmp_path_factory):
    require(why_no_machine())
    machine = Machine(tmp_path_factory.mktemp("machine"))
    yield machine
    machine.close()


@pytest.fixture
def machine(booted, monkeypatch):
    """With a floor, a ceiling and a tunable of its user's own. Every test must leave it so."""
    for name, value in booted.env.items():
        monkeypatch.setenv(name, value)
    booted.sh(f"echo 1200000 >{BIG}/scaling_min_freq; echo 600000000 >{GPU}/max_freq; echo 1234 >{TUNABLE}")
    before = wait_until(lambda: "min_freq:1200000" in (now := state(booted)) and now)
    yield booted
    booted.sh(f"echo 30 >{THERMOMETER}")
    wait_until(lambda: state(booted) == before)


def state(machine):
    return machine.sh(f"grep '' {' '.join(CONTROLS)}; od -An -td4 /dev/cpu_dma_latency")


def test_discovery(machine, cli):
    found = cli("inspect", "-d", machine.address, "--json").json
    assert {clock["name"]: clock["steps_hz"][-1] for clock in found["clocks"] if clock["lockable"]} == {
        "cpu.little": 1_416_000_000,
        "cpu.big": 2_256_000_000,
        "gpu": 800_000_000,
        "npu": 900_000_000,
        "ddr": 1_066_666_667,
    }
    assert [(sensor["name"], sensor["celsius"]) for sensor in found["sensors"]] == [("soc-thermal", 30.0)]


def test_locks_reach_the_clock_generators(machine, cli):
    locks = ("cpu.little=1008MHz", "cpu.big=min", "gpu=max", "npu=600MHz", "ddr=667MHz")
    assert cli("lock", "-d", machine.address, *locks).code == 0
    assert machine.rates_hz() == {
        "little": 1_008_000_000,
        "big": 600_000_000,
        "gpu": 800_000_000,
        "npu": 600_000_000,
        "dmc": 666_666_666,
    }
    assert cli("restore", "-d", machine.address).code == 0


def test_the_case_that_passes_a_trip_point_is_suspect(machine, cli, tmp_path):
    machine.sh(f"cd {LITTLE}; echo userspace >scaling_governor; echo 600000 >scaling_setspeed")
    scenario = write_scenario(
        tmp_path,
        workload=command(f"echo {{celsius}} >{THERMOMETER}; sleep 0.3"),
        lock={"cpu.little": {"governor": "performance"}, "cpu.big": "max", "gpu": "max", "ddr": "min"},
        variants={
            "cool": {"params.celsius": 60, "measure.sampler": "shell"},
            "hot": {"params.celsius": 80, "measure.sampler": "native"},
        },
        **BRIEFLY,
    )
    done = cli("run", scenario, "-d", machine.address, "--json")
    governed = machine.sh(
        f"cd {LITTLE}; cat scaling_governor scaling_setspeed; echo schedutil >scaling_governor"
    )
    assert governed.split() == ["userspace", "600000"]
    cool, hot = done.cases
    assert (done.code, cool["status"], hot["status"]) == (4, "valid", "suspect")
    assert (cool["checks"]["clocks"], cool["checks"]["heat"]) == ("verified", "verified")
    assert cool["telemetry"]["cpu.little.freq_hz"]["min"] == 1416e6
    assert {f["evidence"]["clock"] for f in hot["findings"] if f["code"] == "lock-not-held"} == {
        "cpu.big",
        "gpu",
    }
    gpu, big = codes(hot)["throttled"]["evidence"]["signals"]
    assert re.fullmatch(r"cooling device (devfreq-gpu|thermal-devfreq-0)", gpu)
    assert re.fullmatch(r"cooling device (cpufreq-cpu2|thermal-cpufreq-1)", big)


def test_a_thermal_cap_does_not_become_permanent(machine, cli):
    machine.sh(f"echo 0 >{GPU}/max_freq; echo 80 >{THERMOMETER}")
    ceilings = f"cat {BIG}/scaling_max_freq {GPU}/max_freq"
    wait_until(lambda: machine.sh(ceilings).split() == ["1200000", "400000000"])
    done = cli("lock", "-d", machine.address, "cpu.big=max", "gpu=max")
    assert done.code == 4, done.err
    assert cli("restore", "-d", machine.address).code == 0
    machine.sh(f"echo 30 >{THERMOMETER}")
    wait_until(lambda: machine.sh(ceilings).split() == ["2256000", "800000000"])
    machine.sh(f"echo 600000000 >{GPU}/max_freq")


def test_qos_is_in_force_while_the_workload_runs(machine, cli, tmp_path):
    # Each control with its value, how the workload sees it, and what it should see.
    controls = {
        "cpuset": ("background", "cat /proc/self/cpuset", "/background"),
        "cpus": (1, "grep Cpus_allowed_list /proc/self/status | cut -f 2", "1"),
        "nice": (-5, "cut -d ' ' -f 19 /proc/self/stat", "-5"),
        "realtime": (10, "cut -d ' ' -f 40 /proc/self/stat", "10"),
        "cpu_dma_latency": ("44us", "od -An -td4 /dev/cpu_dma_latency", "44"),
        "idle_states": (False, f"cat {CPU}/cpu3/cpuidle/state1/disable", "1"),
        "sched_energy_aware": (False, "cat /proc/sys/kernel/sched_energy_aware", "0"),
    }
    release = machine.sh("uname -r")
    for series, key in BUILT_WITHOUT.items():
        if release.startswith(series):
            del controls[key]
    values, looks, expected = zip(*controls.values(), strict=True)
    workload, qos = command(f"({'; '.join(looks)}) >/tmp/seen"), dict(zip(controls, values, strict=True))
    done = cli(
        "run",
        write_scenario(tmp_path, workload=workload, qos=qos, **BRIEFLY),
        "-d",
        machine.address,
        "--json",
    )
    assert done.code == 0, done.err
    assert "not-applied" not in codes(done.cases[0])
    assert machine.sh("cat /tmp/seen").split() == list(expected)


def test_a_killed_host_leaves_it_as_it_was(machine, tmp_path):
    before = state(machine)
    scenario = write_scenario(
        tmp_path,
        workload=command("touch /tmp/began; exec sleep 1000"),
        lock={"cpu": {"min": "max", "governor": "performance"}, "gpu": "max"},
        qos={"cpu_dma_latency": 0},
    )
    argv = [sys.executable, "-m", "hilbench", "run", scenario, "-d", machine.address]
    with subprocess.Popen(argv, cwd=tmp_path, env=os.environ) as host:
        wait_until(lambda: "began" in machine.sh("ls /tmp; sleep 0.2") or host.poll() is not None, 120)
        assert state(machine) != before
        host.kill()
    wait_until(lambda: state(machine) == before and not machine.sh("pgrep -x sleep; true"))


def test_a_cluster_that_is_offline_is_left_out(machine, cli):
    switch = f"for cpu in 2 3; do echo %d >{CPU}/cpu$cpu/online; done"
    machine.sh(switch % 0)
    try:
        assert cli("lock", "-d", machine.address, "cpu=max").out.split() == ["cpu.little", "1416MHz"]
        refused = cli("lock", "-d", machine.address, "cpu.big=max")
        assert refused.code == 3
        assert "offline" in refused.err
        assert cli("restore", "-d", machine.address).code == 0
    finally:
        machine.sh(switch % 1)
