"""The change between two cases whose launches took turns, from the difference within each pair of launches.

A drift that is slow beside a pair cancels in it. The intervals can be looked at after every pair.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hilbench.comparison.change import FigureChange, judged_change, risks
from hilbench.comparison.estimates import TICK_MS
from hilbench.results.figures import COMMON, Figure, figure_named, metrics_of
from hilbench.results.records import CaseResult
from hilbench.results.telemetry import Values

ByRound = Mapping[str, Sequence[float | None]]  # a figure's value in each round, by the figure's name

MIN_PAIRS = 3
# Any value keeps the error rate. This one bounds a change from four pairs on, and costs little with many.
EFFECT_SIZE_SD = 2.0
PILOT_ROUNDS = 1  # with which `ab` begins. They are unlike the others, and so make no pair.
CALLS_FOR_TAIL = {"p95": 20, "p99": 100}  # with fewer, it is merely the slowest call


@dataclass(frozen=True)
class Pairs:
    """One figure in each pair of launches."""

    baseline: Values
    candidate: Values

    def __len__(self) -> int:
        return len(self.baseline)

    def first(self, count: int) -> "Pairs":
        return Pairs(self.baseline[:count], self.candidate[:count])

    @property
    def shifts(self) -> Values:
        return np.log(self.candidate) - np.log(self.baseline)

    @property
    def changes_pct(self) -> Values:
        return 100 * np.expm1(self.shifts)


def round_figures(result: CaseResult) -> dict[str, float]:
    """Those of one round that can be judged."""
    figures = [*COMMON, *(own for own in metrics_of([result]) if own.stdev)]
    known = {
        figure.name: value
        for figure in figures
        if (value := figure.of(result)) is not None and _has_calls_for(figure, result)
    }
    return {name: known[name] for name in risks(known, is_bounded="mean" in known)}


def _has_calls_for(figure: Figure, result: CaseResult) -> bool:
    record, _, statistic = figure.path.rpartition(".")
    if statistic not in CALLS_FOR_TAIL:
        return True
    return (replace(figure, path=f"{record}.n").stored_in(result) or 0) >= CALLS_FOR_TAIL[statistic]


def figures_by_round(rounds: Sequence[Mapping[str, float]]) -> dict[str, list[float | None]]:
    """None is a round that does not give the figure."""
    names = dict.fromkeys(name for figures in rounds for name in figures)
    return {name: [figures.get(name) for figures in rounds] for name in names}


def pairs_of(baseline: ByRound, candidate: ByRound, after: int = 0) -> dict[str, Pairs]:
    """By figure, of the rounds after so many. One that lacks its partner, or the figure, is left out."""
    found = {}
    for name in filter(baseline.__contains__, candidate):
        rounds = zip(baseline[name][after:], candidate[name][after:], strict=False)
        if both := [pair for pair in rounds if None not in pair]:
            found[name] = Pairs(*np.maximum(np.array(both, dtype=float).T, TICK_MS))
    # A figure that only a few launches gave says nothing.
    most = max(map(len, found.values()), default=0)
    return {name: pairs for name, pairs in found.items() if 2 * len(pairs) > most}


def paired_changes(
    pairs: Mapping[str, Pairs], min_effect_pct: float, among: int = 1, is_sequential: bool = True
) -> dict[str, FigureChange]:
    """The deciding figure first. Unless `is_sequential`, the number of pairs must have been fixed beforehand."""
    return {
        name: paired_change(name, pairs[name], min_effect_pct, risk, is_sequential)
        for name, risk in risks(pairs, False, among).items()
    }


def paired_change(
    name: str, pairs: Pairs, min_effect_pct: float, risk: float, is_sequential: bool
) -> FigureChange:
    shift, margin = _trimmed_mean(pairs.shifts, risk, is_sequential)
    # The baseline's typical launch, and that with the change: each side's own median would hold the drift.
    old = float(np.median(pairs.baseline))
    return judged_change(figure_named(name), old, old * math.exp(shift), (margin, margin), min_effect_pct)


def set_aside(pairs: int) -> int:
    """How many pairs are trimmed at each end: close to a fifth, but none while they are few."""
    return max(pairs - 4, 0) // 5


def _trimmed_mean(shifts: Values, risk: float, is_sequential: bool) -> tuple[float, float]:
    """With its margin, from the winsorized variance. A disturbed launch then costs little more than any other."""
    cut, ordered = set_aside(len(shifts)), np.sort(shifts)
    kept = ordered[cut : len(ordered) - cut]
    count = len(kept)
    critical = critical_t(count, risk, is_sequential)
    if math.isinf(critical):
        return float(kept.mean()), math.inf
    squares = len(shifts) * float(np.clip(shifts, kept[0], kept[-1]).var())
    return float(kept.mean()), critical * math.sqrt(squares / (count * (count - 1)))


def critical_t(count: int, risk: float, is_sequential: bool) -> float:
    """How many standard errors the margin is.

    The sequential one is where the Bayes factor of a t-test, with a normal prior on the effect size,
    reaches 1 / risk. That factor is a martingale, so by Ville's inequality the chance that the interval ever
    misses, at any count, is at most the risk.
    """
    if count < MIN_PAIRS:
        return math.inf
    if not is_sequential:
        from scipy.special import stdtrit

        return float(stdtrit(count - 1, 1 - risk / 2))
    floor = 1 / (1 + count * EFFECT_SIZE_SD**2)
    root = (risk**2 * floor) ** (1 / count)
    return math.sqrt((count - 1) * (1 - root) / (root - floor)) if root > floor else math.inf
