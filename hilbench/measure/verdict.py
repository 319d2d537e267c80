"""From what an attempt observed to a case's figures and findings."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hilbench import experiments
from hilbench.analysis.clocks import WatchedClock, capped_from_the_start, check_heat, check_locks
from hilbench.analysis.energy import energy_of
from hilbench.analysis.placement import placement_check, placement_findings
from hilbench.analysis.plausibility import latency_findings
from hilbench.analysis.stats import per_item, summarize
from hilbench.analysis.timings import Timings, pacing_of, throughput_of
from hilbench.device.hardware import Hardware
from hilbench.measure.execution import Execution
from hilbench.measure.plan import StreamPlan
from hilbench.results.findings import finding
from hilbench.results.records import Check, Checks, Finding, Latency, LockRecord, StreamResult
from hilbench.results.telemetry import ColumnKind, Telemetry, Values
from hilbench.scenario.experiment import Experiment
from hilbench.scenario.settings import Settings
from hilbench.workloads.base import Outcome

LONGEST_GAP_S = 1.5


@dataclass(frozen=True)
class StreamEvidence:
    plan: StreamPlan
    execution: Execution
    outcome: Outcome

    @functools.cached_property
    def timings(self) -> Timings | None:
        """None where the samples have no timestamps, or there are none."""
        tally = self.execution.tally
        return tally.timings() if tally and tally.count and not self.outcome.samples_ms else None

    @property
    def times_ms(self) -> Values:
        return self.timings.latency_ms if self.timings else np.asarray(self.outcome.samples_ms, dtype=float)


@dataclass(frozen=True)
class Evidence:
    streams: Sequence[StreamEvidence]
    telemetry: Telemetry
    hardware: Hardware
    locks: Sequence[LockRecord]
    before: Mapping[str, float]  # the last telemetry before the launch
    kernel_log: Sequence[str]
    plugged: bool | None
    sampler: object

    def end_to_end(self) -> Timings | None:
        """A pipeline's items, from the start of the first stage to the end of the last."""
        first, last = self.streams[0].timings, self.streams[-1].timings
        if not (first and last):
            return None
        count = min(len(first), len(last))
        return Timings(first.start_ns[:count], first.start_ns[:count], last.end_ns[:count])


@dataclass(frozen=True)
class Conclusion:
    """Fields of the case's result. The samples stay beside them, for pooling rounds."""

    fields: dict[str, Any]
    findings: list[Finding]
    times_ms: Values = field(default_factory=lambda: np.empty(0))
    service_ms: Values = field(default_factory=lambda: np.empty(0))


def conclude(evidence: Evidence, settings: Settings, experiment: Experiment | None) -> Conclusion:
    lead = evidence.streams[0]
    timings = evidence.end_to_end() if settings.pipeline else lead.timings
    # Samples without timestamps are judged over their whole launch.
    start_ns, end_ns = (
        (int(timings.start_ns[0]), int(timings.end_ns[-1]))
        if timings
        else (lead.execution.began_ns, lead.execution.ended_ns)
    )
    length_s = (end_ns - start_ns) / 1e9
    telemetry = evidence.telemetry.during(start_ns / 1e9, end_ns / 1e9)

    results = [_stream_result(stream) for stream in evidence.streams]
    if settings.pipeline and timings:
        whole = StreamResult(
            name="end to end",
            latency_ms=summarize(timings.latency_ms),
            throughput_per_s=timings.completed_per_s,
        )
        results.insert(0, whole)
    checks, findings = _checks(evidence, telemetry, length_s, settings.measure.sample_rate)
    findings += [item for stream in evidence.streams for item in _stream_findings(stream)]
    tally, batch = lead.execution.tally, lead.plan.workload.batch or 1
    fields = {name: getattr(results[0], name) for name in StreamResult.model_fields if name != "name"} | {
        "latency_per_item_ms": per_item(results[0].latency_ms, batch) if batch > 1 else None,
        "streams": results if len(results) > 1 else [],
        "checks": checks,
        "layers": list(lead.outcome.layers),
        "peak_memory_mb": lead.outcome.peak_memory_mb or lead.execution.peak_memory_mb,
        "energy": energy_of(telemetry, length_s, len(timings) if timings else None, evidence.plugged),
        "metrics": dict(lead.outcome.metrics),
        "telemetry": telemetry.summary(),
        "software": {
            **lead.outcome.software,
            "timer": lead.execution.info.get("timer"),
            "sampler": evidence.sampler,
        },
        "warmup": tally.warmup if tally and lead.timings else lead.outcome.warmup,
    }
    if experiment:
        seen = experiments.Seen(timings, telemetry, evidence.hardware.sensors, findings)
        fields["experiment"], found = experiments.observe(experiment, seen)
        findings += found
    return Conclusion(fields, findings, lead.times_ms, timings.service_ms if timings else lead.times_ms)


def _checks(
    evidence: Evidence, telemetry: Telemetry, length_s: float, rate_hz: float
) -> tuple[Checks, list[Finding]]:
    locks = {lock.clock: lock for lock in evidence.locks if lock.applied and lock.max_hz}
    watched = [
        WatchedClock(
            clock.name,
            clock.kind,
            clock.steps_hz,
            locks.get(clock.name),
            evidence.before.get(ColumnKind.CEILING.column(clock.name)),
        )
        for clock in evidence.hardware.clocks
        if clock.steps_hz
    ]
    clocks, lock_findings = check_locks(watched, telemetry, length_s)
    heat, heat_findings = check_heat(watched, telemetry, length_s, evidence.kernel_log)
    if clocks == "verified" and any(not lock.applied or lock.mode == "requested" for lock in evidence.locks):
        clocks = "unobserved"
    gap_s = float(np.diff(telemetry.time_s, prepend=0.0).max())
    if gap_s > max(LONGEST_GAP_S, 3 / rate_hz) and "verified" in (clocks, heat):
        clocks, heat = weakest({clocks, "unobserved"}), weakest({heat, "unobserved"})
        heat_findings.append(finding("unverified", f"The telemetry has a gap of {gap_s:.1f} s.", gap_s=gap_s))
    heat_findings += capped_from_the_start(watched, telemetry)
    placements = {placement_check(s.outcome.placement) for s in evidence.streams}
    return Checks(clocks=clocks, heat=heat, placement=weakest(placements)), [*lock_findings, *heat_findings]


def weakest(checks: set[Check]) -> Check:
    return "violated" if "violated" in checks else "unobserved" if "unobserved" in checks else "verified"


def _stream_result(stream: StreamEvidence) -> StreamResult:
    outcome, load, timings = stream.outcome, stream.plan.load, stream.timings
    latency = (
        summarize(stream.times_ms, outcome.source) if len(stream.times_ms) else outcome.reported or Latency()
    )
    pacing = pacing_of(timings, load.rate, load.deadline) if timings and load.rate else None
    return StreamResult(
        name=stream.plan.name,
        latency_ms=latency,
        throughput_per_s=throughput_of(latency, pacing, stream.plan.workload.batch or 1),
        pacing=pacing,
        startup_ms=outcome.startup,
        placement=outcome.placement,
    )


def _stream_findings(stream: StreamEvidence) -> list[Finding]:
    outcome, tally, timings = stream.outcome, stream.execution.tally, stream.timings
    findings = [*placement_findings(outcome.placement), *outcome.findings]
    service_ms = timings.service_ms if timings else stream.times_ms
    if latency := summarize(service_ms) if len(service_ms) else outcome.reported:
        findings += latency_findings(
            service_ms, timings.start_ns if timings else None, latency, stream.plan.workload.model is not None
        )
    elif not (outcome.failure or stream.execution.failure):
        findings.append(
            finding("no-samples", f"Nothing was measured: {outcome.unmeasured or 'no timings came'}.")
        )
    if tally and tally.unsteady:
        findings.append(finding("unsteady", f"Latency had not settled after {tally.warmup} warm-up calls."))
    name = stream.plan.name
    return [
        item.model_copy(update={"message": f"{name}: {item.message}"}) if name else item for item in findings
    ]
