"""When to stop: where a stream's warm-up ends, when it has samples enough, and when the temperature has settled."""

import bisect
import itertools
import math
from collections import deque
from collections.abc import Mapping
from statistics import fmean

import numpy as np

from hilbench.analysis.intervals import TimeSeries, ample_samples
from hilbench.analysis.stats import is_steady
from hilbench.analysis.timings import Timings
from hilbench.protocol import Sample
from hilbench.results.spool import Spool
from hilbench.results.telemetry import ColumnKind

# A governor ramps up in steps as long as 0.1 s, and calls are steady on each. Two stretches of this length hold a step.
STRETCH_NS = 150_000_000
WARMUP_SHARE_OF_LIMIT = 0.25
GROWTH_BETWEEN_LOOKS = 1.5

_RECENT_CALLS = 2000
_LEAST_GAP_NS = (
    4 * STRETCH_NS // _RECENT_CALLS
)  # quicker calls are thinned, so that those kept reach far enough back

WINDOW_S = 30
SETTLED_C = 0.1


class Tally:
    """It is done at `wanted` samples or after `limit_s`, whichever comes first. Without either, never.

    With `until_bounded` it wants more for as long as dependent calls leave P99 without an upper bound.
    Of a decoder's requests, that is the P99 of the time between two tokens.
    """

    def __init__(
        self,
        warmup: int | None,
        wanted: int | None,
        limit_s: float | None,
        patience_s: float,
        *,
        until_bounded: bool = False,
    ) -> None:
        self.warmup = 0
        self.count = 0
        self.share_done = 0.0
        self.unsteady = False
        self.warm = warmup == 0
        self._asked_warmup, self._wanted, self._limit_s = warmup, wanted, limit_s
        self._until_bounded = until_bounded
        self._longest_warmup_ns = patience_s * WARMUP_SHARE_OF_LIMIT * 1e9
        self._recent_ns: deque[tuple[int, int]] = deque(maxlen=_RECENT_CALLS)  # start and duration
        self._between_tokens_ms: list[float] = []
        self._rows = Spool("q", 3)
        self._began_ns = 0
        self._next_look = 10

    @property
    def done(self) -> bool:
        return self.share_done >= 1

    def stop(self) -> None:
        self.share_done = 1.0

    def add(self, sample: Sample, others_warm: bool = True) -> str | None:
        """The sample's phase, or None for one that the runner made before it heard that it could stop."""
        assert sample.start_ns is not None
        if self.done:
            return None
        end_ns = sample.start_ns + sample.duration_ns
        if not self.count and not (self.warm and others_warm):
            self._began_ns = self._began_ns or sample.start_ns
            self.warmup += 1
            if not self._recent_ns or sample.start_ns - self._recent_ns[-1][0] >= _LEAST_GAP_NS:
                self._recent_ns.append((sample.start_ns, sample.duration_ns))
            self.warm = self.warm or self._warmed_up(end_ns - self._began_ns)
            return "warmup"
        if not self.count:
            self._began_ns = sample.start_ns
        self.count += 1
        self._rows.add((sample.scheduled_ns or sample.start_ns, sample.start_ns, end_ns))
        if self._until_bounded and sample.generation:
            pairs = itertools.pairwise(sample.generation.ready_ns)
            self._between_tokens_ms += [max(later - earlier, 0) / 1e6 for earlier, later in pairs]
        if self._until_bounded and self.count == self._wanted and not self._is_bounded():
            self._wanted = min(math.ceil(self.count * GROWTH_BETWEEN_LOOKS), ample_samples(99))
        self.share_done = max(
            self.count / self._wanted if self._wanted else 0.0,
            (end_ns - self._began_ns) / 1e9 / self._limit_s if self._limit_s else 0.0,
        )
        return "measure"

    def timings(self) -> Timings:
        return Timings(*self._rows.columns())

    def _is_bounded(self) -> bool:
        times_ms = np.array(self._between_tokens_ms) if self._between_tokens_ms else self.timings().latency_ms
        return TimeSeries(times_ms).uncertainty(99).interval[1] is not None

    def _warmed_up(self, elapsed_ns: int) -> bool:
        if self._asked_warmup is not None:
            return self.warmup >= self._asked_warmup
        out_of_time = elapsed_ns >= self._longest_warmup_ns
        if not out_of_time and (self.warmup < self._next_look or elapsed_ns < 2 * STRETCH_NS):
            return False
        self._next_look = self.warmup + max(self.warmup // 10, 5)
        starts_ns, times_ns = zip(*self._recent_ns, strict=True)
        in_a_stretch = len(starts_ns) - bisect.bisect_left(starts_ns, starts_ns[-1] - STRETCH_NS)
        steady = is_steady(times_ns, min(in_a_stretch, len(times_ns) // 2))
        self.unsteady = out_of_time and not steady and self.warmup >= 10
        return steady or out_of_time


class Settling:
    """Compares the means of the last two windows, on the skin, or else on the hottest sensor."""

    def __init__(self) -> None:
        self._readings: deque[tuple[int, float]] = deque()

    def has_settled(self, now_ns: int, latest: Mapping[str, float]) -> bool:
        temps = ColumnKind.TEMPERATURE.among(latest)
        if not temps or (self._readings and now_ns - self._readings[-1][0] < 10**9):
            return False
        skin = [value for sensor, value in temps.items() if sensor.part == "skin"]
        self._readings.append((now_ns, max(skin or temps.values())))
        if now_ns - self._readings[0][0] < 2 * WINDOW_S * 10**9:
            return False
        values = [value for _, value in self._readings]
        self._readings.popleft()
        return abs(fmean(values[: len(values) // 2]) - fmean(values[len(values) // 2 :])) < SETTLED_C
