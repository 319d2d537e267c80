"""A leased device and a run folder: what the cases of a run share."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from hilbench import native
from hilbench.device.hardware import Hardware
from hilbench.device.target import Target
from hilbench.errors import DeviceError
from hilbench.measure.controls import Controls
from hilbench.measure.hooks import HookRunner, chamber_hook
from hilbench.measure.progress import Observer
from hilbench.results.folder import RunFolder
from hilbench.scenario.experiment import Experiment
from hilbench.scenario.load import Case


@dataclass
class Bench:
    target: Target
    hardware: Hardware
    controls: Controls
    folder: RunFolder
    observer: Observer
    experiment: Experiment | None = None
    seed: int = 0
    check_cancelled: Callable[[], None] = lambda: None
    _ambient_c: float | None = None

    def hooks(self, case: Case, case_id: str = "") -> HookRunner:
        env = {
            "HILBENCH_DEVICE": self.target.address,
            "HILBENCH_RUN": str(self.folder.path.absolute()),
            "HILBENCH_CASE": case_id,
        }
        return HookRunner(self.target, case.document.folder, env)

    def reach_ambient(self, case: Case) -> None:
        conditions = case.settings.conditions
        if conditions.ambient is None or conditions.ambient == self._ambient_c:
            return
        # An emulated device must not move a real chamber.
        if not self.target.set_ambient(conditions.ambient):
            if hook := chamber_hook(conditions):
                self.hooks(case).run("chamber", hook)
            else:
                self.observer.ask(f"Bring {self.target.address} to an ambient of {conditions.ambient:g} C.")
        self._ambient_c = conditions.ambient

    def choose_sampler(self, case: Case) -> None:
        if self.target.emulated:
            return
        helper = native_helper(case, self.target, self.hardware)
        if not self.target.use_helper(helper) and _sampler_choice(case) != "auto":
            raise DeviceError(f"the native helper {helper} does not run on {self.target.address}")


def native_helper(case: Case, target: Target, hardware: Hardware) -> Path | None:
    """The program that samples and times launches; None for the shell. Building it the first time takes a while."""
    choice = _sampler_choice(case)
    if choice == "shell" or target.emulated:
        return None
    prebuilt = None if choice in ("auto", "native") else Path(choice)
    return native.sampler_for(hardware.identity.abi, target.android, prebuilt, required=choice != "auto")


def _sampler_choice(case: Case) -> str:
    streams = case.settings.running().values()
    # A shell has neither the arithmetic nor the timer to keep a schedule.
    paces_a_command = any(stream.load.rate and stream.workload.run for stream in streams)
    return case.settings.measure.sampler or (
        "native" if paces_a_command else os.environ.get("HILBENCH_SAMPLER") or "auto"
    )
