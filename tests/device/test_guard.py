"""The device is put back however a run ends. All of this goes through real adb and adbd."""

import itertools
import os
import signal
import sys
from pathlib import Path

import pytest

from hilbench.addresses import connector
from hilbench.device.lease import connected, take_lease
from hilbench.device.shell import guard
from tests.rig.crashes import ENDINGS, crash, start_run
from tests.rig.phone import wait_until
from tests.rig.scenarios import codes, command, write_scenario
from tests.rig.state import state_of

SLOW = {"workload": command("sleep 1000 & sleep 1000"), "lock": {"gpu": "max", "cpu": "min"}}


def sleeping(phone):
    return wait_until(lambda: ["sleep", "1000", ""] in phone.processes().values(), 60)


def guard_of(phone):
    return min(pid for pid, argv in phone.processes().items() if "hilbench-guard" in argv)


@pytest.mark.parametrize(("ending", "root"), list(zip(ENDINGS, ("magisk", "aosp", "adbd"), strict=True)))
def test_a_crash_leaves_the_phone_as_it_was(make_phone, tmp_path, monkeypatch, ending, root):
    # Only a cut link has to wait for the heartbeat.
    monkeypatch.setenv("HILBENCH_HEARTBEAT_S", "5" if ending == "link cut" else "600")
    phone = make_phone(root=root)
    _, was_changed = crash(phone, tmp_path, ending)
    assert was_changed
    assert not phone.path("/data/local/tmp/hilbench/undo.run").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_restores_and_keeps_finished_cases(phone, tmp_path, cli, number):
    before = state_of(phone.device)
    sections = SLOW | {
        "sweep": {"workload.run": ["true", "sleep 1000"]},
        "measure": {"warmup": 0, "iterations": 2},
    }
    host = start_run(phone, tmp_path, "-o", "run", **sections)
    sleeping(phone)
    host.send_signal(number)
    _, err = host.communicate(timeout=60)
    assert host.returncode == 130, err
    assert state_of(phone.device) == before
    wait_until(lambda: not phone.processes())
    assert [case["params"] for case in cli("report", "run", "--format", "json").cases] == [
        {"workload.run": "true"}
    ]


def interrupted_at(step, action):
    """Whether Ctrl-C came, as the guard's host end was about to take that many lines."""
    steps = itertools.count()

    def trace(frame, event, argument):
        if frame.f_code.co_filename == guard.__file__ and event == "line" and next(steps) == step:
            raise KeyboardInterrupt
        return trace

    sys.settrace(trace)
    try:
        action()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(None)
    return False


def test_ctrl_c_at_any_point_of_a_request_leaves_the_next_its_own_answer(phone):
    with connected(connector(phone.address)) as target:
        step = 0
        while interrupted_at(step, lambda: target.guard.call("op_command", "echo", "interrupted")):
            assert target.guard.call("op_command", "echo", str(step)).text == str(step)
            step += 1
    assert step > 10


@pytest.mark.parametrize("next_command", [("restore",), ("run", "-n", "1", "--warmup", "0", "--", "true")])
def test_the_next_command_finishes_a_dead_guards_work(phone, tmp_path, cli, next_command):
    before = state_of(phone.device)
    host = start_run(phone, tmp_path, **SLOW)
    sleeping(phone)
    host.send_signal(signal.SIGSTOP)
    os.kill(guard_of(phone), signal.SIGKILL)
    assert state_of(phone.device) != before
    done = cli(next_command[0], "-d", phone.address, *next_command[1:])
    assert done.code == 0
    assert "gpu" in done.out + done.err
    assert state_of(phone.device) == before
    assert ["sleep", "1000", ""] not in phone.processes().values()
    host.kill()
    host.communicate()


def test_a_host_that_outlives_its_guard_restores_through_a_new_one(phone, tmp_path):
    before = state_of(phone.device)
    host = start_run(phone, tmp_path, "--reconnect", "0", **SLOW)
    sleeping(phone)
    os.kill(guard_of(phone), signal.SIGKILL)
    _, err = host.communicate(timeout=60)
    assert host.returncode == 3
    assert "guard" in err
    assert state_of(phone.device) == before


def test_a_second_process_is_told_who_holds_the_device(phone, tmp_path, cli):
    host = start_run(phone, tmp_path, **SLOW)
    sleeping(phone)
    second = cli("lock", "-d", phone.address, "gpu=min")
    assert second.code == 3
    assert f"pid {host.pid}" in second.err
    assert cli("watch", "-d", phone.address, "-n", "1", "--json").json["gpu.freq_hz"] == 903e6
    (tmp_path / "other").mkdir()
    waiting = start_run(
        phone, tmp_path / "other", "--wait", "60", workload=command("true"), measure={"iterations": 1}
    )
    wait_until(lambda: sum("hilbench-guard" in argv for argv in phone.processes().values()) > 1, 60)
    host.terminate()
    host.communicate()
    assert "valid" in waiting.communicate(timeout=60)[0]


def test_lock_holds_through_runs_until_restore(phone, tmp_path, cli):
    before, gpu = state_of(phone.device), phone.device.soc.domains["gpu"]
    assert cli("lock", "-d", phone.address, "gpu=680MHz", "cpu=max").code == 0
    assert cli("lock", "-d", phone.address, "gpu=500MHz").code == 0
    held = state_of(phone.device)
    assert gpu.freq_hz == 500_000_000
    scenario = write_scenario(
        tmp_path,
        workload=command("true"),
        measure={"warmup": 0, "iterations": 3},
        variants={"held": {}, "own": {"lock.gpu": "max"}},
    )
    kept, own = cli("run", scenario, "-d", phone.address, "--json").cases
    assert [case["telemetry"]["gpu.freq_hz"]["max"] for case in (kept, own)] == [500e6, 903e6]
    assert kept["checks"]["clocks"] == "verified"
    assert "unlocked" not in codes(kept)
    assert state_of(phone.device) == held
    assert cli("restore", "-d", phone.address).code == 0
    assert state_of(phone.device) == before
    assert cli("restore", "-d", phone.address).out == "Nothing to undo.\n"


def test_after_a_reboot_there_is_nothing_to_undo(phone, cli):
    assert cli("lock", "-d", phone.address, "gpu=min").code == 0
    phone.device.boot_id = "another-boot"
    rebooted = state_of(phone.device)
    assert cli("restore", "-d", phone.address, "--json").json["restored"] == []
    assert state_of(phone.device) == rebooted
    assert not phone.path("/data/local/tmp/hilbench/undo.held").exists()


def test_the_scratch_folder_is_cleared_of_any_name(phone):
    with connected(connector(phone.address)) as target:
        take_lease(target)
        for name in ("plain", ".hidden", "..two dots", "*"):
            for leave in (Path.touch, lambda path: path.symlink_to("nowhere")):
                leave(phone.path(target.scratch) / name)
                target.clear_scratch()
                assert os.listdir(phone.path(target.scratch)) == []
