"""The rounds of a case as one result."""

from collections.abc import Sequence
from statistics import fmean, median
from typing import Any

import numpy as np

from hilbench.analysis.findings import status_of
from hilbench.analysis.stats import per_item, summarize
from hilbench.measure.verdict import Conclusion, weakest
from hilbench.results.records import Checks, Finding, Latency, Pacing, Startup


def pool(rounds: Sequence[Conclusion], batch: int) -> Conclusion:
    """What is not pooled here, such as the per-layer profile, is the first round's."""
    if len(rounds) == 1 or rounds[-1].fields.get("status") == "skipped":
        return rounds[-1]
    measured = [each for each in rounds if each.fields.get("latency_ms", Latency()).mean is not None]
    findings = _findings(rounds)
    fields = rounds[0].fields | {"rounds": len(rounds), "status": status_of(findings)}
    if not measured:
        return Conclusion(fields, findings)

    def each(name: str) -> list[Any]:
        return [value for one in measured if (value := one.fields[name]) is not None]

    times_ms = np.concatenate([one.times_ms for one in measured])
    latency = (
        summarize(times_ms, each("latency_ms")[0].source) if len(times_ms) else _reported(each("latency_ms"))
    )
    pacing = _pacing(each("pacing"), summarize(np.concatenate([one.service_ms for one in measured])))
    fields |= {
        "latency_ms": latency,
        "latency_per_item_ms": per_item(latency, batch) if batch > 1 else None,
        "throughput_per_s": batch * pacing.achieved_hz
        if pacing
        else 1000 * batch / latency.mean
        if latency.mean
        else None,
        "pacing": pacing,
        "startup_ms": Startup(
            **{name: _median([getattr(s, name) for s in each("startup_ms")]) for name in ("init", "first")}
        ),
        "checks": Checks(
            **{
                name: weakest({getattr(checks, name) for checks in each("checks")})
                for name in Checks.model_fields
            }
        ),
        "peak_memory_mb": max(each("peak_memory_mb"), default=None),
        "metrics": {
            name: fmean(m[name] for m in each("metrics") if name in m) for name in each("metrics")[0]
        },
        "telemetry": _telemetry(each("telemetry")),
    }
    if energies := each("energy"):
        means = {
            name: _median([getattr(energy, name) for energy in energies])
            for name in ("mean_w", "per_inference_mj")
        }
        fields["energy"] = energies[0].model_copy(
            update=means | {"reliable": all(e.reliable for e in energies)}
        )
    return Conclusion(fields, findings, times_ms)


def _median(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return median(known) if known else None


def _findings(rounds: Sequence[Conclusion]) -> list[Finding]:
    """Each code as its first round had it. What every round says alike needs no round's number."""
    pooled = []
    for code in dict.fromkeys(item.code for one in rounds for item in one.findings):
        by_round = {
            number: [item for item in one.findings if item.code == code]
            for number, one in enumerate(rounds, 1)
        }
        numbers = [number for number, items in by_round.items() if items]
        alike = all(items == by_round[1] for items in by_round.values())
        for item in by_round[numbers[0]]:
            message = f"In {len(numbers)} of {len(rounds)} rounds. Round {numbers[0]}: {item.message}"
            pooled.append(
                item
                if alike
                else item.model_copy(
                    update={"message": message, "evidence": item.evidence | {"rounds": numbers}}
                )
            )
    return pooled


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


def _pacing(rounds: Sequence[Pacing], service_ms: Latency) -> Pacing | None:
    if not rounds:
        return None
    pooled: dict[str, Any] = {
        "achieved_hz": fmean(one.achieved_hz for one in rounds),
        "service_ms": service_ms,
    }
    if rounds[0].deadline_ms is not None:
        pooled |= {
            "misses": sum(one.misses or 0 for one in rounds),
            "longest_streak": max(one.longest_streak or 0 for one in rounds),
        }
    return rounds[0].model_copy(update=pooled)


def _telemetry(summaries: Sequence[dict[str, dict[str, float]]]) -> dict[str, dict[str, float]]:
    columns = {name: [s[name] for s in summaries if name in s] for summary in summaries for name in summary}
    return {
        name: {
            "min": min(r["min"] for r in rows),
            "mean": round(fmean(r["mean"] for r in rows), 3),
            "max": max(r["max"] for r in rows),
        }
        for name, rows in columns.items()
    }
