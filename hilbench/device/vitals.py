"""One look at a device's temperatures, battery and throttling, from whichever sources it has."""

import re
from dataclasses import dataclass, replace

from hilbench.device import dumpsys, power, sensors, throttling
from hilbench.device.answers import Answering
from hilbench.device.dumpsys import Battery
from hilbench.device.hardware import Hardware
from hilbench.device.sensors import Sensor
from hilbench.device.steps import Command, Read, Step
from hilbench.device.target import Target

# A phone's kernel log can hold megabytes, so the device picks the lines.
LMH_LOG = Command("sh", "-c", "dmesg | grep -i -e lmh -e dcvsh")
_LMH_LINE = re.compile(r"^.*(?:lmh|dcvsh).*(?:throttl|mitigat|limit).*$", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Vitals:
    sensors: tuple[Sensor, ...]
    battery: Battery
    thermal_status: int | None
    firmware_flags: int | None = None  # where only `vcgencmd` tells them

    def hottest(self, role: str) -> Sensor | None:
        return max(
            (s for s in self.sensors if s.role == role), key=lambda sensor: sensor.celsius, default=None
        )


def read_vitals(target: Answering, hardware: Hardware) -> Vitals:
    zones = sensors.worth_sampling(hardware.sensors)
    steps: list[Step] = [Read(path) for path in (*(str(zone.path) for zone in zones), *power.BATTERY_NODES)]
    steps += [dumpsys.THERMAL_SERVICE, dumpsys.BATTERY_SERVICE] if target.android else []
    steps += [throttling.ASK_FIRMWARE] if hardware.has_vcgencmd else []
    answers = {step: result.value or "" for step, result in zip(steps, target.apply(steps), strict=True)}

    service = dumpsys.parse_thermal_service(answers.get(dumpsys.THERMAL_SERVICE, ""))
    battery = dumpsys.parse_battery(answers.get(dumpsys.BATTERY_SERVICE, ""))
    if battery.level_pct is None and "present: false" not in answers.get(dumpsys.BATTERY_SERVICE, ""):
        battery = power.battery_from({path: answers[Read(path)] for path in power.BATTERY_NODES})
    now = {sensor.column: sensor.celsius for sensor in service.sensors}
    current = []
    for sensor in (*zones, *(sensor for sensor in hardware.sensors if not sensor.path)):
        if sensor.path:
            celsius = sensor.probe().parse(answers[Read(sensor.path)])
        else:
            celsius = battery.celsius if sensor.source == "battery" else now.get(sensor.column)
        if celsius is not None:
            current.append(replace(sensor, celsius=celsius))
    flags = throttling.firmware_flags(answers.get(throttling.ASK_FIRMWARE, ""))
    return Vitals(tuple(current), battery, service.status, flags)


def lmh_log(target: Target, hardware: Hardware) -> list[str]:
    """What Qualcomm's hardware limiter has written to the kernel log."""
    if not target.access.root or hardware.identity.gpu_driver != "kgsl":
        return []
    return _LMH_LINE.findall(target.apply([LMH_LOG])[0].value or "")
