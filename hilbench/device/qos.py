"""QoS: device-wide controls as changes, and scheduling of the workload's process as steps."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from hilbench.device import scheduling, services
from hilbench.device.change import Change, fixed_undo, set_node
from hilbench.device.clocks.cpufreq import CPU
from hilbench.device.hardware import ENERGY_AWARE, Hardware
from hilbench.device.scheduling import Mistake
from hilbench.device.steps import Command, Drop, Hold, Step, Write
from hilbench.device.target import Access, Target
from hilbench.scenario.settings import Qos

WAKE_LOCK = "/sys/power/wake_lock"
_ANDROID_11 = 30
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
    asked: Qos = field(default_factory=Qos)
    cpus: frozenset[int] = frozenset()  # those that `process` confines the workload to

    def thread_lapses(self, target: Target, pid: int) -> dict[str, str]:
        """What a running workload has not kept of `process`, as a program that sets its own affinity does not."""
        found = scheduling.thread_lapses(target, pid, self.asked, self.cpus) if self.process else {}
        return {key: how for key, how in found.items() if key in self.process}


def needs_root(qos: Qos, android: bool = False) -> list[str]:
    """The keys that certainly do. Whether uclamp does is found by trying. Android lets anyone lower `nice`."""
    asked = [key for key in ROOT_ONLY if getattr(qos, key) != getattr(Qos(), key)]
    return [*asked, "nice"] if (qos.nice or 0) < 0 and not android else asked


def obstacles(hardware: Hardware, android: bool) -> dict[str, str]:
    """The controls that this device lacks, and why."""
    lacks = {
        "cpuset": (not scheduling.cpusets(hardware), "it has no /dev/cpuset"),
        "idle_states": (not _idle_nodes(hardware), "it shows no idle states"),
        "sched_energy_aware": (
            not hardware.nodes.get(ENERGY_AWARE),
            "its scheduler is not energy-aware, or its governor not schedutil",
        ),
        "wake_lock": (WAKE_LOCK not in hardware.nodes, f"it has no {WAKE_LOCK}"),
        "fixed_performance": (
            not android or (hardware.identity.api_level or _ANDROID_11) < _ANDROID_11,
            "only Android 11 and later have it",
        ),
        "stop_services": (not android, "only Android's services can be stopped"),
    }
    return {key: reason for key, (lacking, reason) in lacks.items() if lacking}


def plan_qos(
    qos: Qos, hardware: Hardware, access: Access, android: bool, mistake: Mistake, is_app: bool = False
) -> QosPlan:
    if not qos.model_fields_set:
        return QosPlan(asked=qos)
    cpus = scheduling.cpus_named(qos.cpus, hardware, mistake)
    process = dict(scheduling.process_steps(qos, cpus, hardware, access, mistake))
    plan = QosPlan(dict(_changes(qos, hardware)), process, asked=qos, cpus=cpus)
    if access.root and (unparking := scheduling.unparking(cpus, hardware)):
        plan.changes["cpus"] = unparking
    plan.obstacles = {
        key: why for key, why in obstacles(hardware, android).items() if key in plan.changes | plan.process
    }
    if hanging := [name for name in qos.stop_services if services.would_hang(name, hardware.properties)]:
        plan.obstacles["stop_services"] = f"Android would hang without {hanging[0]}"
    if not access.can_be_root:
        plan.obstacles |= dict.fromkeys(needs_root(qos, android), "it needs root")
    if is_app:
        plan.obstacles |= dict.fromkeys(process, "Android starts an app itself, so this would never reach it")
    for key in plan.obstacles:
        plan.changes.pop(key, None)
        plan.process.pop(key, None)
    return plan


def _changes(qos: Qos, hardware: Hardware) -> Iterator[tuple[str, list[Change]]]:
    if qos.stop_services:
        names = services.service_names(qos.stop_services, hardware.properties)
        yield "stop_services", [services.silenced(name) for name in names]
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


def _idle_nodes(hardware: Hardware) -> list[str]:
    """State 0 only waits for an interrupt, and stays."""
    return [
        path for path, text in hardware.nodes.items() if text and re.search(r"/state[1-9]\d*/disable$", path)
    ]
