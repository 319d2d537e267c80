"""Sampled columns on the device's timeline. NaN marks a value that was not observed."""

import functools
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]
Mask = NDArray[np.bool_]
T = TypeVar("T")


class ColumnKind(Enum):
    """What a column measures: how it is named in telemetry.csv, and its unit."""

    TEMPERATURE = "temp.{part}.{source}_c", "°C"
    COOLING = "cooling.{part}.{source}", ""  # a cooling device that steps a clock
    MITIGATION = "mitigation.{part}.{source}", ""  # one that acts otherwise
    THERMAL_STATUS = "android.thermal_status", ""
    VOLTAGE = "battery.voltage_v", "V"
    CURRENT = "battery.current_a", "A"
    RAIL = "rail.{source}_j", "J"
    RAIL_VOLTAGE = "rail.{source}_v", "V"
    RAIL_CURRENT = "rail.{source}_a", "A"
    FREQUENCY = "{part}.freq_hz", "Hz"
    FLOOR = "{part}.min_hz", "Hz"
    CEILING = "{part}.max_hz", "Hz"
    THERMAL_CAP = "{part}.cap_hz", "Hz"
    LOAD = "{part}.load_pct", "%"
    ACTIVE_CPUS = "{part}.active_cpus", ""  # those of a cluster that are not parked
    UNKNOWN = "{source}", ""  # from a later release

    def __init__(self, template: str, unit: str) -> None:
        self.template, self.unit = template, unit

    def column(self, part: str = "", source: str = "") -> str:
        return self.template.format(part=part, source=source)

    def among(self, by_name: Mapping[str, T]) -> dict["Column", T]:
        """The entries that are columns of this kind."""
        return {column: v for name, v in by_name.items() if (column := column_named(name)).kind is self}


class Column(NamedTuple):
    name: str
    kind: ColumnKind
    part: str = ""  # of the SoC: a clock, a sensor's role, or the kind of clock that is cooled
    source: str = ""  # the device's own name for the sensor, cooling device or rail


@functools.lru_cache(4096)
def column_named(name: str) -> Column:
    for kind in ColumnKind:
        pattern = kind.template.replace(".", r"\.").format(part="(?P<part>.+?)", source="(?P<source>.*)")
        if match := re.fullmatch(pattern, name, re.DOTALL):
            return Column(name, kind, **match.groupdict())
    raise AssertionError("UNKNOWN matches every name")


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
        ours, theirs = self.observed(), other.observed()
        padding = {name: np.full(len(other.time_s), np.nan) for name in ours}
        columns = {
            name: np.concatenate([self.get(name), values]) for name, values in (theirs | padding).items()
        }
        return Telemetry(np.concatenate([self.time_s, other.time_s]), columns)

    def get(self, name: str) -> Values:
        return self.columns[name] if name in self.columns else np.full(len(self.time_s), np.nan)

    def read(self, kind: ColumnKind, part: str = "") -> Values:
        return self.get(kind.column(part))

    def observed(self) -> dict[str, Values]:
        """The columns that have any value."""
        return {name: values for name, values in self.columns.items() if not np.isnan(values).all()}

    def all_of(self, kind: ColumnKind) -> dict[Column, Values]:
        """The columns of this kind that have any value."""
        return {column: v for column, v in kind.among(self.columns).items() if not np.isnan(v).all()}

    def capped(self, clock: str, freq_hz: Values) -> Values:
        """A thermal cap that the frequency node misses lowers the clock all the same."""
        return np.minimum(freq_hz, np.nan_to_num(self.read(ColumnKind.THERMAL_CAP, clock), nan=np.inf))

    def spans(self, active: Mask, observed: Mask, length_s: float) -> list[tuple[float, float]]:
        """(start, duration) of each stretch in which `active` holds, until the next look that finds it not to."""
        times = np.append(self.time_s[observed], length_s)
        if observed.any():
            times[0] = 0.0  # the first look stands for the time before it
        return [
            (round(float(times[a]), 3), round(float(times[b] - times[a]), 3))
            for a, b in streaks(active[observed])
        ]

    def summary(self) -> dict[str, dict[str, float]]:
        seen = {name: values[~np.isnan(values)] for name, values in self.observed().items()}
        return {
            name: {"min": float(v.min()), "mean": round(float(v.mean()), 3), "max": float(v.max())}
            for name, v in seen.items()
        }


def streaks(holds: Mask) -> NDArray[np.intp]:
    """A row for each unbroken series of true values: the index of its first, and the one after its last."""
    return np.flatnonzero(np.diff(np.concatenate([[False], holds, [False]]))).reshape(-1, 2)


def merged_spans(spans: Iterable[tuple[float, float]]) -> list[tuple[float, float]]:
    """(start, duration) in order, with those that touch as one."""
    merged: list[tuple[float, float]] = []
    for start, duration in sorted(spans):
        if merged and start <= sum(merged[-1]) + 1e-6:
            merged[-1] = merged[-1][0], round(max(merged[-1][1], start + duration - merged[-1][0]), 3)
        else:
            merged.append((start, duration))
    return merged
