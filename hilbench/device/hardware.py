"""Everything that discovery finds on a device. Looking changes nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from hilbench.device import clocks, dumpsys, identity, power, sensors, throttling
from hilbench.device.clocks import devfreq
from hilbench.device.clocks.clock import Clock
from hilbench.device.clocks.cpufreq import CPU
from hilbench.device.clocks.limits import LimitClock
from hilbench.device.identity import Identity
from hilbench.device.probe import Probe, integers
from hilbench.device.sensors import Cooling, Sensor
from hilbench.device.services import KNOWN_SERVICES
from hilbench.device.steps import Command
from hilbench.device.target import Nodes, Target, read
from hilbench.profile import NamedNodes, Role

ENERGY_AWARE = "/proc/sys/kernel/sched_energy_aware"

_SECOND_LOOK_S = 0.3
# Clock drivers that are not named after their GPU's kernel driver.
_GPU_DRIVERS = {"kgsl": "kgsl", "xclipse": "sgpu", "samsung_gpu": None, "profile": None}

_PATTERNS = (
    *clocks.PATTERNS,
    *sensors.PATTERNS,
    *power.PATTERNS,
    *identity.PATTERNS,
    *throttling.PATTERNS,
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
    has_vcgencmd: bool = False  # and no node that says the same

    def probes(self) -> list[Probe]:
        """What is sampled during a case."""
        return [*self._probes_without_memory, cpu_load_probe()]

    @cached_property
    def _probes_without_memory(self) -> list[Probe]:
        probes = [probe for clock in self.clocks for probe in _sampled(clock, self.nodes)]
        probes += [sensor.probe() for sensor in sensors.worth_sampling(self.sensors)]
        probes += [cooling.probe() for cooling in self.cooling]
        probes += power.power_probes(self.nodes)
        probes += throttling.throttling_probes(self.clocks, self.nodes)
        return list({probe.name: probe for probe in probes}.values())


def discover(target: Target, named: NamedNodes | None = None) -> Hardware:
    named = named or NamedNodes()
    nodes = _with_driver_links(target, target.scan([*_PATTERNS, *(clock.steps for clock in named.clocks)]))
    cooling = sensors.discover_cooling(nodes)
    found = clocks.discover_clocks(nodes, named.clocks)
    who, properties = identity.identify(target, nodes, _gpu_driver(found, nodes))
    thermometers = _thermometers(target, nodes, named.sensors)
    has_daemon = any(properties.get(f"init.svc.{name}") == "running" for name in KNOWN_SERVICES)
    sampled = sensors.worth_sampling(thermometers)
    skin = next((zone.probe() for zone in sampled if has_daemon and zone.role == "skin"), None)
    found = [_with_thermal_signs(clock, cooling, skin) for clock in found]
    return Hardware(
        who,
        tuple(found),
        tuple(thermometers),
        tuple(cooling),
        nodes,
        properties,
        _has_vcgencmd(target, nodes),
    )


def _with_driver_links(target: Target, nodes: Nodes) -> Nodes:
    links = devfreq.driver_links(nodes)
    results = target.apply([Command("readlink", link) for link in links])
    return {**nodes, **{link: result.text for link, result in zip(links, results, strict=True) if result.ok}}


def _has_vcgencmd(target: Target, nodes: Nodes) -> bool:
    if throttling.firmware_node(nodes):
        return False
    return throttling.firmware_flags(target.apply([throttling.ASK_FIRMWARE])[0].value or "") is not None


def _sampled(clock: Clock, nodes: Nodes) -> list[Probe]:
    # Without its table, a clock is watched through whatever else can be read.
    probes = [probe for probe in clock.probes() if clock.steps_hz or nodes.get(probe.path)]
    return [probe for probe in probes if clock.kind != "other" or probe.name.endswith(".freq_hz")]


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
    if gpu is None:
        return None
    # The devfreq name is the same under Arm's kbase and under panfrost.
    return (
        devfreq.driver_of(gpu.path, nodes)
        if gpu.driver == "devfreq"
        else _GPU_DRIVERS.get(gpu.driver, "mali")
    )


def _thermometers(target: Target, nodes: Nodes, named: Mapping[str, Role]) -> list[Sensor]:
    zones = list(sensors.discover_zones(nodes, named))
    if suspects := [zone for zone in sensors.likely_placeholders(zones) if zone.name not in named]:
        target.sleep(_SECOND_LOOK_S)
        again = read(target, [str(zone.path) for zone in suspects])
        unmoved = [path for path, text in again.items() if text == nodes[path]]
        zones = [zone for zone in zones if zone.path not in unmoved]
    answer = target.apply([dumpsys.THERMAL_SERVICE])[0].text if target.android else ""
    service = dumpsys.parse_thermal_service(answer).sensors
    zones = sensors.agreeing_on_skin(zones, service, named)
    return [*zones, *_fallbacks(target, nodes, zones, service)]


def _fallbacks(
    target: Target, nodes: Nodes, zones: Sequence[Sensor], service: Sequence[Sensor]
) -> list[Sensor]:
    """For roles that no readable zone has: Android's thermal service, then the battery."""
    found: list[Sensor] = []
    roles = {zone.role for zone in zones}
    if not roles >= {"skin", "battery", "cpu"}:
        found += [sensor for sensor in service if not zones or sensor.role not in {*roles, "other"}]
    if "battery" in roles | {sensor.role for sensor in found}:
        return found
    if celsius := power.battery_from(nodes).celsius:
        return [*found, Sensor("battery", "battery", celsius, "battery", f"{power.BATTERY}/temp", 10)]
    if target.android and (
        celsius := dumpsys.parse_battery(target.apply([dumpsys.BATTERY_SERVICE])[0].text).celsius
    ):
        return [*found, Sensor("battery", "battery", celsius, "battery")]
    return found
