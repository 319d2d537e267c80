"""Changes that only the scheduler model can foresee. They need a calibrated profile, and a case that it explains."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hilbench.errors import InputError
from hilbench.explanation.advice.base import Advice, Situation
from hilbench.explanation.advice.graph import other_file
from hilbench.explanation.breakdown import typical_ms
from hilbench.inputs.units import format_ms
from hilbench.vocabulary import UNITS, unit_of

if TYPE_CHECKING:
    from hilbench.model.plan import Plan

MOST_MISMATCH = 1.5  # between a case and its prediction
MIN_PREDICTED_GAIN = 0.2  # well above the error of two predictions
LOWER_SHARES = (0.5, 0.75)  # of the clock that it ran at


def _plan(
    situation: Situation, unit: str | None = None, file: Path | None = None, **changes: Any
) -> "Plan | None":
    """Of the case, on another unit, with another file or with other `ModelInputs`. None unless it is calibrated."""
    if not situation.compute:
        return None
    from hilbench.analysis.model_inputs import model_inputs
    from hilbench.analysis.prediction import compute_for

    case = situation.case
    if file:
        workload = {**case.workload, "model": str(file), "precision": None}
        case = case.model_copy(update={"settings": {"workload": workload}, "software": {}})
    try:
        inputs = model_inputs(case)
        inputs = replace(inputs, threads=inputs.threads or case.threads, **changes)
        plan = inputs.plan(compute_for(case, situation.compute), unit or inputs.policy)
    except InputError:
        return None
    return plan if plan.label == "calibrated" else None


def _as_run(situation: Situation) -> "Plan | None":
    """A model that misses what was measured is not asked about anything else."""
    plan = None if situation.case.tokens or situation.streams else _plan(situation)
    ratio = (typical_ms(situation.case) or 0.0) / plan.latency_ms if plan else 0.0
    return plan if 1 / MOST_MISMATCH <= ratio <= MOST_MISMATCH else None


def _gain(changed: "Plan", now: "Plan") -> float | None:
    _, slowest_ms = changed.interval_ms or (None, changed.latency_ms)
    gain = 1 - changed.latency_ms / now.latency_ms
    return gain if gain >= MIN_PREDICTED_GAIN and slowest_ms < now.latency_ms else None


def _evidence(changed: "Plan", now: "Plan") -> str:
    likely = f" (likely {' to '.join(map(format_ms, changed.interval_ms))})" if changed.interval_ms else ""
    times = f"{format_ms(changed.latency_ms)} ms{likely} with this change, and {format_ms(now.latency_ms)} ms"
    return f"The scheduler model predicts {times} without."


def other_unit(situation: Situation) -> Iterator[Advice]:
    if not (now := _as_run(situation)):
        return
    case = situation.case
    tried = {
        unit_of(each.workload.get("backend")) for each in situation.run.cases if each.device == case.device
    }
    # As its file, since the lines take back a `precision` that the other unit may refuse.
    file = Path(situation.workload["model"])
    plans = filter(None, (_plan(situation, unit, file) for unit in UNITS if unit not in tried))
    best = min(plans, key=lambda plan: plan.latency_ms, default=None)
    if best and (gain := _gain(best, now)):
        change, settings = f"Run it on the {best.policy.upper()}.", situation.with_backend(best.policy)
        yield Advice("other-unit", change, _evidence(best, now), gain, "model", settings)


def int8(situation: Situation) -> Iterator[Advice]:
    """An int8 file that is at hand is predicted as it is, since it may be quantised only in part."""
    now = _as_run(situation)
    if not now or now.precision == "int8":
        return
    file = other_file(situation, "int8")
    quantised = _plan(situation, file=file) if file else _plan(situation, precision="int8")
    if quantised and (gain := _gain(quantised, now)):
        yield Advice(
            "int8",
            "Use int8, if its accuracy will do.",
            _evidence(quantised, now),
            gain,
            "model",
            situation.with_model(file or situation.workload["model"]),
            needs=None if file else "Quantise the model, and measure it in place of this one.",
        )


def lower_clock(situation: Situation, most_loss: float) -> Iterator[Advice]:
    """Only a clock that the case has locked, since that shows that it can be."""
    shares = situation.case.conditions.get("clock_share", {})
    locked = [name for name in situation.case.settings.get("lock", {}) if name in shares]
    if not (locked and (now := _as_run(situation))):
        return
    for clock, part in itertools.product(locked, LOWER_SHARES):
        slower = _plan(situation, clock_share=shares | {clock: shares[clock] * part})
        if slower and slower.latency_ms <= (1 + most_loss) * now.latency_ms:
            change = f"Lock a lower clock, at no loss: {clock}."
            settings = {f"lock.{clock}": f"{shares[clock] * part:.0%}"}
            yield Advice("lower-clock", change, _evidence(slower, now), 0.0, "model", settings)
            return
