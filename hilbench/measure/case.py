"""One case on one device: its rounds, with their retries and hooks."""

import contextlib
import functools
from collections.abc import Callable
from typing import cast

from hilbench import experiments
from hilbench.analysis.evidence import Evidence
from hilbench.analysis.result import CaseIdentity, case_result, round_result
from hilbench.comparison.paired import ByRound, figures_by_round, round_figures
from hilbench.errors import DeviceError
from hilbench.measure.attempt import Attempt, AttemptSlot
from hilbench.measure.hooks import HookError
from hilbench.measure.plan import CasePlan
from hilbench.measure.resuming import file_digests, own_programs
from hilbench.measure.session import DeviceSession
from hilbench.measure.telemetry import telemetry_columns
from hilbench.results.findings import finding
from hilbench.results.folder import CASE, Run, writing
from hilbench.results.records import CaseResult, DeviceRecord, EarlierAttempt, Finding
from hilbench.results.rounds import CarriedOver, KeptRounds, RoundResult
from hilbench.results.settings import CaseSettings

# After these the device is in no state for the next case, and `--resume` goes on with the case.
_STOPPERS = ("refused", "aborted")


def stops_the_device(result: CaseResult) -> bool:
    return any(item.code in _STOPPERS for item in result.findings)


def was_cut_short(run: Run, case: CaseResult) -> bool:
    """Whether it has a result, and wanted more rounds."""
    return KeptRounds(run.case_folder(case)).holds(case.rounds)


class CaseRun:
    """It goes on from the rounds that its folder holds. After its planned ones, it asks `wants_more`."""

    def __init__(
        self,
        session: DeviceSession,
        plan: CasePlan,
        case_id: str,
        wants_more: Callable[["CaseRun"], bool] | None = None,
    ) -> None:
        self.session, self.plan, self.id, self._wants_more = session, plan, case_id, wants_more
        self.result: CaseResult | None = None
        self._kept = KeptRounds(session.folder.case_folder(case_id))
        self._rounds: list[RoundResult] = []
        self._figures: list[dict[str, float]] = []  # of each round, since `ab` asks after every one
        self._history = CarriedOver()
        self._cleanup_error: DeviceError | None = None

    @property
    def rounds_done(self) -> int:
        return len(self._rounds)

    @property
    def has_planned_rounds(self) -> bool:
        return self.rounds_done >= self.plan.case.settings.measure.rounds

    @property
    def first_round(self) -> CaseResult:
        return self._rounds[0].result

    @property
    def by_round(self) -> ByRound:
        self._figures += [round_figures(each.result) for each in self._rounds[len(self._figures) :]]
        return figures_by_round(self._figures[: self.rounds_done])

    def take_up(self) -> None:
        """Rounds of another device, or of other files, are not pooled with this one's."""
        if not self._kept.was_begun:
            return
        first, now = self._kept.first(), self._identity
        if first and (first.device.address, first.file_sha256) != (now["device"].address, now["file_sha256"]):
            self._kept.clear()
        stale = self._kept.case_folder / CASE
        with writing(stale):
            stale.unlink(missing_ok=True)
        self._rounds, self._history = self._kept.take_up()
        self._history.restarts.append(self.rounds_done + 1)

    def measure_round(self, plan: CasePlan | None = None) -> CaseResult | None:
        """The case's result, if this round was its last. One that fails or is refused ends the case.

        `plan` has other counts for this round alone.
        """
        settings = self.plan.case.settings
        if self.plan.unmet:
            message = f"Not run: {'; '.join(self.plan.unmet)}."
            fails = settings.requires.otherwise == "fail"
            return self.skip(finding("requirement-unmet", message, severity=None if fails else "note"))
        if self.plan.absent:
            return self.skip(self._absence(self.plan.absent))
        latest = self._between_hooks(plan or self.plan)
        if not self._rounds and (reason := self._shows_no_backend(latest.result)):
            return self.skip(self._absence(reason))
        self._rounds.append(latest)
        if latest.result.status in ("failed", "skipped") or (
            self.has_planned_rounds and not self._wants_more
        ):
            return self.finish()
        self._kept.add(self.rounds_done, latest, self._history)
        return self.finish() if self.has_enough() else None

    def has_enough(self) -> bool:
        return self.has_planned_rounds and not (self._wants_more and self._wants_more(self))

    def so_far(self) -> CaseResult:
        steps_hz = {clock.name: clock.steps_hz for clock in self.session.hardware.clocks}
        by_round = self.by_round if self.rounds_done > 1 else {}
        return case_result(self._rounds, self._history, steps_hz).model_copy(update={"by_round": by_round})

    def finish(self, can_go_on: bool = False) -> CaseResult:
        """With `can_go_on`, its rounds are kept for `--resume`."""
        self.result = self.so_far()
        self._rounds.clear()  # the samples are on disk, and a long sweep must not keep them all in memory
        self.session.folder.write_case(self.result)
        if not (can_go_on or stops_the_device(self.result)):
            self._kept.clear()
        return self.result

    def cut_short(self) -> None:
        """Its finished rounds become its result, if they are as many as planned. It can still go on from them."""
        if self.has_planned_rounds:
            self._rounds, self._history = self._kept.take_up()
        if self.has_planned_rounds:
            self.session.folder.write_case(self.so_far())

    def check_cleanup(self) -> None:
        """Raise what went wrong after the last round was measured. That round is on the disk by now."""
        if self._cleanup_error:
            raise self._cleanup_error

    def skip(self, reason: Finding) -> CaseResult:
        """It counts as failed if the reason is a failure."""
        self._rounds.append(self._judged(Evidence(findings=[reason], skipped=True)))
        return self.finish()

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

    def _between_hooks(self, plan: CasePlan) -> RoundResult:
        asked, hooks = self.plan.case.settings.hooks, self.session.hooks(self.plan.case, self.id)
        evidence = Evidence()
        try:
            hooks.run("before_case", *asked.before_case)
            evidence, judged = self._until_not_throttled(plan)
            try:
                hooks.run("after_case", *asked.after_case)
            except DeviceError as error:
                evidence.cleanup_error = evidence.cleanup_error or error
                return self._judged(evidence)
        except HookError as error:
            evidence.findings.insert(0, finding("hook-failed", str(error)))
            return self._judged(evidence)
        finally:
            self._cleanup_error = evidence.cleanup_error
        return judged

    def _until_not_throttled(self, plan: CasePlan) -> tuple[Evidence, RoundResult]:
        """A throttled attempt is repeated if the scenario asks, and both are kept."""
        session, number = self.session, len(self._rounds) + 1
        columns = self._history.telemetry_columns
        columns[:] = columns or telemetry_columns(session.target, session.hardware)
        retries = self.plan.case.settings.measure.retries
        # Only hilbench's own timed loops read the kernel's counters.
        has_loop = any(stream.runtime.paces(stream.workload) for stream in self.plan.streams)
        counted = has_loop and not session.target.emulated
        with (
            contextlib.closing(session.folder.samples_table(self.id, number, counted)) as samples,
            contextlib.closing(session.folder.telemetry_table(self.id, columns, number)) as telemetry,
        ):
            for attempt in range(1, retries + 2):
                slot = AttemptSlot(self.id, number, attempt, samples, telemetry, columns)
                evidence = Attempt(session, plan, slot).run()
                judged = self._judged(evidence)
                tried, codes = judged.result, {item.code for item in judged.result.findings}
                is_final = tried.status == "failed" or evidence.cleanup_error or attempt > retries
                if is_final or "throttled" not in codes:
                    break
                session.observer.notice("Throttled; trying again after cooling.")
                self._history.earlier_attempts.append(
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
        known = self.session.program_sha256
        programs = {key: known[path] for key, path in own_programs(case).items() if path in known}
        return CaseIdentity(
            id=self.id,
            name=case.name,
            params=dict(case.params),
            device=DeviceRecord(
                address=target.address, emulated=target.emulated, model=device.model, soc=device.soc
            ),
            settings=cast(CaseSettings, settings.model_dump(mode="json", exclude_none=True)),
            file_sha256=file_digests(settings, self.session.folder.path) | programs,
        )
