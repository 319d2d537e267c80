"""The launches of `ab`: short, two by two, in a balanced random order, until the pairs decide."""

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hilbench.comparison.disturbances import disturbances
from hilbench.comparison.estimates import TICK_MS
from hilbench.comparison.paired import PILOT_ROUNDS, pairs_of
from hilbench.comparison.variants import PairedTest
from hilbench.measure.budget import Budget
from hilbench.measure.case import CaseRun
from hilbench.measure.plan import CasePlan
from hilbench.measure.session import DeviceSession
from hilbench.measure.worklist import Worklist
from hilbench.results.folder import Run
from hilbench.results.records import CaseResult
from hilbench.results.samples import read_samples
from hilbench.scenario.settings import MAX_ROUNDS

FEWEST_PAIRS = 6  # fewer say too little of the tails, and of launches that differ in kind
PILOT_S = 1.0  # after its warm-up: long enough for a governor to have ramped up
PILOT_TIME_LIMIT_S = 10.0  # a quarter of it is the most that the search for a steady state may take
STOCK_CALLS = 10  # in the pilot of a program that runs its own loop

_WARMUP_MARGIN = 1.25
_FEWEST_CALLS, _MOST_CALLS = 3, 200
# More calls average out their own noise, and more launches that between launches. For a given time the sum is
# least with calls = sqrt(start of a launch x ratio of the two variances / a call): half a second, and 40.
_BALANCE_S = 0.5 * 40


def calls_per_launch(call_s: float) -> int:
    return min(max(round(math.sqrt(_BALANCE_S / call_s)), _FEWEST_CALLS), _MOST_CALLS)


def order_in_pair(seed: str, pair: int) -> tuple[int, int]:
    """Of the sides, in the pair with this index. Two pairs are A B B A or B A A B, so a steady drift cancels."""
    first = (random.Random(f"{seed} {pair // 2}").getrandbits(1) + pair) % 2
    return first, 1 - first


def is_time_to_look(pairs: int) -> bool:
    """Each side has then gone first equally often."""
    return pairs >= FEWEST_PAIRS and pairs % 2 == 0


@dataclass
class Match:
    """A case of A and its partner in B."""

    sides: tuple[CaseRun, CaseRun]
    calls: int | None  # in each launch, if the user says
    _later_plans: Sequence[CasePlan] = ()

    @property
    def pairs(self) -> int:
        """-1 until both have had their pilot."""
        return min(side.rounds_done for side in self.sides) - PILOT_ROUNDS

    def plan_of(self, side: CaseRun) -> CasePlan:
        """The pilot finds the warm-up and the speed, and has the passes. Later ones are only timed."""
        if not side.rounds_done:
            return _pilot(side.plan, self.calls)
        if not self._later_plans:
            # The same for both, since whatever differs between their launches would pass for a change.
            asked = [each.plan.case.settings.measure.iterations for each in self.sides]
            calls = self.calls or min(filter(None, [calls_per_launch(max(map(_call_s, self.sides))), *asked]))
            warmup_s = _WARMUP_MARGIN * max(map(_time_to_speed_s, self.sides))
            self._later_plans = [
                _later_launch(each.plan, calls, 1 + round(warmup_s / _call_s(each))) for each in self.sides
            ]
        return self._later_plans[self.sides.index(side)]


class PairedWorklist(Worklist):
    """For one device, whose plans are those of `TwoScenarios`."""

    def __init__(
        self,
        owners: Mapping[str, str],
        earlier: Sequence[CaseResult],
        *,
        test: PairedTest,
        budget: Budget,
        calls: int | None,
        allow_suspect: bool,
    ) -> None:
        super().__init__(owners, earlier)
        self._test, self._budget, self._calls, self._allow_suspect = test, budget, calls, allow_suspect

    def _measured_rounds(self, session: DeviceSession) -> Iterator[CaseRun]:
        """The undecided matches take turns, a pair each, so that they share the budget."""
        cases = self._cases_of(session, lambda _: True)
        for case in cases:
            if self.is_finished(case.id):
                case.result = self.results[case.id]
            else:
                self._take_up(case)
        matches = [Match(sides, self._calls) for sides in zip(cases[::2], cases[1::2], strict=True)]
        while going := [match for match in matches if not all(side.result for side in match.sides)]:
            among = sum(all(map(_is_measurable, match.sides)) for match in matches)
            for match in going:
                for case in self._next_pair(session, match, replace(self._test, among=among)):
                    yield self._noted(case)
                    if session.stopped:
                        return

    def _next_pair(self, session: DeviceSession, match: Match, test: PairedTest) -> Iterator[CaseRun]:
        """Or the end of the match. Each side gets its pilot whatever happens, to show whether it runs."""
        has_begun = all(side.rounds_done or side.result for side in match.sides)
        wants_more = not has_begun or self._wants_more(match, test)
        is_over = not wants_more or (has_begun and self._budget.is_spent)
        number = PILOT_ROUNDS + match.pairs + 1
        for at in order_in_pair(f"{session.scenario.header.seed} {match.sides[0].id}", match.pairs):
            side = match.sides[at]
            if side.result:
                continue
            if is_over:
                side.finish(can_go_on=wants_more)
            elif side.rounds_done < number:
                plan = match.plan_of(side)
                with self._budget.spending_on(side):
                    side.measure_round(plan)
            yield side

    def _wants_more(self, match: Match, test: PairedTest) -> bool:
        old, new = match.sides
        if old.result or new.result or old.rounds_done >= MAX_ROUNDS:
            return False
        if not match.pairs:
            return bool(pairs_of(old.by_round, new.by_round))
        row = test.judge(old.first_round, new.first_round, pairs_of(old.by_round, new.by_round, PILOT_ROUNDS))
        if not row.changes:  # more launches would give no figure either
            return False
        share_spent = min(self._budget.spent_s / self._budget.seconds, 1)
        new.session.observer.pair_measured(
            new.plan.case, match.pairs, next(iter(row.changes.values())), share_spent
        )
        if not is_time_to_look(match.pairs) or test.wants_more(row):
            return True
        return (
            not self._allow_suspect
            and disturbances(old.so_far(), new.so_far(), match.pairs, PILOT_ROUNDS).may_become_rare
        )


def _is_measurable(case: CaseRun) -> bool:
    return not case.result or case.result.status in ("valid", "suspect")


def _is_told_a_count(plan: CasePlan) -> bool:
    """Otherwise the program decides, and a launch is as long as it makes it."""
    lead = plan.streams[0]
    return not (lead.workload.samples or (lead.workload.app and not lead.runtime.accompanies))


def _pilot(plan: CasePlan, calls: int | None) -> CasePlan:
    lead, measure = plan.streams[0], plan.case.settings.measure
    if not _is_told_a_count(plan):
        return plan
    if not lead.runtime.paces(lead.workload):
        calls = calls or min(STOCK_CALLS, measure.iterations or STOCK_CALLS)
    length = {"iterations": calls, "duration": None if calls else PILOT_S, "until": None}
    return _with_measure(plan, length | {"time_limit": min(measure.time_limit, PILOT_TIME_LIMIT_S)})


def _later_launch(plan: CasePlan, calls: int, warmup: int) -> CasePlan:
    settings, lead = plan.case.settings, plan.streams[0]
    counts: dict[str, Any] = {"iterations": calls, "duration": None, "until": None}
    if settings.measure.warmup is None and lead.runtime.paces(lead.workload):
        counts["warmup"] = warmup
    conditions = settings.conditions.model_copy(update={"max_busy": None})
    return _with_measure(plan, counts if _is_told_a_count(plan) else {}, conditions=conditions, trace=False)


def _with_measure(plan: CasePlan, measure: Mapping[str, Any], **sections: Any) -> CasePlan:
    settings = plan.case.settings
    settings = settings.model_copy(
        update={"measure": settings.measure.model_copy(update=measure), **sections}
    )
    return replace(plan, case=replace(plan.case, settings=settings))


def _call_s(case: CaseRun) -> float:
    """A program that gives only a speed, as llama-bench may, is taken to be slow, and gets the fewest calls."""
    time_ms = case.first_round.service_ms.typical
    return math.inf if time_ms is None else max(time_ms, TICK_MS) / 1e3


def _time_to_speed_s(case: CaseRun) -> float:
    """How long its pilot took to become as fast as it was at its end.

    The timed calls count too, since a governor that ramps up in steps can pass for steady on one of them.
    """
    folder = case.session.folder
    samples = read_samples(Run(folder.path, folder.read_manifest(), []), case.so_far())
    times_s = samples.duration_ns[samples.round == 1] / 1e9
    if not len(times_s):
        return 0.0
    at_speed = times_s <= np.percentile(times_s[-max(len(times_s) // 4, 1) :], 75)
    return float(times_s[: at_speed.argmax()].sum())
