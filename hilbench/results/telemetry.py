"""Sampled columns on the device's timeline. NaN marks a value that was not observed."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Telemetry:
    time_s: Values
    columns: Mapping[str, Values]

    def during(self, start_s: float, end_s: float) -> "Telemetry":
        """In order, with times counted from `start_s`. A column with no value in the window gets its next one."""
        order = np.argsort(self.time_s, kind="stable")
        times_s = self.time_s[order]
        first, last = np.searchsorted(times_s, start_s), np.searchsorted(times_s, end_s, side="right")
        columns = {}
        for name, values in self.columns.items():
            inside, later = values[order[first:last]], values[order[last:]]
            next_value = later[~np.isnan(later)][:1] if np.isnan(inside).all() else later[:0]
            columns[name] = np.append(inside, next_value if len(next_value) else np.nan)
        return Telemetry(np.append(times_s[first:last], end_s) - start_s, columns)

    def filled_from(self, other: "Telemetry") -> "Telemetry":
        """With the columns that only `other` has, on rows of their own."""
        ours, theirs = self.starting_with(""), other.starting_with("")
        padding = {name: np.full(len(other.time_s), np.nan) for name in ours}
        columns = {
            name: np.concatenate([self.get(name), values]) for name, values in (theirs | padding).items()
        }
        return Telemetry(np.concatenate([self.time_s, other.time_s]), columns)

    def get(self, name: str) -> Values:
        return self.columns.get(name, np.full(len(self.time_s), np.nan))

    def starting_with(self, prefix: str) -> dict[str, Values]:
        """The columns with this prefix that have any value."""
        return {
            name: v for name, v in self.columns.items() if name.startswith(prefix) and not np.isnan(v).all()
        }

    def spans(self, active: Mask, observed: Mask, length_s: float) -> list[tuple[float, float]]:
        """(start, duration) of each stretch in which `active` holds, until the next look that finds it not to."""
        times = np.append(self.time_s[observed], length_s)
        edges = np.flatnonzero(np.diff(np.concatenate([[False], active[observed], [False]])))
        if observed.any():
            times[0] = 0.0  # the first look stands for the time before it
        return [
            (round(float(times[a]), 3), round(float(times[b] - times[a]), 3)) for a, b in edges.reshape(-1, 2)
        ]

    def summary(self) -> dict[str, dict[str, float]]:
        seen = {name: values[~np.isnan(values)] for name, values in self.starting_with("").items()}
        return {
            name: {"min": float(v.min()), "mean": round(float(v.mean()), 3), "max": float(v.max())}
            for name, v in seen.items()
        }
