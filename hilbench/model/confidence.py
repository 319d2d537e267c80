"""How far a prediction can be trusted: its label, its interval, and what lies outside the calibration."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from hilbench.model.compute import Calibration
from hilbench.model.corrections import Kernels
from hilbench.model.timeline import Timeline
from hilbench.vocabulary import Unit

Label = Literal["calibrated", "rough", "estimate"]

POOR_FIT_PERCENT = 25
# Of a normal error, nine in ten are smaller than this many medians.
MEDIANS_FOR_NINE_IN_TEN = 2.44

# A little work on an estimated unit, such as a detector's last layer, does not spoil a prediction.
_MAX_ESTIMATED_SHARE = 0.2
_MAX_OUTSIDE_SHARE = 0.3
_MENTIONED_SHARE = 0.03
# What was not measured is taken to be off by up to this factor.
_UNMEASURED_FACTOR = 2.5


@dataclass(frozen=True)
class Confidence:
    """`error_pct` is the fit's median. The latency should lie within `factor` of the prediction, either way."""

    label: Label = "estimate"
    error_pct: float | None = None
    factor: float | None = None
    outside: Sequence[str] = ()

    def interval_ms(self, latency_ms: float) -> tuple[float, float] | None:
        return (latency_ms / self.factor, latency_ms * self.factor) if self.factor else None

    def with_weaker(self, other: "Confidence") -> "Confidence":
        """Of the sum of two predictions."""
        order = ("calibrated", "rough", "estimate")
        return max(self, other, key=lambda each: (order.index(each.label), each.factor or math.inf))


def confidence_in(timeline: Timeline, work_ms: Mapping[str, float], precision: str) -> Confidence:
    units = timeline.problem.compute.units
    total_ms = sum(work_ms[name] for name in units)
    fitted = {
        name: unit.calibration for name, unit in units.items() if unit.calibration and unit.is_calibrated
    }
    unmeasured = sum(work_ms[name] for name in units if name not in fitted) / total_ms
    if unmeasured >= _MAX_ESTIMATED_SHARE:
        return Confidence()
    outside = {
        reason: share
        for name, calibration in fitted.items()
        if work_ms[name]
        for reason, share in _outside(timeline, name, calibration, work_ms[name], total_ms)
    }
    share = min(unmeasured + sum(outside.values()), 1.0)
    calibration = fitted[max(fitted, key=work_ms.__getitem__)]
    error_pct, spread_pct = calibration.error_percent, calibration.spread_for(precision)
    is_sound = error_pct is not None and error_pct <= POOR_FIT_PERCENT and share <= _MAX_OUTSIDE_SHARE
    if spread_pct is None and error_pct is not None:
        spread_pct = MEDIANS_FOR_NINE_IN_TEN * error_pct
    return Confidence(
        "calibrated" if is_sound else "rough",
        error_pct,
        None if spread_pct is None else (1 + spread_pct / 100) * _UNMEASURED_FACTOR**share,
        [
            reason
            for reason in sorted(outside, key=lambda each: -outside[each])
            if outside[reason] >= _MENTIONED_SHARE
        ],
    )


def _outside(
    timeline: Timeline, name: Unit, calibration: Calibration, unit_ms: float, total_ms: float
) -> Iterator[tuple[str, float]]:
    """Each reason, with the share of the predicted time that it holds for."""
    problem = timeline.problem
    graph, whole = problem.graph, unit_ms / total_ms
    if graph.runtime and calibration.runtime not in (None, graph.runtime):
        yield (
            f"The {name} was fitted to {calibration.runtime}, and this model runs on {graph.runtime}.",
            whole,
        )
    elif graph.runtime_version and calibration.version not in (None, graph.runtime_version):
        versions = f"{graph.runtime} {calibration.version}, and this ran on {graph.runtime_version}"
        yield f"The {name} was calibrated with {versions}.", whole
    threads = problem.costs[name].threads
    if name == "cpu" and threads and calibration.threads not in (None, threads):
        yield f"The cpu was calibrated with threads: {calibration.threads}, and this has {threads}.", whole
    corrections = problem.compute.units[name].corrections
    if corrections and graph.sparse:
        yield "Its weights are sparse, and no probe's were.", whole
    kernels = Kernels.of(graph.layers, problem.costs[name].layer_precisions)
    if corrections:
        lacks = corrections.unprobed(kernels)
    else:
        lacks = [
            f"{kernel} in {precision}"
            if calibration.kernels and f"{precision} {kernel}" not in calibration.kernels
            else None
            for precision, _, kernel in kernels.labels.tolist()
        ]
    lacking_ms: dict[str, float] = defaultdict(float)
    for lack, slot, time_ms in zip(lacks, timeline.slots, problem.time_ms[name], strict=True):
        if lack and slot.unit == name:
            lacking_ms[lack] += time_ms
    for lack, time_ms in lacking_ms.items():
        yield (
            f"Nothing measured on the {name} had {lack}: {time_ms / total_ms:.0%} of the predicted time.",
            time_ms / total_ms,
        )
