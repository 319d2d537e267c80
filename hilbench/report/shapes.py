"""The shapes that the terminal and the page both draw: a histogram, layers, and a plan in time."""

from dataclasses import dataclass

import numpy as np

from hilbench.inputs.units import format_ms
from hilbench.results.records import CaseResult
from hilbench.results.telemetry import Values


@dataclass(frozen=True)
class Stretch:
    """Time on one unit: a layer's work, or the hand-off before it."""

    unit: str
    start_ms: float
    length_ms: float
    is_handoff: bool


def histogram(times_ms: Values, bins: int) -> Values:
    """Heights up to 1, from the fastest call to the slowest. The last bin takes a tail that would squash the rest."""
    low, median, p99, slowest = np.percentile(times_ms, [0, 50, 99, 100])
    high = min(slowest, p99 + (p99 - median) / 2)
    counts, _ = np.histogram(np.minimum(times_ms, high), bins, (low, max(high, low * 1.001 + 1e-6)))
    heights: Values = counts / counts.max()
    return heights


def plan_stretches(case: CaseResult) -> list[Stretch]:
    stretches = []
    for row in case.prediction["layers"] if case.prediction else ():
        now_ms = row["start_ms"]
        for length_ms, is_handoff in ((row["handoff_ms"], True), (row["predicted_ms"], False)):
            if length_ms:
                stretches.append(Stretch(row["unit"], now_ms, length_ms, is_handoff))
                now_ms += length_ms
    return stretches


def layer_table(case: CaseResult) -> tuple[list[str], list[list[str]]]:
    """Headings and rows, the slowest layer first. The first three columns are text; empty ones are left out."""
    predicted = case.prediction["layers"] if case.prediction else []
    if case.layers and not any(row["measured_ms"] for row in predicted):
        headings = ["layer", "op", "unit", "ms", "transfer", "cycles"]
        rows = [
            [
                each.name,
                each.op,
                each.unit,
                *map(format_ms, (each.time_ms, each.transfer_ms or None)),
                each.cycles,
            ]
            for each in sorted(case.layers, key=lambda each: (-(each.time_ms or 0), -(each.cycles or 0)))
        ]
    else:
        headings = ["layer", "op", "unit", "ms", "predicted ms", "ratio", "hand-off", "bound by"]
        rows = [
            [
                *(row["name"], row["op"], row["unit"]),
                *map(
                    format_ms,
                    (row["measured_ms"], row["predicted_ms"], row["ratio"], row["handoff_ms"] or None),
                ),
                row["bound"],
            ]
            for row in sorted(predicted, key=lambda row: -(row["measured_ms"] or row["predicted_ms"]))
        ]
    texts = [[str(cell or "-") for cell in row] for row in rows]
    kept = [at for at in range(len(headings)) if at < 3 or any(row[at] != "-" for row in texts)]
    return [headings[at] for at in kept], [[row[at] for at in kept] for row in texts]
