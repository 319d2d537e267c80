"""The battery's nodes and Pixel's power rails."""

import re
from collections.abc import Iterator

from hilbench.device.dumpsys import Battery
from hilbench.device.probe import Parse, Probe, integer, scaled
from hilbench.device.sensors import plain
from hilbench.device.target import Nodes

BATTERY = "/sys/class/power_supply/battery"
BATTERY_NODES = tuple(
    f"{BATTERY}/{name}" for name in ("present", "capacity", "temp", "status", "voltage_now", "current_now")
)
PATTERNS = (*BATTERY_NODES, "/sys/bus/iio/devices/iio:device*/energy_value")

_RAIL = re.compile(r"CH\d+\(T=\d+\)\[([^\]]+)\], *(\d{1,18})")
_SMALLEST_MICROAMPS = 10_000  # an awake phone draws more, so a smaller figure is in mA


def battery_from(nodes: Nodes) -> Battery:
    if nodes.get(f"{BATTERY}/present") == "0":
        return Battery()
    level, tenths = (integer(nodes.get(f"{BATTERY}/{name}")) for name in ("capacity", "temp"))
    status = nodes.get(f"{BATTERY}/status")
    return Battery(
        level, tenths / 10 if tenths else None, plugged=status != "Discharging" if status else None
    )


def power_probes(nodes: Nodes) -> Iterator[Probe]:
    voltage, current = (integer(nodes.get(f"{BATTERY}/{name}_now")) for name in ("voltage", "current"))
    if voltage and current is not None:
        yield Probe(
            "battery.voltage_v", f"{BATTERY}/voltage_now", scaled(1e-6 if voltage > 100_000 else 1e-3)
        )
        # Vendors disagree on the sign. It is kept as it is read, and energy takes the magnitude.
        in_milliamps = 0 < abs(current) < _SMALLEST_MICROAMPS
        yield Probe("battery.current_a", f"{BATTERY}/current_now", scaled(1e-3 if in_milliamps else 1e-6))
    for path, text in nodes.items():
        if path.endswith("/energy_value"):
            for rail, _ in _RAIL.findall(text or ""):
                yield Probe(f"rail.{plain(rail)}_j", path, _rail_joules(rail), whole=True)


def _rail_joules(rail: str) -> Parse:
    def parse(text: str) -> float | None:
        microjoules = dict(_RAIL.findall(text)).get(rail)
        return int(microjoules) / 1e6 if microjoules else None

    return parse
