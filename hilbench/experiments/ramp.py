"""Ramp: at what load does the device give way, and what load is safe to ship?"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hilbench.experiments.common import about, has_finding, has_timings
from hilbench.experiments.paced import falls_behind, misses_too_many
from hilbench.inputs.units import parse_shape, split_quantity
from hilbench.results.records import Answer, CaseResult, Chart, Series
from hilbench.results.telemetry import ColumnKind
from hilbench.scenario.experiment import Experiment

MISSES_ALLOWED_PCT = 1.0

_GAVE_WAY = {
    "aborted": "the battery overheated",
    "workload-failed": "the program failed",
    "throttled": "the device throttled",
}


def collapse(case: CaseResult) -> str | None:
    """How a step gave way, if it did."""
    pacing = case.pacing
    if signs := [how for code, how in _GAVE_WAY.items() if has_finding(case, code)]:
        return signs[0]
    if pacing and falls_behind(pacing):
        return f"it managed only {pacing.achieved_hz:.1f} calls a second"
    allowed_pct = case.settings.get("load", {}).get("max_misses", MISSES_ALLOWED_PCT)
    if pacing and pacing.misses and misses_too_many(pacing, case.latency_ms, allowed_pct):
        return f"{pacing.misses / (case.latency_ms.n or 1):.1%} of the calls missed their deadline"
    return None


def is_evidence(case: CaseResult) -> bool:
    """A step that ran out of memory has no timings, and is the very thing to report."""
    return has_timings(case) or collapse(case) is not None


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
    if isinstance(value, int):
        return str(int(number * keep))
    unit_as_written = str(value)[-len(unit) :] if unit else ""
    return f"{float(f'{number * keep:.4g}'):.12g}{unit_as_written}"


def answers(experiment: Experiment, cases: Sequence[CaseResult]) -> Iterator[Answer]:
    for variant in dict.fromkeys(case.params.get("variant", "") for case in cases):
        steps = [case for case in cases if case.params.get("variant", "") == variant]
        key = next(key for key in steps[0].params if key != "variant")
        evidence = _evidence(key, steps, experiment.margin)
        yield Answer(
            experiment="ramp",
            sentence=about(variant, _sentence(evidence, experiment.margin)),
            cases=[case.id for case in steps],
            evidence=evidence,
            charts=list(_charts(key, steps)),
        )


def _evidence(key: str, steps: Sequence[CaseResult], margin_pct: float) -> dict[str, Any]:
    evidence: dict[str, Any] = {"key": key, "collapse": None, "highest_held": None, "ship": None}
    for step in steps:
        value, held = step.params[key], evidence["highest_held"]
        if how := collapse(step):
            ship = None if held is None else below(value, margin_pct) or held
            return evidence | {"collapse": value, "ship": ship, "how": how}
        evidence["highest_held"] = value
    return evidence


def _sentence(evidence: Mapping[str, Any], margin_pct: float) -> str:
    key, held, ship = evidence["key"], evidence["highest_held"], evidence["ship"]
    if "how" not in evidence:
        return f"No collapse up to {key}={held}; extend the ramp to find it."
    collapsed = f"It collapses at {key}={evidence['collapse']}, where {evidence['how']}."
    if held is None:
        return f"{collapsed} That is the first step: start the ramp lower."
    if ship == held:
        return f"{collapsed} Ship {held}, the highest step that held."
    return f"{collapsed} Ship {ship}, {margin_pct:g}% below; the highest step that held was {held}."


def _charts(key: str, steps: Sequence[CaseResult]) -> Iterator[Chart]:
    x = [str(case.params[key]) for case in steps]
    latencies = [
        Series(name=name.upper(), x=x, y=[getattr(case.latency_ms, name) for case in steps])
        for name in ("p50", "p99")
    ]
    yield Chart(title="Latency at each step", x_label=key, y_label="ms", series=latencies)
    skins = [each.name for each in ColumnKind.TEMPERATURE.among(steps[0].telemetry) if each.part == "skin"]
    for name in skins[:1]:
        peaks = Series(name="skin", x=x, y=[case.telemetry.get(name, {}).get("max") for case in steps])
        yield Chart(title="Temperature at each step", x_label=key, y_label="C", series=[peaks])
