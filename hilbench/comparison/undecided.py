"""A case that cannot be decided: what it has shown all the same, and how many rounds would decide it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from hilbench.comparison.change import FigureChange, own_margin, risks
from hilbench.comparison.estimates import MIN_ROUNDS, Side

SIDES = ("baseline", "candidate")
_BEYOND_REACH = 10**6
_LIMITING_RATIO = 2  # of the sides' variances
# A candidate whose margin is this much narrower than the baseline's adds under a tenth to the interval.
_NEGLIGIBLE_MARGIN = 0.4


@dataclass(frozen=True)
class Remedy:
    """`rounds` has about how many a side needs in all, for those that need more, where that can be told.

    `worthwhile_rounds` is how many of the candidate are of use while the baseline stays as it is.
    """

    limited_by: Literal["baseline", "candidate", "both"]
    rounds: Mapping[str, int] | None = None
    worthwhile_rounds: int = 0

    def __str__(self) -> str:
        limit = "Both sides limit it" if self.limited_by == "both" else f"The {self.limited_by} limits it"
        needs = " and ".join(f"{count:,} rounds of the {side}" for side, count in (self.rounds or {}).items())
        return f"{limit}: about {needs} would decide." if needs else f"{limit}."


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


def count_for(allowed: float, margin_with: Callable[[int], float], count: int) -> int:
    """About the fewest rounds or pairs, from `count` on, whose margin is within what is allowed."""
    while margin_with(count) > allowed and count < _BEYOND_REACH:
        count += max(count // 10, 1)
    return count


def remedy(
    found: Mapping[str, FigureChange],
    sides: tuple[Side, Side],
    rounds: tuple[int, int],
    effect_pct: float,
    among: int,
) -> Remedy | None:
    """For sides that were measured apart, in so many `rounds`."""
    if not found:
        return None
    change = in_question(found)
    name = change.figure.name
    risk = risks(found, False, among)[name]

    def rounds_for(variance: float, at: int) -> int:
        estimate, now = sides[at].estimates[name], rounds[at]
        return count_for(math.sqrt(variance), lambda count: own_margin(estimate, risk, count / now), now)

    old, new = (own_margin(side.estimates[name], risk) ** 2 for side in sides)
    limited_by: Literal["baseline", "candidate", "both"] = "both"
    if max(old, new) > _LIMITING_RATIO * min(old, new):
        limited_by = "baseline" if old > new else "candidate"
    if not 0 < old + new < math.inf:  # too few calls to tell how far it is
        return Remedy(limited_by, None, 4 * rounds[1] if old < new else 0)
    wanted = wanted_margin(change, math.sqrt(old + new), effect_pct) ** 2
    # Each side gets half of the variance that is allowed, or what the other does not use.
    counts = [rounds_for(max(wanted / 2, wanted - other), at) for at, other in enumerate((new, old))]
    needed = {
        side: max(count, MIN_ROUNDS)
        for side, count, now in zip(SIDES, counts, rounds, strict=True)
        if count > now
    }
    return Remedy(limited_by, needed, rounds_for(max(wanted - old, old * _NEGLIGIBLE_MARGIN**2), 1))
