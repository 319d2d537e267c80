"""The battery's nodes, Pixel's power rails, and the INA3221 monitors of a Jetson."""

import re
from collections.abc import Iterator

from hilbench.device.dumpsys import Battery
from hilbench.device.probe import Parse, Probe, integer, scaled
from hilbench.device.sensors import column_part
from hilbench.device.target import Nodes

BATTERY = "/sys/class/power_supply/battery"
BATTERY_NODES = tuple(
    f"{BATTERY}/{name}" for name in ("present", "capacity", "temp", "status", "voltage_now", "current_now")
)
PATTERNS = (
    *BATTERY_NODES,
    "/sys/bus/iio/devices/iio:device*/energy_value",
    "/sys/class/hwmon/hwmon*/name",
    "/sys/class/hwmon/hwmon*/in*_label",
)

_RAIL = re.compile(r"CH\d+\(T=\d+\)\[([^\]]+)\], *(\d{1,18})")
_SMALLEST_MICROAMPS = 10_000  # an awake phone draws more from its battery
_BOARD_INPUTS = ("VDD_IN", "POM_5V_IN")  # the other rails are parts of these


def battery_from(nodes: Nodes) -> Battery:
    if nodes.get(f"{BATTERY}/present") == "0":
        return Battery()
    level, tenths = (integer(nodes.get(f"{BATTERY}/{name}")) for name in ("capacity", "temp"))
    status = nodes.get(f"{BATTERY}/status")
    return Battery(
        level, tenths / 10 if tenths else None, plugged=status != "Discharging" if status else None
    )


def power_probes(nodes: Nodes) -> Iterator[Probe]:
    yield from _battery_probes(nodes)
    yield from _ina3221_probes(nodes)
    for path, text in nodes.items():
        if path.endswith("/energy_value"):
            for rail, _ in _RAIL.findall(text or ""):
                yield Probe(f"rail.{column_part(rail)}_j", path, _rail_joules(rail), whole=True)


def _battery_probes(nodes: Nodes) -> Iterator[Probe]:
    voltage, current = (integer(nodes.get(f"{BATTERY}/{name}_now")) for name in ("voltage", "current"))
    if not voltage or current is None:
        return
    yield Probe("battery.voltage_v", f"{BATTERY}/voltage_now", scaled(1e-6 if voltage > 100_000 else 1e-3))
    # A small figure is in mA while the battery feeds the phone. Beside a charger, it can be in either unit.
    is_small = abs(current) < _SMALLEST_MICROAMPS
    if not (is_small and battery_from(nodes).plugged):
        # Vendors disagree on the sign. It is kept as it is read, and energy takes the magnitude.
        yield Probe(
            "battery.current_a", f"{BATTERY}/current_now", scaled(1e-3 if is_small and current else 1e-6)
        )


def _ina3221_probes(nodes: Nodes) -> Iterator[Probe]:
    """Rails that add up to the board's power. Channels above 3 are shunt voltages, and `NC` is not connected."""
    channels = {
        label: match.groups()
        for path, label in nodes.items()
        if (match := re.fullmatch(r"(.+)/in([123])_label", path))
        and nodes.get(f"{match[1]}/name") == "ina3221"
        and label
        and label != "NC"
    }
    for label in [label for label in channels if label in _BOARD_INPUTS] or channels:
        folder, channel = channels[label]
        yield Probe(f"rail.{column_part(label)}_v", f"{folder}/in{channel}_input", scaled(1e-3))
        yield Probe(f"rail.{column_part(label)}_a", f"{folder}/curr{channel}_input", scaled(1e-3))


def _rail_joules(rail: str) -> Parse:
    def parse(text: str) -> float | None:
        microjoules = dict(_RAIL.findall(text)).get(rail)
        return int(microjoules) / 1e6 if microjoules else None

    return parse
