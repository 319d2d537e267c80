"""How often `compare` raises a false alarm, and how often it catches a 3% slowdown.

Usage: python benchmarks/compare_power.py [PAIRS]
"""

import sys
import time

import numpy as np
from scipy.signal import lfilter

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
    met = []
    for draw in (one_launch, ten_rounds):
        wall, cpu = time.perf_counter(), time.process_time()
        shares = rates(draw, pairs)
        print(
            f"{draw.__name__}, {pairs} pairs: {time.perf_counter() - wall:.0f} s, {time.process_time() - cpu:.0f} s CPU"
        )
        for what, share in zip(
            ("equal: P50", "equal: case", "3% slower: P50", "3% slower: case"), shares, strict=True
        ):
            is_equal = what.startswith("equal")
            met.append(share <= 0.05 if is_equal else share >= 0.90)
            bar = "called different, at most 5%" if is_equal else "called worse, at least 90%"
            print(f"  {what:16}{share:7.1%}  {bar}: {'met' if met[-1] else 'MISSED'}")
    return not all(met)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 2000))
