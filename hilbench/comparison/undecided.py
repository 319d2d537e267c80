"""A case that cannot be decided: what it has shown all the same, and how many rounds would decide it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from hilbench.comparison.change import FigureChange, own_margin, risks
from hilbench.comparison.estimates import MIN_ROUNDS, Side

SIDES = ("baseline", "candidate")
_LIMITING_SHARE = 2 / 3  # of the variance of the change
# A candidate whose margin is this much narrower than the baseline's adds under a tenth to the interval.
_NEGLIGIBLE_MARGIN = 0.4


@dataclass(frozen=True)
class Remedy:
    """`rounds` has about how many each side needs in all, where that can be told.

    `worthwhile_rounds` is how many of the candidate are of use while the baseline stays as it is.
    """

    limited_by: Literal["baseline", "candidate", "both"]
    rounds: Mapping[str, int] | None = None
    worthwhile_rounds: int = 0

    def __str__(self) -> str:
        limit = "Both sides limit it" if self.limited_by == "both" else f"The {self.limited_by} limits it"
        if not self.rounds:
            return f"{limit}."
        old, new = (self.rounds[side] for side in SIDES)
        return f"{limit}: about {old:,} rounds of the baseline and {new:,} of the candidate would decide."


def in_question(found: Mapping[str, FigureChange]) -> FigureChange:
    """The deciding figure, unless another is worse and it is open by how much."""
    changes = list(found.values())
    return next((change for change in changes if change.verdict == "worse"), changes[0])


def ruled_out(found: Mapping[str, FigureChange]) -> str:
    change = in_question(found)
    most_pct = change.ruled_out_pct
    if most_pct is None:
        return f"no slowdown in {change.figure.label} is ruled out."
    if most_pct <= 0:
        return f"any slowdown in {change.figure.label} is ruled out, but not a gain that matters."
    # Rounded up, so that the number can be given to the option as it stands.
    return f"a slowdown above {math.ceil(10 * most_pct) / 10:g}% in {change.figure.label} is ruled out."


def wanted_margin(change: FigureChange, margin: float, effect_pct: float) -> float:
    """In logarithms. Half of the effect leaves the other half for the estimate to stray in."""
    wanted = math.log1p(max(effect_pct, abs(change.change_pct)) / 100) / 2
    return min(wanted, margin / math.sqrt(2))  # a change close to the effect needs a narrower interval still


def remedy(
    found: Mapping[str, FigureChange],
    sides: tuple[Side, Side],
    rounds: tuple[int, int],
    effect_pct: float,
    among: int,
) -> Remedy | None:
    """For sides that were measured apart, in so many `rounds`. A margin shrinks with their square root."""
    if not found:
        return None
    change = in_question(found)
    name = change.figure.name
    risk = risks(found, False, among)[name]
    old, new = (own_margin(side.estimates[name], risk) ** 2 for side in sides)
    limited_by: Literal["baseline", "candidate", "both"] = "both"
    if max(old, new) > _LIMITING_SHARE / (1 - _LIMITING_SHARE) * min(old, new):
        limited_by = "baseline" if old > new else "candidate"
    if not 0 < old + new < math.inf:
        return Remedy(limited_by, None, 4 * rounds[1] if old < new else 0)
    wanted = wanted_margin(change, math.sqrt(old + new), effect_pct) ** 2
    # Each side gets half of the variance that is allowed, or what the other does not use.
    old_allowed, new_allowed = (max(wanted / 2, wanted - other) for other in (new, old))
    needed = {
        side: max(math.ceil(count * own / allowed), count, MIN_ROUNDS)
        for side, count, own, allowed in zip(
            SIDES, rounds, (old, new), (old_allowed, new_allowed), strict=True
        )
    }
    worthwhile = math.ceil(rounds[1] * new / max(wanted - old, old * _NEGLIGIBLE_MARGIN**2))
    return Remedy(limited_by, needed, worthwhile)
