"""Findings that make a side suspect, and that a comparison in pairs of launches can bear all the same."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass

from hilbench.comparison.paired import set_aside
from hilbench.results.findings import TRANSIENT, reweigh, status_of
from hilbench.results.records import CaseResult

_HEAT = "throttled"
# Of the pairs. Above it, more pairs would hardly bring it down to the trimmed fifth.
_MOST_SHARE_STRUCK = 1 / 3


@dataclass(frozen=True)
class Disturbances:
    """`rare` has the codes that struck no more pairs than are trimmed, and `may_become_rare` is that in reach."""

    is_heat_shared: bool = False
    rare: Sequence[str] = ()
    may_become_rare: bool = False

    def excused_in(self, case: CaseResult) -> CaseResult:
        codes = [*self.rare, *[_HEAT] * self.is_heat_shared]
        findings = reweigh(case.findings, codes, ())
        return (
            case.model_copy(update={"findings": findings, "status": status_of(findings)}) if codes else case
        )


def disturbances(old: CaseResult, new: CaseResult, pairs: int, pilots: int) -> Disturbances:
    """What either scenario denies stays denied. Only `ab` has `pilots`, and launches short enough to share heat."""
    codes = TRANSIENT.difference(*(case.settings.get("deny", ()) for case in (old, new)))
    sides = [_struck_rounds(case, codes, pilots) for case in (old, new)]
    fewer, more = sorted(len(struck.get(_HEAT, ())) for struck in sides)
    is_heat_shared = pilots > 0 and 2 * fewer >= more > 0
    left = [
        (code, rounds)
        for struck in sides
        for code, rounds in struck.items()
        if not (is_heat_shared and code == _HEAT)
    ]
    count = len({number for _, rounds in left for number in rounds})
    if count <= set_aside(pairs):
        return Disturbances(is_heat_shared, list(dict.fromkeys(code for code, _ in left)))
    return Disturbances(is_heat_shared, may_become_rare=count <= _MOST_SHARE_STRUCK * pairs)


def notes_on(every: Sequence[Disturbances]) -> Iterator[str]:
    if any(each.is_heat_shared for each in every):
        yield (
            "Both sides ran hot and were throttled alike, which cancels within a pair. "
            "A cool device is faster, and the change may differ there."
        )
    if rare := dict.fromkeys(code for each in every for code in each.rare):
        yield f"A few launches were disturbed ({', '.join(rare)}), no more than the trimmed mean sets aside."


def _struck_rounds(case: CaseResult, codes: Set[str], pilots: int) -> dict[str, set[int]]:
    """By code. A finding that names no rounds is of them all."""
    struck: dict[str, set[int]] = {}
    for item in case.findings:
        if item.severity == "suspect" and item.code in codes:
            rounds = item.evidence.get("rounds") or range(1, case.rounds + 1)
            struck.setdefault(item.code, set()).update(number for number in rounds if number > pilots)
    return struck
