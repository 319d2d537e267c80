"""Samples as they arrive: where the warm-up ends, and when there are enough."""

from array import array

from hilbench.analysis.stats import is_steady, samples_needed
from hilbench.protocol import Sample
from hilbench.scenario.settings import Measure

MIN_WARMUP_NS = 250_000_000  # governors need about this long to ramp up
WARMUP_SHARE_OF_LIMIT = 0.25


class Tally:
    def __init__(self, measure: Measure) -> None:
        self.warmup_ns: list[int] = []
        self.starts_ns = array("q")
        self.durations_ns = array("q")
        self.share_done = 0.0
        self.unsteady = False
        self._measure = measure
        self._warm = measure.warmup == 0
        self._began_ns: int | None = None
        self._next_look = 10
        self._wanted = measure.iterations or (None if measure.duration else samples_needed(99))
        self._limit_ns = None if measure.iterations else (measure.duration or measure.time_limit) * 1e9

    @property
    def done(self) -> bool:
        return self.share_done >= 1

    @property
    def window_ns(self) -> tuple[int, int] | None:
        return (self.starts_ns[0], self.starts_ns[-1] + self.durations_ns[-1]) if self.starts_ns else None

    def add(self, sample: Sample) -> str | None:
        """The sample's phase, or None for one that the runner made before it heard that it could stop."""
        assert sample.start_ns is not None
        if self.done:
            return None
        end_ns = sample.start_ns + sample.duration_ns
        if not self._warm:
            self._began_ns = self._began_ns or sample.start_ns
            self.warmup_ns.append(sample.duration_ns)
            self._warm = self._warmed_up(end_ns - self._began_ns)
            return "warmup"
        self.starts_ns.append(sample.start_ns)
        self.durations_ns.append(sample.duration_ns)
        self.share_done = max(
            len(self.starts_ns) / self._wanted if self._wanted else 0.0,
            (end_ns - self.starts_ns[0]) / self._limit_ns if self._limit_ns else 0.0,
        )
        return "measure"

    def _warmed_up(self, elapsed_ns: int) -> bool:
        count = len(self.warmup_ns)
        if self._measure.warmup is not None:
            return count >= self._measure.warmup
        out_of_time = elapsed_ns >= self._measure.time_limit * WARMUP_SHARE_OF_LIMIT * 1e9
        if not out_of_time and (count < self._next_look or elapsed_ns < MIN_WARMUP_NS):
            return False
        self._next_look = count + max(count // 10, 5)
        steady = is_steady(self.warmup_ns)
        self.unsteady = out_of_time and not steady and count >= 10
        return steady or out_of_time
