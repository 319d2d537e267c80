"""The shapes that the terminal and the page both draw: a histogram, and a plan in time."""

from dataclasses import dataclass

import numpy as np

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
