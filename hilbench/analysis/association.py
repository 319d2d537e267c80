"""Whether a trait is more common among slow calls than chance would make it."""

import math

import numpy as np

from hilbench.results.telemetry import Mask, Values

_UNDERESTIMATE = 2  # a series only a few times as long as its memory looks less correlated than it is


def chance_of(is_slow: Mask, has_trait: Mask) -> float:
    """Fisher's one-sided exact test, on as many calls as are in effect independent. They are in the order of time."""
    if has_trait.all() or not has_trait.any():
        return 1.0
    # What the trait accounts for is taken out, or a lasting slowdown that it fits would count as one call.
    unexplained = is_slow - np.where(has_trait, is_slow[has_trait].mean(), is_slow[~has_trait].mean())
    inflation = _variance_inflation(unexplained, has_trait - has_trait.mean())
    both, slow_only, trait_only, neither = (
        np.count_nonzero(slow & trait) / inflation
        for slow in (is_slow, ~is_slow)
        for trait in (has_trait, ~has_trait)
    )
    return _fisher(int(both), round(slow_only), round(trait_only), int(neither))


def _variance_inflation(one: Values, other: Values) -> float:
    """Bartlett's formula for the correlation of two series, up to the lag at which either has faded."""
    if not one.any():
        return 1.0
    of_one, of_other = _autocorrelation(one), _autocorrelation(other)
    lasts = np.logical_and.accumulate((of_one > 0) & (of_other > 0))
    return 1 + 2 * _UNDERESTIMATE * float((of_one * of_other)[lasts].sum())


def _autocorrelation(centred: Values) -> Values:
    """From lag 1."""
    size = 1 << (2 * len(centred)).bit_length()
    covariance = np.fft.irfft(np.abs(np.fft.rfft(centred, size)) ** 2)[: len(centred)]
    return np.asarray(covariance[1:] / covariance[0])


def _fisher(both: int, slow_only: int, trait_only: int, neither: int) -> float:
    """SciPy has this, and takes longer to import than a short run."""
    slow, typical, with_trait = both + slow_only, trait_only + neither, both + trait_only
    tables = _log_ways(slow + typical, with_trait)
    chances = (
        math.exp(_log_ways(slow, count) + _log_ways(typical, with_trait - count) - tables)
        for count in range(both, min(slow, with_trait) + 1)
    )
    return min(sum(chances), 1.0)


def _log_ways(among: int, chosen: int) -> float:
    return math.lgamma(among + 1) - math.lgamma(chosen + 1) - math.lgamma(among - chosen + 1)
