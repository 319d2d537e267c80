"""Two sides within one run, judged on their pairs of launches: A and B of `ab`, or any two variants."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hilbench.analysis.stats import summarize
from hilbench.comparison.change import MIN_EFFECT_PCT, FigureChange, check_min_effect, overall, risks
from hilbench.comparison.collection import with_cases
from hilbench.comparison.differences import circumstances, differences
from hilbench.comparison.disturbances import Disturbances, disturbances, notes_on
from hilbench.comparison.paired import (
    PILOT_ROUNDS,
    ByRound,
    Pairs,
    critical_t,
    figures_by_round,
    paired_change,
    paired_changes,
    pairs_of,
    round_figures,
    set_aside,
)
from hilbench.comparison.undecided import SIDES, count_for, in_question, ruled_out, wanted_margin
from hilbench.comparison.verdicts import CaseComparison, Comparison, doubts_of, unmeasured
from hilbench.errors import InputError
from hilbench.results.folder import Run
from hilbench.results.labels import case_label, counted, listed
from hilbench.results.records import CaseResult
from hilbench.results.samples import read_samples, was_measured
from hilbench.scenario.sides import SIDE


@dataclass(frozen=True)
class PairedCase(CaseComparison):
    pairs: Mapping[str, Pairs] = field(default_factory=dict)
    pairs_needed: int | None = None
    disturbed: Disturbances = field(default_factory=Disturbances)

    @property
    def deciding_pairs(self) -> Pairs | None:
        return self.pairs[next(iter(self.changes))] if self.changes else None

    @property
    def telling_change(self) -> FigureChange:
        """The one to draw."""
        return in_question(self.changes)

    def as_json(self) -> dict[str, Any]:
        deciding = self.deciding_pairs
        return super().as_json() | {
            "rounds_needed": self.pairs_needed and dict.fromkeys(SIDES, self.pairs_needed),
            "pairs": len(deciding) if deciding else 0,
            "pair_changes_pct": {name: self.pairs[name].changes_pct.tolist() for name in self.changes},
        }


@dataclass(frozen=True)
class PairedComparison(Comparison):
    """`baseline` and `candidate` are the same run, each with its own cases."""

    cases: Sequence[PairedCase]
    names: tuple[str, str] = ("A", "B")
    test: "PairedTest" = field(kw_only=True)

    @property
    def title(self) -> str:
        return f"{self.names[1]} against {self.names[0]}, in pairs of launches"

    @property
    def subjects(self) -> list[CaseResult]:
        """With only the parameters that the sides have in common."""
        return [
            case.candidate.model_copy(update={"params": _in_common(case.baseline, case.candidate)})
            for case in self.cases
        ]

    @property
    def notes(self) -> list[str]:
        notes = [*super().notes, *notes_on([case.disturbed for case in self.cases])]
        if self.test.is_sequential and any(case.is_undecided and case.changes for case in self.cases):
            notes.append("The same command with `--resume`, and the run folder as `-o`, adds more pairs.")
        return notes

    def as_json(self) -> dict[str, Any]:
        whole = super().as_json()
        return whole | {side: whole[side] | {"name": n} for side, n in zip(SIDES, self.names, strict=True)}


@dataclass(frozen=True)
class PairedTest:
    """How pairs are judged. The same test tells `ab` when to stop, and gives its verdict."""

    min_effect_pct: float = MIN_EFFECT_PCT
    max_regression_pct: float | None = None
    among: int = 1  # cases that share the risk of a false alarm
    is_sequential: bool = True

    def judge(self, old: CaseResult, new: CaseResult, pairs: Mapping[str, Pairs]) -> PairedCase:
        found = paired_changes(pairs, self.min_effect_pct, self.among, self.is_sequential)
        row = PairedCase(
            old,
            new,
            stream=None,
            verdict=overall(found),
            reason=None,
            differences=[],
            doubts={},
            changes=found,
            max_regression_pct=self.max_regression_pct,
            pairs=pairs,
        )
        return self._explained(row) if row.is_undecided else row

    def course(self, row: PairedCase) -> list[FigureChange]:
        """Its telling change as it stood after each pair."""
        name = row.telling_change.figure.name
        risk = risks(row.changes, False, self.among)[name]
        return [
            paired_change(name, row.pairs[name].first(count), self.min_effect_pct, risk, self.is_sequential)
            for count in range(1, len(row.pairs[name]) + 1)
        ]

    def wants_more(self, row: PairedCase) -> bool:
        """A case that would pass goes on while a tail looks worse, since a tail takes more pairs to prove."""
        if row.is_undecided or row.is_regression:
            return row.is_undecided
        return replace(self, is_sequential=False).judge(row.baseline, row.candidate, row.pairs).is_regression

    def _explained(self, row: PairedCase) -> PairedCase:
        if not row.changes:
            return replace(row, reason="the two sides have no figure in common that can be judged.")
        change = in_question(row.changes)
        count = len(row.pairs[change.figure.name])
        if None in change.interval_pct:
            more = (
                "Raise `--budget`" if self.is_sequential else "Measure in more rounds, or with `hilbench ab`"
            )
            return replace(row, reason=f"too few pairs of launches for an interval ({count}). {more}.")
        needed = self._pairs_needed(change, count, risks(row.changes, False, self.among)[change.figure.name])
        reason = f"after {counted(count, 'pair')}, {ruled_out(row.changes)} About {needed:,} would decide."
        return replace(row, reason=reason, pairs_needed=needed)

    def _pairs_needed(self, change: FigureChange, count: int, risk: float) -> int:
        margin = math.log1p((change.interval_pct[1] or 0) / 100) - math.log1p(change.change_pct / 100)

        def width(pairs: int) -> float:
            return critical_t(pairs - 2 * set_aside(pairs), risk, self.is_sequential) / math.sqrt(pairs)

        wanted = wanted_margin(change, margin, self.max_regression_pct or self.min_effect_pct)
        return count_for(wanted, lambda pairs: margin * width(pairs) / width(count), count)


def compare_variants(
    run: Run,
    a: str = f"{SIDE}=A",
    b: str = f"{SIDE}=B",
    *,
    min_effect_pct: float = MIN_EFFECT_PCT,
    allow_suspect: bool = False,
    max_regression_pct: float | None = None,
) -> PairedComparison:
    """`a` and `b` choose cases as `report --case` does. By default they are the two sides of an `ab`."""
    check_min_effect(min_effect_pct, max_regression_pct)
    is_of_ab = any(SIDE in case.params for case in run.cases)
    if not is_of_ab and a == f"{SIDE}=A":
        raise InputError(f"{run.path} was not made by `ab`, so name two of its variants")
    [olds], [news] = with_cases([run], [a]), with_cases([run], [b])
    matched = _matched(olds.cases, news.cases, a, b)
    test = PairedTest(
        min_effect_pct,
        max_regression_pct,
        among=sum(was_measured(old) and was_measured(new) for old, new in matched),
        is_sequential=is_of_ab,  # it chose its number of rounds by what it saw
    )
    paired = {case.id for pair in matched for case in pair}
    return PairedComparison(
        replace(olds, damaged={}),  # the candidate tells of them
        news,
        [_compare(run, old, new, test) for old, new in matched],
        [case for case in olds.cases if case.id not in paired],
        [case for case in news.cases if case.id not in paired],
        min_effect_pct,
        allow_suspect,
        max_regression_pct=max_regression_pct,
        names=(_name(olds.cases[0], a), _name(news.cases[0], b)),
        test=test,
    )


def _name(case: CaseResult, word: str) -> str:
    side = str(case.params.get(SIDE))
    return f"{side} ({case.name})" if word.lower() in (side.lower(), f"{SIDE}={side}".lower()) else word


def _in_common(old: CaseResult, new: CaseResult) -> dict[str, Any]:
    return {key: value for key, value in new.params.items() if str(old.params.get(key)) == str(value)}


def _matched(
    olds: Sequence[CaseResult], news: Sequence[CaseResult], a: str, b: str
) -> list[tuple[CaseResult, CaseResult]]:
    """Cases of one device that differ in one parameter alone, or the only case of each side."""
    if both := [case_label(case.name, case.params) for case in news if case in olds]:
        raise InputError(f"'{a}' and '{b}' must describe different cases, and both describe {listed(both)}")

    def belong_together(old: CaseResult, new: CaseResult) -> bool:
        is_alike = len(_in_common(old, new)) == len(new.params) - 1 == len(old.params) - 1
        return old.device.address == new.device.address and (is_alike or len(olds) == len(news) == 1)

    matched = [(old, new) for new in news for old in olds if belong_together(old, new)]
    if not matched:
        raise InputError(
            f"no case of '{a}' has a partner in '{b}' on the same device that is otherwise alike"
        )
    return matched


def _compare(run: Run, old: CaseResult, new: CaseResult, test: PairedTest) -> PairedCase:
    if outcome := unmeasured(old, new):
        return PairedCase(**vars(outcome))
    pilots = PILOT_ROUNDS if SIDE in new.params else 0
    row = test.judge(old, new, pairs_of(_by_round(run, old), _by_round(run, new), pilots))
    if min(old.rounds, new.rounds) <= pilots:
        row = replace(row, reason="it ended before the first pair of launches.")
    disturbed = disturbances(old, new, len(row.deciding_pairs or ()), pilots)
    old, new = disturbed.excused_in(old), disturbed.excused_in(new)
    differing = differences(circumstances(run, old), circumstances(run, new))
    return replace(
        row,
        baseline=old,
        candidate=new,
        differences=differing,
        doubts=doubts_of(old, new),
        disturbed=disturbed,
    )


def _by_round(run: Run, case: CaseResult) -> ByRound:
    """A folder from before the rounds' figures were stored has the samples."""
    if case.by_round or case.rounds == 1:
        return case.by_round or figures_by_round([round_figures(case)])
    samples = read_samples(run, case).measured()
    times_ms = (samples.latency_ms[samples.round == number] for number in np.arange(case.rounds) + 1)
    rounds = (case.model_copy(update={"latency_ms": summarize(own), "metrics": {}}) for own in times_ms)
    return figures_by_round(list(map(round_figures, rounds)))
