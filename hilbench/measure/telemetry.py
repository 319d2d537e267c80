"""Telemetry during a case, or by itself: the sampler's ticks, and slower looks through services and firmware."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping

from hilbench.device.answers import Answering
from hilbench.device.hardware import Hardware
from hilbench.device.target import Stream, Target, read
from hilbench.device.throttling import FIRMWARE_COLUMN
from hilbench.device.vitals import read_vitals
from hilbench.protocol import Tick
from hilbench.results.spool import Spool
from hilbench.results.telemetry import ColumnKind, Mask, Telemetry

THERMAL_STATUS = ColumnKind.THERMAL_STATUS.column()
SERVICE_PERIOD_NS = 5 * 10**9  # dumpsys costs the device tens of milliseconds

OnRow = Callable[[int, Mapping[str, float]], None]  # its time in nanoseconds, and the columns that were read


def telemetry_columns(target: Target, hardware: Hardware) -> list[str]:
    slow = [sensor.column for sensor in hardware.sensors if not sensor.path]
    names = [
        *(probe.name for probe in hardware.probes()),
        *slow,
        *([THERMAL_STATUS] if target.android else []),
        *([FIRMWARE_COLUMN] if hardware.has_vcgencmd else []),
    ]
    return list(dict.fromkeys(names))


class Monitor:
    def __init__(
        self, target: Target, hardware: Hardware, services: Answering, on_row: OnRow | None = None
    ) -> None:
        """Without `on_row`, only the latest values are kept."""
        self.stream: Stream | None = None
        self.sampler: object = None  # as it named itself
        self.latest: dict[str, float] = {}
        self.now_ns = 0
        self._target, self._hardware, self._services, self._on_row = target, hardware, services, on_row
        self._columns = telemetry_columns(target, hardware)
        probes = hardware.probes()
        self._paths = list(dict.fromkeys(probe.path for probe in probes))
        self._whole = [probe.path for probe in probes if probe.whole]
        # Most nodes repeat a few texts. The CPU load is the one parser with a memory.
        self._parsers = [
            (
                self._paths.index(p.path),
                p.parse if p.name == ColumnKind.LOAD.column("cpu") else functools.lru_cache(64)(p.parse),
            )
            for p in probes
        ]
        has_slow_sensors = hardware.has_vcgencmd or any(not sensor.path for sensor in hardware.sensors)
        self._needs_services = has_slow_sensors or not hardware.cooling
        self._services_due_ns = 0
        self._rows = Spool("d", 2 + len(self._columns))

    def start(self, rate_hz: float) -> None:
        self.look()
        self.stream = self._target.start_sampler(self._paths, self._whole, rate_hz)
        self.stream.go()

    def stop(self) -> None:
        if self.stream:
            self.stream.kill()

    def look(self) -> None:
        """One reading of everything, so that even the shortest case has one before it and one after."""
        nodes = read(self._target, self._paths)
        self.add(
            Tick(self._target.now_ns(), [(nodes[path] or "").replace("\n", " ") for path in self._paths])
        )
        self._ask_services()

    def add(self, tick: Tick) -> None:
        if len(tick.values) == len(self._paths):
            row = [parse(tick.values[index]) for index, parse in self._parsers]
            self._record(tick.time_ns, row, is_tick=True)

    def keep_up(self) -> None:
        if self._needs_services and self.now_ns >= self._services_due_ns:
            self._ask_services()

    def hottest(self, role: str) -> float | None:
        temps = ColumnKind.TEMPERATURE.among(self.latest)
        return max((celsius for sensor, celsius in temps.items() if sensor.part == role), default=None)

    def telemetry(self) -> Telemetry:
        times_s, _, *columns = self._rows.columns()
        return Telemetry(times_s, dict(zip(self._columns, columns, strict=True)))

    def asked(self) -> dict[str, Mask]:
        """For each column, the rows of `telemetry` that were meant to have a value of it."""
        is_tick = self._rows.columns()[1] == 1
        nodes, others = self._columns[: len(self._parsers)], self._columns[len(self._parsers) :]
        return dict.fromkeys(nodes, is_tick) | dict.fromkeys(others, ~is_tick)

    def _ask_services(self) -> None:
        if not (self._target.android or self._hardware.has_vcgencmd):
            return
        vitals = read_vitals(self._services, self._hardware)
        seen: Mapping[str, float | None] = {
            THERMAL_STATUS: vitals.thermal_status,
            FIRMWARE_COLUMN: vitals.firmware_flags,
            **{sensor.column: sensor.celsius for sensor in vitals.sensors if not sensor.path},
        }
        self._record(self._target.now_ns(), [seen.get(name) for name in self._columns], is_tick=False)
        self._services_due_ns = self.now_ns + SERVICE_PERIOD_NS

    def _record(self, time_ns: int, row: list[float | None], is_tick: bool) -> None:
        row += [None] * (len(self._columns) - len(row))
        # A look through the guard can overtake ticks that are still on their way.
        self.now_ns = max(self.now_ns, time_ns)
        seen = {name: v for name, v in zip(self._columns, row, strict=True) if v is not None}
        self.latest.update(seen)
        if self._on_row:
            self._rows.add([time_ns / 1e9, is_tick, *[math.nan if value is None else value for value in row]])
            self._on_row(time_ns, seen)


def readings(
    target: Target, hardware: Hardware, interval_s: float
) -> Iterator[tuple[float, dict[str, float]]]:
    """The device's boot time in seconds, and the columns that could be read. It needs no lease."""
    monitor = Monitor(target, hardware, services=target)
    while True:
        monitor.latest.clear()
        monitor.look()
        yield monitor.now_ns / 1e9, dict(monitor.latest)
        target.sleep(interval_s)
