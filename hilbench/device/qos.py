"""QoS: device-wide controls as changes, and scheduling of the workload's process as steps."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from hilbench.device.change import Change, fixed_undo, set_node
from hilbench.device.clocks import called
from hilbench.device.hardware import CPU, ENERGY_AWARE, KNOWN_SERVICES, Hardware
from hilbench.device.probe import cpu_list
from hilbench.device.steps import AwaitProperty, Command, Drop, Hold, Result, Step, Write
from hilbench.device.target import Access
from hilbench.errors import InputError
from hilbench.inputs.names import unknown
from hilbench.scenario.settings import Qos

WAKE_LOCK = "/sys/power/wake_lock"
ROOT_ONLY = (
    "realtime",
    "cpuset",
    "cpu_dma_latency",
    "idle_states",
    "sched_energy_aware",
    "wake_lock",
    "stop_services",
)


@dataclass
class QosPlan:
    """Each by the name of its key under `qos`."""

    changes: dict[str, list[Change]] = field(default_factory=dict)
    process: dict[str, Callable[[str], Step]] = field(default_factory=dict)
    obstacles: dict[str, str] = field(default_factory=dict)


def needs_root(qos: Qos) -> list[str]:
    """The keys that certainly do. Whether uclamp does is found by trying."""
    asked = [key for key in ROOT_ONLY if getattr(qos, key) != getattr(Qos(), key)]
    return [*asked, "nice"] if (qos.nice or 0) < 0 else asked


def obstacles(hardware: Hardware, android: bool) -> dict[str, str]:
    """The controls that this device lacks, and why."""
    lacks = {
        "cpuset": (not _cpusets(hardware), "it has no /dev/cpuset"),
        "idle_states": (not _idle_nodes(hardware), "it shows no idle states"),
        "sched_energy_aware": (
            not hardware.nodes.get(ENERGY_AWARE),
            "its scheduler is not energy-aware, or its governor not schedutil",
        ),
        "wake_lock": (WAKE_LOCK not in hardware.nodes, f"it has no {WAKE_LOCK}"),
        "fixed_performance": (not android, "only Android has it"),
        "stop_services": (not android, "only Android's services can be stopped"),
    }
    return {key: reason for key, (lacking, reason) in lacks.items() if lacking}


def plan_qos(
    qos: Qos, hardware: Hardware, access: Access, android: bool, mistake: Callable[[str, str], InputError]
) -> QosPlan:
    plan = QosPlan(dict(_changes(qos, hardware)), dict(_scheduling(qos, hardware, access, mistake)))
    plan.obstacles = {
        key: why for key, why in obstacles(hardware, android).items() if key in plan.changes | plan.process
    }
    if not access.can_be_root:
        plan.obstacles |= dict.fromkeys(needs_root(qos), "it needs root")
    for key in plan.obstacles:
        plan.changes.pop(key, None)
        plan.process.pop(key, None)
    return plan


def _changes(qos: Qos, hardware: Hardware) -> Iterator[tuple[str, list[Change]]]:
    if qos.stop_services:
        known = [name for name in KNOWN_SERVICES if f"init.svc.{name}" in hardware.properties]
        names = [name for asked in qos.stop_services for name in (known if asked == "known" else [asked])]
        yield "stop_services", [_stopped(name) for name in names]
    if qos.fixed_performance:
        # Only the word `true` enables it; `1` disables.
        on, off = (
            Command("cmd", "power", "set-fixed-performance-mode-enabled", word) for word in ("true", "false")
        )
        yield "fixed_performance", [fixed_undo("fixed-performance", [on], [off])]
    if qos.cpu_dma_latency is not None:
        # The node takes text as hexadecimal, and any four bytes as a binary number.
        hold = Hold("/dev/cpu_dma_latency", f"0x{qos.cpu_dma_latency:08x}")
        yield "cpu_dma_latency", [fixed_undo("cpu_dma_latency", [hold], [Drop()])]
    if qos.idle_states is not None:
        disable = f"{not qos.idle_states:d}"
        yield (
            "idle_states",
            [set_node(path.removeprefix(f"{CPU}/"), path, disable) for path in _idle_nodes(hardware)],
        )
    if qos.sched_energy_aware is not None:
        yield (
            "sched_energy_aware",
            [set_node("sched_energy_aware", ENERGY_AWARE, f"{qos.sched_energy_aware:d}")],
        )
    if qos.wake_lock:
        # Unlocking a name that is not locked is an error, so the undo locks it first.
        take = Write(WAKE_LOCK, "hilbench")
        yield (
            "wake_lock",
            [fixed_undo("wake_lock", [take], [take, Write("/sys/power/wake_unlock", "hilbench")])],
        )


def _stopped(service: str) -> Change:
    state = f"init.svc.{service}"

    def undo(found: Sequence[Result]) -> Sequence[Step] | None:
        if not found[0].value:
            return None
        return (
            [Command("start", service), AwaitProperty(state, "running")] if found[0].text == "running" else []
        )

    steps = Command("stop", service), AwaitProperty(state, "stopped")
    return Change(f"service:{service}", steps, undo, (Command("getprop", state),))


def _scheduling(
    qos: Qos, hardware: Hardware, access: Access, mistake: Callable[[str, str], InputError]
) -> Iterator[tuple[str, Callable[[str], Step]]]:
    # Joining a cpuset resets the affinity, so it comes first.
    if qos.cpuset:
        if _cpusets(hardware) and qos.cpuset not in _cpusets(hardware):
            raise mistake("cpuset", unknown("cpuset", qos.cpuset, _cpusets(hardware)))
        yield "cpuset", lambda pid: Write(f"/dev/cpuset/{qos.cpuset}/tasks", pid)
    if qos.cpus:
        # toybox's taskset takes bare hexadecimal only.
        mask = f"{sum(1 << cpu for cpu in _cpus(qos.cpus, hardware, mistake)):x}"
        yield "cpus", lambda pid: Command("taskset", "-p", mask, pid)
    if qos.nice is not None:
        yield "nice", lambda pid: Command("renice", "-n", str(qos.nice), "-p", pid)
    if qos.realtime:
        order = -1 if access.toybox else 1  # toybox wants the process before the priority
        yield "realtime", lambda pid: Command("chrt", "-f", "-p", *[str(qos.realtime), pid][::order])
    if qos.uclamp:
        clamps = (("-m", qos.uclamp.min), ("-M", qos.uclamp.max))
        flags = [word for flag, pct in clamps if pct is not None for word in (flag, str(round(pct * 10.24)))]
        yield "uclamp", lambda pid: Command("uclampset", *flags, "-p", pid)


def _cpus(names: Sequence[str], hardware: Hardware, mistake: Callable[[str, str], InputError]) -> set[int]:
    clusters = [clock for clock in hardware.clocks if clock.cpus]
    online_text = hardware.nodes.get(f"{CPU}/online") or ""
    cpus: set[int] = set()
    for name in names:
        if re.fullmatch(r"[\d\s,-]+", name):
            cpus |= cpu_list(name)
        elif matches := called(name, clusters) or called(f"cpu.{name}", clusters):
            cpus |= {cpu for cluster in matches for cpu in cluster.cpus}
        else:
            known = {
                alias.removeprefix("cpu.")
                for cluster in clusters
                for alias in (cluster.name, *cluster.aliases)
            }
            raise mistake(
                "cpus", f"{unknown('cluster', name, sorted(known))} CPU numbers such as 0-3 also work"
            )
    usable = cpus & cpu_list(online_text) if online_text else cpus
    if not usable:
        raise mistake("cpus", f"none of those CPUs is online; the device has {online_text}")
    return usable


def _cpusets(hardware: Hardware) -> list[str]:
    return [path.split("/")[3] for path in hardware.nodes if path.startswith("/dev/cpuset/")]


def _idle_nodes(hardware: Hardware) -> list[str]:
    """State 0 only waits for an interrupt, and stays."""
    return [
        path for path, text in hardware.nodes.items() if text and re.search(r"/state[1-9]\d*/disable$", path)
    ]
