"""A stream's measured calls on the device's timeline, and how they kept to their schedule."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hilbench.analysis.stats import summarize
from hilbench.results.records import Latency, Pacing
from hilbench.results.telemetry import Values, streaks


@dataclass(frozen=True)
class Timings:
    """Where calls are not paced, each is due when it starts."""

    due_ns: NDArray[np.int64]
    start_ns: NDArray[np.int64]
    end_ns: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.end_ns)

    @property
    def latency_ms(self) -> Values:
        """From when the call was due, so that queueing shows."""
        return (self.end_ns - self.due_ns) / 1e6

    @property
    def service_ms(self) -> Values:
        return (self.end_ns - self.start_ns) / 1e6

    @property
    def completed_per_s(self) -> float | None:
        span_ns = int(self.end_ns[-1] - self.end_ns[0]) if len(self) else 0
        return 1e9 * (len(self) - 1) / span_ns if span_ns else None


def pacing_of(timings: Timings, rate_hz: float, deadline_s: float | None) -> Pacing:
    pacing = Pacing(
        rate_hz=rate_hz, achieved_hz=timings.completed_per_s or 0.0, service_ms=summarize(timings.service_ms)
    )
    if deadline_s is None:
        return pacing
    late = timings.latency_ms > deadline_s * 1e3
    streak = int(np.diff(streaks(late)).max(initial=0))
    return pacing.model_copy(
        update={"deadline_ms": deadline_s * 1e3, "misses": int(late.sum()), "longest_streak": streak}
    )


def throughput_of(latency: Latency, pacing: Pacing | None, batch: int) -> float | None:
    """Items a second."""
    if pacing:
        return batch * pacing.achieved_hz
    return batch * 1000 / latency.mean if latency.mean else None
