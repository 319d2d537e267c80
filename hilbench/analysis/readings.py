"""What was observed around each call: the kernel's counters, the clocks and the temperature.

A reading is one call, or several whose counters were read together. NaN marks what was not observed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hilbench.analysis.timings import Timings
from hilbench.device.clocks.clock import Clock
from hilbench.results.telemetry import ColumnKind, Telemetry, Values

MOST_READINGS = 20_000  # of a round
STALE_AFTER_S = 2.0


@dataclass(frozen=True)
class CountedCalls:
    ends: NDArray[Any]  # how many calls had been measured at each reading
    earlier_core: Values  # at the reading before
    counters: Mapping[str, Values]
    is_thinned: bool


@dataclass(frozen=True)
class Readings:
    """In the order of time. The columns are the fields of `Counters`, each clock's frequency, and these:

    `slowest_ms` and `total_ms` of its calls, without their `queued_ms` behind an earlier call in the total;
    `changed_core`; the `top_hz` of its core, and whether that `is_little`; the hottest sensor's `celsius`;
    and whether it `is_thinned`, so one of a random part.
    """

    columns: Mapping[str, NDArray[Any]]

    def __len__(self) -> int:
        return len(self.columns["slowest_ms"])

    def __getitem__(self, name: str) -> Values:
        return np.asarray(self.columns.get(name, np.full(len(self), np.nan)), float)

    @classmethod
    def joined(cls, rounds: Sequence[Mapping[str, NDArray[Any]]]) -> "Readings":
        names = dict.fromkeys(name for columns in rounds for name in columns)
        return cls({name: np.concatenate([cls(columns)[name] for columns in rounds]) for name in names})


def readings_of(
    timings: Timings, counted: CountedCalls | None, telemetry: Telemetry, clocks: Sequence[Clock]
) -> dict[str, NDArray[Any]]:
    """One round's columns. The telemetry's times count from the start of the first call."""
    counted = counted or _uncounted(len(timings))
    ends = counted.ends
    firsts = ends - counted.counters["counted_calls"].astype(int)
    edges = np.column_stack([firsts, ends]).ravel()[:-1]
    latency_ms = timings.latency_ms[: ends[-1]]
    queued_ms = np.maximum(timings.end_ns[firsts - 1] - timings.due_ns[firsts], 0) * (firsts > 0) / 1e6
    core = counted.counters.get("core", np.full(len(ends), np.nan))
    middles_s = ((timings.start_ns[firsts] + timings.end_ns[ends - 1]) // 2 - timings.start_ns[0]) / 1e9
    columns = {
        **counted.counters,
        "slowest_ms": np.maximum.reduceat(latency_ms, edges)[::2],
        "total_ms": (timings.end_ns[ends - 1] - timings.due_ns[firsts]) / 1e6 - queued_ms,
        "queued_ms": queued_ms,
        "changed_core": np.sign(np.abs(core - counted.earlier_core)),
        "is_thinned": np.full(len(ends), counted.is_thinned),
        **_clusters(core, clocks),
        **_sampled(middles_s, core, telemetry, clocks),
    }
    return {name: values.astype(np.float32) for name, values in columns.items() if not np.isnan(values).all()}


def _uncounted(calls: int) -> CountedCalls:
    kept = min(calls, MOST_READINGS)
    ends = np.sort(np.random.default_rng(0).choice(calls, kept, replace=False)) + 1
    return CountedCalls(ends, np.full(kept, np.nan), {"counted_calls": np.ones(kept)}, kept < calls)


def _clusters(core: Values, clocks: Sequence[Clock]) -> dict[str, Values]:
    clusters = [clock for clock in clocks if clock.cpus and clock.steps_hz]
    top_hz = np.full(len(core), np.nan)
    for cluster in clusters:
        top_hz[np.isin(core, cluster.cpus)] = cluster.steps_hz[-1]
    least_hz = min((cluster.steps_hz[-1] for cluster in clusters), default=0)
    return {"top_hz": top_hz, "is_little": np.where(np.isnan(top_hz), np.nan, top_hz == least_hz)}


def _sampled(
    times_s: Values, core: Values, telemetry: Telemetry, clocks: Sequence[Clock]
) -> dict[str, Values]:
    def nearest(values: Values) -> Values:
        seen = ~np.isnan(values)
        looks_s = telemetry.time_s[seen]
        if not len(looks_s):
            return np.full(len(times_s), np.nan)
        at = np.searchsorted((looks_s[:-1] + looks_s[1:]) / 2, times_s)
        return np.where(np.abs(looks_s[at] - times_s) <= STALE_AFTER_S, values[seen][at], np.nan)

    columns = {}
    for clock in clocks:
        freq_hz = nearest(telemetry.capped(clock.name, telemetry.read(ColumnKind.FREQUENCY, clock.name)))
        # A cluster's clock says nothing of a call that is known to have run on another. An idle GPU's reads 0.
        is_elsewhere = bool(clock.cpus) & ~np.isnan(core) & ~np.isin(core, clock.cpus)
        columns[ColumnKind.FREQUENCY.column(clock.name)] = np.where(
            is_elsewhere | (freq_hz <= 0), np.nan, freq_hz
        )
    if sensors := telemetry.all_of(ColumnKind.TEMPERATURE):
        columns["celsius"] = nearest(max(sensors.values(), key=lambda values: float(np.nanmean(values))))
    return columns
