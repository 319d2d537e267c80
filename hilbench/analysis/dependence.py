"""How alike neighbouring calls are, and the calls of one round, and what that does to the variance of a mean."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hilbench.results.telemetry import Values

Scores = NDArray[Any]  # a small whole number, or a truth, for each call in order of time

_BLOCKS = 256
_FEWEST_WAVES, _MOST_WAVES = 4, 16
_MEMORIES_PER_WAVE = 3
_FEWEST_DEGREES = 2

# Each test takes independent calls for dependent ones about once in 500 times.
_FALSE_ALARM, _FALSE_ALARM_Z = 0.002, 2.878

# Student's t at 99% by its degrees of freedom. SciPy has it, and takes longer to import than a short run.
_T = {math.inf: 2.326, 30: 2.457, 15: 2.602, 10: 2.764, 7: 2.998, 5: 3.365, 4: 3.747, 3: 4.541, 2: 6.965}


@dataclass(frozen=True)
class DesignEffect:
    """The variance of a mean, over what it would be with independent calls."""

    ratio: float
    degrees: int

    @property
    def t(self) -> float:
        """The standard errors that make a one-sided bound of 99%."""
        return _students_t(self.degrees)

    @property
    def is_significant(self) -> bool:
        """A chi-squared test, in Wilson and Hilferty's approximation."""
        variance = 2 / (9 * self.degrees)
        return math.cbrt(self.ratio) > 1 - variance + _FALSE_ALARM_Z * math.sqrt(variance)


def design_effect(scores: Scores, round_sizes: Sequence[int]) -> DesignEffect:
    """Over time or between rounds, whichever gives the wider interval. It is at least 1."""
    effects = [DesignEffect(max(each.ratio, 1.0), each.degrees) for each in _effects(scores, round_sizes)]
    return max(effects, key=lambda each: each.ratio * each.t**2)


def shows_dependence(scores: Scores, round_sizes: Sequence[int]) -> bool:
    """Whether neighbours, stretches of time or rounds are more alike than chance makes them."""
    return autocorrelation(scores) * math.sqrt(len(scores)) > _FALSE_ALARM_Z or any(
        effect.is_significant for effect in _effects(scores, round_sizes)
    )


def comes_in_bursts(is_slow: NDArray[np.bool_]) -> bool:
    """Whether slow calls follow each other more often than chance makes them. They are rare, so it is Poisson's."""
    slow, pairs = int(np.count_nonzero(is_slow)), int(np.count_nonzero(is_slow[1:] & is_slow[:-1]))
    expected = slow * (slow - 1) / len(is_slow)
    if pairs <= expected:
        return False
    chance_of_as_many = math.exp(pairs * math.log(expected) - expected - math.lgamma(pairs + 1))
    # The chances of more fall at least as fast as a geometric series.
    return chance_of_as_many / (1 - expected / (pairs + 1)) < _FALSE_ALARM


def autocorrelation(scores: Scores) -> float:
    """Between each call and the next."""
    variance, steps = _variance(scores), np.subtract(scores[1:], scores[:-1], dtype=np.int8)
    return 1 - _mean_square(steps) / (2 * variance) if variance else 0.0


@functools.cache
def _students_t(degrees: int) -> float:
    return float(np.interp(1 / degrees, [1 / listed for listed in _T], list(_T.values())))


def _effects(scores: Scores, round_sizes: Sequence[int]) -> list[DesignEffect]:
    if not (variance := _variance(scores)):
        return [DesignEffect(1.0, _MOST_WAVES)]
    between_rounds = [_between_rounds(scores, variance, round_sizes)] if len(round_sizes) > 1 else []
    return [_over_time(scores, variance, len(round_sizes)), *between_rounds]


def _over_time(scores: Scores, variance: float, rounds: int) -> DesignEffect:
    """The mean power of the slowest cosine waves, each of which varies as the mean itself does.

    That holds for waves much longer than the calls' memory, so the longer that is, the fewer waves count.
    """
    n = len(scores)
    blocks = min(n, _BLOCKS)
    sums = _centred_sums(scores, np.arange(blocks + 1) * n // blocks)
    powers = (_waves(blocks) @ sums) ** 2 / (n * variance)
    counts = np.arange(1, len(powers) + 1)
    ratios = np.cumsum(powers) / counts
    # The excess is the sum of all correlations, so over the first of them it is how many calls they last.
    memories = (ratios - 1) / max(autocorrelation(scores), n**-0.5)
    are_slow_enough = (counts * _MEMORIES_PER_WAVE * memories <= n) | (
        counts <= max(_FEWEST_WAVES, rounds - 1)
    )
    waves = int(counts[are_slow_enough][-1])
    return DesignEffect(float(ratios[waves - 1]), max(waves, _FEWEST_DEGREES))


def _between_rounds(scores: Scores, variance: float, round_sizes: Sequence[int]) -> DesignEffect:
    """The cluster-robust variance. A long round pulls the mean towards itself, and leaves fewer degrees."""
    n, sizes = len(scores), np.asarray(round_sizes)
    sums, shares = _centred_sums(scores, np.cumsum([0, *round_sizes])), sizes / n
    ratio = float(np.sum(sums**2 / (1 - shares))) / (n * variance)
    return DesignEffect(ratio, max(round(1 / float(shares @ shares)) - 1, _FEWEST_DEGREES))


def _centred_sums(scores: Scores, edges: NDArray[np.int64]) -> Values:
    sums = np.add.reduceat(scores, edges[:-1], dtype=np.int32)
    centred: Values = sums - (edges[1:] - edges[:-1]) * (sums.sum() / len(scores))
    return centred


@functools.lru_cache(8)
def _waves(blocks: int) -> Values:
    halves = np.arange(1, min(_MOST_WAVES, blocks - 1) + 1)
    waves: Values = math.sqrt(2) * np.cos(np.pi * np.outer(halves, np.arange(blocks) + 0.5) / blocks)
    return waves


def _variance(scores: Scores) -> float:
    if scores.dtype == bool:  # counting is several times quicker than summing
        share = int(np.count_nonzero(scores)) / len(scores)
        return share * (1 - share)
    return _mean_square(scores) - (int(scores.sum()) / len(scores)) ** 2


def _mean_square(scores: Scores) -> float:
    return int((scores * scores).sum()) / len(scores)
