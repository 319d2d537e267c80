"""Which setting to measure next, and for how long. It knows nothing of devices.

1. Screening: every setting gets a few calls. When launches are slow, a Gaussian process skips the unlikely ones.
2. Racing: the leader and its strongest challenger get longer trials, until none is likely to beat it or the
   time budget is spent. Estimates are shrunk towards the mean of all settings, against the winner's curse.
3. Confirmation: the leader and the runner-up are measured afresh.

Figures are compared as logarithms, because noise grows with the figure.
"""

import math
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean, median
from typing import Any

from hilbench.tuning.gaussian_process import coordinates_of, posterior

SWEEP_WARMUP, SWEEP_CALLS = 10, 100  # the sweep that the search is set against
BUDGET_SHARE = 0.235  # of that sweep's time
# Where screening has used that up, or the space is small, the race still gets the larger of these.
MIN_RACE_SHARE, MIN_RACE_TRIALS = 0.05, 6
SCREENING_SHARE = 0.175  # leaves the race its minimum, and time for the confirmations

SCREENING_CALLS = 4
MIN_TIMED_SHARE = 0.25  # a screening trial's timed calls, against the cost of its launch
INITIAL_DESIGN = 24  # settings drawn at random before the Gaussian process chooses
BATCH_SHARE = 0.02  # of the settings, screened between two fits of it
MAX_REGRET = 0.02  # the gain that skipping settings may lose
REGRET_RISK = 0.05  # the accepted chance of losing more
INDIFFERENCE = 0.01  # no time goes to finding a gain smaller than this
DECISIVE_Z = 3.0  # standard errors
LAUNCH_NOISE = 0.007  # what more calls in one launch do not average away
VARIANCE_INFLATION = 3.0  # neighbouring calls are alike, taken as AR(1) with coefficient 0.5
MIN_PRIOR_STDEV = 0.04  # settings are taken to differ by this much, however alike they seem
DEFAULT_SPREAD = 0.05  # for a program that gives only its mean


@dataclass(frozen=True)
class CallCounts:
    """What each setting gets in the sweep that the search is set against, and at least in its screening."""

    warmup: int = SWEEP_WARMUP
    sweep: int = SWEEP_CALLS
    screening: int = SCREENING_CALLS


@dataclass(frozen=True)
class Trial:
    """One launch of a setting."""

    value: float  # lower is better
    calls: int
    call_s: float
    spent_s: float  # with the warm-up and all else that it took
    warmup: int = 0
    spread: float | None = None  # of one call, as a share
    violation: float = -1.0  # the logarithm of how far the nearest bound is overstepped; negative within it


@dataclass(frozen=True)
class Rejection:
    """A setting that cannot win."""

    reason: str
    spent_s: float = 0.0


# A setting's index, and the calls to time; None asks for its confirmation.
Measure = Callable[[int, int | None], Trial | Rejection]


@dataclass
class Candidate:
    index: int
    counts: CallCounts
    trials: list[Trial] = field(default_factory=list)
    rejection: str | None = None
    confirmed: bool = False
    calls: int = 0
    log_mean: float = 0.0  # the mean logarithm of its values
    violation: float = 0.0
    shrunk: float = 0.0  # the log mean, shrunk towards that of all settings
    shrunk_error: float = 0.0

    def add(self, trial: Trial) -> None:
        self.trials.append(trial)
        weights = [each.calls for each in self.trials]
        self.calls = sum(weights)
        self.log_mean = self.shrunk = fmean([math.log(each.value) for each in self.trials], weights)
        self.violation = fmean([each.violation for each in self.trials], weights)

    @property
    def is_untried(self) -> bool:
        return not (self.trials or self.rejection)

    @property
    def value(self) -> float:
        return math.exp(self.log_mean)

    @property
    def sweep_s(self) -> float:
        return self.time_s(self.counts.sweep, self.counts.warmup)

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
        self,
        settings: Sequence[Mapping[str, Any]],
        full_calls: int = SWEEP_CALLS,
        seed: int = 0,
        counts: CallCounts | None = None,
    ) -> None:
        self.counts = counts or CallCounts()
        self.candidates = [Candidate(index, self.counts) for index in range(len(settings))]
        self.spent_s = 0.0
        self.settled = False  # the race ended because no setting was likely to beat the leader
        self._coordinates, self._full_calls, self._seed = coordinates_of(settings), full_calls, seed

    def run(self, measure: Measure) -> None:
        self._screen(measure)
        if not self.ranking():
            return
        until_s = self.spent_s + self._race_budget_s()
        while not self.winner and self._race(measure, until_s):
            self._run_trial(measure, self.ranking()[0], None)
        if self.winner and (others := [s for s in self.ranking() if not s.confirmed and s.violation <= 0]):
            self._run_trial(measure, others[0], None)

    def ranking(self) -> list[Candidate]:
        """Those within the bounds by their value, then the others by how near they came."""
        running = (s for s in self.candidates if s.trials and not s.rejection)
        return sorted(running, key=lambda s: (0.0 if s.confirmed else max(s.violation, 0.0), s.shrunk))

    @property
    def winner(self) -> Candidate | None:
        return next((candidate for candidate in self.ranking() if candidate.confirmed), None)

    @property
    def sweep_s(self) -> float:
        """An estimate of what measuring every setting in full would have taken."""
        known = {s.index: s.sweep_s for s in self.candidates if s.trials}
        untried = [s.index for s in self.candidates if s.is_untried]
        if not (known and untried):
            return sum(known.values())
        log_times = posterior(
            self._coordinates, {index: math.log(max(time_s, 1e-9)) for index, time_s in known.items()}
        )
        return sum([*known.values(), *map(math.exp, log_times.mean[untried])])

    def _screen(self, measure: Measure) -> None:
        # In random order, so that heat favours no corner of the space.
        order = random.Random(self._seed).sample(self.candidates, len(self.candidates))
        batch = initial = order[:INITIAL_DESIGN]
        while batch:
            for candidate in batch:
                self._run_trial(measure, candidate, self._screening_calls(initial))
            untried = [candidate for candidate in order if candidate.is_untried]
            batch = self._likeliest(untried) if untried and self._is_launching_costly() else untried

    def _screening_calls(self, sample: Sequence[Candidate]) -> int:
        """Beside a costly launch, a few more calls are nearly free."""
        launch_calls = median([s.launch_calls for s in sample if s.trials] or [0])
        return max(self.counts.screening, min(int(MIN_TIMED_SHARE * launch_calls), self._full_calls))

    def _is_launching_costly(self) -> bool:
        """Whether trying every setting once would use up the time budget, with trials enough to fit to."""
        running = self.ranking()
        screening_s = sum(s.trials[0].spent_s for s in running)
        sweep_s = sum(s.sweep_s for s in running)
        return len(running) >= INITIAL_DESIGN / 2 and screening_s > SCREENING_SHARE * sweep_s

    def _likeliest(self, untried: Sequence[Candidate]) -> list[Candidate]:
        """A few that may beat the leader within the bounds; none once that is unlikely and the time is spent."""
        running = self.ranking()
        to_beat = running[0].log_mean - MAX_REGRET if running[0].violation <= 0 else math.inf
        log_means = posterior(self._coordinates, {s.index: s.log_mean for s in running})
        violations = posterior(self._coordinates, {s.index: s.violation for s in running})
        probabilities = log_means.probability_below(to_beat) * violations.probability_below(0.0)
        risk = sum(probabilities[candidate.index] for candidate in untried)
        if risk < REGRET_RISK and self.spent_s > SCREENING_SHARE * self.sweep_s:
            return []
        count = math.ceil(BATCH_SHARE * len(probabilities))
        return sorted(untried, key=lambda s: -probabilities[s.index])[:count]

    def _run_trial(self, measure: Measure, candidate: Candidate, calls: int | None) -> None:
        outcome = measure(candidate.index, calls)
        self.spent_s += outcome.spent_s
        if isinstance(outcome, Rejection):
            candidate.rejection = outcome.reason
        else:
            candidate.add(outcome)
            candidate.confirmed = calls is None

    def _race_budget_s(self) -> float:
        full_s = self.ranking()[0].time_s(self._full_calls, self.counts.warmup)
        left_s = BUDGET_SHARE * self.sweep_s - self.spent_s - 2 * full_s
        return max(left_s, MIN_RACE_SHARE * self.sweep_s, MIN_RACE_TRIALS * full_s)

    def _race(self, measure: Measure, until_s: float) -> bool:
        """Whether it leaves a leader to confirm."""
        while self.ranking():
            self._shrink(variance := self._call_variance())
            leader, *others = self.ranking()
            if leader.violation > DECISIVE_Z * leader.error(variance):
                return False
            challenger = min(others, key=lambda other: _z_score(other, leader, variance), default=None)
            self.settled = challenger is None or _z_score(challenger, leader, variance) > DECISIVE_Z
            if challenger is None or self.settled:
                return True
            chosen = min(leader, challenger, key=lambda candidate: candidate.calls)
            calls = min(max(2 * chosen.calls, chosen.launch_calls), self._full_calls)
            if self.spent_s + chosen.time_s(calls) > until_s:
                return True
            self._run_trial(measure, chosen, calls)
        return False

    def _shrink(self, call_variance: float) -> None:
        """Empirical Bayes: where settings differ little, a good short trial is mostly luck."""
        tried = [s for s in self.candidates if s.trials]
        firsts = [math.log(s.trials[0].value) for s in tried]
        prior_mean, noise = fmean(firsts), fmean(call_variance / s.trials[0].calls for s in tried)
        prior_variance = max(fmean((first - prior_mean) ** 2 for first in firsts) - noise, MIN_PRIOR_STDEV**2)
        for candidate in tried:
            error = candidate.error(call_variance)
            weight = prior_variance / (prior_variance + error**2)
            candidate.shrunk = prior_mean + weight * (candidate.log_mean - prior_mean)
            candidate.shrunk_error = math.sqrt(weight) * error

    def _call_variance(self) -> float:
        """From the scatter within launches or, where that is larger, between those of one setting."""
        spreads = [trial.spread for s in self.candidates for trial in s.trials if trial.spread is not None]
        within = VARIANCE_INFLATION * (median(spreads) if spreads else DEFAULT_SPREAD) ** 2
        repeated = [s for s in self.candidates if len(s.trials) > 1]
        squares = sum(t.calls * (math.log(t.value) - s.log_mean) ** 2 for s in repeated for t in s.trials)
        return max(within, squares / sum(len(s.trials) - 1 for s in repeated)) if repeated else within


def _z_score(challenger: Candidate, leader: Candidate, call_variance: float) -> float:
    """By how many standard errors the challenger is too slow to matter, or out of bounds."""
    gap = (challenger.shrunk - leader.shrunk + INDIFFERENCE) / math.hypot(
        challenger.shrunk_error, leader.shrunk_error
    )
    return max(
        gap if leader.violation <= 0 else -math.inf, challenger.violation / challenger.error(call_variance)
    )
