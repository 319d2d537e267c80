"""Kernel events, from either format, turned into signals."""

import functools
import math
import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hilbench.device.clocks.devfreq import LARGEST_KHZ, kind_of
from hilbench.device.sensors import is_temperature, role_of, temperature_column
from hilbench.results.telemetry import ColumnKind, Values, column_named
from hilbench.tracing.signals import Signal, Trace

Fields = Mapping[str, Any]  # numbers from Perfetto, their text from ftrace

MAX_SIGNALS = 512
ADRENO_TICKS_HZ = 19.2e6

# The layers IPC and driver, in the phase of execution. The runtime's own layer includes its CPU fallback.
_IN_NNAPI_DRIVER = re.compile(r"\[NN_L[ID]_PE\]")
_OWN_COUNTER = re.compile(r"(gpu|npu|ddr)\.(load_pct|freq_hz)")
_COUNTER = "a counter"
# Best first.
_LOAD_SOURCES = (_COUNTER, "gpu_work_period", "adreno_cmdbatch_retired", "devfreq_monitor", "NNAPI drivers")


class Collector:
    """Takes events in any order."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.incomplete = False
        self._start_s, self._end_s = math.inf, -math.inf
        self._levels: dict[tuple[str, str], array[float]] = defaultdict(lambda: array("d"))
        self._work: dict[tuple[str, str], array[float]] = defaultdict(lambda: array("d"))
        self._marks: list[tuple[float, int, bool | None]] = []  # a slice begins in a driver or not, or ends

    def event(self, time_s: float, name: str, cpu: int, thread: int, fields: Callable[[], Fields]) -> None:
        """`fields` is called only for the few kinds of event that are read."""
        self.seen(name, time_s, time_s)
        if name in _READ:
            try:
                self._read(time_s, name, cpu, thread, fields())
            except (KeyError, ValueError, OverflowError):
                self.counts[f"unreadable {name}"] += 1

    def seen(self, name: str, first_s: float, last_s: float, count: int = 1) -> None:
        self.counts[name] += count
        self._start_s, self._end_s = min(self._start_s, first_s), max(self._end_s, last_s)

    def level(self, column: str, source: str, time_s: float, value: float) -> None:
        if abs(value) < 1e15 and ((column, source) in self._levels or len(self._levels) < MAX_SIGNALS):
            self._levels[column, source].extend((time_s, value))

    def switched(self, cpu: int, time_s: float, next_thread: int) -> None:
        self.level(f"cpu{cpu}.load_pct", "sched_switch", time_s, 100.0 * bool(next_thread))

    def devfreq(self, device: str, source: str, time_s: float, freq: float) -> None:
        if unit := _unit_of(device):
            self.level(f"{unit}.freq_hz", source, time_s, freq * 1e3 if freq < LARGEST_KHZ else freq)

    def temperature(self, zone: str, source: str, time_s: float, millidegrees: float) -> None:
        if is_temperature(millidegrees / 1e3):
            self.level(temperature_column(role_of(zone), zone), source, time_s, millidegrees / 1e3)

    def trace(self, kind: str) -> Trace:
        self._pair_slices()
        found: dict[str, list[Signal]] = defaultdict(list)
        for (column, source), pairs in self._levels.items():
            times_s, values = np.reshape(pairs, (-1, 2)).T
            found[column].append(Signal(times_s, values, source))
        for (column, source), triples in self._work.items():
            found[column].append(Signal(*_load_pct(np.reshape(triples, (-1, 3)), self._start_s), source))
        signals = {column: _combined(column, found[column]) for column in sorted(found)}
        return Trace(kind, self._start_s, self._end_s, dict(self.counts), signals, self.incomplete)

    def _read(self, time_s: float, name: str, cpu: int, thread: int, fields: Fields) -> None:
        match name:
            case "sched_switch":
                self.switched(cpu, time_s, int(fields["next_pid"]))
            case "cpu_frequency":
                self.level(f"cpu{int(fields['cpu_id'])}.freq_hz", name, time_s, int(fields["state"]) * 1e3)
            case "gpu_frequency":
                khz = str(fields["gpu_freq" if "gpu_freq" in fields else "state"]).removesuffix("Khz")
                self.level("gpu.freq_hz", name, time_s, int(khz) * 1e3)
            case "devfreq_frequency" | "devfreq_monitor":
                self._devfreq_event(time_s, name, fields)
            case "thermal_temperature":
                self.temperature(str(fields["thermal_zone"]), name, time_s, int(fields["temp"]))
            case "gpu_work_period":
                # Its own times are on another clock, so only their difference is used.
                length_s = (int(fields["end_time_ns"]) - int(fields["start_time_ns"])) / 1e9
                self._worked("gpu", name, time_s, length_s, int(fields["total_active_duration_ns"]) / 1e9)
            case "adreno_cmdbatch_retired" if int(fields["start"]):
                length_s = (int(fields["retire"]) - int(fields["start"])) / ADRENO_TICKS_HZ
                self._worked("gpu", name, time_s, length_s, length_s)
            case "tracing_mark_write":
                self._mark(time_s, thread, str(fields["buf"]).strip().split("|"))

    def _devfreq_event(self, time_s: float, name: str, fields: Fields) -> None:
        device = str(fields["dev_name"])
        self.devfreq(device, name, time_s, int(fields["freq"]))
        # The load at a change of frequency is no sample of the time between, and Rockchip's NPU always says 100.
        if name == "devfreq_monitor" and (unit := _unit_of(device)) in ("gpu", "ddr"):
            busy, total = (
                (fields["load"], 100) if "load" in fields else (fields["busy_time"], fields["total_time"])
            )
            if int(total) > 0:
                self.level(f"{unit}.load_pct", name, time_s, min(100 * int(busy) / int(total), 100))

    def _mark(self, time_s: float, thread: int, parts: list[str]) -> None:
        match parts:
            case ["B", _, name, *_]:
                self._marks.append((time_s, thread, bool(_IN_NNAPI_DRIVER.search(name))))
            case ["E", *_]:
                self._marks.append((time_s, thread, None))
            case ["C", _, name, value, *_] if _OWN_COUNTER.fullmatch(name := name.removeprefix("H:")):
                self.level(name, _COUNTER, time_s, float(value))

    def _pair_slices(self) -> None:
        stacks: dict[int, list[tuple[float, bool]]] = defaultdict(list)
        for time_s, thread, in_driver in sorted(self._marks, key=lambda mark: mark[0]):
            if in_driver is not None:
                stacks[thread].append((time_s, in_driver))
            elif stacks[thread] and (begun := stacks[thread].pop())[1]:
                self._worked("npu", "NNAPI drivers", time_s, time_s - begun[0], time_s - begun[0])

    def _worked(self, unit: str, source: str, end_s: float, length_s: float, active_s: float) -> None:
        if length_s > 0 and active_s >= 0:
            share = min(active_s / length_s, 1.0)
            self._work[f"{unit}.load_pct", source].extend((end_s - length_s, end_s, share))


_READ = frozenset(
    {
        "sched_switch",
        "cpu_frequency",
        "gpu_frequency",
        "devfreq_frequency",
        "devfreq_monitor",
        "thermal_temperature",
        "gpu_work_period",
        "adreno_cmdbatch_retired",
        "tracing_mark_write",
    }
)


@functools.lru_cache(256)
def _unit_of(device: str) -> str | None:
    name = device.lower()
    return kind if (kind := kind_of(name)) != "other" else None


def _load_pct(work: Values, start_s: float) -> tuple[Values, Values]:
    """From rows of (start, end, share of it busy), which may overlap."""
    times_s = np.concatenate([[start_s], work[:, 0], work[:, 1]]).clip(start_s)
    steps = np.concatenate([[0.0], work[:, 2], -work[:, 2]])
    order = np.argsort(times_s, kind="stable")
    return times_s[order], (100 * np.cumsum(steps[order])).round(6).clip(0, 100)


def _combined(column: str, signals: list[Signal]) -> Signal:
    """Sources of a frequency or a temperature add to each other. Loads are defined differently by each."""
    best = [signal for source in _LOAD_SOURCES for signal in signals if signal.source == source][:1]
    chosen = best if best and column_named(column).kind is ColumnKind.LOAD else signals
    times_s, values = (np.concatenate([getattr(s, part) for s in chosen]) for part in ("time_s", "values"))
    order = np.argsort(times_s, kind="stable")
    return Signal(times_s[order], values[order], ", ".join(sorted(signal.source for signal in chosen)))
