"""What the experiments share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hilbench.inputs.units import format_ms
from hilbench.results.labels import case_label
from hilbench.results.records import CaseResult, Series
from hilbench.results.telemetry import Values

CHART_POINTS = 300


def label(params: Mapping[str, Any], *without: str) -> str:
    return case_label("", {key: value for key, value in params.items() if key.lower() not in without})


def about(name: str, sentence: str) -> str:
    return f"{name}: {sentence}" if name else sentence


def describe_speed(decode_per_s: float | None, first_ms: float | None) -> str:
    first = f"{format_ms(first_ms)} ms to the first token"
    return f"{format_ms(decode_per_s)} tokens/s with {first}" if decode_per_s else first


def grouped(cases: Sequence[CaseResult], *varying: str) -> dict[str, list[CaseResult]]:
    """The cases that differ only in these parameters, by the label of the others."""
    groups: dict[str, list[CaseResult]] = {}
    for case in cases:
        groups.setdefault(label(case.params, *varying), []).append(case)
    return groups


def has_timings(case: CaseResult) -> bool:
    return bool(case.latency_ms.mean) and case.status != "failed"


def has_finding(case: CaseResult, code: str) -> bool:
    return any(item.code == code for item in case.findings)


def over_time(name: str, time_s: Values, values: Values) -> Series:
    """Thinned to the medians of equal parts."""
    known = ~np.isnan(values)
    parts = max(min(CHART_POINTS, int(known.sum())), 1)
    x, y = (
        [round(float(np.median(part)), 3) for part in np.array_split(v[known], parts) if len(part)]
        for v in (time_s, values)
    )
    return Series(name=name, x=x, y=list(y))
