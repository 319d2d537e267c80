"""Thermal zones that are live temperatures, and the cooling devices that slow a compute unit."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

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
)
_ROLES: tuple[tuple[Role, str], ...] = (
    ("skin", r"skin|shell_|^msm_therm$|quiet[-_]therm|^mtktsap$|^ap_ntc|^back_temp|^system_h$"),
    ("battery", r"batt|^bms$|^bat$|maxfg"),
    ("gpu", r"gpu|g3d|mali"),
    ("npu", r"(?<![a-z])npu|nsp|hvx|cdsp|(?<![a-z])tpu|(?<![a-z])apu"),
    ("cpu", r"cpu|core|cluster|^(big|mid|little)$|x86_pkg"),
    ("ddr", r"ddr"),
    ("soc", r"soc[-_]|^aoss|package|^center"),
)
_COOLED: tuple[tuple[Kind, str], ...] = (
    ("gpu", r"gpu|kgsl|mali|g3d"),
    ("npu", r"npu|cdsp(?!_hw)|htp|tpu"),
    ("ddr", r"ddr|dmc"),
    ("cpu", r"cpufreq|cpu.*(isolate|hotplug)|pause-cpu|thermal-pause|^processor$|powerclamp"),
    ("other", r"devfreq"),
)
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
        return f"temp.{self.role}.{plain(self.name)}_c"


@dataclass(frozen=True)
class Cooling:
    """`kind` is `other` where the type does not say which unit it slows."""

    name: str
    kind: Kind
    path: str

    @property
    def steps_a_clock(self) -> bool:
        """Otherwise it takes cores away, or slows a unit that has no clock node."""
        return not re.search(r"isolate|hotplug|pause|cdsp|powerclamp", self.name)

    def probe(self) -> Probe:
        group = "cooling" if self.steps_a_clock else "mitigation"
        return Probe(f"{group}.{self.kind}.{plain(self.name)}", self.path, scaled(1))


def plain(name: str) -> str:
    """A device's own name, fit to be part of a column's."""
    return re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[:64]


def role_of(name: str) -> Role:
    return next((role for role, pattern in _ROLES if re.search(pattern, name.lower())), "other")


def _celsius(raw: int | None, per_degree: int) -> float | None:
    """None for the sentinels: 0, -40, -127 and -273 degrees."""
    return raw / per_degree if raw and -40 < raw / per_degree < 150 else None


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


def discover_cooling(nodes: Nodes) -> list[Cooling]:
    found = []
    for folder in _in_order(nodes, "cooling_device"):
        name = nodes[f"{folder}/type"] or ""
        if kind := next((kind for kind, pattern in _COOLED if re.search(pattern, name.lower())), None):
            found.append(Cooling(name, kind, f"{folder}/cur_state"))
    return sorted(found, key=lambda cooling: not cooling.steps_a_clock)[:MAX_COOLING_DEVICES]


def worth_sampling(sensors: Sequence[Sensor]) -> list[Sensor]:
    """The hottest few of each role: a phone has up to a hundred zones, and a modem's takes 100 ms to read."""
    hottest = sorted({s.column: s for s in sensors if s.path}.values(), key=lambda sensor: -sensor.celsius)
    chosen = [
        s for role, count in ZONES_SAMPLED.items() for s in [s for s in hottest if s.role == role][:count]
    ]
    return chosen or hottest[:2]
