"""Ramp: at what load does the device give way, and what load is safe to ship?"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hilbench.experiments.common import about, has_finding
from hilbench.experiments.paced import falls_behind
from hilbench.inputs.units import parse_shape, split_quantity
from hilbench.results.records import Answer, CaseResult, Chart, Series
from hilbench.scenario.experiment import Experiment

MISSES_ALLOWED_PCT = 1.0


def collapse(case: CaseResult) -> str | None:
    """How a step gave way, if it did."""
    pacing = case.pacing
    if has_finding(case, "throttled"):
        return "the device throttled"
    if pacing and falls_behind(pacing):
        return f"it managed only {pacing.achieved_hz:.1f} calls a second"
    allowed_pct = case.settings.get("load", {}).get("max_misses", MISSES_ALLOWED_PCT)
    if pacing and pacing.misses and 100 * pacing.misses > allowed_pct * (case.latency_ms.n or 0):
        return f"{pacing.misses / (case.latency_ms.n or 1):.1%} of the calls missed their deadline"
    return None


def reason_to_skip(earlier: Sequence[CaseResult], params: Mapping[str, Any]) -> str | None:
    same_variant = [case for case in earlier if case.params.get("variant") == params.get("variant")]
    return "A lighter step has already collapsed." if any(map(collapse, same_variant)) else None


def below(value: object, margin_pct: float) -> str | None:
    """A number with its unit, or an image with that share fewer pixels."""
    keep = 1 - margin_pct / 100
    if re.fullmatch(r"\d+x\d+(x\d+)?", str(value)):
        first, second, *channels = parse_shape(value)
        return "x".join(map(str, (int(first * keep**0.5), int(second * keep**0.5), *channels)))
    try:
        number, unit = split_quantity(value)
    except ValueError:
        return None
    return (
        f"{int(number * keep)}"
        if isinstance(value, int)
        else f"{number * keep:.4g}{str(value)[-len(unit) :] if unit else ''}"
    )


def answers(experiment: Experiment, cases: Sequence[CaseResult]) -> Iterator[Answer]:
    for variant in dict.fromkeys(case.params.get("variant", "") for case in cases):
        steps = [case for case in cases if case.params.get("variant", "") == variant]
        key = next(key for key in steps[0].params if key != "variant")
        first_bad = next((index for index, case in enumerate(steps) if collapse(case)), None)
        held = steps[:first_bad][-1].params[key] if steps[:first_bad] else None
        evidence = {"key": key, "collapse": None, "highest_held": held, "ship": None}
        if first_bad is None:
            sentence = f"No collapse up to {key}={held}; extend the ramp to find it."
        else:
            value = steps[first_bad].params[key]
            evidence |= {
                "collapse": value,
                "ship": held and (below(value, experiment.margin) or held),
                "how": collapse(steps[first_bad]),
            }
            sentence = f"It collapses at {key}={value}, where {evidence['how']}. " + (
                f"Ship {evidence['ship']}, {experiment.margin:g}% below; the highest step that held was {held}."
                if held
                else "That is the first step: start the ramp lower."
            )
        yield Answer(
            experiment="ramp",
            sentence=about(variant, sentence),
            cases=[case.id for case in steps],
            evidence=evidence,
            charts=list(_charts(key, steps)),
        )


def _charts(key: str, steps: Sequence[CaseResult]) -> Iterator[Chart]:
    x = [str(case.params[key]) for case in steps]
    latencies = [
        Series(name=name.upper(), x=x, y=[getattr(case.latency_ms, name) for case in steps])
        for name in ("p50", "p99")
    ]
    yield Chart(title="Latency at each step", x_label=key, y_label="ms", series=latencies)
    skins = [name for name in steps[0].telemetry if name.startswith("temp.skin.")]
    for name in skins[:1]:
        peaks = Series(name="skin", x=x, y=[case.telemetry.get(name, {}).get("max") for case in steps])
        yield Chart(title="Temperature at each step", x_label=key, y_label="C", series=[peaks])
