"""One case on one device: its rounds, their retries and hooks, and the result that they add up to."""

import contextlib
from dataclasses import dataclass, field, replace
from typing import Any

from hilbench.analysis.expectations import judge
from hilbench.analysis.stats import sample_findings
from hilbench.device.shell.files import sha256_of
from hilbench.measure.attempt import Attempt, Turn
from hilbench.measure.bench import Bench
from hilbench.measure.hooks import HookError
from hilbench.measure.monitor import telemetry_columns
from hilbench.measure.plan import CasePlan
from hilbench.measure.pooling import pool
from hilbench.measure.verdict import Conclusion
from hilbench.model.measured import clock_shares
from hilbench.results import records
from hilbench.results.findings import finding, reweigh, status_of
from hilbench.results.records import CaseResult, DeviceRecord, Finding, Latency
from hilbench.scenario.settings import Settings


@dataclass
class CaseRun:
    plan: CasePlan
    id: str
    rounds: list[Conclusion] = field(default_factory=list)
    earlier: list[records.Attempt] = field(default_factory=list)

    @property
    def finished(self) -> bool:
        """A round that fails or is refused ends the case."""
        return bool(self.rounds) and (
            len(self.rounds) == self.plan.case.settings.measure.rounds
            or self.rounds[-1].fields["status"] in ("failed", "skipped")
        )

    def measure_round(self, bench: Bench) -> None:
        case = self.plan.case
        if self.plan.unmet:
            fails = case.settings.requires.otherwise == "fail"
            unmet = finding(
                "requirement-unmet",
                f"Not run: {'; '.join(self.plan.unmet)}.",
                severity=None if fails else "note",
            )
            return self.rounds.append(Conclusion({"status": "failed" if fails else "skipped"}, [unmet]))
        if self.plan.absent:
            return self.skip(self._absence(self.plan.absent))
        hooks, concluded = bench.hooks(case, self.id), Conclusion({}, [])
        try:
            hooks.run("before_case", *case.settings.hooks.before_case)
            concluded = self._until_cool(bench)
            hooks.run("after_case", *case.settings.hooks.after_case)
        except HookError as error:
            findings = [finding("hook-failed", str(error)), *concluded.findings]
            concluded = replace(concluded, fields=concluded.fields | {"status": "failed"}, findings=findings)
        if not self.rounds and (reason := self._shows_no_backend(concluded)):
            return self.skip(self._absence(reason))
        return self.rounds.append(concluded)

    def _shows_no_backend(self, concluded: Conclusion) -> str | None:
        """An optional backend is not there if the model never got to run on it. A later failure is a failure."""
        if not self.plan.streams[0].workload.is_optional:
            return None
        placement, startup = concluded.fields.get("placement"), concluded.fields.get("startup_ms")
        has_run = (startup and startup.first is not None) or concluded.fields.get(
            "latency_ms", Latency()
        ).source
        failures = [item.message for item in concluded.findings if item.code == "workload-failed"]
        if failures:
            return None if has_run else failures[0].removeprefix("Preparing the device failed: ")
        if placement and placement.fallback == "full":
            return f"{placement.delegate or 'it'} took none of the model's operators"
        return None

    def _absence(self, reason: str) -> Finding:
        backend = self.plan.streams[0].workload.backend
        return finding("backend-absent", f"{backend} was skipped: {reason.rstrip('.')}.")

    def skip(self, reason: Finding) -> None:
        self.rounds.append(Conclusion({"status": "skipped"}, [reason]))

    def result(self, bench: Bench) -> CaseResult:
        case, lead, identity = self.plan.case, self.plan.streams[0].workload, bench.hardware.identity
        pooled = pool(self.rounds, lead.batch or 1)
        # The samples are on disk, and a long sweep must not keep them all in memory.
        self.rounds = [Conclusion(each.fields, each.findings) for each in self.rounds]
        fields: dict[str, Any] = {"attempt": 1, **pooled.fields, "earlier_attempts": self.earlier}
        if lead.model and lead.model.is_file():
            fields["software"] = fields.get("software", {}) | {"model_sha256": sha256_of(lead.model)}
        result = CaseResult(
            id=self.id,
            name=case.name,
            params=dict(case.params),
            device=DeviceRecord(
                address=bench.target.address,
                emulated=bench.target.emulated,
                model=identity.model,
                soc=identity.soc,
            ),
            findings=[*pooled.findings, *sample_findings(fields.get("latency_ms", Latency()))],
            settings=case.settings.model_copy(update={"workload": lead}).model_dump(
                mode="json", exclude_none=True
            ),
            **fields,
        )
        shares = clock_shares(result, {clock.name: clock.steps_hz for clock in bench.hardware.clocks})
        return weigh(
            case.settings,
            result.model_copy(update={"conditions": result.conditions | {"clock_share": shares}}),
        )

    def _until_cool(self, bench: Bench) -> Conclusion:
        """A throttled attempt is repeated if the scenario asks, and both are kept."""
        number, columns = len(self.rounds) + 1, telemetry_columns(bench.target, bench.hardware)
        retries = self.plan.case.settings.measure.retries
        with (
            contextlib.closing(bench.folder.samples_table(self.id, number)) as samples,
            contextlib.closing(bench.folder.telemetry_table(self.id, columns, number)) as telemetry,
        ):
            for attempt in range(1, retries + 2):
                turn = Turn(self.id, number, attempt, samples, telemetry)
                concluded = Attempt(bench, self.plan, turn).run()
                status, codes = concluded.fields["status"], {item.code for item in concluded.findings}
                if status == "failed" or "throttled" not in codes or attempt > retries:
                    break
                bench.observer.notice("Throttled; trying again after cooling.")
                latency = concluded.fields["latency_ms"]
                self.earlier.append(
                    records.Attempt(
                        attempt=attempt, status=status, latency_ms=latency, findings=concluded.findings
                    )
                )
        return replace(concluded, fields=concluded.fields | {"attempt": attempt})


def weigh(settings: Settings, result: CaseResult) -> CaseResult:
    """Status and expectations, by the scenario's `allow`, `deny` and `expect`."""
    if result.status == "skipped":
        return result
    findings = reweigh(result.findings, settings.allow, settings.deny)
    status = status_of(findings)
    expectations = [] if status == "failed" else judge(settings.expect, result)
    return result.model_copy(update={"findings": findings, "status": status, "expectations": expectations})
