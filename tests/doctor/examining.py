"""The doctor within the test's process, so that a test can look at the device and meddle with it."""

from dataclasses import dataclass

from hilbench.doctor import trials
from hilbench.doctor.bug_report import bug_report
from hilbench.doctor.diagnosis import diagnose, exit_code
from hilbench.doctor.examination import Examination
from hilbench.emulator.device import EmulatedDevice
from hilbench.emulator.target import EmulatedTarget
from hilbench.measure.session import RunOptions

PATIENT_S = 300


@dataclass
class Examined:
    checks: dict
    code: int
    saved: str

    @property
    def statuses(self):
        return {name: check.status for name, check in self.checks.items()}

    @property
    def failed(self):
        return [name for name, status in self.statuses.items() if status == "failed"]


def examine(device, address="emu:reference", before=None, timeout_s=PATIENT_S, wait_s=0):
    """`device` is an address or an EmulatedDevice. `before` has something to do before a trial, by its name."""
    options = RunOptions(wait_s=wait_s)
    if isinstance(device, EmulatedDevice):
        options = RunOptions(wait_s=wait_s, connect=lambda _: EmulatedTarget(device, address))
    else:
        address = device
    examination = Examination(options, timeout_s, lambda name: (before or {}).get(name, lambda: None)())
    seen = examination.run(address)
    diagnosis = diagnose(seen, address)
    checks = {check.name: check for check in diagnosis.checks}
    return Examined(checks, exit_code(seen, diagnosis), bug_report(seen, examination.private).as_text())


def only_trials(monkeypatch, *names):
    every = trials.device_trials
    monkeypatch.setattr(trials, "device_trials", lambda android: [t for t in every(android) if t[0] in names])
