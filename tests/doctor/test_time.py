"""The doctor ends within a minute. Its clock is simulated here, and moves only while something hangs."""

import signal
import threading

import pytest

from hilbench.addresses import connector
from hilbench.doctor import backends, examination
from hilbench.doctor.examination import TIMEOUT_S
from hilbench.doctor.time_limit import OutOfTime, within
from hilbench.emulator.target import EmulatedTarget
from hilbench.errors import DeviceError
from hilbench.transport.adb import AdbServer, AdbTransport
from hilbench.transport.base import Transport
from tests.doctor.examining import examine, only_trials
from tests.rig.phone import wait_until
from tests.rig.scenarios import emulated
from tests.rig.state import state_of

MOST_S = 54  # the rest of the minute is for Python to start, and for the report
FILES = "/data/local/tmp/hilbench/files"


class Clock:
    now_s, _alarm_s, _again_s = 0.0, None, 0.0

    def set_timer(self, _, first_s, again_s=0.0):
        self._alarm_s, self._again_s = self.now_s + first_s if first_s else None, again_s

    def wait(self, seconds):
        if self._alarm_s is not None and self.now_s + seconds >= self._alarm_s:
            self.now_s, self._alarm_s = self._alarm_s, self._alarm_s + self._again_s
            signal.raise_signal(signal.SIGALRM)
        self.now_s += seconds

    def hang(self, *_):
        self.wait(1e6)


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(examination, "monotonic", lambda: clock.now_s)
    monkeypatch.setattr(signal, "setitimer", clock.set_timer)
    return clock


def test_the_limit_ends_a_real_wait_and_then_the_wait_in_its_tidying_up(monkeypatch):
    def hanging():
        try:
            threading.Event().wait()
        finally:
            threading.Event().wait()

    monkeypatch.setattr("hilbench.doctor.time_limit.AGAIN_AFTER_S", 0.3)
    handler = signal.getsignal(signal.SIGALRM)
    with pytest.raises(OutOfTime):
        within(0.05, hanging)
    assert (signal.getitimer(signal.ITIMER_REAL), signal.getsignal(signal.SIGALRM)) == ((0, 0), handler)


@pytest.mark.parametrize("step", ["shell", "discovery", "lease", "sampler", "cleanup"])
def test_a_device_that_hangs_for_good_at_any_step(step, clock, monkeypatch, no_backends):
    def fall_silent():
        for name in ("scan", "apply", "acquire", "events", "store_record", "close"):
            monkeypatch.setattr(EmulatedTarget, name, clock.hang)

    only_trials(monkeypatch, "sampler")
    done = examine(emulated(), before={step: fall_silent}, timeout_s=TIMEOUT_S)
    assert clock.now_s < MOST_S
    assert (done.code in (3, 4), done.checks[step].status != "ok") == (True, True)
    assert done.checks[step].advice
    assert ("clocks" in done.checks) == (step not in ("shell", "discovery"))
    assert f'"{step}"' in done.saved


def test_a_search_for_devices_that_hangs(clock, monkeypatch):
    monkeypatch.setattr(AdbServer, "states", clock.hang)
    done = examine(None, timeout_s=TIMEOUT_S)
    assert (clock.now_s < MOST_S, done.code, done.failed) == (True, 3, ["shell"])


def test_an_accelerator_that_hangs_costs_no_cpu_its_check(clock, monkeypatch):
    def trial(_):
        return backends.TrialOutcome()

    only_trials(monkeypatch)
    every = {"litert cpu": trial, "litert gpu": clock.hang, "ncnn cpu": trial, "ncnn gpu": trial}
    monkeypatch.setattr(examination, "backend_trials", lambda emulated: every.items())
    done = examine(emulated(), timeout_s=TIMEOUT_S)
    assert (clock.now_s < MOST_S, done.code) == (True, 4)
    assert list(done.statuses.items())[-5:] == [
        *zip(every, ["ok", "skipped", "ok", "skipped"], strict=True),
        ("cleanup", "ok"),
    ]
    assert "--timeout 60" in done.checks["ncnn gpu"].advice


def test_the_time_runs_out_under_a_lock(clock, monkeypatch, no_backends):
    only_trials(monkeypatch, "lock")
    device = emulated("rk3588")
    before = state_of(device)
    monkeypatch.setattr(
        EmulatedTarget, "events", lambda *_: clock.hang() if state_of(device) != before else 1 / 0
    )
    done = examine(device, timeout_s=TIMEOUT_S)
    assert (done.statuses["lock"], done.statuses["cleanup"], state_of(device)) == ("skipped", "ok", before)


@pytest.mark.parametrize(
    ("timeout_s", "wait_s", "code"), [(TIMEOUT_S, 0, 4), (60, 0, 0), (TIMEOUT_S, 600, 0)]
)
def test_more_time_can_be_asked_for(timeout_s, wait_s, code, clock, monkeypatch, no_backends):
    only_trials(monkeypatch, "files")
    slow = {"lease": lambda: clock.wait(100)}
    assert examine(emulated(), before=slow, timeout_s=timeout_s, wait_s=wait_s).code == code


def impatient(monkeypatch):
    """From now on, for a link that is silent for good."""
    monkeypatch.setattr(Transport, "capped", lambda self, timeout_s=30: 0.1)


def test_the_timeout_is_the_longest_wait_for_any_answer(monkeypatch, no_backends):
    only_trials(monkeypatch)
    capped, waits = Transport.capped, []
    monkeypatch.setattr(
        Transport, "capped", lambda self, *asked: waits.append(capped(self, 1e6)) or capped(self, *asked)
    )
    examine("local", timeout_s=123)
    assert set(waits) == {123}


def test_a_phone_whose_link_goes_silent_is_left_as_it_was(phone, monkeypatch, no_backends):
    def cut():
        assert list(phone.path(FILES).iterdir())
        phone.cut_link()
        impatient(monkeypatch)

    only_trials(monkeypatch, "files", "sampler")
    done = examine(phone.address, before={"sampler": cut})
    assert (done.code, done.statuses["files"], done.failed) == (3, "ok", ["sampler", "reconnection"])
    assert {done.checks[name].advice[:17] for name in done.failed} == {"The link was lost"}
    phone.kill_server()  # sooner than the heartbeat, which is patient in tests
    wait_until(lambda: not phone.processes())
    assert not list(phone.path(FILES).iterdir())


def test_a_push_that_takes_too_long_leaves_nothing_behind(phone, clock, monkeypatch, no_backends):
    push = AdbTransport.push
    monkeypatch.setattr(AdbTransport, "push", lambda *arguments: push(*arguments) or clock.hang())
    done = examine(phone.address)
    assert (done.code, done.statuses["files"], done.statuses["cleanup"]) == (4, "skipped", "ok")
    assert not list(phone.path("/data/local/tmp").iterdir())


def test_a_su_that_waits_for_a_tap(make_phone, monkeypatch, no_backends):
    phone, run = make_phone(root="magisk"), AdbTransport.run
    phone.install("su", "#!/system/bin/sh\nexec sleep 1000\n")
    monkeypatch.setattr(
        AdbTransport,
        "run",
        lambda self, line, *limit: run(self, line, *([0.2] if line.startswith("exec su") else limit)),
    )
    only_trials(monkeypatch, "files", "lock")
    done = examine(phone.address)
    assert done.statuses.items() >= {"shell": "limited", "files": "ok", "lock": "unavailable"}.items()
    assert "Magisk" in done.checks["shell"].advice
    with pytest.raises(DeviceError, match="waits for a tap"):
        connector(phone.address, needs_root=True)()
