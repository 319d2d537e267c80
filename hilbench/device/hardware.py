"""Everything that discovery finds on a device. Looking changes nothing."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from hilbench.device import clocks, dumpsys, identity, power, sensors
from hilbench.device.clocks.clock import Clock
from hilbench.device.clocks.limits import LimitClock
from hilbench.device.identity import Identity
from hilbench.device.probe import Probe, integers
from hilbench.device.sensors import Cooling, Sensor
from hilbench.device.target import Nodes, Target
from hilbench.profile import NamedNodes

CPU = "/sys/devices/system/cpu"
ENERGY_AWARE = "/proc/sys/kernel/sched_energy_aware"

# They rewrite the limit nodes. Stopping a thermal one also removes the skin temperature's protection.
KNOWN_SERVICES = (
    *("thermal-engine", "vendor.thermal-engine", "perfd", "vendor.perfd", "mpdecision", "perf2-hal-1-0"),
    *("mi_thermald", "vendor.power-hal-aidl", "thermal", "thermal_core", "thermalloadalgod"),
)

_PATTERNS = (
    *clocks.PATTERNS,
    *sensors.PATTERNS,
    *power.PATTERNS,
    *identity.PATTERNS,
    f"{CPU}/cpu*/cpuidle/state*/disable",
    "/dev/cpuset/*/cpus",
    "/sys/power/wake_lock",
    ENERGY_AWARE,
)


@dataclass(frozen=True)
class Hardware:
    identity: Identity
    clocks: tuple[Clock, ...]
    sensors: tuple[Sensor, ...]
    cooling: tuple[Cooling, ...]
    nodes: Nodes
    properties: Mapping[str, str]

    def probes(self) -> list[Probe]:
        """What is sampled during a case."""
        probes = [probe for clock in self.clocks if clock.steps_hz for probe in _sampled(clock)]
        probes += [sensor.probe() for sensor in sensors.worth_sampling(self.sensors)]
        probes += [cooling.probe() for cooling in self.cooling]
        probes += power.power_probes(self.nodes)
        probes.append(cpu_load_probe())
        return list({probe.name: probe for probe in probes}.values())


def discover(target: Target, named: NamedNodes | None = None) -> Hardware:
    named = named or NamedNodes()
    nodes = target.scan([*_PATTERNS, *(clock.steps for clock in named.clocks)])
    cooling = sensors.discover_cooling(nodes)
    found = clocks.discover_clocks(nodes, named.clocks)
    who, properties = identity.identify(target, nodes, _gpu_driver(found, nodes))
    zones = list(sensors.discover_zones(nodes, named.sensors))
    has_daemon = any(properties.get(f"init.svc.{name}") == "running" for name in KNOWN_SERVICES)
    skin = next(
        (zone.probe() for zone in sensors.worth_sampling(zones) if has_daemon and zone.role == "skin"), None
    )
    found = [_with_thermal_signs(clock, cooling, skin) for clock in found]
    return Hardware(
        who, tuple(found), (*zones, *_fallbacks(target, nodes, zones)), tuple(cooling), nodes, properties
    )


def _sampled(clock: Clock) -> list[Probe]:
    return [probe for probe in clock.probes() if clock.kind != "other" or probe.name.endswith(".freq_hz")]


def cpu_load_probe() -> Probe:
    """The busy share of all CPUs since this probe last parsed /proc/stat."""
    previous: list[int] = []

    def parse(text: str) -> float | None:
        times = integers(text)[:8]
        spent = [now - then for now, then in zip(times, previous, strict=False)]
        previous[:] = times
        return round(100 - 100 * sum(spent[3:5]) / sum(spent), 1) if sum(spent) > 0 else None

    return Probe("cpu.load_pct", "/proc/stat", parse)


def _with_thermal_signs(clock: Clock, cooling: Sequence[Cooling], skin: Probe | None) -> Clock:
    if not isinstance(clock, LimitClock):
        return clock
    kinds = ("cpu",) if clock.kind == "cpu" else (clock.kind, "other")
    candidates = [device for device in cooling if device.kind in kinds and device.steps_a_clock]
    own = [device for device in candidates if clock.cpus and device.name == f"cpufreq-cpu{clock.cpus[0]}"]
    return replace(clock, skin=skin, cooling_nodes=tuple(device.path for device in own or candidates))


def _gpu_driver(found: Sequence[Clock], nodes: Nodes) -> str | None:
    gpu = next((clock for clock in found if clock.kind == "gpu"), None)
    if gpu is None or gpu.driver == "profile":
        return None
    if gpu.driver != "devfreq":
        return "kgsl" if gpu.driver == "kgsl" else "mali"
    # The devfreq name is the same under Arm's kbase and under panfrost.
    bound = re.search(r"^DRIVER=(\S+)", nodes.get(f"{gpu.path}/device/uevent") or "", re.MULTILINE)
    return bound[1] if bound else None


def _fallbacks(target: Target, nodes: Nodes, zones: Sequence[Sensor]) -> list[Sensor]:
    """For roles that no readable zone has: Android's thermal service, then the battery."""
    found: list[Sensor] = []
    roles = {zone.role for zone in zones}
    if target.android and not roles >= {"skin", "battery", "cpu"}:
        service = dumpsys.parse_thermal_service(target.apply([dumpsys.THERMAL_SERVICE])[0].text)
        found += [sensor for sensor in service.sensors if not zones or sensor.role not in {*roles, "other"}]
    if "battery" in roles | {sensor.role for sensor in found}:
        return found
    if celsius := power.battery_from(nodes).celsius:
        return [*found, Sensor("battery", "battery", celsius, "battery", f"{power.BATTERY}/temp", 10)]
    if target.android and (
        celsius := dumpsys.parse_battery(target.apply([dumpsys.BATTERY_SERVICE])[0].text).celsius
    ):
        return [*found, Sensor("battery", "battery", celsius, "battery")]
    return found
