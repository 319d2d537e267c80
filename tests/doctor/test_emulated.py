"""The doctor on emulated devices, sound and faulty."""

import errno
from dataclasses import replace

import pytest

from hilbench.device.lease import take_lease
from hilbench.device.steps import Write
from hilbench.emulator.device import EmulatedDevice
from hilbench.emulator.target import EmulatedTarget
from hilbench.emulator.tree import fail
from hilbench.errors import LinkError
from tests.doctor.examining import examine, only_trials
from tests.rig.scenarios import emulated
from tests.rig.state import state_of

LITTLE = "/sys/devices/system/cpu/cpufreq/policy0"


def with_writer(device, path, write):
    device.tree.nodes[path] = replace(device.tree.nodes[path], write=write)


@pytest.mark.parametrize(
    ("profile", "expected"),
    [
        ("reference", {"clocks": "ok", "screen": "ok", "lock": "ok", "emulated npu": "ok"}),
        ("retail-mediatek", {"clocks": "limited", "energy": "unavailable", "lock": "unavailable"}),
        ("raspberry-pi-5", {"sensors": "limited", "lock": "ok", "emulated cpu": "skipped"}),
    ],
)
def test_a_sound_device_fails_nothing_and_is_left_as_it_was(profile, expected):
    device = EmulatedDevice.named(profile)
    before = state_of(device)
    done = examine(device)
    assert (done.code, done.failed) == (0, [])
    assert done.statuses.items() >= expected.items()
    assert state_of(device) == before


@pytest.mark.parametrize(("address", "is_changed"), [("local", False), ("emu:reference", True)])
def test_this_machine_is_never_written_to(address, is_changed, monkeypatch):
    """Even with root, and clocks that could be locked."""
    steps, apply = [], EmulatedTarget.apply
    monkeypatch.setattr(EmulatedTarget, "apply", lambda self, new: steps.extend(new) or apply(self, new))
    done = examine(emulated("rk3588"), address)
    assert any(isinstance(step, Write) for step in steps) == is_changed
    assert done.statuses["lock"] == ("ok" if is_changed else "skipped")


def test_this_machine_is_known_under_another_address(no_backends):
    device = emulated("rk3588")
    with open("/proc/sys/kernel/random/boot_id") as file:
        device.boot_id = file.read().strip()
    assert examine(device, "ssh://me@myself").statuses["lock"] == "skipped"


def test_a_refused_lock_fails(no_backends):
    def refuse(text):
        raise fail(errno.EPERM)

    device = emulated()
    with_writer(device, f"{LITTLE}/scaling_max_freq", refuse)
    done = examine(device)
    assert (done.code, done.failed) == (1, ["lock"])
    assert "cpu.little" in done.checks["lock"].detail
    assert "hilbench doctor -d emu:reference --save" in done.checks["lock"].advice


def test_a_lock_that_cannot_be_undone_fails(no_backends):
    device = emulated()
    for end in ("min", "max"):
        path = f"{LITTLE}/scaling_{end}_freq"
        write = device.tree.nodes[path].write
        with_writer(device, path, lambda text, write=write: write(text) if text == "1017600" else None)
    lock = examine(device).checks["lock"]
    assert lock.status == "failed"
    assert "put back: cpu.little" in lock.detail
    assert "hilbench restore -d emu:reference" in lock.advice


def test_a_fault_of_hilbenchs_own_fails_one_check_and_keeps_its_traceback(monkeypatch, no_backends):
    monkeypatch.setattr("hilbench.doctor.trials.telemetry_columns", lambda *_: 1 / 0)
    done = examine(emulated())
    assert (done.code, done.failed, done.statuses["lock"]) == (1, ["sampler"], "ok")
    assert "Traceback" in done.saved
    assert "ZeroDivisionError" in done.checks["sampler"].detail


def test_an_interrupt_under_a_lock_puts_it_back_and_keeps_what_was_seen(monkeypatch):
    device = emulated("rk3588")
    before, events = state_of(device), EmulatedTarget.events

    def interrupted_while_locked(self, timeout_s):
        if state_of(device)["clocks"] != before["clocks"]:
            raise KeyboardInterrupt
        return events(self, timeout_s)

    monkeypatch.setattr(EmulatedTarget, "events", interrupted_while_locked)
    done = examine(device)
    assert done.code == 130
    assert list(done.statuses.items())[-3:] == [("scheduling", "ok"), ("lock", "skipped"), ("cleanup", "ok")]
    assert state_of(device) == before


def test_a_silent_link_is_not_put_down_to_hilbench(monkeypatch, no_backends):
    def silence(*_):
        raise LinkError("emu:reference: no answer within 30 s")

    only_trials(monkeypatch, "sampler")
    monkeypatch.setattr(EmulatedTarget, "events", silence)
    assert "The link was lost" in examine(emulated()).checks["sampler"].advice


def test_a_busy_device_is_only_looked_at():
    device = emulated()
    take_lease(EmulatedTarget(device, "emu:reference"))
    done = examine(device)
    assert (done.code, list(done.checks)[-2:]) == (3, ["energy", "lease"])
    assert "--wait" in done.checks["lease"].advice
    assert "(pid " in done.checks["lease"].detail
    assert "(pid " not in done.saved


def test_a_phone_that_would_keep_a_run_waiting_says_so(monkeypatch, no_backends):
    only_trials(monkeypatch, "sampler")
    device = emulated(thermal={"ambient": 41})
    device.soc.battery.level_pct = 9
    done = examine(device)
    assert done.statuses.items() >= {"battery": "limited", "heat": "limited", "sampler": "ok"}.items()


def test_the_command_shows_saves_and_replays(cli):
    shown = cli("doctor", "-d", "emu:retail-pixel", "--save", "report.json")
    replayed = cli("doctor", "-d", "replay:report.json")
    assert (shown.code, replayed.code) == (0, 0)
    assert "(emulated)" in shown.out
    assert "locking needs root" in shown.out
    assert shown.out.partition("  ok ")[2] == replayed.out.partition("  ok ")[2]
    again = cli("doctor", "-d", "emu:retail-pixel", "--save", "report.json")
    assert (again.code, again.out) == (2, "")
