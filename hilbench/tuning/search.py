"""Which setting to measure next, and for how long. It knows nothing of devices.

Every setting gets a few calls, since a space can be as rugged as it likes. Only where launches are too costly for
that are the hopeless ones passed over. Then the leader races whichever setting is likeliest to beat it, until
none is likely or the time is spent. Fresh measurements confirm it.
Figures are compared as logarithms, because noise grows with the figure.
"""

import math
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean, median
from typing import Any

from hilbench.tuning.guess import guess, places_of

SWEEP_WARMUP, SWEEP_CALLS = 10, 100  # the sweep that the search is set against
SHARE_OF_SWEEP = 0.235
# Where the first look has used that up, or the space is small, the race still gets the larger of these.
LEAST_SHARE_OF_SWEEP, LEAST_FULL_TRIALS = 0.05, 6
LOOK_SHARE = 0.175  # leaves the race its least share, and the confirmations theirs

FIRST_CALLS = 4
LEAST_TIMED_SHARE = 0.25  # a look's timed calls, against its launch
BLIND_LOOKS = 24  # before any guess at the other settings
LOOKS_PER_GUESS = 0.02  # as a share of the settings
OVERSIGHT, OVERSIGHT_RISK = 0.02, 0.05  # the gain that passing over may lose, and the accepted chance of it
INDIFFERENCE = 0.01  # no time goes to finding a gain smaller than this
CLEAR = 3.0  # standard errors
LAUNCH_NOISE = 0.007  # what more calls in one launch do not average away
CORRELATION_COST = 3.0  # in variance: neighbouring calls are alike, taken as AR(1) with coefficient 0.5
LEAST_DIVERSITY = 0.04  # settings are taken to differ by this much, however alike they look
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
    belief: float = 0.0  # the level, allowing for luck
    belief_error: float = 0.0

    def add(self, trial: Trial) -> None:
        self.trials.append(trial)
        weights = [each.calls for each in self.trials]
        self.calls = sum(weights)
        self.level = self.belief = fmean([math.log(each.value) for each in self.trials], weights)
        self.excess = fmean([each.excess for each in self.trials], weights)

    @property
    def is_untried(self) -> bool:
        return not (self.trials or self.rejection)

    @property
    def value(self) -> float:
        return math.exp(self.level)

    @property
    def sweep_s(self) -> float:
        return self.time_s(SWEEP_CALLS, SWEEP_WARMUP)

    @property
    def launch_calls(self) -> int:
        """What a trial costs before its first timed call, in calls."""
        first = self.trials[0]
        return int(first.spent_s / first.call_s) - first.calls if first.call_s else 0

    def error(self, call_variance: float) -> float:
        return math.sqrt(call_variance / self.calls + LAUNCH_NOISE**2 / len(self.trials))

    def time_s(self, calls: int, warmup: int | None = None) -> float:
        """What a trial would take, going by the first."""
        first = self.trials[0]
        more_calls = calls - first.calls + (0 if warmup is None else warmup - first.warmup)
        return first.spent_s + max(more_calls, 0) * first.call_s


class Search:
    """`full_calls` is the length of a confirmation, and of the longest trial. It can be read after an interruption."""

    def __init__(
        self, settings: Sequence[Mapping[str, Any]], full_calls: int = SWEEP_CALLS, seed: int = 0
    ) -> None:
        self.standings = [Standing(index) for index in range(len(settings))]
        self.spent_s = 0.0
        self.settled = False  # the race ended because no setting was likely to beat the leader
        self._places, self._full_calls, self._seed = places_of(settings), full_calls, seed

    def run(self, measure: Measure) -> None:
        self._look(measure)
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
        return sorted(running, key=lambda s: (0.0 if s.confirmed else max(s.excess, 0.0), s.belief))

    @property
    def winner(self) -> Standing | None:
        return next((standing for standing in self.ranking() if standing.confirmed), None)

    @property
    def sweep_s(self) -> float:
        """An estimate of what measuring every setting in full would have taken."""
        known = {s.index: s.sweep_s for s in self.standings if s.trials}
        untried = [s.index for s in self.standings if s.is_untried]
        if not (known and untried):
            return sum(known.values())
        levels = guess(self._places, {index: math.log(max(time_s, 1e-9)) for index, time_s in known.items()})
        return sum([*known.values(), *map(math.exp, levels.mean[untried])])

    def _look(self, measure: Measure) -> None:
        # In random order, so that heat favours no corner of the space.
        order = random.Random(self._seed).sample(self.standings, len(self.standings))
        looks = blind = order[:BLIND_LOOKS]
        while looks:
            for standing in looks:
                self._try(measure, standing, self._look_calls(blind))
            untried = [standing for standing in order if standing.is_untried]
            looks = self._likeliest(untried) if untried and self._is_launching_costly() else untried

    def _look_calls(self, sample: Sequence[Standing]) -> int:
        """Beside a costly launch, a few more calls are nearly free."""
        launch_calls = median([s.launch_calls for s in sample if s.trials] or [0])
        return max(FIRST_CALLS, min(int(LEAST_TIMED_SHARE * launch_calls), self._full_calls))

    def _is_launching_costly(self) -> bool:
        """Whether a look at every setting would leave the race too little, with enough known to guess from."""
        running = self.ranking()
        look_s = sum(s.trials[0].spent_s for s in running)
        return len(running) >= BLIND_LOOKS / 2 and look_s > LOOK_SHARE * sum(s.sweep_s for s in running)

    def _likeliest(self, untried: Sequence[Standing]) -> list[Standing]:
        """A few that may beat the leader within the bounds; none once the look's time and hope are both spent."""
        running = self.ranking()
        to_beat = running[0].level - OVERSIGHT if running[0].excess <= 0 else math.inf
        chances = guess(self._places, {s.index: s.level for s in running}).chance_below(to_beat)
        chances *= guess(self._places, {s.index: s.excess for s in running}).chance_below(0.0)
        risk = sum(chances[standing.index] for standing in untried)
        if risk < OVERSIGHT_RISK and self.spent_s > LOOK_SHARE * self.sweep_s:
            return []
        return sorted(untried, key=lambda s: -chances[s.index])[: math.ceil(LOOKS_PER_GUESS * len(chances))]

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
        while self.ranking():
            self._allow_for_luck(variance := self._call_variance())
            leader, *others = self.ranking()
            if leader.excess > CLEAR * leader.error(variance):
                return False
            rival = min(others, key=lambda other: _doubt(other, leader, variance), default=None)
            self.settled = rival is None or _doubt(rival, leader, variance) > CLEAR
            if rival is None or self.settled:
                return True
            chosen = min(leader, rival, key=lambda standing: standing.calls)
            calls = min(max(2 * chosen.calls, chosen.launch_calls), self._full_calls)
            if self.spent_s + chosen.time_s(calls) > until_s:
                return True
            self._try(measure, chosen, calls)
        return False

    def _allow_for_luck(self, call_variance: float) -> None:
        """Where settings differ little, a good short trial is mostly luck, so it is drawn towards the crowd."""
        tried = [s for s in self.standings if s.trials]
        looks = [math.log(s.trials[0].value) for s in tried]
        crowd, noise = fmean(looks), fmean(call_variance / s.trials[0].calls for s in tried)
        diversity = max(fmean((look - crowd) ** 2 for look in looks) - noise, LEAST_DIVERSITY**2)
        for standing in tried:
            error = standing.error(call_variance)
            trust = diversity / (diversity + error**2)
            standing.belief = crowd + trust * (standing.level - crowd)
            standing.belief_error = math.sqrt(trust) * error

    def _call_variance(self) -> float:
        """From the scatter within launches or, where that is larger, between those of one setting."""
        spreads = [trial.spread for s in self.standings for trial in s.trials if trial.spread is not None]
        within = CORRELATION_COST * (median(spreads) if spreads else USUAL_SPREAD) ** 2
        repeated = [s for s in self.standings if len(s.trials) > 1]
        squares = sum(t.calls * (math.log(t.value) - s.level) ** 2 for s in repeated for t in s.trials)
        return max(within, squares / sum(len(s.trials) - 1 for s in repeated)) if repeated else within


def _doubt(rival: Standing, leader: Standing, call_variance: float) -> float:
    """By how many standard errors the rival is too slow to matter, or out of bounds."""
    gap = (rival.belief - leader.belief + INDIFFERENCE) / math.hypot(rival.belief_error, leader.belief_error)
    return max(gap if leader.excess <= 0 else -math.inf, rival.excess / rival.error(call_variance))
