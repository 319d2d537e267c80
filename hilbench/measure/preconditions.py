"""May a case start? The device must be cool, charged and idle, and meet the scenario's `requires`."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass

from hilbench.device.answers import Answering
from hilbench.device.hardware import Hardware, cpu_load_probe
from hilbench.device.identity import Identity
from hilbench.device.target import Target, read
from hilbench.device.vitals import Vitals, read_vitals
from hilbench.results.findings import finding
from hilbench.results.records import Finding
from hilbench.scenario.settings import Conditions, Requires

POLL_S = 2.0
BUSY_LOOK_S = 0.15
IDLE_FOR_NS = 2 * 10**9  # a look that finds the CPUs idle stands for this long
OVER_AMBIENT_C = 10.0  # as the default limit is over a room at 25 degrees
REST_S = 30.0  # before a retry: a die that throttled can be hot under a cool skin

_RELATIONS = {"<=": operator.le, ">=": operator.ge, "==": operator.eq, "<": operator.lt, ">": operator.gt}

# Adreno: `V@0762.10 (GIT@...)`. Mali: `v1.r38p1-01eac0`. Anything else: its first dotted number.
_VERSIONS = (r"V@(\d+(?:\.\d+)*)", r"r(\d+p\d+)", r"(\d+(?:\.\d+)+)", r"(\d+)")


@dataclass(frozen=True)
class Readiness:
    vitals: Vitals
    waited_s: float
    findings: list[Finding]

    @property
    def refused(self) -> bool:
        return any(item.code == "refused" for item in self.findings)


class LoadGauge:
    """A look at the CPU load takes longer than a brief case, so one serves the cases that follow at once."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._busy_pct = 0.0
        self._stands_until_ns = 0

    def busy_pct(self, limit_pct: float) -> float:
        if self._busy_pct > limit_pct or self._target.now_ns() >= self._stands_until_ns:
            probe = cpu_load_probe()
            probe.parse(read(self._target, [probe.path])[probe.path] or "")
            self._target.sleep(BUSY_LOOK_S)
            self._busy_pct = probe.parse(read(self._target, [probe.path])[probe.path] or "") or 0.0
            self._stands_until_ns = self._target.now_ns() + IDLE_FOR_NS
        return self._busy_pct

    def forget(self) -> None:
        self._stands_until_ns = 0


def wait_until_ready(
    target: Target,
    hardware: Hardware,
    answers: Answering,
    load: LoadGauge,
    limits: Conditions,
    progress: Callable[[str, float], None],
    rest: bool = False,
) -> Readiness:
    """A sensor that cannot be read refuses nothing."""
    findings, waited_s = [], 0.0
    max_skin_c = _max_skin_c(limits)
    while True:
        vitals = read_vitals(answers, hardware)
        level = vitals.battery.level_pct
        if limits.min_battery is not None and level is not None and level < limits.min_battery:
            message = (
                f"The battery is at {level:.0f}%, under `conditions.min_battery` ({limits.min_battery:g}%)."
            )
            return Readiness(vitals, waited_s, [finding("refused", message, battery_pct=level)])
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
    if limits.max_busy is not None and (busy_pct := load.busy_pct(limits.max_busy)) > limits.max_busy:
        message = f"The CPUs were {busy_pct:.0f}% busy before the case."
        findings.append(finding("busy-device", message, busy_pct=busy_pct))
    return Readiness(vitals, waited_s, findings)


def _max_skin_c(limits: Conditions) -> float | None:
    if limits.ambient is None or "max_skin" in limits.model_fields_set:
        return limits.max_skin
    return limits.ambient + OVER_AMBIENT_C


def unmet(requires: Requires, identity: Identity) -> list[str]:
    """What is not known does not meet a requirement."""
    reasons = []
    for key in ("api_level", "kernel", "gpu_driver_version", "npu_driver_version"):
        bound, found = getattr(requires, key), getattr(identity, key)
        if bound and not _version_meets(str(found or ""), bound):
            reasons.append(f"{key} is {found or 'unknown'}, and {bound} is required")
    if requires.soc and not any(name.lower() in (identity.soc or "").lower() for name in requires.soc):
        reasons.append(f"the SoC is {identity.soc or 'unknown'}, and {' or '.join(requires.soc)} is required")
    if requires.gpu_driver and requires.gpu_driver != (identity.gpu_driver or "").lower():
        reasons.append(
            f"the GPU driver is {identity.gpu_driver or 'unknown'}, and {requires.gpu_driver} is required"
        )
    return reasons


def _version_meets(text: str, bound: str) -> bool:
    version = next((match[1] for pattern in _VERSIONS if (match := re.search(pattern, text[:200]))), None)
    if version is None:
        return False
    found, wanted = ([int(part) for part in re.findall(r"\d+", source)] for source in (version, bound))
    compare = _RELATIONS[bound.rstrip("0123456789. ") or ">="]
    return bool(compare((found + [0] * len(wanted))[: len(wanted)], wanted))
