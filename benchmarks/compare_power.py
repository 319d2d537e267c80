"""How often `compare` raises a false alarm, and how often it catches a 3% slowdown.

Usage: python -m benchmarks.compare_power [PAIRS]
"""

import sys

import numpy as np
from scipy.signal import lfilter

from benchmarks.bars import missed, report
from hilbench.comparison.change import changes, overall
from hilbench.comparison.estimates import from_samples

SAMPLES, NOISE, MIN_EFFECT_PCT, SLOWDOWN = 1000, 0.05, 1.0, 1.03


def correlated_noise(rng, rho, shape):
    """AR(1) along the last axis, with a standard deviation of NOISE from its first value on."""
    shocks = rng.normal(0, NOISE, shape)
    shocks[..., 1:] *= np.sqrt(1 - rho**2)
    return lfilter([1], [1, -rho], shocks)


def one_launch(rng):
    return correlated_noise(rng, 0.8, SAMPLES) + np.linspace(0, 0.02, SAMPLES), np.ones(SAMPLES, int)


def ten_rounds(rng):
    logs = correlated_noise(rng, 0.5, (10, SAMPLES // 10)) + rng.normal(0, 0.01, (10, 1))
    return logs.ravel(), np.repeat(np.arange(10), SAMPLES // 10)


def rates(draw, pairs, seed=1):
    """Shares of the pairs: equal ones called different, and slower ones called worse; by P50 and as a case."""
    rng = np.random.default_rng(seed)

    def side(factor):
        logs, rounds = draw(rng)
        return from_samples(10 * factor * np.exp(logs), rounds)

    outcomes = []
    for _ in range(pairs):
        baseline = side(1)
        equal, slower = (changes(baseline, side(factor), MIN_EFFECT_PCT) for factor in (1, SLOWDOWN))
        alarms = [verdict in ("better", "worse") for verdict in (equal["p50"].verdict, overall(equal))]
        outcomes.append([*alarms, slower["p50"].verdict == "worse", overall(slower) == "worse"])
    return np.mean(outcomes, axis=0)


def main(pairs):
    for draw in (one_launch, ten_rounds):
        alarms, caught = rates(draw, pairs).reshape(2, 2)
        for judge, alarm, catch in zip(("P50", "the case"), alarms, caught, strict=True):
            what = f"{draw.__name__}, {pairs} pairs, by {judge}"
            report(f"{what}, equal but called different", f"{alarm:.1%}", "at most 5%", alarm <= 0.05)
            report(f"{what}, 3% slower and caught", f"{catch:.1%}", "at least 90%", catch >= 0.90)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2000)
    sys.exit(bool(missed))
