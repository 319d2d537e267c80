"""A case against another: which operators came, went or changed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from hilbench.comparison.matching import match
from hilbench.explanation.breakdown import Breakdown, OperatorTime, breakdown_of
from hilbench.explanation.operators import FUSIONS
from hilbench.results.records import CaseResult

# Two profiles of one model differ too. Less than this share of the operator's time, or of all layers', is noise.
NOISE_OF_OPERATOR, NOISE_OF_ALL = 0.1, 0.01


@dataclass(frozen=True)
class OperatorChange:
    """`then` is the other case's. A side that lacks the operator has a count of 0."""

    now: OperatorTime
    then: OperatorTime
    noise_ms: float = 0.0

    @property
    def change_ms(self) -> float:
        return (self.now.time_ms or 0.0) - (self.then.time_ms or 0.0)

    @property
    def added(self) -> int:
        return self.now.count - self.then.count

    @property
    def status(self) -> Literal["came", "went", "changed", "same"]:
        if not (self.now.count and self.then.count):
            return "came" if self.now.count else "went"
        noise_ms = max(NOISE_OF_OPERATOR * (self.then.time_ms or 0.0), self.noise_ms)
        return "changed" if self.added or abs(self.change_ms) > noise_ms else "same"


@dataclass(frozen=True)
class FusionChange:
    """`count` layers of the fused `op` were lost or gained, and more or fewer of its `parts` ran."""

    op: str
    is_lost: bool
    count: int
    parts: Sequence[str]


@dataclass(frozen=True)
class Contrast:
    """`operators` has the largest change first. It is empty unless both cases have layer times."""

    case: CaseResult
    label: str
    breakdown: Breakdown
    operators: Sequence[OperatorChange]
    fusions: Sequence[FusionChange]


def contrast(own: Breakdown, other: CaseResult, label: str) -> Contrast:
    before = breakdown_of(other)
    changes = sorted(_changes(own, before), key=lambda each: -abs(each.change_ms))
    return Contrast(other, label, before, changes, list(_fusions(changes)))


def _changes(own: Breakdown, before: Breakdown) -> Iterator[OperatorChange]:
    if not (own.layers_ms and before.layers_ms):
        return
    new, old = ({each.op: each for each in side.operators} for side in (own, before))
    noise_ms = NOISE_OF_ALL * max(own.layers_ms, before.layers_ms)
    for op in new | old:
        absent = OperatorTime(op, 0, 0.0, 0.0, ())
        yield OperatorChange(new.get(op, absent), old.get(op, absent), noise_ms)


def _fusions(changes: Sequence[OperatorChange]) -> Iterator[FusionChange]:
    added = {each.now.op: each.added for each in changes}
    for op, count in added.items():
        if parts := [part for part in FUSIONS.get(op, ()) if added.get(part, 0) * count < 0]:
            yield FusionChange(op, count < 0, abs(count), parts)


def counterparts(cases: Sequence[CaseResult], others: Sequence[CaseResult]) -> dict[str, CaseResult]:
    """By each case's id: its namesake among `others`, or else the one that is clearly most like it."""
    others = [other for other in others if other.latency_ms.source or other.layers]
    found = {case.id: other for other, case in match(others, cases, across_emulation=True, by_params=True)}
    for case in (each for each in cases if each.id not in found):
        scores = [_similarity(case, other) for other in others]
        if scores and scores.count(best := max(scores)) == 1:
            found[case.id] = others[scores.index(best)]
    return found


def _similarity(case: CaseResult, other: CaseResult) -> tuple[int, bool, bool]:
    shared = sum(str(other.params.get(key)) == str(value) for key, value in case.params.items())
    backends = {each.workload.get("backend") or "cpu" for each in (case, other)}
    return shared, case.device.address == other.device.address, len(backends) == 1
