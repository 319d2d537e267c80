"""Which setting to measure next, and for how long. It knows nothing of devices.

Every setting gets a few calls, since a space can be as rugged as it likes. Then the leader races whichever
setting is likeliest to beat it, until none is likely or the time is spent. Fresh measurements confirm it.
Figures are compared as logarithms, because noise grows with the figure.
"""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import fmean, median

SWEEP_WARMUP, SWEEP_CALLS = 10, 100  # the sweep that the search is set against
SHARE_OF_SWEEP = 0.235
# Where the first look has used that up, or the space is small, the race still gets the larger of these.
LEAST_SHARE_OF_SWEEP, LEAST_FULL_TRIALS = 0.05, 6

FIRST_CALLS = 4
INDIFFERENCE = 0.01  # no time goes to finding a gain smaller than this
CLEAR = 3.0  # standard errors
LAUNCH_NOISE = 0.007  # what more calls in one launch do not average away
CORRELATION_COST = 3.0  # in variance: neighbouring calls are alike, taken as AR(1) with coefficient 0.5
USUAL_SPREAD = 0.05  # for a program that gives only its mean


@dataclass(frozen=True)
class Trial:
    """One launch of a setting."""

    value: float  # lower is better
    calls: int
    call_s: float
    spent_s: float  # with the warm-up and all else that it took
    warmup: int = 0
    spread: float | None = None  # of one call, as a share
    excess: float = -1.0  # the logarithm of how far the nearest bound is overstepped; negative within it


@dataclass(frozen=True)
class Rejection:
    """A setting that cannot win."""

    reason: str
    spent_s: float = 0.0


# A setting's index, and the calls to time; None asks for its confirmation.
Measure = Callable[[int, int | None], Trial | Rejection]


@dataclass
class Standing:
    index: int
    trials: list[Trial] = field(default_factory=list)
    rejection: str | None = None
    confirmed: bool = False
    calls: int = 0
    level: float = 0.0  # the mean logarithm of its values
    excess: float = 0.0

    def add(self, trial: Trial) -> None:
        self.trials.append(trial)
        weights = [each.calls for each in self.trials]
        self.calls = sum(weights)
        self.level = fmean([math.log(each.value) for each in self.trials], weights)
        self.excess = fmean([each.excess for each in self.trials], weights)

    @property
    def value(self) -> float:
        return math.exp(self.level)

    def error(self, call_variance: float) -> float:
        return math.sqrt(call_variance / self.calls + LAUNCH_NOISE**2 / len(self.trials))

    def time_s(self, calls: int, warmup: int | None = None) -> float:
        """What a trial would take, going by the first."""
        first = self.trials[0]
        more_calls = calls - first.calls + (0 if warmup is None else warmup - first.warmup)
        return first.spent_s + max(more_calls, 0) * first.call_s


class Search:
    """`full_calls` is the length of a confirmation, and of the longest trial. It can be read after an interruption."""

    def __init__(self, settings: int, full_calls: int = SWEEP_CALLS, seed: int = 0) -> None:
        self.standings = [Standing(index) for index in range(settings)]
        self.spent_s = 0.0
        self.settled = False  # the race ended because no setting was likely to beat the leader
        self._full_calls, self._seed = full_calls, seed

    def run(self, measure: Measure) -> None:
        # In random order, so that heat favours no corner of the space.
        for standing in random.Random(self._seed).sample(self.standings, len(self.standings)):
            self._try(measure, standing, FIRST_CALLS)
        if not self.ranking():
            return
        until_s = self.spent_s + self._race_allowance_s()
        while not self.winner and self._race(measure, until_s):
            self._try(measure, self.ranking()[0], None)
        if self.winner and (others := [s for s in self.ranking() if not s.confirmed and s.excess <= 0]):
            self._try(measure, others[0], None)

    def ranking(self) -> list[Standing]:
        """Those within the bounds by their value, then the others by how near they came."""
        running = (s for s in self.standings if s.trials and not s.rejection)
        return sorted(running, key=lambda s: (0.0 if s.confirmed else max(s.excess, 0.0), s.level))

    @property
    def winner(self) -> Standing | None:
        return next((standing for standing in self.ranking() if standing.confirmed), None)

    @property
    def sweep_s(self) -> float:
        """An estimate of what measuring every setting in full would have taken."""
        return sum(s.time_s(SWEEP_CALLS, SWEEP_WARMUP) for s in self.standings if s.trials)

    def _try(self, measure: Measure, standing: Standing, calls: int | None) -> None:
        outcome = measure(standing.index, calls)
        self.spent_s += outcome.spent_s
        if isinstance(outcome, Rejection):
            standing.rejection = outcome.reason
        else:
            standing.add(outcome)
            standing.confirmed = calls is None

    def _race_allowance_s(self) -> float:
        full_s = self.ranking()[0].time_s(self._full_calls, SWEEP_WARMUP)
        left_s = SHARE_OF_SWEEP * self.sweep_s - self.spent_s - 2 * full_s
        return max(left_s, LEAST_SHARE_OF_SWEEP * self.sweep_s, LEAST_FULL_TRIALS * full_s)

    def _race(self, measure: Measure, until_s: float) -> bool:
        """Whether it leaves a leader to confirm."""
        while ranking := self.ranking():
            (leader, *others), variance = ranking, self._call_variance()
            if leader.excess > CLEAR * leader.error(variance):
                return False
            rival = min(others, key=lambda other: _doubt(other, leader, variance), default=None)
            self.settled = rival is None or _doubt(rival, leader, variance) > CLEAR
            if rival is None or self.settled:
                return True
            chosen = min(leader, rival, key=lambda standing: standing.calls)
            calls = min(2 * chosen.calls, self._full_calls)
            if self.spent_s + chosen.time_s(calls) > until_s:
                return True
            self._try(measure, chosen, calls)
        return False

    def _call_variance(self) -> float:
        """From the scatter within launches or, where that is larger, between those of one setting."""
        spreads = [trial.spread for s in self.standings for trial in s.trials if trial.spread is not None]
        within = CORRELATION_COST * (median(spreads) if spreads else USUAL_SPREAD) ** 2
        repeated = [s for s in self.standings if len(s.trials) > 1]
        squares = sum(t.calls * (math.log(t.value) - s.level) ** 2 for s in repeated for t in s.trials)
        return max(within, squares / sum(len(s.trials) - 1 for s in repeated)) if repeated else within


def _doubt(rival: Standing, leader: Standing, call_variance: float) -> float:
    """By how many standard errors the rival is too slow to matter, or out of bounds."""
    error = rival.error(call_variance)
    gap = (rival.level - leader.level + INDIFFERENCE) / math.hypot(error, leader.error(call_variance))
    return max(gap if leader.excess <= 0 else -math.inf, rival.excess / error)
