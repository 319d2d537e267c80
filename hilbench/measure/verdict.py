"""From what an attempt observed to a case's figures and findings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hilbench.analysis.clocks import Watched, check_heat, check_locks
from hilbench.analysis.findings import finding
from hilbench.analysis.placement import placement_findings
from hilbench.analysis.plausibility import latency_findings
from hilbench.analysis.stats import per_item, sample_findings, summarize
from hilbench.analysis.telemetry import Telemetry, energy_of
from hilbench.device.clocks.clock import Clock
from hilbench.measure.execution import Execution
from hilbench.measure.tally import Tally
from hilbench.results.records import Check, Checks, Finding, LockRecord
from hilbench.scenario.workload import Workload
from hilbench.workloads.base import Outcome

_PLACEMENT_CHECKS: dict[str, Check] = {"none": "verified", "partial": "violated", "full": "violated"}


@dataclass(frozen=True)
class Evidence:
    workload: Workload
    tally: Tally
    execution: Execution
    outcome: Outcome
    telemetry: Telemetry
    clocks: Sequence[Clock]
    locks: Sequence[LockRecord]
    before: Mapping[str, float]  # the last telemetry before the launch
    kernel_log: Sequence[str]
    plugged: bool | None


def conclude(evidence: Evidence) -> tuple[dict[str, Any], list[Finding]]:
    """Fields of the case's result, and its findings."""
    outcome, execution, tally = evidence.outcome, evidence.execution, evidence.tally
    # Samples without timestamps are judged over their whole launch.
    window_ns = None if outcome.samples_ms else tally.window_ns
    start_ns, end_ns = window_ns or (execution.began_ns, execution.ended_ns)
    length_s = (end_ns - start_ns) / 1e9
    telemetry = evidence.telemetry.during(start_ns / 1e9, end_ns / 1e9)

    watched = _watched(evidence)
    clocks_check, lock_findings = check_locks(watched, telemetry, length_s)
    heat_check, heat_findings = check_heat(watched, telemetry, length_s, evidence.kernel_log)
    if clocks_check == "verified" and any(
        not lock.applied or lock.mode == "requested" for lock in evidence.locks
    ):
        clocks_check = "unobserved"
    placement_check = _PLACEMENT_CHECKS.get(outcome.placement.fallback, "unobserved")
    timing, timing_findings = _timing(evidence)
    fields = timing | {
        "checks": Checks(clocks=clocks_check, heat=heat_check, placement=placement_check),
        "startup_ms": outcome.startup,
        "placement": outcome.placement,
        "layers": list(outcome.layers),
        "peak_memory_mb": outcome.peak_memory_mb or execution.peak_memory_mb,
        "energy": energy_of(
            telemetry, length_s, len(tally.starts_ns) if window_ns else None, evidence.plugged
        ),
        "metrics": dict(outcome.metrics),
        "telemetry": telemetry.summary(),
        "software": {**outcome.software, "timer": execution.info.get("timer")},
    }
    placement = placement_findings(outcome.placement)
    return fields, [*lock_findings, *heat_findings, *placement, *outcome.findings, *timing_findings]


def _watched(evidence: Evidence) -> list[Watched]:
    locks = {lock.clock: lock for lock in evidence.locks if lock.applied and lock.max_hz}
    return [
        Watched(
            clock.name,
            clock.kind,
            clock.steps_hz,
            locks.get(clock.name),
            evidence.before.get(f"{clock.name}.max_hz"),
        )
        for clock in evidence.clocks
        if clock.steps_hz
    ]


def _timing(evidence: Evidence) -> tuple[dict[str, Any], list[Finding]]:
    outcome, tally, workload = evidence.outcome, evidence.tally, evidence.workload
    streamed = bool(tally.starts_ns) and not outcome.samples_ms
    times_ms = (
        np.asarray(tally.durations_ns) / 1e6 if streamed else np.asarray(outcome.samples_ms, dtype=float)
    )
    if len(times_ms):
        latency = summarize(times_ms, "launches" if workload.launches else "samples")
    elif outcome.reported:
        latency = outcome.reported
    else:
        failed = outcome.failure or evidence.execution.failure
        return {}, [] if failed else [
            finding("no-samples", f"Nothing was measured: {outcome.unmeasured or 'no timings came'}.")
        ]
    starts_ns = np.asarray(tally.starts_ns) if streamed else None
    findings = [
        *latency_findings(times_ms, starts_ns, latency, workload.model is not None),
        *sample_findings(latency),
    ]
    if tally.unsteady:
        findings.append(
            finding("unsteady", f"Latency had not settled after {len(tally.warmup_ns)} warm-up calls.")
        )
    batch = workload.batch or 1
    fields = {
        "latency_ms": latency,
        "latency_per_item_ms": per_item(latency, batch) if batch > 1 else None,
        "throughput_per_s": 1000 * batch / latency.mean if latency.mean else None,
        "warmup": len(tally.warmup_ns) if streamed else None,
    }
    return fields, findings
