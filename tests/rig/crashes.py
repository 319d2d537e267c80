"""Ending a run the hard way, for the tests and the benchmark."""

import contextlib
import csv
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
MISHAPS = ("folder wiped", "link stalled", "device full", "host killed")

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
    return subprocess.Popen(argv, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def crash(phone, folder, ending, delay_s=None):
    """Seconds from the crash until the phone is as it was with no process left, and whether it was changed.

    Without a delay, the crash comes as the first workload runs.
    """
    before = state_of(phone.device)
    host = start_run(phone, folder, "--reconnect", "0")
    try:
        wait_until(phone.processes, 60)
        if delay_s is None:
            wait_until(lambda: any("sleep" in argv for argv in phone.processes().values()), 60)
        else:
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


def wipe(phone):
    """As lab scripts do between jobs."""
    subprocess.run(["rm", "-rf", *phone.path("/data/local/tmp").glob("[!.]*")], check=False)


def fill(phone, free_bytes=0):
    """Leave the phone's storage that much room."""
    storage = phone.path("/").parent
    subprocess.run(["mount", "-o", "remount,size=32m", storage], check=True)
    with contextlib.suppress(OSError), phone.path("/data/filler").open("ab", buffering=0) as filler:
        while True:
            filler.write(bytes(1 << 20))
    os.truncate(phone.path("/data/filler"), phone.path("/data/filler").stat().st_size - free_bytes)


def stall(phone, seconds):
    phone.cut_link()
    time.sleep(seconds)
    phone.server.send_signal(signal.SIGCONT)


def finished_rows(run):
    """The samples of the rounds that count as finished, with the device's own timestamps."""
    found = set()
    for case in run.glob("cases/*"):
        kept = {path.stem.removeprefix("round-") for path in case.glob("round-*.npz")}
        is_whole = (case / "case.json").exists()
        rows = list(csv.reader((case / "samples.csv").read_text().splitlines()))[1:]
        found |= {(case.name, *row) for row in rows if is_whole or row[0] in kept}
    return found


def disturb(phone, folder, mishap, delay_s, stall_s):
    """What went wrong in a run of 2 cases and 4 rounds that meets a mishap in its second half, if anything did.

    One that was killed, or refused for lack of room, is resumed.
    """
    before, calls = state_of(phone.device), phone.path("/data/local/tmp/.calls")
    calls.write_bytes(b"\n")  # its block is taken now, so that it can grow on a full device
    calls.chmod(0o666)
    rounds, calls_in_a_round = 4, 3
    sections = EVERYTHING | {
        "workload": command("echo {case} >>/data/local/tmp/.calls; sleep 0.1"),
        "measure": {"warmup": 0, "iterations": rounds * calls_in_a_round, "rounds": rounds},
        "sweep": {"params.case": ["a", "b"]},
    }
    with start_run(phone, folder, "-o", "run", **sections) as host:
        try:
            wait_until(lambda: len(calls.read_text().split()) > rounds * calls_in_a_round, 120)
            time.sleep(delay_s)
            assert host.poll() is None, host.communicate()
            finished = finished_rows(folder / "run")
            match mishap:
                case "folder wiped":
                    wipe(phone)
                case "link stalled":
                    stall(phone, stall_s)
                case "device full":
                    fill(phone)
                case "host killed":
                    host.kill()
            said = host.communicate(timeout=180)[1]
        finally:
            host.kill()
    with contextlib.suppress(TimeoutError):
        wait_until(lambda: not phone.processes(), 3)
    is_put_back = state_of(phone.device) == before and not phone.processes()
    is_refused_by_name = mishap == "device full" and host.returncode == 3 and "storage is full" in said
    if is_refused_by_name or mishap == "host killed":
        finished |= finished_rows(folder / "run")
        phone.path("/data/filler").unlink(missing_ok=True)
        with start_run(phone, folder, "-o", "run", "--resume", **sections) as host:
            said = host.communicate(timeout=180)[1]
    # The round that was cut short may be made again, and no other.
    extra_calls = len(calls.read_text().split()) - 2 * rounds * calls_in_a_round
    in_the_end = finished_rows(folder / "run")
    faults = {
        "not put back": not is_put_back or state_of(phone.device) != before,
        "a finished round was repeated": extra_calls > calls_in_a_round or not finished <= in_the_end,
        f"{len(in_the_end)} samples in the end": len(in_the_end) != 2 * rounds * calls_in_a_round,
        f"exit {host.returncode}: {said[-300:]}": host.returncode not in (0, 4),
    }
    return [fault for fault, happened in faults.items() if happened]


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
