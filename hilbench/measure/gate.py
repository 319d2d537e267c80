"""Before a case: is the device cool, charged and idle? A sensor that cannot be read refuses nothing."""

from collections.abc import Callable
from dataclasses import dataclass

from hilbench.device.hardware import Hardware, cpu_load_probe
from hilbench.device.target import Target, read
from hilbench.device.vitals import Vitals, read_vitals
from hilbench.results.findings import finding
from hilbench.results.records import Finding
from hilbench.scenario.settings import Conditions

POLL_S = 2.0
BUSY_LOOK_S = 0.15
OVER_AMBIENT_C = 10.0  # as the default limit is over a room at 25 degrees
REST_S = 30.0  # before a retry: a die that throttled can be hot under a cool skin


@dataclass(frozen=True)
class Gate:
    vitals: Vitals
    waited_s: float
    findings: list[Finding]

    @property
    def refused(self) -> bool:
        return any(item.code == "refused" for item in self.findings)


def pass_gate(
    target: Target,
    hardware: Hardware,
    limits: Conditions,
    progress: Callable[[str, float], None],
    rest: bool = False,
) -> Gate:
    findings, waited_s = [], 0.0
    max_skin_c = _max_skin_c(limits)
    while True:
        vitals = read_vitals(target, hardware)
        level = vitals.battery.level_pct
        if limits.min_battery is not None and level is not None and level < limits.min_battery:
            message = (
                f"The battery is at {level:.0f}%, under `conditions.min_battery` ({limits.min_battery:g}%)."
            )
            return Gate(vitals, waited_s, [finding("refused", message, battery_pct=level)])
        # The battery is the nearest thing to the skin where no sensor is called that.
        skin = vitals.hottest("skin") or vitals.hottest("battery")
        too_hot = skin and max_skin_c is not None and skin.celsius >= max_skin_c
        if waited_s >= limits.cool_timeout or not (too_hot or (rest and waited_s < REST_S)):
            break
        progress(f"cooling: {skin.name} {skin.celsius:.1f} C" if skin else "cooling", 0.0)
        pause_s = min(POLL_S, limits.cool_timeout - waited_s)
        target.sleep(pause_s)
        waited_s += pause_s
    if skin and too_hot:
        message = (
            f"After {waited_s:.0f} s, {skin.name} was at {skin.celsius:.1f} C, not under {max_skin_c:g} C."
        )
        findings.append(finding("hot-start", message, sensor=skin.name, celsius=skin.celsius))
    if limits.max_busy is not None and (busy_pct := _busy_pct(target) or 0.0) > limits.max_busy:
        message = f"The CPUs were {busy_pct:.0f}% busy before the case."
        findings.append(finding("busy-device", message, busy_pct=busy_pct))
    return Gate(vitals, waited_s, findings)


def _max_skin_c(limits: Conditions) -> float | None:
    if limits.ambient is None or "max_skin" in limits.model_fields_set:
        return limits.max_skin
    return limits.ambient + OVER_AMBIENT_C


def _busy_pct(target: Target) -> float | None:
    probe = cpu_load_probe()
    probe.parse(read(target, [probe.path])[probe.path] or "")
    target.sleep(BUSY_LOOK_S)
    return probe.parse(read(target, [probe.path])[probe.path] or "")
