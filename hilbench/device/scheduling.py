"""The scheduling of a workload's process: the steps that set it, and whether its threads have kept it."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from hilbench.device import throttling
from hilbench.device.change import Change
from hilbench.device.clocks import called
from hilbench.device.clocks.clock import Clock
from hilbench.device.clocks.cpufreq import CPU
from hilbench.device.hardware import Hardware
from hilbench.device.probe import cpu_list, integer
from hilbench.device.steps import Command, Step, Write
from hilbench.device.target import Access, Target
from hilbench.errors import InputError
from hilbench.inputs.names import unknown
from hilbench.scenario.settings import Qos

Mistake = Callable[[str, str], InputError]

# Some kernels refuse a mask of parked cores, and load wakes them. The busy loops end with this shell.
UNDER_LOAD = (
    "sh",
    "-c",
    '"$@" 2>/dev/null && exit; for n in 1 2 3 4 5 6 7 8; do while kill -0 $$; do :; done >&- 2>&- & done; '
    'for n in 1 2 3 4 5 6 7 8; do sleep 0.2; "$@" 2>/dev/null && exit; done; "$@"',
    "under-load",
)

_SCHED_FIFO = 1
_MAX_PROCESSES = 64
_MATTERS_FROM_SHARE = 0.1  # of the CPU time. A driver's helper threads choose their own settings.


@dataclass(frozen=True)
class ThreadState:
    cpu_ticks: int
    nice: int
    is_realtime: bool
    cpus: frozenset[int]
    cpuset: str | None


def process_steps(
    qos: Qos, cpus: frozenset[int], hardware: Hardware, access: Access, mistake: Mistake
) -> Iterator[tuple[str, Callable[[str], Step]]]:
    # Joining a cpuset resets the affinity, so it comes first.
    if qos.cpuset:
        if cpusets(hardware) and qos.cpuset not in cpusets(hardware):
            raise mistake("cpuset", unknown("cpuset", qos.cpuset, cpusets(hardware)))
        yield "cpuset", lambda pid: Write(f"/dev/cpuset/{qos.cpuset}/tasks", pid)
    if cpus:
        # toybox's taskset takes bare hexadecimal only.
        mask = f"{sum(1 << cpu for cpu in cpus):x}"
        patiently = UNDER_LOAD if _parking_among(cpus, hardware) else ()
        yield "cpus", lambda pid: Command(*patiently, "taskset", "-p", mask, pid)
    if qos.nice is not None:
        yield "nice", lambda pid: Command("renice", "-n", str(qos.nice), "-p", pid)
    if qos.realtime:
        order = -1 if access.toybox else 1  # toybox wants the process before the priority
        yield "realtime", lambda pid: Command("chrt", "-f", "-p", *[str(qos.realtime), pid][::order])
    if qos.uclamp:
        clamps = (("-m", qos.uclamp.min), ("-M", qos.uclamp.max))
        flags = [word for flag, pct in clamps if pct is not None for word in (flag, str(round(pct * 10.24)))]
        yield "uclamp", lambda pid: Command("uclampset", *flags, "-p", pid)


def cpus_named(names: Sequence[str], hardware: Hardware, mistake: Mistake) -> frozenset[int]:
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
    if names and not usable:
        raise mistake("cpus", f"none of those CPUs is online; the device has {online_text}")
    return frozenset(usable)


def cpusets(hardware: Hardware) -> list[str]:
    return [path.split("/")[3] for path in hardware.nodes if path.startswith("/dev/cpuset/")]


def unparking(cpus: frozenset[int], hardware: Hardware) -> list[Change]:
    """Only on Qualcomm: MediaTek's nodes of the same name take another syntax."""
    is_qualcomm = hardware.identity.gpu_driver == "kgsl"
    return [throttling.unparked(cluster) for cluster in _parking_among(cpus, hardware) if is_qualcomm]


def parked(cpus: frozenset[int], hardware: Hardware, peaks: Mapping[str, float]) -> list[str]:
    """The clusters among `cpus` that had no core awake at any look. `peaks` has each telemetry column's maximum."""
    clusters = _parking_among(cpus, hardware)
    return [cluster.name for cluster in clusters if peaks.get(throttling.active_cpus_column(cluster)) == 0]


def _parking_among(cpus: frozenset[int], hardware: Hardware) -> list[Clock]:
    clusters = throttling.parking_clusters(hardware.clocks, hardware.nodes)
    return [cluster for cluster in clusters if not cpus.isdisjoint(cluster.cpus)]


def thread_lapses(target: Target, leader: int, qos: Qos, cpus: frozenset[int]) -> dict[str, str]:
    """What the threads of a running workload have not kept, by key under `qos`. `leader` is its stream's pid."""
    if not (cpus or qos.cpuset or qos.realtime or qos.nice is not None):
        return {}
    threads = _threads(target, leader)
    if (launcher := threads.pop(str(leader), None)) is None:
        return {}
    strayed: dict[str, Callable[[ThreadState], str | None]] = {
        "cpus": lambda t: f"may run on CPUs {_listed(t.cpus)}" if cpus and not t.cpus <= cpus else None,
        "nice": lambda t: (
            f"are at nice {t.nice}" if qos.nice is not None and t.nice != launcher.nice else None
        ),
        "realtime": lambda t: "are not real-time" if qos.realtime and not t.is_realtime else None,
        "cpuset": lambda t: (
            f"are in {t.cpuset}" if qos.cpuset and t.cpuset not in (None, f"/{qos.cpuset}") else None
        ),
    }
    lapses, all_ticks = {}, sum(thread.cpu_ticks for thread in threads.values())
    for key, how in strayed.items():
        astray = [thread for thread in threads.values() if how(thread)]
        if astray and sum(thread.cpu_ticks for thread in astray) >= _MATTERS_FROM_SHARE * all_ticks:
            busiest = max(astray, key=lambda thread: thread.cpu_ticks)
            lapses[key] = f"{len(astray)} of the workload's threads {how(busiest)}"
    return lapses


def _processes(target: Target, leader: int) -> list[str]:
    """The leader and all below it. Where the kernel lists no children, those of its session."""
    found, newest = [str(leader)], [str(leader)]
    while newest and len(found) < _MAX_PROCESSES:
        children = target.scan([f"/proc/{pid}/task/*/children" for pid in newest])
        if not children and len(found) == 1:
            return _pids(target.apply([Command("pgrep", "-s", str(leader))])[0].value or "")
        newest = _pids(" ".join(filter(None, children.values())))
        found += newest
    return found


def _pids(text: str) -> list[str]:
    return re.findall(r"\b[0-9]{1,7}\b", text)[:_MAX_PROCESSES]


def _threads(target: Target, leader: int) -> dict[str, ThreadState]:
    """By thread id."""
    pids = _processes(target, leader)
    patterns = [f"/proc/{pid}/task/*/{name}" for pid in pids for name in ("stat", "status", "cpuset")]
    nodes, threads = target.scan(patterns) if pids else {}, {}
    for folder in (path.removesuffix("/stat") for path in nodes if path.endswith("/stat")):
        # Field 3 of proc(5) comes first after the program's name, which may hold spaces.
        fields = dict(enumerate((nodes[f"{folder}/stat"] or "").rpartition(") ")[2].split(), start=3))
        user, system, nice, policy = (integer(fields.get(number)) or 0 for number in (14, 15, 19, 41))
        if allowed := re.search(r"Cpus_allowed_list:\s*(\S+)", nodes.get(f"{folder}/status") or ""):
            threads[folder.rpartition("/")[2]] = ThreadState(
                user + system,
                nice,
                policy == _SCHED_FIFO,
                frozenset(cpu_list(allowed[1])),
                nodes.get(f"{folder}/cpuset"),
            )
    return threads


def _listed(cpus: frozenset[int]) -> str:
    return ",".join(map(str, sorted(cpus)))
