"""Nearest-rank percentiles, and bounds on them that assume no distribution."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hilbench.results.findings import finding
from hilbench.results.records import Finding, Latency

PERCENTILES = (50, 95, 99)
RISK = 0.01  # on each side, as in MLPerf's early stopping

_OUTLIER_DEVIATIONS = 10.0
_MAD_TO_SIGMA = 1.4826


def summarize(times_ms: ArrayLike, source: Any = "samples") -> Latency:
    ordered = np.sort(np.asarray(times_ms, dtype=float))
    n = len(ordered)
    if n == 0:
        return Latency(n=0)
    # In integers: 0.95 * n in floating point can land just above a whole rank.
    p50, p95, p99 = (float(ordered[-(-percentile * n // 100) - 1]) for percentile in PERCENTILES)
    intervals = {}
    for percentile in PERCENTILES:
        below, above = _tail_rank(n, percentile), _tail_rank(n, 100 - percentile)
        intervals[f"p{percentile}"] = (
            float(ordered[below - 1]) if below else None,
            float(ordered[-above]) if above else None,
        )
    spread = max(_MAD_TO_SIGMA * float(np.median(np.abs(ordered - p50))), 0.02 * p50)
    return Latency(
        n=n,
        min=float(ordered[0]),
        mean=float(ordered.mean()),
        max=float(ordered[-1]),
        p50=p50,
        p95=p95,
        p99=p99,
        stdev=float(ordered.std(ddof=1)) if n > 1 else None,
        intervals=intervals,
        outliers=int(np.count_nonzero(np.abs(ordered - p50) > _OUTLIER_DEVIATIONS * spread)),
        source=source,
    )


def _tail_rank(n: int, tail_percent: int) -> int:
    """The most samples t such that a tail of this share holds t or fewer with a chance of RISK at most.

    The t-th sample from that end bounds the percentile; 0 means that none does.
    """
    # The binomial's terms, each from the one before. SciPy has this, and takes longer to import than a short run.
    share = tail_percent / 100
    lowest = max(int(n * share - 12 * math.sqrt(n * share * (1 - share))) - 1, 0)  # below it they add nothing
    counts = np.arange(lowest + 1, int(n * share) + 1)
    log_ways = math.lgamma(n + 1) - math.lgamma(lowest + 1) - math.lgamma(n - lowest + 1)
    first = log_ways + lowest * math.log(share) + (n - lowest) * math.log1p(-share)
    logs = np.cumsum(np.concatenate([[first], np.log((n - counts + 1) / counts * share / (1 - share))]))
    return max(lowest + int(np.count_nonzero(np.cumsum(np.exp(logs)) <= RISK)) - 1, 0)


@functools.cache
def samples_needed(percentile: int) -> int:
    """The fewest that bound a percentile from above: 11, 130 and 662."""
    tail = 1 - percentile / 100
    return next(n for n in itertools.count(2) if (1 - tail) ** n + n * tail * (1 - tail) ** (n - 1) <= RISK)


def per_item(latency: Latency, batch: int) -> Latency:
    times = {name: getattr(latency, name) for name in ("min", "mean", "max", "p50", "p95", "p99", "stdev")}
    divided: dict[str, Any] = {
        name: time_ms / batch for name, time_ms in times.items() if time_ms is not None
    }
    return Latency(n=latency.n, source=latency.source, **divided)


def sample_findings(latency: Latency) -> list[Finding]:
    findings, n = [], latency.n
    needs = {f"p{p}": samples_needed(p) for p in PERCENTILES if getattr(latency, f"p{p}") is not None}
    if n and (short := {name: needed for name, needed in needs.items() if n < needed}):
        listed = ", ".join(f"{name.upper()} needs {needed}" for name, needed in short.items())
        findings.append(
            finding("few-samples", f"Too few samples ({n}) for an upper bound: {listed}.", n=n, needed=short)
        )
    if latency.outliers:
        message = f"{latency.outliers} of {n} samples lie far from the median."
        findings.append(finding("outliers", message, count=latency.outliers))
    return findings


def is_steady(times: Sequence[float]) -> bool:
    """Whether the last two stretches of a warm-up agree, within 2% or within their own noise."""
    size = max(len(times) // 4, 5)
    older, newer = np.asarray(times[-2 * size : -size]), np.asarray(times[-size:])
    if len(older) < size:
        return False
    level = float(np.median(newer))
    sigma = _MAD_TO_SIGMA * float(np.median(np.abs(newer - level)))
    two_standard_errors = 2 * 1.253 * sigma * (2 / size) ** 0.5
    return bool(abs(float(np.median(older)) - level) <= max(0.02 * level, two_standard_errors))
