"""One case on one device: its rounds, with their retries and hooks."""

import contextlib
import functools
import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

from hilbench import experiments
from hilbench.analysis.evidence import Evidence
from hilbench.analysis.pooling import RoundResult
from hilbench.analysis.result import CaseIdentity, case_result, round_result
from hilbench.device.shell.files import sha256_of
from hilbench.measure.attempt import Attempt, AttemptSlot
from hilbench.measure.hooks import HookError
from hilbench.measure.plan import CasePlan
from hilbench.measure.session import DeviceSession
from hilbench.measure.telemetry import telemetry_columns
from hilbench.results.findings import finding
from hilbench.results.records import CaseResult, DeviceRecord, EarlierAttempt, Finding
from hilbench.results.settings import CaseSettings
from hilbench.scenario.keys import host_files
from hilbench.scenario.settings import Settings


@dataclass
class CaseRun:
    session: DeviceSession
    plan: CasePlan
    id: str
    result: CaseResult | None = None
    _rounds: list[RoundResult] = field(default_factory=list)
    _earlier_attempts: list[EarlierAttempt] = field(default_factory=list)

    def measure_round(self) -> CaseResult | None:
        """The case's result, if this round was its last. One that fails or is refused ends the case."""
        settings = self.plan.case.settings
        if self.plan.unmet:
            message = f"Not run: {'; '.join(self.plan.unmet)}."
            fails = settings.requires.otherwise == "fail"
            return self.skip(finding("requirement-unmet", message, severity=None if fails else "note"))
        if self.plan.absent:
            return self.skip(self._absence(self.plan.absent))
        latest = self._between_hooks()
        if not self._rounds and (reason := self._shows_no_backend(latest.result)):
            return self.skip(self._absence(reason))
        self._rounds.append(latest)
        is_last = len(self._rounds) == settings.measure.rounds or latest.result.status in (
            "failed",
            "skipped",
        )
        return self._finish() if is_last else None

    def skip(self, reason: Finding) -> CaseResult:
        """It counts as failed if the reason is a failure."""
        self._rounds.append(self._judged(Evidence(findings=[reason], skipped=True)))
        return self._finish()

    def _shows_no_backend(self, tried: CaseResult) -> str | None:
        """An optional backend is not there if the model never got to run on it. A later failure is a failure."""
        if not self.plan.streams[0].workload.is_optional:
            return None
        has_run = tried.startup_ms.first is not None or tried.latency_ms.source
        if failures := [item.message for item in tried.findings if item.code == "workload-failed"]:
            return None if has_run else failures[0].removeprefix("Preparing the device failed: ")
        if tried.placement.fallback == "full":
            return f"{tried.placement.delegate or 'it'} took none of the model's operators"
        return None

    def _absence(self, reason: str) -> Finding:
        backend = self.plan.streams[0].workload.backend
        return finding("backend-absent", f"{backend} was skipped: {reason.rstrip('.')}.")

    def _finish(self) -> CaseResult:
        steps_hz = {clock.name: clock.steps_hz for clock in self.session.hardware.clocks}
        self.result = case_result(self._rounds, self._earlier_attempts, steps_hz)
        self._rounds.clear()  # the samples are on disk, and a long sweep must not keep them all in memory
        self.session.folder.write_case(self.result)
        return self.result

    def _between_hooks(self) -> RoundResult:
        asked, hooks = self.plan.case.settings.hooks, self.session.hooks(self.plan.case, self.id)
        evidence = Evidence()
        try:
            hooks.run("before_case", *asked.before_case)
            evidence, judged = self._until_not_throttled()
            hooks.run("after_case", *asked.after_case)
        except HookError as error:
            evidence.findings.insert(0, finding("hook-failed", str(error)))
            return self._judged(evidence)
        return judged

    def _until_not_throttled(self) -> tuple[Evidence, RoundResult]:
        """A throttled attempt is repeated if the scenario asks, and both are kept."""
        session, number = self.session, len(self._rounds) + 1
        columns = telemetry_columns(session.target, session.hardware)
        retries = self.plan.case.settings.measure.retries
        with (
            contextlib.closing(session.folder.samples_table(self.id, number)) as samples,
            contextlib.closing(session.folder.telemetry_table(self.id, columns, number)) as telemetry,
        ):
            for attempt in range(1, retries + 2):
                slot = AttemptSlot(self.id, number, attempt, samples, telemetry)
                evidence = Attempt(session, self.plan, slot).run()
                judged = self._judged(evidence)
                tried, codes = judged.result, {item.code for item in judged.result.findings}
                if tried.status == "failed" or "throttled" not in codes or attempt > retries:
                    break
                session.observer.notice("Throttled; trying again after cooling.")
                self._earlier_attempts.append(
                    EarlierAttempt(
                        attempt=attempt,
                        status=tried.status,
                        latency_ms=tried.latency_ms,
                        findings=tried.findings,
                    )
                )
        return evidence, judged

    def _judged(self, evidence: Evidence) -> RoundResult:
        experiment = self.session.scenario.header.experiment
        observe = functools.partial(experiments.observe, experiment) if experiment else None
        return round_result(self._identity, evidence, observe)

    @functools.cached_property
    def _identity(self) -> CaseIdentity:
        case, target, device = self.plan.case, self.session.target, self.session.hardware.identity
        settings = case.settings.model_copy(update={"workload": self.plan.streams[0].workload})
        return CaseIdentity(
            id=self.id,
            name=case.name,
            params=dict(case.params),
            device=DeviceRecord(
                address=target.address, emulated=target.emulated, model=device.model, soc=device.soc
            ),
            settings=cast(CaseSettings, settings.model_dump(mode="json", exclude_none=True)),
            file_sha256=_file_digests(settings),
        )


def _file_digests(settings: Settings) -> dict[str, str]:
    """One for each key that names files or folders."""
    files: dict[str, list[Path]] = defaultdict(list)
    for key, path in host_files(settings):
        files[".".join(key)] += [each for each in (path, *sorted(path.rglob("*"))) if each.is_file()]
    return {key: _digest(paths) for key, paths in files.items() if paths}


def _digest(paths: Sequence[Path]) -> str:
    digests = list(map(sha256_of, paths))
    return digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()
