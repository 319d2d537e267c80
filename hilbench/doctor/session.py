"""A run's session, put to the use of trials: one connection and one discovery serve many small scenarios."""

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from hilbench.addresses import connector
from hilbench.doctor.footprint import Footprint
from hilbench.doctor.observations import TrialOutcome, skipped
from hilbench.emulator.target import EmulatedTarget
from hilbench.inputs import shipped
from hilbench.inputs.document import Document
from hilbench.measure.case import CaseRun
from hilbench.measure.plan import CasePlan, plan_cases
from hilbench.measure.session import DeviceSession, RunOptions
from hilbench.results.folder import OUTPUT, RunFolder
from hilbench.results.records import CaseResult
from hilbench.scenario.load import Scenario, command_scenario, scenario_from

Trial = Callable[["TrialSession"], TrialOutcome]

NO_COMPUTE = skipped("the profile has no `compute`, so nothing runs on it")

_LOG_LINES = 40
_ABOUT_TIMINGS = ("unlocked", "few-samples", "outliers", "unsteady", "made-up-inputs", "contended")
# A trial's times do not count, so it neither waits for the device nor touches its screen.
_BRIEF = {
    "conditions.screen": "keep",
    "conditions.brightness": "keep",
    "conditions.max_skin": "off",
    "conditions.min_battery": "off",
    "conditions.max_busy": "off",
    "measure.warmup": 1,
    "measure.iterations": 3,
}


class TrialSession(DeviceSession):
    """Its `hardware` is set from outside, and outlasts a connection."""

    def __init__(self, address: str, options: RunOptions, folder: Path, timeout_s: float) -> None:
        options = replace(options, best_effort=True)
        super().__init__(address, command_scenario("true"), options, needs_root=False, profile=None)
        if not options.connect:
            self._connect = connector(address, longest_wait_s=timeout_s)
        self.check_cancelled = lambda: None
        self.is_leased = False
        self._footprint: Footprint | None = None
        self._parent_folder, self._timeout_s = folder, timeout_s

    @property
    def can_run_workloads(self) -> bool:
        """An emulated device needs a compute model for that."""
        return not isinstance(self.target, EmulatedTarget) or self.target.device.compute is not None

    def connect(self) -> None:
        """Anew. The earlier connection's guard first puts the device back."""
        self.close()
        self._open()

    def hold(self) -> list[str]:
        """Take the lease. Returns what a dead run had left changed."""
        if not self.target.emulated:
            self._footprint = self._footprint or Footprint(self.target)
        self.lease()
        if self._footprint:
            self._footprint.note_files(self.target, self._lease.run)
        self._prepare_for_cases()
        self.is_leased = True
        return self._lease.recovered

    def leave_no_trace(self) -> None:
        if self._footprint:
            self._footprint.remove_files(self.target)
        self.close()
        if self._footprint:
            self._footprint.remove_folders(self.target)

    def close(self) -> None:
        self.is_leased = False
        super().close()

    def plan_trial(self, scenario: Scenario, settings: Mapping[str, Any]) -> CasePlan:
        """The scenario's one case, made brief. `settings` are dotted keys."""
        overrides = {**_BRIEF, "measure.timeout": self._timeout_s, **settings}
        self.scenario = scenario.with_overrides(overrides, "doctor")
        self.plans = plan_cases(self.scenario, self.target, self.hardware)
        return self.plans[0]

    def plan_idle_trial(self, settings: Mapping[str, Any]) -> CasePlan:
        """A case that lasts for a few readings and does next to nothing."""
        workload = {"runtime": "command", "run": "sleep 0.1"}
        if self.target.emulated:
            model = shipped.folder("scenarios") / "models" / "tone-mapper.yaml"
            workload = {"runtime": "litert", "model": str(model)}
        document = Document({"name": "doctor", "workload": workload}, "doctor", self._parent_folder)
        return self.plan_trial(scenario_from(document), settings)

    def measure(self) -> tuple[CaseResult, TrialOutcome]:
        """The case that was planned last."""
        self.check()
        self.folder = RunFolder(Path(tempfile.mkdtemp(dir=self._parent_folder)))
        case = CaseRun(self, self.plans[0], "trial")
        result = case.measure_round()
        case.check_cleanup()
        self._put_back()
        assert result
        output = self.folder.case_folder(case.id) / OUTPUT
        log = output.read_text("utf-8") if output.exists() and result.status != "valid" else ""
        findings = [
            item.model_copy(update={"evidence": {}})
            for item in result.findings
            if item.code not in _ABOUT_TIMINGS
        ]
        return result, TrialOutcome(findings=findings, log="\n".join(log.splitlines()[-_LOG_LINES:]))

    def try_controls(self) -> TrialOutcome:
        """The conditions and locks of the case that was planned last: around its workload, if that can run."""
        if self.can_run_workloads:
            return self.measure()[1]
        self.controls.set_conditions(self.plans[0])
        self.controls.put_in_force(self.plans[0])
        self.controls.read_back(self.plans[0], {})
        findings = self.controls.findings(self.plans[0])
        self._put_back()
        return TrialOutcome(findings=findings)

    def _put_back(self) -> None:
        """The conditions too, which a run keeps from case to case."""
        self._lease.run.revert()
        self._prepare_for_cases()
