"""Ending a run the hard way, for the tests and the benchmark."""

import os
import random
import signal
import subprocess
import sys
import time

import hilbench
from tests.rig.phone import wait_until
from tests.rig.scenarios import command, write_scenario
from tests.rig.state import state_of

ENDINGS = ("host killed", "adb server killed", "link cut")

EVERYTHING = {
    "workload": command("sleep 0.02 & sleep 0.01; wait"),
    "lock": {"cpu": "50%", "ddr": "max", "npu": {"governor": "performance", "min": "50%"}},
    "qos": {
        "cpu_dma_latency": 0,
        "idle_states": False,
        "wake_lock": True,
        "stop_services": True,
        "fixed_performance": True,
    },
    "conditions": {"doze": "off", "max_busy": "off"},
    "measure": {"warmup": 0, "iterations": 10},
    "sweep": {"lock.gpu": "all", "lock.cpu.big": ["min", "max"]},
}


def start_run(phone, folder, *arguments, **sections):
    scenario = write_scenario(folder, **sections or EVERYTHING)
    argv = [sys.executable, "-m", "hilbench", "run", scenario, "-d", phone.address, *arguments]
    env = {name: value for name, value in os.environ.items() if name != "HILBENCH_HEARTBEAT_S"}
    return subprocess.Popen(
        argv, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def crash(phone, folder, ending, delay_s):
    """Seconds from the crash until the phone is as it was with no process left, and whether it was changed."""
    before = state_of(phone.device)
    host = start_run(phone, folder, "--reconnect", "0")
    try:
        wait_until(phone.processes, 60)
        time.sleep(delay_s)
        was_changed = state_of(phone.device) != before
        assert host.poll() is None, host.communicate()
        {"host killed": host.kill, "adb server killed": phone.kill_server, "link cut": phone.cut_link}[
            ending
        ]()
        crashed_at = time.monotonic()
        wait_until(lambda: not phone.processes() and state_of(phone.device) == before)
        return time.monotonic() - crashed_at, was_changed
    finally:
        host.send_signal(signal.SIGKILL)
        host.communicate()


def kill_and_resume(folder, cases, kills):
    """A sweep on `local`, killed at random moments: its cases in the end, and whether any finished one was redone."""
    sections = {
        "workload": command("sleep 0.03"),
        "measure": {"warmup": 0, "iterations": 4},
        "conditions": {"max_busy": "off"},
        "sweep": {"params.n": {"from": 1, "to": cases}},
    }
    argv = [
        sys.executable,
        "-m",
        "hilbench",
        "run",
        write_scenario(folder, **sections),
        "-d",
        "local",
        "-o",
        "run",
        "--resume",
    ]
    chance, first_written = random.Random(0), {}

    def finished():
        return {path: path.stat().st_mtime_ns for path in folder.glob("run/cases/*/case.json")}

    for _ in range(kills):
        with subprocess.Popen(argv, cwd=folder, stderr=subprocess.DEVNULL) as host:
            wait_until(lambda known=first_written: len(finished()) > len(known), 60)
            time.sleep(chance.uniform(0, 0.25))
            host.kill()
        first_written |= {path: stamp for path, stamp in finished().items() if path not in first_written}
    assert len(first_written) < cases
    subprocess.run(argv, cwd=folder, capture_output=True, check=True)
    assert all(len(path.read_text().splitlines()) == 5 for path in folder.glob("run/cases/*/samples.csv"))
    numbers = [case.params["params.n"] for case in hilbench.load_run(folder / "run").cases]
    return numbers, not first_written.items() <= finished().items()
