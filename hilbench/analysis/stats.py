"""A stream's latency in figures: nearest-rank percentiles with their intervals, and what to note about them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hilbench.analysis.intervals import MAD_TO_SIGMA, TimeSeries
from hilbench.analysis.intervals import samples_needed as samples_needed
from hilbench.results.findings import finding
from hilbench.results.records import Finding, Latency, TimeSource
from hilbench.results.samples import Integers

PERCENTILES = (50, 95, 99)

_OUTLIER_DEVIATIONS = 10.0


def summarize(
    times_ms: ArrayLike, source: TimeSource | None = "samples", *, round_sizes: Sequence[int] = ()
) -> Latency:
    """The times come in order of time. Where they are of several launches, `round_sizes` counts each one's."""
    times = np.asarray(times_ms, dtype=float)
    if (n := len(times)) == 0:
        return Latency(n=0)
    series = TimeSeries(times, round_sizes)
    known = {f"p{percentile}": series.uncertainty(percentile) for percentile in PERCENTILES}
    ordered, p50 = series.ordered, known["p50"].value
    spread = max(series.deviation_ms, 0.02 * p50)
    return Latency(
        n=n,
        min=float(ordered[0]),
        mean=float(ordered.mean()),
        max=float(ordered[-1]),
        p50=p50,
        p95=known["p95"].value,
        p99=known["p99"].value,
        stdev=float(ordered.std(ddof=1)) if n > 1 else None,
        intervals={name: each.interval for name, each in known.items()},
        effective_n={name: each.effective_n for name, each in known.items()},
        outliers=int(np.count_nonzero(np.abs(ordered - p50) > _OUTLIER_DEVIATIONS * spread)),
        source=source,
    )


def round_sizes_of(rounds: Integers) -> list[int]:
    """From the number of each call's round."""
    lasts = np.flatnonzero(np.diff(rounds))
    return list(map(int, np.diff(lasts, prepend=-1, append=len(rounds) - 1)))


def has_upper_bound(latency: Latency, name: str) -> bool:
    """Of a percentile such as `p99`. A program's own has no interval, so its count of calls decides."""
    if name in latency.intervals:
        return latency.intervals[name][1] is not None
    return (latency.n or 0) >= samples_needed(int(name[1:]))


def shortfall(latency: Latency, name: str, things: str = "samples") -> str:
    """Why a percentile has no upper bound."""
    needed = samples_needed(int(name[1:]))
    if (latency.n or 0) < needed:
        return f"needs {needed} {things} and has {latency.n}"
    return f"needs {needed} independent {things} and these count as {latency.effective_n.get(name)}"


def per_item(latency: Latency, batch: int) -> Latency:
    times = {name: getattr(latency, name) for name in ("min", "mean", "max", "p50", "p95", "p99", "stdev")}
    divided: dict[str, Any] = {
        name: time_ms / batch for name, time_ms in times.items() if time_ms is not None
    }
    return Latency(n=latency.n, source=latency.source, **divided)


def sample_findings(latency: Latency) -> list[Finding]:
    findings, n = [], latency.n
    given = {f"p{p}": samples_needed(p) for p in PERCENTILES if getattr(latency, f"p{p}") is not None}
    if n and (
        short := {name: needed for name, needed in given.items() if not has_upper_bound(latency, name)}
    ):
        listed = ", ".join(
            f"{name.upper()} {f'needs {needed}' if n < needed else shortfall(latency, name)}"
            for name, needed in short.items()
        )
        findings.append(
            finding("few-samples", f"Too few samples ({n}) for an upper bound: {listed}.", n=n, needed=short)
        )
    if latency.outliers:
        message = f"{latency.outliers} of {n} samples lie far from the median."
        findings.append(finding("outliers", message, count=latency.outliers))
    return findings


def is_steady(times: Sequence[float], fewest: int = 0) -> bool:
    """Whether a warm-up's last two stretches, of `fewest` calls or more, agree within 2% or within their own noise."""
    size = max(len(times) // 4, fewest, 5)
    older, newer = np.asarray(times[-2 * size : -size]), np.asarray(times[-size:])
    if len(older) < size:
        return False
    level = float(np.median(newer))
    sigma = MAD_TO_SIGMA * float(np.median(np.abs(newer - level)))
    two_standard_errors = 2 * 1.253 * sigma * (2 / size) ** 0.5
    return bool(abs(float(np.median(older)) - level) <= max(0.02 * level, two_standard_errors))
