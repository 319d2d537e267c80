"""The rounds of a case as one result. Samples are put together, and each other figure pools as its row says."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from hilbench.analysis.clocks import weakest
from hilbench.analysis.generation import tokens_of
from hilbench.analysis.placement import placement_check
from hilbench.analysis.stats import per_item, summarize
from hilbench.analysis.timings import throughput_of
from hilbench.results.figures import COMMON, metrics_of
from hilbench.results.findings import status_of
from hilbench.results.records import CaseResult, Checks, Finding, Latency
from hilbench.results.rounds import RoundResult
from hilbench.results.tokens import TokenTimes
from hilbench.vocabulary import FALLBACKS

_STATUSES = ("valid", "suspect", "failed")  # from the least grave to the gravest


def pool(rounds: Sequence[RoundResult]) -> CaseResult:
    """What is not pooled, such as the per-layer profile, is the first round's."""
    if len(rounds) == 1 or rounds[-1].result.status == "skipped":
        return rounds[-1].result
    findings = list(_findings([each.result for each in rounds]))
    case = rounds[0].result.model_copy(
        update={"rounds": len(rounds), "findings": findings, "status": status_of(findings)}
    )
    timed = [each for each in rounds if each.result.latency_ms.mean is not None]
    if not timed:
        return case
    results = [each.result for each in timed]
    case = _with_pooled_records(case, timed)
    for figure in (*COMMON, *metrics_of(results)):
        if figure.pool and (values := [v for one in results if (v := figure.stored_in(one)) is not None]):
            case = figure.replaced_in(case, figure.pool(values))
    return case.model_copy(
        update={"throughput_per_s": throughput_of(case.latency_ms, case.pacing, case.batch)}
    )


def _with_pooled_records(case: CaseResult, rounds: Sequence[RoundResult]) -> CaseResult:
    """All that is more than one number."""
    results = [each.result for each in rounds]
    times_ms, latencies = np.concatenate([each.times_ms for each in rounds]), [r.latency_ms for r in results]
    sizes = [len(each.times_ms) for each in rounds]
    latency = (
        summarize(times_ms, latencies[0].source, round_sizes=sizes) if any(sizes) else _reported(latencies)
    )
    # Some runtimes tell only in the first round's extra launch, so `unknown` does not count against it.
    placement = max((one.placement for one in results), key=lambda one: FALLBACKS.index(one.fallback))
    pacing = next((one.pacing for one in results if one.pacing), None)
    if pacing:
        service_ms = summarize(np.concatenate([each.service_ms for each in rounds]), round_sizes=sizes)
        pacing = pacing.model_copy(update={"service_ms": service_ms})
    energies = [one.energy for one in results if one.energy]
    reliable = all(energy.reliable for energy in energies)
    columns = dict.fromkeys(name for one in results for name in one.telemetry)
    tokens = [each.tokens for each in rounds if each.tokens]
    pooled = {
        "latency_ms": latency,
        "latency_per_item_ms": per_item(latency, case.batch) if case.batch > 1 else None,
        "tokens": tokens_of(TokenTimes.joined(tokens)) if tokens else None,
        "pacing": pacing,
        "placement": placement,
        "checks": Checks(
            clocks=weakest({one.checks.clocks for one in results}),
            heat=weakest({one.checks.heat for one in results}),
            placement=placement_check(placement),
        ),
        "energy": energies[0].model_copy(update={"reliable": reliable}) if energies else None,
        "telemetry": {
            name: _range([one.telemetry[name] for one in results if name in one.telemetry])
            for name in columns
        },
    }
    return case.model_copy(update=pooled)


def _findings(rounds: Sequence[CaseResult]) -> Iterator[Finding]:
    """Each as the first of its worst rounds had it. What every round says alike needs no round's number."""
    subjects: dict[tuple[str, object], dict[int, list[Finding]]] = {}
    for number, one in enumerate(rounds, 1):
        for item in one.findings:
            by_round = subjects.setdefault(
                (item.code, item.evidence.get("clock") or item.evidence.get("control")), {}
            )
            by_round.setdefault(number, []).append(item)
    for by_round in subjects.values():
        # A fallback is a note where it is partial, and must not hide a later one that is full.
        number = max(by_round, key=lambda number: _STATUSES.index(status_of(by_round[number])))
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


def _range(rounds: Sequence[Mapping[str, float]]) -> dict[str, float]:
    lows, means, highs = ([one[name] for one in rounds] for name in ("min", "mean", "max"))
    return {"min": min(lows), "mean": round(fmean(means), 3), "max": max(highs)}
