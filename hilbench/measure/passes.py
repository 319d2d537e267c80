"""The launches of a case besides the timed one. Each adds to the attempt's evidence."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from hilbench.analysis.evidence import Evidence
from hilbench.device.site import Site
from hilbench.results.findings import finding
from hilbench.scenario.workload import Workload
from hilbench.workloads import reference
from hilbench.workloads.base import Execute, Pace, PassError, Runtime, check_pass


@dataclass(frozen=True)
class Passes:
    runtime: Runtime
    workload: Workload
    pace: Pace
    site: Site
    execute: Execute
    evidence: Evidence

    def before_timing(self) -> bool:
        """Whether the timed launch can go ahead."""
        cold_started = self._run("The cold start", self._cold_start)
        return self._run("Preparing the device", self._prepare) and cold_started

    def after_timing(self) -> None:
        """Everything that would disturb the timing."""
        self._run("Finding the placement", self._locate)
        self._run("The per-layer profile", self._profile)
        self._run("The output check", self._check)

    def _run(self, purpose: str, action: Callable[[], None]) -> bool:
        try:
            action()
        except PassError as error:
            self.evidence.findings.append(finding("workload-failed", f"{purpose} failed: {error}"))
            return False
        return True

    def _cold_start(self) -> None:
        """The cache is in the scratch folder, which is empty by now. This fills it for the timed launch."""
        if self.workload.cache:
            once = replace(self.pace, warmup=0, iterations=1, duration_s=None)
            transcript = self.execute(self.runtime.launch(self.workload, once, self.site))
            outcome = check_pass(transcript, self.runtime.read(self.workload, once, transcript, self.site))
            self.evidence.cold_startup = outcome.startup

    def _prepare(self) -> None:
        self.runtime.prepare(self.workload, self.site)

    def _locate(self) -> None:
        if placement := self.runtime.locate(self.workload, self.pace, self.site, self.execute):
            [stream] = self.evidence.streams
            stream.outcome = replace(stream.outcome, placement=placement)

    def _profile(self) -> None:
        [stream] = self.evidence.streams
        if not self.workload.layers or stream.outcome.layers:  # the timed launch may have given them
            return
        try:
            layers = self.runtime.profile(self.workload, self.pace, self.site, self.execute).layers
            if not layers:
                raise PassError(f"{self.runtime.name} reported no layers")
        except PassError as error:
            if self.workload.layers is True:
                raise
            self.evidence.findings.append(finding("no-layers", f"The layers were not timed: {error}"))
            return
        stream.outcome = replace(stream.outcome, layers=layers)

    def _check(self) -> None:
        if not (check := self.workload.check):
            return
        from hilbench.analysis.check import verdict

        try:
            right = reference.compute(self.workload)
        except PassError as error:
            if not check.optional:
                raise
            self.evidence.findings.append(finding("unchecked", f"The outputs were not checked: {error}."))
            return
        outputs = self.runtime.infer(self.workload, right.inputs, self.site, self.execute)
        self.evidence.accuracy, findings = verdict(right, outputs, check)
        self.evidence.findings += findings
