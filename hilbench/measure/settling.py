"""Has the temperature stopped moving?"""

from collections import deque
from collections.abc import Mapping
from statistics import fmean

from hilbench.results.telemetry import ColumnKind

WINDOW_S = 30
SETTLED_C = 0.1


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
