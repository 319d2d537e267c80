"""Why is P99 high? What sets a case's slow calls apart from its typical ones. docs/tail.md has the method."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hilbench.analysis.association import chance_of
from hilbench.analysis.contention import contention_findings, off_cpu_ms, waits_ms, with_worst_rounds
from hilbench.analysis.readings import Readings
from hilbench.inputs.units import format_hz
from hilbench.results.records import CaseResult, Latency, Tail, TailCause, TailCauseKind
from hilbench.results.rounds import RoundResult
from hilbench.results.telemetry import ColumnKind, Mask, Values

LONG_TAIL = 1.2  # times the P50
FEWEST_SLOW, ENOUGH_SLOW = 5, 10
RISK = 0.001  # that chance alone names any cause in a case
LEAST_SHARE_OF_SLOW = 0.5
LEAST_SHARE_OF_DELAY = 1 / 3
NOTICEABLE = 0.1  # of the typical call, or of the typical value
LONGEST_FAULT_MS = 0.2  # clearing a huge page
WARMER_C = 3.0

_NEEDS = {
    "preemptions": "preemptions",
    "time waiting for a CPU": "wait_ns",
    "page faults": "minor_faults",
    "the core": "core",
    "temperature": "celsius",
}


class Trait(NamedTuple):
    kind: TailCauseKind
    description: str
    excess: Values  # above 0 where a reading has it, and NaN where that was not observed
    # A state of the device lasts, and slows every call that meets it. Each event was weighed against its call's delay.
    is_state: bool = False


def with_tail(case: CaseResult, rounds: Sequence[RoundResult]) -> CaseResult:
    """With `tail` and `contended`, from the first stream's calls in all rounds: a whole round may be the slow part."""
    columns = [each.readings for each in rounds if each.readings]
    if not columns or case.status == "skipped":
        return case
    readings = Readings.joined(columns)
    is_pipeline = bool(case.settings.get("pipeline"))  # its latency is of all stages together
    typical_ms = (case.streams[1].latency_ms if is_pipeline and case.streams else case.service_ms).p50
    findings = contention_findings(readings, typical_ms or 0, shares_on_purpose=bool(case.streams))
    if len(rounds) > 1:
        by_round = {number: Readings(each.readings) for number, each in enumerate(rounds, 1) if each.readings}
        findings = [with_worst_rounds(item, by_round, typical_ms or 0) for item in findings]
    tail = None if is_pipeline else tail_of(readings, case.latency_ms)
    return case.model_copy(update={"tail": tail, "findings": [*case.findings, *findings]})


def tail_of(readings: Readings, latency: Latency) -> Tail | None:
    if not (tail := explained(readings["slowest_ms"], latency, functools.partial(_traits, readings))):
        return None
    unobserved = [name for name, column in _NEEDS.items() if column not in readings.columns]
    of_readings = {
        "calls_per_reading": float(readings["counted_calls"].mean()),
        "thinned": bool(readings["is_thinned"].any()),
        "unobserved": unobserved + ["clocks"] * (not ColumnKind.FREQUENCY.among(readings.columns)),
    }
    return tail.model_copy(update=of_readings)


def explained(
    times_ms: Values, latency: Latency, traits_of: Callable[[Mask, Mask, float], Iterable[Trait]]
) -> Tail | None:
    """`traits_of` is given which times are slow, which are typical, and the P50."""
    if not (latency.p50 and latency.p95 and latency.p99):
        return None
    causes: dict[TailCauseKind, TailCause] = {}
    # A rare cause sets P99. A milder and commoner one would be hidden behind it, and shows at P95.
    tiers = [
        _slow(times_ms, latency.p50, level_ms)
        for level_ms in (latency.p99, latency.p95)
        if level_ms >= LONG_TAIL * latency.p50
    ]
    judged = [slow for slow in tiers if min(slow.sum(), (~slow).sum()) >= FEWEST_SLOW]
    for slow in judged:
        typical = ~slow & (times_ms <= np.median(times_ms))
        traits = list(traits_of(slow, typical, latency.p50))
        found = filter(None, (_cause(trait, times_ms, slow, typical) for trait in traits))
        for cause in sorted(found, key=lambda cause: (-cause.slow_with / cause.slow, cause.p_value)):
            if cause.p_value * len(traits) * len(tiers) <= RISK:
                causes.setdefault(cause.kind, cause)
    if "slower-core" in causes:
        causes.pop("core", None)
    return Tail(
        verdict="associated" if causes else "no-cause" if judged else "too-few" if tiers else "short",
        causes=list(causes.values()),
        slow=int((judged or tiers)[0].sum()) if tiers else 0,
        readings=len(times_ms),
    )


def _slow(times_ms: Values, p50_ms: float, level_ms: float) -> Mask:
    """Those nearer to the level than to the P50. Where one stall sets the level, the next slowest count too."""
    enough_ms = max(np.sort(times_ms)[-ENOUGH_SLOW:][0], LONG_TAIL * p50_ms)
    return np.asarray(times_ms >= min((p50_ms + level_ms) / 2, enough_ms))


def _cause(trait: Trait, times_ms: Values, slow: Mask, typical: Mask) -> TailCause | None:
    seen, has_trait = ~np.isnan(trait.excess), trait.excess > 0
    typical = typical & seen
    slow_with, typical_with = int((slow & has_trait).sum()), int((typical & has_trait).sum())
    share = slow_with / slow.sum()
    if share < LEAST_SHARE_OF_SLOW or not typical.any() or share < 2 * typical_with / typical.sum():
        return None
    with_ms, without_ms = np.median(times_ms[has_trait]), np.median(times_ms[seen & ~has_trait])
    if trait.is_state and with_ms < (1 + NOTICEABLE) * without_ms:
        return None
    compared = typical | (slow & seen)
    return TailCause(
        kind=trait.kind,
        description=trait.description,
        slow=int(slow.sum()),
        slow_with=slow_with,
        typical=int(typical.sum()),
        typical_with=typical_with,
        p_value=chance_of(slow[compared], has_trait[compared]),
    )


def _traits(readings: Readings, slow: Mask, typical: Mask, p50_ms: float) -> Iterator[Trait]:
    def usual(values: Values, among: Mask = typical) -> float:
        seen = values[among & ~np.isnan(values)]
        return float(np.sort(seen)[len(seen) // 2]) if len(seen) else np.nan

    # A slow call is longer, so it meets more events by chance. One counts only if it could make much of the delay.
    times_ms = readings["slowest_ms"]
    matters_ms = np.maximum(LEAST_SHARE_OF_DELAY * (times_ms - p50_ms), NOTICEABLE * p50_ms)

    def beyond_usual(delays_ms: Values) -> Values:
        return np.asarray(delays_ms - usual(delays_ms) - matters_ms)

    preemptions = readings["preemptions"] - usual(readings["preemptions"])
    # Without the wait itself, the time off the CPU stands in for it. Without that too, the count must do.
    by_count = np.where(preemptions > 0, np.fmin(beyond_usual(off_cpu_ms(readings)), 1), preemptions)
    by_wait = beyond_usual(waits_ms(readings))
    yield Trait(
        "preempted", "were preempted or waited for a CPU", np.where(np.isnan(by_wait), by_count, by_wait)
    )
    yield Trait("queued", "queued behind an earlier call", beyond_usual(readings["queued_ms"]))

    calls, minor, major = (readings[name] for name in ("counted_calls", "minor_faults", "major_faults"))
    more_minor = minor - (1 + NOTICEABLE) * usual(minor / calls) * calls
    yield Trait("page-faults", "had extra page faults", more_minor * LONGEST_FAULT_MS - matters_ms)
    yield Trait(
        "major-faults", "had page faults that read from storage", major - usual(major / calls) * calls
    )

    yield Trait("changed-core", "had moved to another core", readings["changed_core"], is_state=True)
    slower = usual(readings["top_hz"]) - readings["top_hz"]
    size = "little" if readings["is_little"][slower > 0].all() else "slower"
    yield Trait("slower-core", f"ran on a {size} core", slower, is_state=True)
    cores = readings["core"]
    for core in np.unique(cores[slow & ~np.isnan(cores)])[:256]:
        yield Trait("core", f"ran on core {core:.0f}", 0.5 - np.abs(cores - core), is_state=True)

    for clock in ColumnKind.FREQUENCY.among(readings.columns):
        if (usual_hz := usual(readings[clock.name])) > 0:
            lower = (1 - NOTICEABLE) * usual_hz - readings[clock.name]
            description = f"ran with {clock.part} below its typical {format_hz(round(usual_hz, -5))}"
            yield Trait("lower-clock", description, lower, is_state=True)
    typical_c = usual(readings["celsius"])
    warm_c = typical_c + max(WARMER_C, (usual(readings["celsius"], slow) - typical_c) / 2)
    yield Trait("heat", f"ran above {warm_c:.0f} °C", readings["celsius"] - warm_c, is_state=True)
