"""Generic devfreq devices: Rockchip, Kirin, Jetson, the memory buses of Tensor, Exynos and MediaTek, and the rest."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from hilbench.device.change import Change
from hilbench.device.clocks.clock import FLOOR_NOTE, NO_TABLE, Clock, folders_with, listed_steps
from hilbench.device.clocks.limits import LimitClock
from hilbench.device.probe import Probe, integer, integers, scaled
from hilbench.device.steps import Read, Result, Step, Write
from hilbench.device.target import Nodes
from hilbench.profile import Kind

DEVFREQ = "/sys/class/devfreq"

_NODES = ("name", "available_*", "*_freq", "governor", "load", "device/uevent", "device/load")
RKNPU_LOADS = ("/sys/kernel/debug/rknpu/load", "/proc/rknpu/load")
PATTERNS = (*(f"{DEVFREQ}/*/{name}" for name in _NODES), *RKNPU_LOADS)

# Qualcomm's bandwidth and latency voters are named after the unit that votes, and are not its clock.
_VOTER = re.compile(r"bw\b|bwmon|busmon|memlat|[-_]lat\b|latfloor|l3-c")
_NVIDIA_GPU = r"(?<![a-z0-9])g[kmpvab]\d\d[a-z]\b|nvgpu"  # named by chip: gp10b, gv11b, ga10b
# Each is tried on a device's name, and then on its driver.
_KINDS: tuple[tuple[Kind, str], ...] = (
    ("other", r"gpu-nvd|irm_gmc"),  # Thor's video engines, and a second voter on Tensor G5's memory
    (
        "gpu",
        rf"gpu|mali|g3d|kgsl|{_NVIDIA_GPU}|adreno|panfrost|panthor|\blima\b|bifrost|powervr|pvrsrv|\bv3d|etnaviv",
    ),
    ("npu", r"(?<![a-z])(rk)?npu|htp|(?<![a-z])nsp|(?<![a-z])apu"),
    ("ddr", r"ddr|dmc|_mif|dvfsrc|(?<![a-z])emc|bwmgr|gmc_freq"),
)
# MediaTek's and Tensor G5's memory: the device is one voter among several.
_ONLY_VOTES = re.compile(r"dvfsrc|gmc_freq")
LARGEST_KHZ = 10_000_000


@dataclass(frozen=True, kw_only=True)
class UngovernedClock(LimitClock):
    """Under `userspace`, a clock that was given no frequency stays where the last limit pushed it."""

    def _limit(self, min_hz: int, max_hz: int) -> Change:
        change = super()._limit(min_hz, max_hz)

        def undo(found: Sequence[Result]) -> Sequence[Step] | None:
            *limits, last_set, current = found
            steps, earlier = change.undo(limits), integer(last_set.value or current.value)
            if steps is None or earlier is None:
                return None
            return [*self._push_to(self.nearest_step(earlier * self.unit_hz)), *steps]

        survey = (*change.survey, Read(f"{self.path}/target_freq"), Read(f"{self.path}/cur_freq"))
        return replace(change, steps=(*self._push_to(min_hz), *change.steps), undo=undo, survey=survey)

    def _push_to(self, freq_hz: int) -> list[Step]:
        text = self._text(freq_hz)
        return [step for step in self._move(text, text) if isinstance(step, Write)]


def name_of(folder: str, nodes: Nodes) -> str:
    """Some kernels call the folders devfreq0, devfreq1 and so on."""
    name = folder.rpartition("/")[2]
    if re.fullmatch(r"devfreq\d+", name):
        of_name = re.search(r"OF_NAME=(\S+)", nodes.get(f"{folder}/device/uevent") or "")
        return nodes.get(f"{folder}/name") or (of_name[1] if of_name else name)
    return name


def driver_of(folder: str, nodes: Nodes) -> str | None:
    bound = re.search(r"^DRIVER=(\S+)", nodes.get(f"{folder}/device/uevent") or "", re.MULTILINE)
    return bound[1] if bound else (nodes.get(f"{folder}/device/driver") or "").rpartition("/")[2] or None


def driver_links(nodes: Nodes) -> list[str]:
    """The links that name the drivers which no `uevent` does. Their targets belong in `nodes`."""
    return [f"{folder}/device/driver" for folder in folders(nodes) if not driver_of(folder, nodes)]


def kind_of(name: str, *signs: str) -> Kind | None:
    """By a device's name, or else by other names for it. None for a voter, which is no clock."""
    if _VOTER.search(name):
        return None
    telling = [name, *(sign for sign in signs if not _VOTER.search(sign))]
    kinds = (kind for sign in telling for kind, pattern in _KINDS if re.search(pattern, sign.lower()))
    return next(kinds, "other")


def _other_names(folder: str, nodes: Nodes) -> list[str]:
    """Its driver, and what the device tree calls it."""
    uevent = nodes.get(f"{folder}/device/uevent") or ""
    return [driver_of(folder, nodes) or "", *re.findall(r"OF_(?:NAME|COMPATIBLE_\d+)=(.+)", uevent)]


def folders(nodes: Nodes) -> Iterator[str]:
    return folders_with(nodes, f"{DEVFREQ}/", "available_frequencies", "cur_freq")


def discover(nodes: Nodes) -> Iterator[Clock]:
    for folder in folders(nodes):
        name = name_of(folder, nodes).lower()
        # The `dummy` governor marks a decoy whose cur_freq does not follow the hardware.
        is_decoy = nodes.get(f"{folder}/governor") == "dummy"
        if not is_decoy and (kind := kind_of(name, *_other_names(folder, nodes))):
            yield _clock(folder, name, kind, nodes)


def _clock(folder: str, name: str, kind: Kind, nodes: Nodes) -> Clock:
    listed = listed_steps(nodes.get(f"{folder}/available_frequencies"))
    unit_hz = 1000 if listed and listed[-1] < LARGEST_KHZ else 1
    obstacle = None if listed else NO_TABLE
    if "kgsl" in name:
        obstacle = "a limit on kgsl's devfreq twin can stick, and kgsl's own nodes cannot be read"
    only_votes = kind == "ddr" and bool(_ONLY_VOTES.search(name))
    can_stick = only_votes or nodes.get(f"{folder}/governor") == "userspace"
    return (UngovernedClock if can_stick else LimitClock)(
        name=re.sub(r"[^\w.,:-]", "_", name),
        kind=kind,
        driver="devfreq",
        path=folder,
        steps_hz=tuple(step * unit_hz for step in listed),
        governor_node=f"{folder}/governor",
        governors=tuple((nodes.get(f"{folder}/available_governors") or "").split()),
        obstacle=obstacle,
        note=f"{FLOOR_NOTE}; the frequency that it shows is its own vote" if only_votes else None,
        has_ceiling=not only_votes,
        min_node=f"{folder}/min_freq",
        max_node=f"{folder}/max_freq",
        cur_node=f"{folder}/cur_freq",
        unit_hz=unit_hz,
        release=("0", "0"),
        extra_probes=tuple(_load_probes(folder, name, kind, nodes)),
    )


def _load_probes(folder: str, name: str, kind: Kind, nodes: Nodes) -> Iterator[Probe]:
    signs = " ".join(nodes.get(f"{folder}/{node}") or "" for node in ("device/uevent", "available_governors"))
    if kind == "npu" and "rknpu" in signs.lower():
        # Its devfreq `load` always reads 100.
        yield from [Probe("load_pct", path, _mean_core_load) for path in RKNPU_LOADS if nodes.get(path)][:1]
    elif f"{folder}/load" in nodes:
        yield Probe("load_pct", f"{folder}/load", scaled(1))
    elif nodes.get(f"{folder}/device/load") and re.search(_NVIDIA_GPU, f"{name} {driver_of(folder, nodes)}"):
        yield Probe("load_pct", f"{folder}/device/load", scaled(0.1))  # in thousandths


def _mean_core_load(text: str) -> float | None:
    loads = integers(" ".join(re.findall(r"\d+%", text)))
    return sum(loads) / len(loads) if loads else None
