"""Thermal zones that are live temperatures, and the cooling devices that slow a compute unit."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from hilbench.device.clocks.clock import folders_with
from hilbench.device.probe import Probe, integer, integers, scaled
from hilbench.device.target import Nodes
from hilbench.profile import Kind, Role

THERMAL = "/sys/class/thermal"
PATTERNS = (
    f"{THERMAL}/thermal_zone*/type",
    f"{THERMAL}/thermal_zone*/temp",
    f"{THERMAL}/thermal_zone*/trip_point_*_temp",
    f"{THERMAL}/cooling_device*/type",
)

MAX_COOLING_DEVICES = 24
ZONES_SAMPLED: Mapping[Role, int] = {
    "cpu": 3,
    "gpu": 1,
    "npu": 1,
    "ddr": 1,
    "soc": 1,
    "skin": 1,
    "battery": 1,
}

_NOT_A_TEMPERATURE = re.compile(
    r"cycle|ibat|vbat|bcl|vph|-lvl\d|^socd?$|^batt?oilo|^(soft_)?ocp_|smpl|^vdroop"
    # Constants: a hardware trip point, and the PMICs of i.MX and Jetson.
    r"|hw[-_]trip|^pf\d|^pmic-die"
    # Worked out from other zones, on a scale of their own.
    r"|skin[-_]avg|fan[-_]est"
)
# The first that matches counts.
_ROLES: tuple[tuple[Role, str], ...] = (
    ("other", r"(?<![a-z])(chg|charg|usb|conn|cam|flash|modem|mdm|mmw|wifi|wlan|pa\d*[-_]).*skin"),
    ("other", r"skin.*(?<![a-z])(chg|charg|usb|modem|speaker)"),
    ("skin", r"skin|shell_|^msm_therm$|quiet[-_]therm|^mtktsap$|^ap_ntc|^back_temp|^system_h$"),
    ("battery", r"batt|^bms$|^bat$|maxfg"),
    ("gpu", r"gpu|g3d|mali"),
    ("npu", r"(?<![a-z])npu|nsp|hvx|cdsp|(?<![a-z])tpu|(?<![a-z])apu|^cv\d-"),
    ("cpu", r"cpu|core|cluster|^(big|mid|lit|little)\d*([-_]|$)|x86_pkg|^mpu"),
    # By the core's model, or by the name under which Arm developed it.
    (
        "cpu",
        r"^c?a(7|9|15|17|[357]\d|[57]\d\d)([-_]|$)|cortex|kryo|^(ank|ananke|prometheus|enyo|deimos|hercules)\d",
    ),
    ("ddr", r"ddr"),
    ("soc", r"soc\d*[-_]|^aoss|package|^center|^tj[-_]"),
)
_COOLED: tuple[tuple[Kind, str], ...] = (
    ("gpu", r"gpu|kgsl|mali|g3d"),
    ("npu", r"npu|cdsp(?!_hw)|htp|tpu"),
    ("ddr", r"ddr|dmc"),
    (
        "cpu",
        r"cpufreq|cpu-cluster|cpu.*(isolate|hotplug)|pause-cpu|thermal-(pause|uclamp)|^processor$|powerclamp",
    ),
    ("other", r"devfreq"),
)
_DIES = ("cpu", "gpu", "npu", "ddr", "soc")
_SKIN_TOLERANCE_C = 2.0
_PLACEHOLDER_FROM_C, _PLACEHOLDER_MARGIN_C = 80.0, 30.0
_CLEAR_SWING_C, _ENOUGH_READINGS = 5.0, 20
_PMIC_PLACEHOLDER = "37000"


@dataclass(frozen=True)
class Sensor:
    """`path` is None for a sensor that only `dumpsys` shows."""

    name: str
    role: Role
    celsius: float
    source: str
    path: str | None = None
    per_degree: int = 1000
    trips_c: tuple[float, ...] = ()

    def probe(self) -> Probe:
        assert self.path
        return Probe(self.column, self.path, lambda text: _celsius(integer(text), self.per_degree))

    @property
    def column(self) -> str:
        return temperature_column(self.role, self.name)


@dataclass(frozen=True)
class Cooling:
    """`kind` is `other` where the type does not say which unit it slows."""

    name: str
    kind: Kind
    path: str

    @property
    def steps_a_clock(self) -> bool:
        """Otherwise it takes cores away, or slows a unit that has no clock node."""
        return not re.search(r"isolate|hotplug|pause|cdsp|powerclamp|uclamp", self.name)

    def probe(self) -> Probe:
        group = "cooling" if self.steps_a_clock else "mitigation"
        return Probe(f"{group}.{self.kind}.{column_part(self.name)}", self.path, scaled(1))


def column_part(name: str) -> str:
    """A device's own name, fit to be part of a column's."""
    return re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[:64]


def temperature_column(role: Role, name: str) -> str:
    return f"temp.{role}.{column_part(name)}_c"


def role_of(name: str) -> Role:
    return next((role for role, pattern in _ROLES if re.search(pattern, name.lower())), "other")


def is_temperature(celsius: float) -> bool:
    """A sensor without a reading shows 0, -40, -127 or -273 degrees."""
    return celsius != 0 and -40 < celsius < 150


def _celsius(raw: int | None, per_degree: int) -> float | None:
    return raw / per_degree if raw is not None and is_temperature(raw / per_degree) else None


def _in_order(nodes: Nodes, prefix: str) -> list[str]:
    return sorted(folders_with(nodes, f"{THERMAL}/{prefix}", "type"), key=integers)


def discover_zones(nodes: Nodes, roles: Mapping[str, Role]) -> Iterator[Sensor]:
    for folder in _in_order(nodes, "thermal_zone"):
        name, text = nodes[f"{folder}/type"], nodes.get(f"{folder}/temp")
        raw = integer(text)
        if not name or raw is None:
            continue
        placeholder = text == _PMIC_PLACEHOLDER and name.lower().startswith("pm")
        if name not in roles and (_NOT_A_TEMPERATURE.search(name.lower()) or placeholder):
            continue
        # The ABI says millidegrees, but some zones give whole degrees and some tenths.
        per_degree = 1 if abs(raw) < 150 else 10 if 0 < raw < 1000 else 1000
        if (celsius := _celsius(raw, per_degree)) is not None:
            trips = (
                _celsius(integer(nodes[path]), 1000) for path in nodes if path.startswith(f"{folder}/trip_")
            )
            role = roles.get(name) or role_of(name)
            yield Sensor(
                name, role, celsius, "sysfs", f"{folder}/temp", per_degree, tuple(filter(None, trips))
            )


def likely_placeholders(zones: Sequence[Sensor]) -> list[Sensor]:
    """Zones at a round figure far above all others, with no trip point to hold them there."""
    hot = [zone for zone in zones if zone.celsius >= _PLACEHOLDER_FROM_C and zone.celsius % 5 == 0]
    warmest_other_c = max((zone.celsius for zone in zones if zone not in hot), default=math.inf)
    return [
        zone
        for zone in hot
        if zone.celsius >= warmest_other_c + _PLACEHOLDER_MARGIN_C
        and all(trip_c > zone.celsius for trip_c in zone.trips_c)
    ]


def never_moved(readings: Mapping[Sensor, Iterable[float]]) -> list[Sensor]:
    """The sensors on the die that gave one figure throughout, while another there swung. NaN is no reading."""
    seen = {
        sensor: [celsius for celsius in values if not math.isnan(celsius)]
        for sensor, values in readings.items()
        if sensor.role in _DIES
    }
    swings = {sensor: max(v) - min(v) for sensor, v in seen.items() if len(v) >= _ENOUGH_READINGS}
    if max(swings.values(), default=0) < _CLEAR_SWING_C:
        return []
    # A sensor that counts whole degrees can rest while a distant one swings, but not as the hottest of all.
    hottest_c = max(max(seen[sensor]) for sensor, swing in swings.items() if swing)
    return [
        sensor
        for sensor, swing in swings.items()
        if not swing and (seen[sensor][0] > hottest_c or _has_fine_steps(seen.values()))
    ]


def _has_fine_steps(series: Iterable[Sequence[float]]) -> bool:
    return any(celsius % 1 for values in series for celsius in values)


def agreeing_on_skin(
    zones: Sequence[Sensor], service: Sequence[Sensor], named: Mapping[str, Role]
) -> list[Sensor]:
    """Android's thermal service has the maker's own skin temperature. A zone that says otherwise is not the skin."""
    skin_c = max((sensor.celsius for sensor in service if sensor.role == "skin"), default=None)

    def disagrees(zone: Sensor) -> bool:
        is_guess = zone.role == "skin" and zone.name not in named
        return is_guess and skin_c is not None and abs(zone.celsius - skin_c) > _SKIN_TOLERANCE_C

    return [replace(zone, role="other") if disagrees(zone) else zone for zone in zones]


def discover_cooling(nodes: Nodes) -> list[Cooling]:
    found = []
    for folder in _in_order(nodes, "cooling_device"):
        name = nodes[f"{folder}/type"] or ""
        kind = next((kind for kind, pattern in _COOLED if re.search(pattern, name.lower())), None)
        if kind and not name.endswith("-alert"):  # a Jetson's only tell user space
            found.append(Cooling(name, kind, f"{folder}/cur_state"))
    return sorted(found, key=lambda cooling: not cooling.steps_a_clock)[:MAX_COOLING_DEVICES]


def worth_sampling(sensors: Sequence[Sensor]) -> list[Sensor]:
    """The hottest few of each role: a phone has up to a hundred zones, and a modem's takes 100 ms to read."""
    hottest = sorted({s.column: s for s in sensors if s.path}.values(), key=lambda sensor: -sensor.celsius)
    chosen = [
        s for role, count in ZONES_SAMPLED.items() for s in [s for s in hottest if s.role == role][:count]
    ]
    return chosen or hottest[:2]
