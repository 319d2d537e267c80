"""What Android's thermal and battery services print. Both answer without root."""

import re
from dataclasses import dataclass

from hilbench.device.probe import integer
from hilbench.device.sensors import Sensor, is_temperature
from hilbench.device.steps import Command
from hilbench.profile import Role

THERMAL_SERVICE = Command("dumpsys", "thermalservice")
BATTERY_SERVICE = Command("dumpsys", "battery")

_ROLES: dict[int, Role] = {0: "cpu", 1: "gpu", 2: "battery", 3: "skin", 9: "npu", 10: "npu", 13: "soc"}
_NOT_TEMPERATURES = (6, 7, 8)  # mV, mA and percent
_CURRENT_BLOCK = re.compile(
    r"^Current temperatures from HAL:\s*\n((?:[ \t]*Temperature\{.*\n?)*)", re.MULTILINE
)
_TEMPERATURE = re.compile(r"mValue=(-?\d{1,6}\.?\d*), mType=(-?\d{1,4}), mName=([^,}]*)")


@dataclass(frozen=True)
class ThermalService:
    status: int | None
    sensors: tuple[Sensor, ...]


@dataclass(frozen=True)
class Battery:
    level_pct: float | None = None
    celsius: float | None = None
    plugged: bool | None = None


def parse_thermal_service(text: str) -> ThermalService:
    """The cached block comes first and can be long stale, so only the current one counts."""
    block = _CURRENT_BLOCK.search(text)
    sensors = tuple(
        Sensor(name, _ROLES.get(int(kind), "other"), float(value), "thermalservice")
        for value, kind, name in _TEMPERATURE.findall(block[1] if block else "")
        if int(kind) not in _NOT_TEMPERATURES and is_temperature(float(value))
    )
    status = re.search(r"^Thermal Status: (\d)", text, re.MULTILINE)
    observed = status and "HAL Ready: false" not in text and "IsStatusOverride: true" not in text
    return ThermalService(int(status[1]) if status and observed else None, sensors)


def parse_battery(text: str) -> Battery:
    # Vendors append keys of their own, so the first of each name counts.
    pairs = [line.strip().partition(": ")[::2] for line in reversed(text.splitlines())]
    fields = dict(pairs)
    if "UPDATES STOPPED" in text or fields.get("present") == "false":
        return Battery()
    level, scale, tenths = (integer(fields.get(key)) for key in ("level", "scale", "temperature"))
    supplies = [value == "true" for key, value in pairs if key.endswith(" powered")]
    return Battery(
        level_pct=None if level is None else 100 * level / (scale or 100),
        celsius=tenths / 10 if tenths else None,
        plugged=any(supplies) if supplies else None,
    )
