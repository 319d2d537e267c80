"""The search alone, on made-up spaces of 200 settings whose calls have 5% noise, AR(1) with coefficient 0.5."""

import argparse
import math
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from hilbench.tuning.search import SWEEP_CALLS, SWEEP_WARMUP, Search, Trial
from hilbench.tuning.trials import TRIAL_WARMUP

NOISE, MEMORY = 0.05, 0.5
GRID = [{"x": x, "y": y} for y in range(10) for x in range(20)]


def smooth(random):
    """A bowl over 20 by 10 settings, with its bottom anywhere. Its far corner is two to three times as slow."""
    x, y = np.meshgrid(np.linspace(0, 1, 20), np.linspace(0, 1, 10))
    return (0.01 * (1 + (x - random.random()) ** 2 + (y - random.random()) ** 2)).ravel()


def rugged(random):
    """The bowl, with each setting up to 50% slower whatever its neighbours are."""
    return smooth(random) * random.uniform(1, 1.5, 200)


def needle(random):
    """Harder than the bar asks: one setting is 5% faster than a crowd of 199 equals."""
    return 0.01 * np.where(np.arange(200) == random.integers(200), 1, 1.05)


def valleys(random):
    """Two bowls, of which the narrow one is 10% deeper."""
    wide, narrow = smooth(random), smooth(random)
    return np.minimum(1.1 * wide, 0.01 + 8 * (narrow - 0.01))


def sawtooth(random):
    """Nearly flat: a bowl a tenth as deep, under teeth of 8% such as a warp's width gives."""
    return (0.009 + 0.1 * smooth(random)) * (1 + 0.08 * ((np.arange(200) + random.integers(8)) % 8) / 7)


def patternless(random):
    """No setting says anything of another, so all must be tried."""
    return 0.01 * np.exp(random.normal(0, 0.2, 200))


@dataclass
class Device:
    """Each launch costs `launch_calls` calls' time before its warm-up."""

    times_s: np.ndarray
    random: np.random.Generator
    launch_calls: float = 2.0
    clock_s: float = 0.0

    def measure(self, index, calls):
        warmup, calls = (TRIAL_WARMUP, calls) if calls else (SWEEP_WARMUP, SWEEP_CALLS)
        shocks = self.random.normal(0, NOISE * math.sqrt(1 - MEMORY**2), 20 + warmup + calls)
        times_s = self.times_s[index] * np.exp(lfilter([1], [1, -MEMORY], shocks)[20:])
        timed_s, spent_s = times_s[warmup:], times_s.sum() + self.launch_calls * self.times_s[index]
        self.clock_s += spent_s
        p50_s = np.percentile(timed_s, 50, method="inverted_cdf")
        return Trial(p50_s, calls, timed_s.mean(), spent_s, warmup, timed_s.std(ddof=1) / timed_s.mean())


def attempt(space, seed, launch_calls=2.0):
    """How much slower than the best the winner is, and the share of a sweep's time that finding it took."""
    random = np.random.default_rng(seed)
    device, search = Device(space(random), random, launch_calls), Search(GRID, seed=seed)
    search.run(device.measure)
    sweep_s = device.times_s.sum() * (launch_calls + SWEEP_WARMUP + SWEEP_CALLS)
    return device.times_s[search.winner.index] / device.times_s.min() - 1, device.clock_s / sweep_s


def report(name, outcomes):
    losses, shares = np.transpose(outcomes)
    print(
        f"{name}: within 2% in {np.sum(losses <= 0.02)} of {len(losses)} seeds (bar: 95 of 100); "
        f"time {shares.mean():.1%} of a sweep, at most {shares.max():.1%} (bar: 25%)",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--launch-calls", type=float, default=2.0, help="what a launch costs, in calls")
    options = parser.parse_args()
    for space in (smooth, rugged, valleys, sawtooth, patternless, needle):
        report(space.__name__, [attempt(space, seed, options.launch_calls) for seed in range(options.seeds)])
