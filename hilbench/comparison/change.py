"""The change in each percentile from one side to the other, its interval, and the verdict."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from hilbench.comparison.estimates import TICK_MS, Estimate, Side
from hilbench.errors import InputError
from hilbench.results.labels import percent

Verdict = Literal["better", "worse", "no-change", "not-enough-data"]

MIN_EFFECT_PCT = 3.0
RISK = 0.05  # of any false alarm in a whole comparison
_RISK_SHARES = {"p50": 0.5, "mean": 0.5, "p95": 0.25, "p99": 0.25}


@dataclass(frozen=True)
class Change:
    """Positive is slower. An end of the interval is None where the data does not bound it."""

    baseline_ms: float
    candidate_ms: float
    change_pct: float
    interval_pct: tuple[float | None, float | None]
    verdict: Verdict


def check_min_effect(min_effect_pct: float) -> None:
    if not 0 < min_effect_pct < 100:
        raise InputError(f"the smallest effect must lie between 0 and 100 percent, not {min_effect_pct:g}")


def changes(baseline: Side, candidate: Side, min_effect_pct: float, among: int = 1) -> dict[str, Change]:
    """The typical call first: P50, or the mean if a program gives no P50. `among` cases share the risk."""
    shared = baseline.estimates.keys() & candidate.estimates.keys()
    return {
        name: _change(
            baseline.estimates[name],
            candidate.estimates[name],
            min_effect_pct,
            RISK * _RISK_SHARES[name] / among,
        )
        for name in ("p50" if "p50" in shared else "mean", "p95", "p99")
        if name in shared
    }


def overall(by_statistic: Mapping[str, Change]) -> Verdict:
    """Any percentile can show a regression. Otherwise the typical call decides, and a thin tail does not."""
    verdicts = [change.verdict for change in by_statistic.values()] or ["not-enough-data"]
    if "worse" in verdicts:
        return "worse"
    return "better" if verdicts[0] == "no-change" and "better" in verdicts else verdicts[0]


def statistic_label(name: str) -> str:
    return name.replace("p", "P")


def movements(by_statistic: Mapping[str, Change]) -> list[str]:
    """The changes that the overall verdict rests on, each as in `P50 +4.1%`."""
    verdict = overall(by_statistic)
    return [
        f"{statistic_label(name)} {percent(change.change_pct)}"
        for name, change in by_statistic.items()
        if change.verdict == verdict
    ]


def _change(old: Estimate, new: Estimate, min_effect_pct: float, risk: float) -> Change:
    shift = _log(new.value_ms) - _log(old.value_ms)
    (old_down, old_up), (new_down, new_up) = _reach(old), _reach(new)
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
        verdict = "worse"
    elif high_pct < 0 and change_pct <= -min_effect_pct:
        verdict = "better"
    elif -min_effect_pct < low_pct and high_pct < min_effect_pct:
        verdict = "no-change"
    ends = [end if math.isfinite(end) else None for end in (low_pct, high_pct)]
    return Change(old.value_ms, new.value_ms, change_pct, (ends[0], ends[1]), verdict)


def _resampling_margin(old: Estimate, new: Estimate, risk: float) -> float:
    """Welch's t: a variance from a handful of groups is itself uncertain."""
    from scipy.special import stdtrit

    sides = [side for side in (old, new) if side.log_variance > 1e-18]
    if not sides:
        return 0.0
    variance = sum(side.log_variance for side in sides)
    degrees = variance**2 / sum(side.log_variance**2 / (side.groups - 1) for side in sides)
    return float(stdtrit(degrees, 1 - risk / 2)) * math.sqrt(variance)


def _reach(estimate: Estimate) -> tuple[float, float]:
    """How far the bounds lie below and above the value, in logarithms."""
    down, up = (
        math.inf if bound is None else abs(_log(bound) - _log(estimate.value_ms))
        for bound in estimate.bounds_ms
    )
    return down, up


def _log(time_ms: float) -> float:
    return math.log(max(time_ms, TICK_MS))
