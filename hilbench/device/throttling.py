"""Slowdowns that no frequency node shows: a Raspberry Pi's firmware, and Qualcomm's parking of cores."""

import re
from collections.abc import Iterator, Sequence

from hilbench.device.change import Change, set_node
from hilbench.device.clocks.clock import Clock
from hilbench.device.clocks.cpufreq import CPU
from hilbench.device.probe import Probe, scaled
from hilbench.device.steps import Command
from hilbench.device.target import Nodes

PATTERNS = (
    *(f"/sys/devices/platform/{parent}*firmware/get_throttled" for parent in ("", "soc*/")),
    f"{CPU}/cpu*/core_ctl/*_cpus",
)

FIRMWARE_COLUMN = "mitigation.cpu.firmware"
ASK_FIRMWARE = Command("vcgencmd", "get_throttled")

# Under-voltage, a capped clock, throttling and the soft temperature limit. Higher bits tell of the past.
_THROTTLED_NOW = 0xF


def firmware_flags(text: str) -> int | None:
    """From the node's `50005`, or vcgencmd's `throttled=0x50005`."""
    match = re.fullmatch(r"(?:throttled=)?(?:0x)?([0-9a-f]{1,8})", text.strip())
    return int(match[1], 16) & _THROTTLED_NOW if match else None


def firmware_node(nodes: Nodes) -> str | None:
    return next((path for path, text in nodes.items() if path.endswith("/get_throttled") and text), None)


def throttling_probes(clocks: Sequence[Clock], nodes: Nodes) -> Iterator[Probe]:
    if path := firmware_node(nodes):
        yield Probe(FIRMWARE_COLUMN, path, firmware_flags)
    for cluster in parking_clusters(clocks, nodes):
        yield Probe(active_cpus_column(cluster), f"{_core_ctl(cluster)}/active_cpus", scaled(1))


def parking_clusters(clocks: Sequence[Clock], nodes: Nodes) -> list[Clock]:
    """Those whose cores can be parked. A parked core still reads as online."""
    return [clock for clock in clocks if clock.cpus and nodes.get(f"{_core_ctl(clock)}/active_cpus")]


def active_cpus_column(cluster: Clock) -> str:
    return f"{cluster.name}.active_cpus"


def unparked(cluster: Clock) -> Change:
    return set_node(f"{cluster.name}:min_cpus", f"{_core_ctl(cluster)}/min_cpus", str(len(cluster.cpus)))


def _core_ctl(cluster: Clock) -> str:
    return f"{CPU}/cpu{cluster.cpus[0]}/core_ctl"
