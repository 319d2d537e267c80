"""The counters of a stream's measured calls, as they come. Of a long run only a random part is kept in memory."""

import random

import numpy as np

from hilbench.analysis.readings import MOST_READINGS, CountedCalls
from hilbench.protocol import Counters


class CounterLog:
    def __init__(self) -> None:
        self._rows: list[tuple[int | None, ...]] = []
        self._calls = self._unread_calls = 0
        self._last_core: int | None = None
        self._kept_share = 1.0
        self._random = random.Random(0)

    def add(self, counters: Counters | None) -> None:
        """For every measured call."""
        self._calls += 1
        self._unread_calls += 1
        if counters is None:
            return
        # The first reading may reach back into the warm-up.
        if counters.counted_calls <= self._unread_calls and self._random.random() < self._kept_share:
            self._rows.append((self._calls, self._last_core, *counters))
        self._unread_calls, self._last_core = 0, counters.core
        if len(self._rows) > MOST_READINGS:
            self._kept_share /= 2
            self._rows = [row for row in self._rows if self._random.random() < 0.5]

    def counted(self) -> CountedCalls | None:
        if not self._rows:
            return None
        ends, earlier_core, *counters = np.array(self._rows, float).T
        return CountedCalls(
            ends.astype(int),
            earlier_core,
            dict(zip(Counters._fields, counters, strict=True)),
            self._kept_share < 1,
        )
