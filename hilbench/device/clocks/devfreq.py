"""Generic devfreq devices: Rockchip, Kirin, the memory buses of Tensor, Exynos and MediaTek, and the rest."""

import re
from collections.abc import Iterator

from hilbench.device.clocks.clock import Clock, folders_with, listed_steps
from hilbench.device.clocks.limits import LimitClock
from hilbench.device.probe import Probe, integers, scaled
from hilbench.device.target import Nodes
from hilbench.profile import Kind

DEVFREQ = "/sys/class/devfreq"

_NODES = ("name", "available_*", "*_freq", "governor", "load", "device/uevent")
RKNPU_LOADS = ("/sys/kernel/debug/rknpu/load", "/proc/rknpu/load")
PATTERNS = (*(f"{DEVFREQ}/*/{name}" for name in _NODES), *RKNPU_LOADS)

# Qualcomm's bandwidth and latency voters are named after the unit that votes, and are not its clock.
_VOTER = re.compile(r"bw\b|bwmon|busmon|memlat|[-_]lat\b|latfloor|l3-c")
_KINDS: tuple[tuple[Kind, str], ...] = (
    ("gpu", r"gpu|mali|g3d|kgsl"),
    ("npu", r"(?<![a-z])(rk)?npu|htp|(?<![a-z])nsp|(?<![a-z])apu"),
    ("ddr", r"ddr|dmc|_mif|dvfsrc|(?<![a-z])emc"),
)
LARGEST_KHZ = 10_000_000


def name_of(folder: str, nodes: Nodes) -> str:
    """Some kernels call the folders devfreq0, devfreq1 and so on."""
    name = folder.rpartition("/")[2]
    if re.fullmatch(r"devfreq\d+", name):
        of_name = re.search(r"OF_NAME=(\S+)", nodes.get(f"{folder}/device/uevent") or "")
        return nodes.get(f"{folder}/name") or (of_name[1] if of_name else name)
    return name


def kind_of(name: str) -> Kind | None:
    """None for a voter, which is no clock."""
    if _VOTER.search(name):
        return None
    return next((kind for kind, pattern in _KINDS if re.search(pattern, name)), "other")


def folders(nodes: Nodes) -> Iterator[str]:
    return folders_with(nodes, f"{DEVFREQ}/", "available_frequencies", "cur_freq")


def discover(nodes: Nodes) -> Iterator[Clock]:
    for folder in folders(nodes):
        name = name_of(folder, nodes).lower()
        # The `dummy` governor marks a decoy whose cur_freq does not follow the hardware.
        if (kind := kind_of(name)) and nodes.get(f"{folder}/governor") != "dummy":
            yield _clock(folder, name, kind, nodes)


def _clock(folder: str, name: str, kind: Kind, nodes: Nodes) -> Clock:
    listed = listed_steps(nodes.get(f"{folder}/available_frequencies"))
    unit_hz = 1000 if listed and listed[-1] < LARGEST_KHZ else 1
    obstacle = None if listed else "its frequency table cannot be read"
    if "kgsl" in name:
        obstacle = "a limit on kgsl's devfreq twin can stick, and kgsl's own nodes cannot be read"
    return LimitClock(
        name=re.sub(r"[^\w.,:-]", "_", name),
        kind=kind,
        driver="devfreq",
        path=folder,
        steps_hz=tuple(step * unit_hz for step in listed),
        governor_node=f"{folder}/governor",
        governors=tuple((nodes.get(f"{folder}/available_governors") or "").split()),
        obstacle=obstacle,
        min_node=f"{folder}/min_freq",
        max_node=f"{folder}/max_freq",
        cur_node=f"{folder}/cur_freq",
        unit_hz=unit_hz,
        release=("0", "0"),
        extra_probes=tuple(_load_probes(folder, kind, nodes)),
    )


def _load_probes(folder: str, kind: Kind, nodes: Nodes) -> Iterator[Probe]:
    if (
        kind == "npu"
        and "rknpu"
        in f"{nodes.get(f'{folder}/device/uevent')}{nodes.get(f'{folder}/available_governors')}".lower()
    ):
        # Its devfreq `load` always reads 100.
        yield from [Probe("load_pct", path, _mean_core_load) for path in RKNPU_LOADS if nodes.get(path)][:1]
    elif f"{folder}/load" in nodes:
        yield Probe("load_pct", f"{folder}/load", scaled(1))


def _mean_core_load(text: str) -> float | None:
    loads = integers(" ".join(re.findall(r"\d+%", text)))
    return sum(loads) / len(loads) if loads else None
