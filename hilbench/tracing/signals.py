"""What a trace shows, whatever its format: values that hold from one change to the next."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from hilbench.results.telemetry import ColumnKind, Telemetry, Values, column_named

BIN_S = 0.05
FEWEST_BINS, MOST_BINS = 20, 20_000


@dataclass(frozen=True)
class Signal:
    """`values[i]` holds from `time_s[i]` on. Before the first, nothing is known."""

    time_s: Values
    values: Values
    source: str

    def at(self, times_s: Values) -> Values:
        return np.append(np.nan, self.values)[np.searchsorted(self.time_s, times_s, side="right")]

    def means(self, edges_s: Values) -> Values:
        """Between each two edges, weighted by time."""
        knots_s = np.append(self.time_s, max(edges_s[-1], self.time_s[-1]))
        area = np.append(0.0, np.cumsum(self.values * np.diff(knots_s)))
        known_s = np.diff(np.maximum(edges_s, knots_s[0]))
        means: Values = np.diff(np.interp(edges_s, knots_s, area)) / np.where(known_s > 0, known_s, np.nan)
        return means.clip(self.values.min(), self.values.max())  # against rounding


@dataclass(frozen=True)
class Trace:
    kind: str
    start_s: float
    end_s: float
    events: Mapping[str, int]  # how many of each name
    signals: Mapping[str, Signal]  # by the name of its telemetry column
    incomplete: bool = False  # events were lost, or the file is cut off

    def telemetry(self) -> Telemetry:
        """A load is averaged over each bin. Anything else is looked at, so a frequency stays a real step."""
        bins = int(np.clip((self.end_s - self.start_s) / BIN_S, FEWEST_BINS, MOST_BINS))
        edges_s = np.linspace(self.start_s, self.end_s, bins + 1)
        middles_s = (edges_s[:-1] + edges_s[1:]) / 2
        columns = {
            name: signal.means(edges_s)
            if column_named(name).kind is ColumnKind.LOAD
            else signal.at(middles_s)
            for name, signal in self.signals.items()
        }
        return Telemetry(middles_s, columns)

    def summary(self) -> dict[str, dict[str, float | str]]:
        whole_s = np.array([self.start_s, self.end_s])
        return {
            name: {
                "min": float(signal.values.min()),
                "mean": round(float(np.nan_to_num(signal.means(whole_s)[0], nan=signal.values[-1])), 3),
                "max": float(signal.values.max()),
                "source": signal.source,
            }
            for name, signal in self.signals.items()
        }
