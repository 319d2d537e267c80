"""How well one side's percentiles are known.

Calls that follow each other are alike, and so are the calls of one launch. So whole rounds are resampled,
or, where there are too few, whole blocks of consecutive calls.
"""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from hilbench.analysis.stats import PERCENTILES, samples_needed, summarize
from hilbench.results.figures import LATENCY, by_stream, figure_named, metrics_of
from hilbench.results.folder import Run
from hilbench.results.records import CaseResult, Latency
from hilbench.results.samples import Integers, Samples, read_samples
from hilbench.results.telemetry import Values

Method = Literal["rounds", "blocks", "launches", "summary"]

MIN_ROUNDS = 3
RESAMPLES = 400
REPETITIONS = 5  # behind a mean and its deviation, where a log does not say: llama-bench's default
TICK_MS = 1e-6  # stands in for a time of zero, which has no logarithm

_BLOCK_CALLS, _MIN_BLOCKS, _MAX_BLOCKS = 64, 8, 20
_MAX_LEVELS = 20_000


@dataclass(frozen=True)
class Estimate:
    """`bounds` would hold if the calls were independent; None is no bound."""

    value: float
    bounds: tuple[float | None, float | None]
    log_variance: float = 0.0
    groups: int = 0


@dataclass(frozen=True)
class Side:
    """One stream of one case. `estimates` is by the figure's name, for those that are known."""

    method: Method
    n: int | None
    estimates: Mapping[str, Estimate]

    @property
    def is_bounded(self) -> bool:
        """Whether there were calls enough to bound any figure of its latency."""
        return any(None not in self.estimates[f.name].bounds for f in LATENCY if f.name in self.estimates)


def read_sides(run: Run, case: CaseResult) -> dict[str | None, Side]:
    """By the stream's name, which is None in a case with one workload."""
    samples = read_samples(run, case)
    return {name: side_of(own, samples.measured(at)) for at, (name, own) in enumerate(by_stream(case))}


def side_of(stream: CaseResult, samples: Samples | None = None) -> Side:
    """Without its samples it has the same values, at once, and wider bounds."""
    latency = stream.latency_ms
    side = from_samples(samples.latency_ms, samples.round, latency) if samples else from_summary(latency)
    return replace(side, estimates={**side.estimates, **dict(_from_deviations(stream))})


def _from_deviations(case: CaseResult) -> Iterator[tuple[str, Estimate]]:
    """A runtime's own figures that come as a mean and its standard deviation."""
    count = case.latency_ms.n or REPETITIONS
    for figure in metrics_of([case]):
        mean, stdev = figure.of(case), figure_named(figure.stdev).of(case) if figure.stdev else None
        if mean and stdev is not None and count > 1:
            yield figure.name, Estimate(mean, (mean, mean), (stdev / mean) ** 2 / count, count)
        elif mean and figure.stdev:
            yield figure.name, Estimate(mean, (None, None))


def from_samples(times_ms: Values, rounds: Integers, stored: Latency | None = None) -> Side:
    """`stored` is their summary, where a case has it already."""
    n = len(times_ms)
    latency = stored if stored and stored.n == n and stored.intervals else summarize(times_ms)
    numbers = np.unique(rounds)
    method: Method = "rounds"
    if len(numbers) >= MIN_ROUNDS:
        group_of = np.searchsorted(numbers, rounds)
    else:
        method = "launches" if latency.source == "launches" else "blocks"
        group_of = np.arange(n) * min(max(n // _BLOCK_CALLS, _MIN_BLOCKS), _MAX_BLOCKS, n) // n
    groups = int(group_of.max()) + 1
    # The bootstrap of few groups falls short of their variance by this factor.
    variances = _resampled_logs(times_ms, group_of, groups).var(axis=1) * groups / max(groups - 1, 1)
    # A tail lies in the slowest groups, which most resamples include, so it looks steadier than it is.
    variances = np.maximum(variances, variances[0])
    estimates = {
        f"p{p}": Estimate(getattr(latency, f"p{p}"), latency.intervals[f"p{p}"], float(variance), groups)
        for p, variance in zip(PERCENTILES, variances, strict=True)
    }
    return Side(method, n, {**from_summary(latency).estimates, **estimates})


def from_summary(latency: Latency) -> Side:
    """Without samples, all that is known of a figure is that it lies between the extremes."""
    estimates = {}
    for name, percentile in {"mean": 50, **{f"p{p}": p for p in PERCENTILES}}.items():
        if (value := getattr(latency, name)) is not None:
            enough = (latency.n or 0) >= samples_needed(percentile)
            estimates[name] = Estimate(value, (latency.min, latency.max) if enough else (None, None))
    return Side("summary", latency.n, estimates)


def _resampled_logs(times_ms: Values, group_of: Integers, groups: int) -> Values:
    """The logarithm of each percentile (rows) in each resample (columns).

    No resample is built: it is a weight for each group, and its percentile is found by bisection.
    """
    ordered = np.sort(times_ms)
    levels = ordered[np.linspace(0, len(ordered) - 1, min(len(ordered), _MAX_LEVELS)).astype(int)]
    cells = np.searchsorted(levels, times_ms) * groups + group_of
    up_to = np.bincount(cells, minlength=len(levels) * groups).reshape(-1, groups).cumsum(axis=0)
    weights = _weights(groups)
    ranks = -(-np.outer(PERCENTILES, weights @ up_to[-1]) // 100)
    low, high = np.zeros_like(ranks), np.full_like(ranks, len(levels) - 1)
    while (low < high).any():
        middle = (low + high) // 2
        reached = np.einsum("prg,rg->pr", up_to[middle], weights) >= ranks
        low, high = np.where(reached, low, middle + 1), np.where(reached, middle, high)
    logs: Values = np.log(np.maximum(levels[low], TICK_MS))
    return logs


@functools.lru_cache(16)
def _weights(groups: int) -> Integers:
    """How often each resample (rows) draws each group (columns)."""
    return np.random.default_rng(0).multinomial(groups, np.full(groups, 1 / groups), RESAMPLES)
