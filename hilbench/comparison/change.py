"""The change in each figure from one side to the other, its interval, and the verdict."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from hilbench.analysis.intervals import floored_log
from hilbench.comparison.estimates import Estimate, Side
from hilbench.errors import InputError
from hilbench.results.figures import METRICS, Figure, figure_named
from hilbench.results.labels import percent

Verdict = Literal["better", "worse", "no-change", "not-enough-data"]

MIN_EFFECT_PCT = 3.0
RISK = 0.05  # of any false alarm in a whole comparison
# The figures that can decide, in order of preference, and those that can show a regression beside each.
_WATCHED = {
    "next_token_p50": ("first_token_p50", "next_token_p95", "next_token_p99"),
    "p50": ("p95", "p99"),
    "mean": ("p95", "p99"),
}


@dataclass(frozen=True)
class FigureChange:
    """Positive is larger, in the figure's own unit. An end of the interval is None where it has no bound."""

    figure: Figure
    baseline: float
    candidate: float
    change_pct: float
    interval_pct: tuple[float | None, float | None]
    verdict: Verdict

    @property
    def slowdown_pct(self) -> float:
        """The change, counted so that positive is worse."""
        return -self.change_pct if self.figure.better == "higher" else self.change_pct

    @property
    def ruled_out_pct(self) -> float | None:
        """Any slowdown above this lies outside the interval."""
        low, high = self.interval_pct
        return (low and -low) if self.figure.better == "higher" else high

    def as_json(self) -> dict[str, Any]:
        suffix = self.figure.quantity.suffix
        return {
            f"baseline{suffix}": self.baseline,
            f"candidate{suffix}": self.candidate,
            "change_pct": self.change_pct,
            "interval_pct": self.interval_pct,
            "verdict": self.verdict,
        }


def check_min_effect(min_effect_pct: float, max_regression_pct: float | None = None) -> None:
    if not 0 < min_effect_pct < 100:
        raise InputError(f"the smallest effect must lie between 0 and 100 percent, not {min_effect_pct:g}")
    if max_regression_pct is not None and not max_regression_pct >= min_effect_pct:
        raise InputError(
            f"--max-regression ({max_regression_pct:g}%) is below the smallest effect ({min_effect_pct:g}%), "
            "within which every change passes. Lower --min-effect too"
        )


def risks(known: Collection[str], is_bounded: bool = True, among: int = 1) -> dict[str, float]:
    """Those of the `known` figures that are judged, each with its risk. `among` cases share the whole risk.

    The deciding figure comes first: a decoder's next token, P50, or the mean. Where there are too few calls
    to bound the latency, a runtime's own figure, such as its speed, decides. It has half of the case's risk.
    """
    stand_ins = [] if is_bounded else [name for name in known if name.startswith(METRICS)]
    deciding = next((name for name in _WATCHED if name in known), "mean")
    watched = [name for name in _WATCHED[deciding] if name in known]
    half = RISK / among / 2
    shares = dict.fromkeys((*stand_ins, deciding), half)
    shares |= dict.fromkeys(watched, half / max(len(watched), 2))
    return {name: risk for name, risk in shares.items() if name in known}


def changes(
    baseline: Side, candidate: Side, min_effect_pct: float, among: int = 1
) -> dict[str, FigureChange]:
    """Between sides that were measured apart. The deciding figure comes first."""
    old, new = baseline.estimates, candidate.estimates
    judged = risks([name for name in new if name in old], baseline.is_bounded and candidate.is_bounded, among)
    return {
        name: _change(figure_named(name), old[name], new[name], min_effect_pct, risk)
        for name, risk in judged.items()
    }


def could_differ(baseline: Side, candidate: Side, min_effect_pct: float) -> bool:
    """Whether any value has moved so far that its interval could make it better or worse."""
    return any(
        abs(100 * math.expm1(floored_log(new.value) - floored_log(old.value))) >= min_effect_pct
        for name, new in candidate.estimates.items()
        if (old := baseline.estimates.get(name))
    )


def overall(by_figure: Mapping[str, FigureChange]) -> Verdict:
    """Any percentile can show a regression. Otherwise the typical call decides, and a thin tail does not."""
    verdicts = [change.verdict for change in by_figure.values()] or ["not-enough-data"]
    if "worse" in verdicts:
        return "worse"
    return "better" if verdicts[0] == "no-change" and "better" in verdicts else verdicts[0]


def movements(by_figure: Mapping[str, FigureChange]) -> list[str]:
    """The changes that the overall verdict rests on, each as in `P50 +4.1%`."""
    verdict = overall(by_figure)
    return [
        f"{change.figure.label} {percent(change.change_pct)}"
        for change in by_figure.values()
        if change.verdict == verdict
    ]


def _change(figure: Figure, old: Estimate, new: Estimate, min_effect_pct: float, risk: float) -> FigureChange:
    (old_down, old_up), (new_down, new_up) = _distances_to_bounds(old), _distances_to_bounds(new)
    # Resampling cannot see beyond the slowest call, or between a coarse timer's steps. The bounds can.
    margin = _resampling_margin(old, new, risk)
    margins = max(margin, math.hypot(new_down, old_up)), max(margin, math.hypot(new_up, old_down))
    return judged_change(figure, old.value, new.value, margins, min_effect_pct)


def judged_change(
    figure: Figure, old: float, new: float, margins: tuple[float, float], min_effect_pct: float
) -> FigureChange:
    """`margins` are how far the interval reaches below and above the change, in logarithms."""
    shift = floored_log(new) - floored_log(old)
    low, high = shift - margins[0], shift + margins[1]
    change_pct, low_pct, high_pct = (
        100 * math.expm1(end) if abs(end) < 100 else math.copysign(math.inf, end)
        for end in (shift, low, high)
    )
    verdict: Verdict = "not-enough-data"
    if low_pct > 0 and change_pct >= min_effect_pct:
        verdict = "better" if figure.better == "higher" else "worse"
    elif high_pct < 0 and change_pct <= -min_effect_pct:
        verdict = "worse" if figure.better == "higher" else "better"
    elif -min_effect_pct < low_pct and high_pct < min_effect_pct:
        verdict = "no-change"
    ends = [end if math.isfinite(end) else None for end in (low_pct, high_pct)]
    return FigureChange(figure, old, new, change_pct, (ends[0], ends[1]), verdict)


def own_margin(estimate: Estimate, risk: float, times: float = 1.0) -> float:
    """How far the interval would reach, in logarithms, with so many `times` its rounds and an exact other side."""
    exact = Estimate(estimate.value, (estimate.value, estimate.value))
    longer = replace(estimate, groups=round(estimate.groups * times))
    return max(_resampling_margin(longer, exact, risk), *_distances_to_bounds(estimate)) / math.sqrt(times)


def _resampling_margin(old: Estimate, new: Estimate, risk: float) -> float:
    """Welch's t: a variance from a handful of groups is itself uncertain."""
    from scipy.special import stdtrit

    sides = [side for side in (old, new) if side.log_variance > 1e-18]
    if not sides:
        return 0.0
    variance = sum(side.log_variance for side in sides)
    degrees = variance**2 / sum(side.log_variance**2 / (side.groups - 1) for side in sides)
    return float(stdtrit(degrees, 1 - risk / 2)) * math.sqrt(variance)


def _distances_to_bounds(estimate: Estimate) -> tuple[float, float]:
    """How far the bounds lie below and above the value, in logarithms."""
    down, up = (
        math.inf if bound is None else abs(floored_log(bound) - floored_log(estimate.value))
        for bound in estimate.bounds
    )
    return down, up
