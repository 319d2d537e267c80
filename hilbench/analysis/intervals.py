"""How well a percentile is known: the one estimator behind a run's intervals and a comparison's.

Independent calls have MLPerf's bounds from order statistics. Dependent ones are worth fewer, and have wider ones.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from hilbench.analysis.dependence import (
    DesignEffect,
    autocorrelation,
    comes_in_bursts,
    design_effect,
    shows_dependence,
)
from hilbench.results.telemetry import Mask, Values

Interval = tuple[float | None, float | None]  # None is an open end

RISK = 0.01  # on each side, as in MLPerf's early stopping
TICK_MS = 1e-6  # stands in for a time of zero, which has no logarithm
MAD_TO_SIGMA = 1.4826

_FEW_ROUNDS = 16
_AMPLE = 4  # times the samples that independent calls need

# A run that met few slow stretches by luck has too low a tail and too small a variance at once.
# So a tail's upper end gets more room, by as much as it took to cover in simulation.
_UNSEEN_TAIL_SAMPLES = 2
_UPWARD_WEIGHT_OF_SPREAD = 3

_NORMAL = NormalDist()
_Z = _NORMAL.inv_cdf(1 - RISK)


@dataclass(frozen=True)
class Uncertainty:
    """Of one percentile. A comparison takes the variance of its logarithm, which has `degrees` of freedom."""

    value: float
    interval: Interval
    if_independent: Interval
    effective_n: int
    log_variance: float
    degrees: int


class TimeSeries:
    """The times of one or more calls, in order of time. `round_sizes` counts those of each launch."""

    def __init__(self, times_ms: Values, round_sizes: Sequence[int] = ()) -> None:
        self.ordered = np.sort(times_ms)
        self._times_ms, self._n = times_ms, len(times_ms)
        self._round_sizes = [size for size in round_sizes if size]
        # Ranks, so that no outlier weighs more than any other slow call.
        deciles = np.zeros(self._n, np.int8)
        for percentile in range(10, 100, 10):
            deciles += times_ms > self.percentile(percentile)
        self.is_dependent = shows_dependence(deciles, self._round_sizes) or any(
            comes_in_bursts(self._is_slower(tail)) for tail in (95, 99)
        )
        self._autocorrelation = max(autocorrelation(deciles), 0.0)
        self._of_median = design_effect(self._is_slower(50), self._round_sizes)
        distances = np.abs(self.ordered - self.percentile(50))
        self.deviation_ms = MAD_TO_SIGMA * float(np.median(distances, overwrite_input=True))

    def percentile(self, percentile: int) -> float:
        # In integers: 0.95 * n in floating point can land just above a whole rank.
        return float(self.ordered[-(-percentile * self._n // 100) - 1])

    def uncertainty(self, percentile: int) -> Uncertainty:
        independent, effect = self._order_statistics(percentile), self._of_median
        if percentile != 50:
            effect = design_effect(self._is_slower(percentile), self._round_sizes)
        low, high = self._by_rank(percentile, effect, _Z)
        error, source = max(
            ((floored_log(high) - floored_log(low)) / (2 * _Z), effect),
            (self._error_of_level(percentile), self._of_median),
            key=lambda pair: pair[0] * pair[1].t,
        )
        return Uncertainty(
            value=self.percentile(percentile),
            interval=self._widened(percentile, independent, effect) if self.is_dependent else independent,
            if_independent=independent,
            effective_n=max(int(self._n / effect.ratio), 1) if self.is_dependent else self._n,
            log_variance=error**2,
            degrees=source.degrees,
        )

    def _widened(self, percentile: int, independent: Interval, effect: DesignEffect) -> Interval:
        value, t = self.percentile(percentile), self._of_median.t
        ends = [
            *(end for end in independent if end is not None),
            *self._by_rank(percentile, effect, effect.t, _UNSEEN_TAIL_SAMPLES if percentile > 50 else 0),
            value / math.exp(t * self._error_of_median),
            value * math.exp(t * self._error_of_level(percentile, _UPWARD_WEIGHT_OF_SPREAD)),
        ]
        # Rounds are bounded by their own spread, about which longer ones would tell no more.
        has_enough = len(self._round_sizes) > 1 or self._n >= ample_samples(percentile)
        is_bounded = has_enough or self._n / effect.ratio >= samples_needed(percentile)
        return (
            None if independent[0] is None else min(ends),
            None if independent[1] is None or not is_bounded else max(ends),
        )

    def _is_slower(self, percentile: int) -> Mask:
        """Than the percentile. With a coarse timer none may be, and those that equal it count instead."""
        value = self.percentile(percentile)
        return self._times_ms > value if value < self.ordered[-1] else self._times_ms >= value

    def _order_statistics(self, percentile: int) -> Interval:
        below, above = _tail_rank(self._n, percentile), _tail_rank(self._n, 100 - percentile)
        low = float(self.ordered[below - 1]) if below else None
        high = float(self.ordered[-above]) if above else None
        return low, high

    def _by_rank(
        self, percentile: int, effect: DesignEffect, errors: float, unseen: int = 0
    ) -> tuple[float, float]:
        """The samples that lie so many standard errors of the percentile's rank below and above it."""
        share, effective_n, last = percentile / 100, self._n / effect.ratio, self._n - 1
        low = _wilson_bound(share, effective_n, -errors)
        high = _wilson_bound(min(share + unseen / effective_n, 1), effective_n, errors)
        return float(self.ordered[math.floor(low * last)]), float(self.ordered[math.ceil(high * last)])

    def _error_of_level(self, percentile: int, weight_of_spread: float = 1) -> float:
        """The standard error, in logarithms, that a wandering level gives any percentile.

        Ranks cannot reach a launch or a stretch slower than all that were seen. This can, by taking levels to be
        normal. A tail has the median's error, and that of the spread, for as much of it as neighbours share.
        """
        of_spread = self._autocorrelation * _NORMAL.inv_cdf(percentile / 100) ** 2 / 2
        return self._error_of_median * math.sqrt(1 + weight_of_spread * of_spread)

    @functools.cached_property
    def _error_of_median(self) -> float:
        spread = math.log1p(self.deviation_ms / max(self.percentile(50), TICK_MS))
        error = spread * math.sqrt(math.pi / 2 * self._of_median.ratio / self._n)
        if not 1 < len(self._round_sizes) <= _FEW_ROUNDS:
            return error
        # Among few rounds, a robust deviation sees only those that happen to agree.
        rounds = np.split(self._times_ms, np.cumsum(self._round_sizes)[:-1])
        levels = np.array([floored_log(float(np.median(each))) for each in rounds])
        shares = np.array(self._round_sizes) / self._n
        return max(error, math.sqrt(np.sum((shares * (levels - shares @ levels)) ** 2 / (1 - shares))))


@functools.cache
def samples_needed(percentile: int) -> int:
    """The fewest independent ones that bound a percentile from above: 11, 130 and 662."""
    tail = 1 - percentile / 100
    return next(n for n in itertools.count(2) if (1 - tail) ** n + n * tail * (1 - tail) ** (n - 1) <= RISK)


def ample_samples(percentile: int) -> int:
    """So many bound it however they depend on each other. Under drift, the effective number would never do."""
    return _AMPLE * samples_needed(percentile)


def _wilson_bound(share: float, n: float, errors: float) -> float:
    pull = errors**2 / n
    margin = math.copysign(math.sqrt(pull * share * (1 - share) + pull**2 / 4), errors)
    return min(max((share + pull / 2 + margin) / (1 + pull), 0.0), 1.0)


def floored_log(time_ms: float) -> float:
    return math.log(max(time_ms, TICK_MS))


@functools.lru_cache(256)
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
