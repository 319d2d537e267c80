"""Carry out one case: cool, lock, launch, sample, release, judge."""

import contextlib
from dataclasses import dataclass
from typing import Any

from hilbench.analysis.expectations import judge
from hilbench.analysis.findings import finding, reweigh, status_of
from hilbench.device.conditions import observe_conditions
from hilbench.device.hardware import Hardware
from hilbench.device.target import Target
from hilbench.device.vitals import lmh_log
from hilbench.measure.controls import Controls
from hilbench.measure.execution import BatteryTooHotError, Execution, Executor
from hilbench.measure.gate import Gate, pass_gate
from hilbench.measure.monitor import Monitor, telemetry_columns
from hilbench.measure.passes import before_timing, extra_passes
from hilbench.measure.plan import CasePlan
from hilbench.measure.progress import Observer
from hilbench.measure.tally import Tally
from hilbench.measure.verdict import Evidence, conclude
from hilbench.protocol import Sample
from hilbench.results.folder import RunFolder, Table
from hilbench.results.records import Attempt, CaseResult, DeviceRecord, Finding
from hilbench.workloads.base import Outcome, Pace, Transcript


@dataclass(frozen=True)
class Bench:
    """What the cases of a run share."""

    target: Target
    hardware: Hardware
    controls: Controls
    folder: RunFolder
    observer: Observer


def measure_case(bench: Bench, plan: CasePlan) -> CaseResult:
    """The last attempt's result, not yet weighed. A throttled attempt is repeated if the scenario asks."""
    if plan.unmet:
        skip = plan.case.settings.requires.otherwise == "skip"
        unmet = finding(
            "requirement-unmet", f"Not run: {'; '.join(plan.unmet)}.", severity="note" if skip else None
        )
        return _blank(bench, plan, [unmet])
    columns = telemetry_columns(bench.target, bench.hardware)
    earlier: list[Attempt] = []
    with (
        contextlib.closing(bench.folder.samples_table(plan.case.id)) as samples,
        contextlib.closing(bench.folder.telemetry_table(plan.case.id, columns)) as telemetry,
    ):
        while True:
            result = _Attempt(bench, plan, len(earlier) + 1, samples, telemetry).run()
            throttled = (
                any(item.code == "throttled" for item in result.findings) and result.status != "failed"
            )
            if not throttled or len(earlier) == plan.case.settings.measure.retries:
                return result.model_copy(update={"earlier_attempts": earlier})
            bench.observer.notice("Throttled; trying again after cooling.")
            earlier.append(Attempt(**{name: getattr(result, name) for name in Attempt.model_fields}))


def weigh(plan: CasePlan, result: CaseResult, more: list[Finding]) -> CaseResult:
    """Status and expectations, by the scenario's `allow`, `deny` and `expect`."""
    if result.status == "skipped":
        return result
    settings = plan.case.settings
    findings = reweigh([*result.findings, *more], settings.allow, settings.deny)
    status = status_of(findings)
    expectations = [] if status == "failed" else judge(settings.expect, result)
    return result.model_copy(update={"findings": findings, "status": status, "expectations": expectations})


def _blank(bench: Bench, plan: CasePlan, findings: list[Finding]) -> CaseResult:
    case, target, identity = plan.case, bench.target, bench.hardware.identity
    return CaseResult(
        id=case.id,
        name=case.name,
        params=dict(case.params),
        device=DeviceRecord(
            address=target.address, emulated=target.emulated, model=identity.model, soc=identity.soc
        ),
        status="failed" if status_of(findings) == "failed" else "skipped",
        findings=findings,
        settings=case.settings.model_copy(update={"workload": plan.workload}).model_dump(
            mode="json", exclude_none=True
        ),
    )


class _Attempt:
    def __init__(self, bench: Bench, plan: CasePlan, number: int, samples: Table, telemetry: Table) -> None:
        self.bench, self.plan, self.number, self.samples = bench, plan, number, samples
        self.settings = plan.case.settings
        measure = self.settings.measure
        self.pace = Pace(measure.warmup, measure.iterations, measure.duration, bench.target.stop_file)
        self.tally = Tally(measure)
        self.monitor = Monitor(bench.target, bench.hardware, telemetry, number)
        self.executor = Executor(
            bench.target,
            self.settings,
            self.monitor,
            lambda stream: bench.controls.schedule(plan, stream),
            self._report,
        )
        self.findings: list[Finding] = []
        self.updates: dict[str, Any] = {}

    def run(self) -> CaseResult:
        bench, plan = self.bench, self.plan
        bench.controls.set_conditions(plan)
        bench.target.clear_scratch()
        gate = pass_gate(
            bench.target, bench.hardware, self.settings.conditions, bench.observer, rest=self.number > 1
        )
        if gate.refused:
            return _blank(bench, plan, gate.findings)
        conditions, evidence = self._conditions(gate), None
        with bench.controls.in_force(plan):
            self.monitor.start(self.settings.measure.sample_rate)
            try:
                evidence = self._launch(gate)
            except BatteryTooHotError as error:
                self.findings.append(finding("aborted", str(error)))
            self.monitor.stop()
        fields, findings = conclude(evidence) if evidence else ({}, [])
        findings = [*self.findings, *findings, *gate.findings, *bench.controls.findings(plan)]
        fields |= {"locks": bench.controls.locks, "conditions": conditions, "attempt": self.number}
        return _blank(bench, plan, findings).model_copy(
            update=fields | self.updates | {"status": status_of(findings)}
        )

    def _launch(self, gate: Gate) -> Evidence | None:
        target, hardware, plan = self.bench.target, self.bench.hardware, self.plan
        if not self._pass(before_timing):
            return None
        launch = plan.runtime.launch(plan.workload, self.pace, target)
        logged, ceilings = set(lmh_log(target, hardware)), dict(self.monitor.latest)
        execution = self.executor.execute(launch, self.pace.calls, self.tally, self._keep)
        self.monitor.look()
        transcript = execution.transcript()
        self.bench.folder.write_output(plan.case.id, transcript.output)
        outcome = plan.runtime.read(plan.workload, self.pace, transcript, target)
        self._keep([("measure", Sample(None, round(time_ms * 1e6))) for time_ms in outcome.samples_ms])
        evidence = Evidence(
            plan.workload,
            self.tally,
            execution,
            outcome,
            self.monitor.telemetry(),
            hardware.clocks,
            self.bench.controls.locks,
            ceilings,
            [line for line in lmh_log(target, hardware) if line not in logged],
            gate.vitals.battery.plugged,
        )
        if failure := _failure(execution, outcome):
            self.findings.append(
                finding("workload-failed", f"{failure[0].upper()}{failure[1:]}", status=transcript.status)
            )
        else:
            if outcome.placement.fallback != "unknown":
                self.updates["placement"] = outcome.placement
            self._pass(extra_passes)
        return evidence

    def _pass(self, make: Any) -> bool:
        plan = self.plan
        updates, findings = make(plan.runtime, plan.workload, self.pace, self.bench.target, self._execute)
        self.updates |= updates
        self.findings += findings
        return status_of(findings) != "failed"

    def _execute(self, launch: Any) -> Transcript:
        return self.executor.execute(launch).transcript()

    def _keep(self, phased: list[tuple[str, Sample]]) -> None:
        self.samples.add(
            (1, self.number, 0, phase, s.scheduled_ns, s.start_ns, s.duration_ns) for phase, s in phased
        )

    def _report(self) -> None:
        count = len(self.tally.starts_ns)
        activity = f"{count} samples" if count else "warming up" if self.tally.warmup_ns else "running"
        self.bench.observer.progress(activity, min(self.tally.share_done, 1.0))

    def _conditions(self, gate: Gate) -> dict[str, Any]:
        vitals, target = gate.vitals, self.bench.target
        skin = vitals.hottest("skin") or vitals.hottest("battery")
        return observe_conditions(target) | {
            "uid": target.access.workload_uid,
            "plugged": vitals.battery.plugged,
            "battery_pct": vitals.battery.level_pct,
            "skin_c": skin.celsius if skin else None,
            "skin_sensor": f"{skin.name} ({skin.source})" if skin else None,
            "cooled_s": gate.waited_s,
        }


def _failure(execution: Execution, outcome: Outcome) -> str | None:
    """The runtime knows best why its program failed, unless hilbench or a signal ended it."""
    crashed = execution.stopped or 128 < (execution.status or 0) < 160
    return execution.failure if crashed else outcome.failure or execution.failure
