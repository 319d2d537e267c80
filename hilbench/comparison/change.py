"""The change in each figure from one side to the other, its interval, and the verdict."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from hilbench.comparison.estimates import TICK_MS, Estimate, Side
from hilbench.errors import InputError
from hilbench.results.figures import METRICS, Figure, figure_named
from hilbench.results.labels import percent

Verdict = Literal["better", "worse", "no-change", "not-enough-data"]

MIN_EFFECT_PCT = 3.0
RISK = 0.05  # of any false alarm in a whole comparison
_TAILS = ("p95", "p99")
_TYPICAL_SHARE, _TAIL_SHARE = 0.5, 0.25  # of a case's risk


@dataclass(frozen=True)
class FigureChange:
    """Positive is larger, in the figure's own unit. An end of the interval is None where it has no bound."""

    figure: Figure
    baseline: float
    candidate: float
    change_pct: float
    interval_pct: tuple[float | None, float | None]
    verdict: Verdict

    def as_json(self) -> dict[str, Any]:
        suffix = self.figure.quantity.suffix
        return {
            f"baseline{suffix}": self.baseline,
            f"candidate{suffix}": self.candidate,
            "change_pct": self.change_pct,
            "interval_pct": self.interval_pct,
            "verdict": self.verdict,
        }


def check_min_effect(min_effect_pct: float) -> None:
    if not 0 < min_effect_pct < 100:
        raise InputError(f"the smallest effect must lie between 0 and 100 percent, not {min_effect_pct:g}")


def changes(
    baseline: Side, candidate: Side, min_effect_pct: float, among: int = 1
) -> dict[str, FigureChange]:
    """The deciding figure first: P50, or the mean if a program gives no P50. `among` cases share the risk.

    Where there are too few calls to bound the latency, a runtime's own figure, such as its speed, decides.
    """
    shared = [name for name in candidate.estimates if name in baseline.estimates]
    is_bounded = baseline.is_bounded and candidate.is_bounded
    stand_ins = [] if is_bounded else [name for name in shared if name.startswith(METRICS)]
    return {
        name: _change(
            figure_named(name),
            baseline.estimates[name],
            candidate.estimates[name],
            min_effect_pct,
            RISK * (_TAIL_SHARE if name in _TAILS else _TYPICAL_SHARE) / among,
        )
        for name in (*stand_ins, "p50" if "p50" in shared else "mean", *_TAILS)
        if name in shared
    }


def could_differ(baseline: Side, candidate: Side, min_effect_pct: float) -> bool:
    """Whether any value has moved so far that its interval could make it better or worse."""
    return any(
        abs(100 * math.expm1(_log(new.value) - _log(old.value))) >= min_effect_pct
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
    shift = _log(new.value) - _log(old.value)
    (old_down, old_up), (new_down, new_up) = _distances_to_bounds(old), _distances_to_bounds(new)
    # Resampling cannot see beyond the slowest call, or between a coarse timer's steps. The bounds can.
    margin = _resampling_margin(old, new, risk)
    low = shift - max(margin, math.hypot(new_down, old_up))
    high = shift + max(margin, math.hypot(new_up, old_down))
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
    return FigureChange(figure, old.value, new.value, change_pct, (ends[0], ends[1]), verdict)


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
        math.inf if bound is None else abs(_log(bound) - _log(estimate.value)) for bound in estimate.bounds
    )
    return down, up


def _log(value: float) -> float:
    return math.log(max(value, TICK_MS))
