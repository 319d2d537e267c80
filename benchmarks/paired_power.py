"""How often `ab` and the gate decide rightly on a simulated device, and what that costs in device time.

The launches are simulated. Their length and order, the stopping rule and the verdicts are hilbench's own.
Usage: python -m benchmarks.paired_power [TRIALS]
"""

import math
import sys
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from scipy.signal import lfilter

from benchmarks.bars import missed, report
from hilbench.comparison.change import MIN_EFFECT_PCT, changes, overall
from hilbench.comparison.estimates import from_samples
from hilbench.comparison.gate import BUDGET_S
from hilbench.comparison.paired import figures_by_round, pairs_of, round_figures
from hilbench.comparison.undecided import remedy
from hilbench.comparison.variants import PairedTest
from hilbench.measure.pairing import calls_per_launch, is_time_to_look, order_in_pair
from hilbench.results.records import CaseResult, DeviceRecord, Latency
from hilbench.scenario.load import GATE_ROUNDS

CALL_S, START_S = 0.01, 0.5
PILOTS_S = 8.0  # of both sides, with their search for a warm-up and their output check
SLOWDOWN = 1.05
SEED = 20_000
MOST_CALLS = 200  # of a long round, evenly spaced; more would add nothing beside the drift
MULTIPLES = (1, 2, 3, 6, 12, 24)  # of the device time of `ab`, in which separate runs are tried

_CASE = CaseResult(id="case", name="simulated", device=DeviceRecord(address="simulated"), status="valid")


@dataclass(frozen=True)
class Noise:
    """In the logarithm of the latency. `drift` is from its lowest to its highest."""

    shape: str = "wave"
    drift: float = 0.15
    period_s: float = 120.0
    between: float = 0.01
    within: float = 0.05
    memory: float = 0.0  # AR(1) from call to call
    disturbed: float = 0.0  # the share of launches that are much slower


ASKED = {
    "a wave of 15% in 2 min": Noise(),
    "heating by 15%": Noise("heating"),
    "a wandering of 15%": Noise("wandering"),
}
HARDER = {
    "a wave of 30% in 1 min": Noise(drift=0.3, period_s=60),
    "AR(1) 0.8 and 3% between launches": Noise(memory=0.8, between=0.03),
    "one launch in ten disturbed": Noise(disturbed=0.1),
}


class Phone:
    def __init__(self, noise, seed):
        self.noise, self.rng, self.now_s = noise, np.random.default_rng([SEED, seed]), 0.0
        self._phases = self.rng.uniform(0, 2 * math.pi, 12)
        self._periods_s = noise.period_s * 2 ** self.rng.uniform(-1, 3, 12)

    def drift(self, at_s):
        noise = self.noise
        if noise.shape == "heating":
            return -noise.drift * np.exp(-at_s / (noise.period_s / 2))
        if noise.shape == "wave":
            return noise.drift / 2 * np.sin(2 * math.pi * at_s / noise.period_s + self._phases[0])
        # Waves of one to sixteen minutes, whose sum stays within the drift for 95% of the time.
        waves = np.sin(2 * math.pi * at_s[:, None] / self._periods_s + self._phases)
        return noise.drift / 4 * waves.sum(axis=1) / math.sqrt(6)

    def launch(self, factor, calls):
        noise, rng, count = self.noise, self.rng, min(calls, MOST_CALLS)
        at_s = self.now_s + START_S + np.linspace(0, calls * CALL_S, count)
        self.now_s = at_s[-1]
        shocks = rng.normal(0, noise.within, count)
        shocks[1:] *= math.sqrt(1 - noise.memory**2)
        level = rng.normal(0, noise.between) + (rng.random() < noise.disturbed) * rng.exponential(0.3)
        logs = self.drift(at_s) + level + lfilter([1], [1, -noise.memory], shocks)
        return 1e3 * CALL_S * factor * np.exp(logs)

    def rounds(self, factor, count, calls):
        return [self.launch(factor, calls) for _ in range(count)]


def figures(times_ms):
    p50, p95, p99 = np.sort(times_ms)[-(-np.array([50, 95, 99]) * len(times_ms) // 100) - 1]
    latency = Latency(n=len(times_ms), mean=times_ms.mean(), p50=p50, p95=p95, p99=p99)
    return round_figures(_CASE.model_copy(update={"latency_ms": latency}))


def ab(noise, factor, seed, among=1):
    """The verdict, and the seconds that it took."""
    phone, test, sides = Phone(noise, seed), PairedTest(among=among), ([], [])
    phone.now_s = PILOTS_S
    while True:
        for at in order_in_pair(str(seed), len(sides[0])):
            sides[at].append(figures(phone.launch((1, factor)[at], calls_per_launch(CALL_S))))
        is_spent = phone.now_s >= PILOTS_S + BUDGET_S
        if is_spent or is_time_to_look(len(sides[0])):
            row = test.judge(_CASE, _CASE, pairs_of(*map(figures_by_round, sides)))
            if is_spent or not test.wants_more(row):
                return row.verdict, phone.now_s


def side(rounds):
    return from_samples(np.concatenate(rounds), np.repeat(np.arange(len(rounds)), len(rounds[0])))


def separately(noise, factor, seed, seconds):
    """Two runs in a gate's rounds, one after the other, that together take so long."""
    phone, calls = Phone(noise, seed), round((seconds / 2 / GATE_ROUNDS - START_S) / CALL_S)
    old, new = (side(phone.rounds(each, GATE_ROUNDS, calls)) for each in (1, factor))
    return overall(changes(old, new, MIN_EFFECT_PCT))


def gate(noise, factor, seed, baseline_rounds):
    """The verdict after the planned rounds, and at the end."""
    phone, calls = Phone(noise, seed), 67
    old, planned = side(phone.rounds(1, baseline_rounds, calls)), phone.rounds(factor, GATE_ROUNDS, calls)
    found = changes(old, new := side(planned), MIN_EFFECT_PCT)
    if overall(found) != "not-enough-data":
        return overall(found), overall(found)
    wanted = remedy(found, (old, new), (baseline_rounds, GATE_ROUNDS), MIN_EFFECT_PCT, 1).worthwhile_rounds
    added = min(wanted - GATE_ROUNDS, math.ceil(BUDGET_S / (START_S + calls * CALL_S)))
    return overall(found), overall(
        changes(old, side(planned + phone.rounds(factor, added, calls)), MIN_EFFECT_PCT)
    )


def shares(equal, slower):
    """Of equals called different, of equals passed, and of slowdowns caught."""
    equal, slower = Counter(equal), Counter(slower)
    different = equal["better"] + equal["worse"]
    return different / equal.total(), equal["no-change"] / equal.total(), slower["worse"] / slower.total()


def is_good(different, passed, caught):
    return different <= 0.05 and passed >= 0.9 and caught >= 0.9


def ab_rates(noise, trials):
    """The three shares, and the mean seconds of the longer kind of trial."""
    equal = [ab(noise, 1, seed) for seed in range(trials)]
    slower = [ab(noise, SLOWDOWN, trials + seed) for seed in range(trials)]
    seconds = max(np.mean([spent_s for _, spent_s in each]) for each in (equal, slower))
    return shares(*([verdict for verdict, _ in each] for each in (equal, slower))), seconds


def separate_rates(noise, trials, seconds):
    equal = [separately(noise, 1, seed, seconds) for seed in range(trials)]
    return shares(equal, [separately(noise, SLOWDOWN, trials + seed, seconds) for seed in range(trials)])


def spelt(rates):
    return "{:.1%} of equals called different, {:.1%} passed, {:.1%} of slowdowns caught".format(*rates)


def compare_times(name, noise, trials, ab_s):
    """The time of separate runs is put at the longest that still fails, which favours them."""
    too_short = 0
    for times in MULTIPLES:
        rates = separate_rates(noise, trials, times * ab_s)
        if times == 3:
            print(f"       {name}, separate runs in three times as long: {spelt(rates)}")
        if is_good(*rates):
            break
        too_short = times
    ending = f"and {times} times is enough" if times > too_short else "which is the most that was tried"
    figure = f"{ab_s:.0f} s; separate runs fail in {too_short} times that, {ending}"
    report(f"{name}, device time of ab", figure, "at most a third", too_short >= 3)


def paired(trials):
    for name, noise in (ASKED | HARDER).items():
        rates, seconds = ab_rates(noise, trials)
        if name in ASKED:
            report(f"{name}, ab", spelt(rates), "at most 5%, at least 90%, at least 90%", is_good(*rates))
            compare_times(name, noise, trials // 10, seconds)
        else:
            report(
                f"{name}, ab", f"{spelt(rates)}, in {seconds:.0f} s", "at most 5% different", rates[0] <= 0.05
            )

    # Where noise is large beside the smallest effect, that no longer guards against false alarms.
    noisy, cases = Noise(between=0.06), 4
    for among, count in ((1, trials // 4), (cases, trials // 10)):
        runs = [{ab(noisy, 1, among * at + case, among)[0] for case in range(among)} for at in range(count)]
        alarms = np.mean([bool(verdicts & {"better", "worse"}) for verdicts in runs])
        report(
            f"6% between launches, {among} of equals, any called different",
            f"{alarms:.1%}",
            "at most 5%",
            alarms <= 0.05,
        )
    slipped = np.mean([ab(Noise(), 1.03, seed)[0] == "no-change" for seed in range(trials)])
    report("3% slower, and passed by ab", f"{slipped:.1%}", "at most 5%", slipped <= 0.05)


def gated(trials):
    steady = replace(Noise(), drift=0.0, between=0.025)
    for rounds in (10, 40):
        equal, slower = (
            list(zip(*(gate(steady, factor, seed, rounds) for seed in range(trials)), strict=True))
            for factor in (1, SLOWDOWN)
        )
        planned, added = map(shares, equal, slower)
        print(f"       a baseline of {rounds} rounds, the gate's planned rounds: {spelt(planned)}")
        report(
            f"a baseline of {rounds} rounds, with added rounds",
            spelt(added),
            "at most 5% different",
            added[0] <= 0.05,
        )


if __name__ == "__main__":
    for part in (paired, gated):
        part(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
    sys.exit(bool(missed))
