"""The rounds of a case as one result."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean, median
from typing import Any

import numpy as np

from hilbench.analysis.placement import placement_check
from hilbench.analysis.stats import per_item, summarize
from hilbench.analysis.timings import throughput_of
from hilbench.measure.verdict import Conclusion, weakest
from hilbench.results.findings import status_of
from hilbench.results.records import Checks, Energy, Finding, Latency, Pacing, Placement, Record, Startup
from hilbench.results.telemetry import Values
from hilbench.vocabulary import FALLBACKS

_WEIGHT = ("valid", "suspect", "failed")


def pool(rounds: Sequence[Conclusion], batch: int) -> Conclusion:
    """What is not pooled here, such as the per-layer profile, is the first round's."""
    if len(rounds) == 1 or rounds[-1].fields.get("status") == "skipped":
        return rounds[-1]
    measured = [each for each in rounds if each.fields.get("latency_ms", Latency()).mean is not None]
    findings = list(_findings(rounds))
    fields = rounds[0].fields | {"rounds": len(rounds), "status": status_of(findings)}
    if not measured:
        return Conclusion(fields, findings)

    def values(name: str) -> list[Any]:
        return [value for one in measured if (value := one.fields[name]) is not None]

    times_ms, latencies = np.concatenate([one.times_ms for one in measured]), values("latency_ms")
    latency = summarize(times_ms, latencies[0].source) if len(times_ms) else _reported(latencies)
    pacing = _pacing(values("pacing"), np.concatenate([one.service_ms for one in measured]))
    # Some runtimes tell only in the first round's extra launch, so `unknown` does not count against it.
    placement = max(values("placement"), key=lambda one: FALLBACKS.index(one.fallback))
    fields |= {
        "latency_ms": latency,
        "latency_per_item_ms": per_item(latency, batch) if batch > 1 else None,
        "throughput_per_s": throughput_of(latency, pacing, batch),
        "pacing": pacing,
        "startup_ms": Startup(**_medians(values("startup_ms"), "init", "first")),
        "placement": placement,
        "checks": _checks(values("checks"), placement),
        "peak_memory_mb": max(values("peak_memory_mb"), default=None),
        "energy": _energy(values("energy")),
        "metrics": {name: fmean(each) for name, each in _by_name(values("metrics")).items()},
        "telemetry": {name: _range(each) for name, each in _by_name(values("telemetry")).items()},
    }
    return Conclusion(fields, findings, times_ms)


def _findings(rounds: Sequence[Conclusion]) -> Iterator[Finding]:
    """Each as the first of its worst rounds had it. What every round says alike needs no round's number."""
    subjects: dict[tuple[str, object], dict[int, list[Finding]]] = {}
    for number, one in enumerate(rounds, 1):
        for item in one.findings:
            by_round = subjects.setdefault((item.code, item.evidence.get("clock")), {})
            by_round.setdefault(number, []).append(item)
    for by_round in subjects.values():
        # A fallback is a note where it is partial, and must not hide a later one that is full.
        number = max(by_round, key=lambda number: _WEIGHT.index(status_of(by_round[number])))
        if list(by_round.values()) == [by_round[number]] * len(rounds):
            yield from by_round[number]
            continue
        where = {"rounds": list(by_round)} | _spans(by_round)
        for item in by_round[number]:
            message = f"In {len(by_round)} of {len(rounds)} rounds. Round {number}: {item.message}"
            yield item.model_copy(update={"message": message, "evidence": item.evidence | where})


def _spans(by_round: Mapping[int, Sequence[Finding]]) -> dict[str, Any]:
    spans = {str(number): items[0].evidence.get("spans") for number, items in by_round.items()}
    return {"spans_by_round": spans} if any(spans.values()) else {}


def _reported(latencies: Sequence[Latency]) -> Latency:
    """A program's percentiles cannot be pooled, so they are dropped."""
    counts = [latency.n or 1 for latency in latencies]
    return Latency(
        n=sum(counts) if all(latency.n for latency in latencies) else None,
        min=min((latency.min for latency in latencies if latency.min is not None), default=None),
        mean=fmean([latency.mean or 0.0 for latency in latencies], counts),
        max=max((latency.max for latency in latencies if latency.max is not None), default=None),
        source="program",
    )


def _pacing(rounds: Sequence[Pacing], service_ms: Values) -> Pacing | None:
    if not rounds:
        return None
    pooled: dict[str, Any] = {
        "achieved_hz": fmean(one.achieved_hz for one in rounds),
        "service_ms": summarize(service_ms),
    }
    if rounds[0].deadline_ms is not None:
        pooled["misses"] = sum(one.misses or 0 for one in rounds)
        pooled["longest_streak"] = max(one.longest_streak or 0 for one in rounds)
    return rounds[0].model_copy(update=pooled)


def _checks(rounds: Sequence[Checks], placement: Placement) -> Checks:
    return Checks(
        clocks=weakest({one.clocks for one in rounds}),
        heat=weakest({one.heat for one in rounds}),
        placement=placement_check(placement),
    )


def _energy(rounds: Sequence[Energy]) -> Energy | None:
    if not rounds:
        return None
    pooled = _medians(rounds, "mean_w", "per_inference_mj")
    return rounds[0].model_copy(update=pooled | {"reliable": all(one.reliable for one in rounds)})


def _range(rounds: Sequence[Mapping[str, float]]) -> dict[str, float]:
    each = _by_name(rounds)
    return {"min": min(each["min"]), "mean": round(fmean(each["mean"]), 3), "max": max(each["max"])}


def _medians(rounds: Sequence[Record], *names: str) -> dict[str, Any]:
    each = _by_name(one.model_dump(exclude_none=True) for one in rounds)
    return {name: median(each[name]) for name in names if name in each}


def _by_name(rounds: Iterable[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """The values that each name has, in those rounds that have it."""
    values: dict[str, list[Any]] = {}
    for one in rounds:
        for name, value in one.items():
            values.setdefault(name, []).append(value)
    return values
