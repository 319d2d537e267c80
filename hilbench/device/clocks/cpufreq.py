"""CPU clusters, and their names."""

from collections.abc import Sequence
from dataclasses import replace

from hilbench.device.clocks.clock import Clock, folders_with, listed_steps
from hilbench.device.clocks.limits import LimitClock
from hilbench.device.clocks.ppm import with_ppm
from hilbench.device.probe import Probe, cpu_list, integer, integers, scaled
from hilbench.device.target import Nodes

CPU = "/sys/devices/system/cpu"
KHZ = 1000

_NODES = (
    "related_cpus",
    "cpuinfo_m*_freq",
    "scaling_*_frequencies",
    "scaling_*_freq",
    "scaling_governor",
    "scaling_available_governors",
)
PATTERNS = (
    *(f"{CPU}/cpufreq/policy*/{name}" for name in _NODES),
    # Tunables are in a folder named after the governor: in each policy, or once for all.
    f"{CPU}/cpufreq/policy*/*/*",
    *(f"{CPU}/cpufreq/{governor}/*" for governor in ("schedutil", "ondemand", "conservative", "interactive")),
    f"{CPU}/cpufreq/boost",
    f"{CPU}/online",
    f"{CPU}/cpu*/dcvsh_freq_limit",
    "/proc/ppm/enabled",
    "/proc/ppm/policy/ut_fix_freq_idx",
)

# Silicon grades put equal cores up to 6.4% apart (RK3588).
_SAME_CORES = 1.07
_SYNTHETIC_STEP_HZ = 100_000_000


def discover(nodes: Nodes) -> Sequence[Clock]:
    folders = folders_with(nodes, f"{CPU}/cpufreq/policy", "scaling_max_freq", "scaling_cur_freq")
    clusters = sorted(
        (_cluster(folder, nodes) for folder in folders), key=lambda cluster: integers(cluster.name)
    )
    return with_ppm(_named(clusters), nodes)


def _cluster(folder: str, nodes: Nodes) -> LimitClock:
    def node(name: str) -> str | None:
        return nodes.get(f"{folder}/{name}")

    steps, note = listed_steps(node("scaling_available_frequencies"), KHZ), None
    lowest, highest = ((integer(node(f"cpuinfo_{end}_freq")) or 0) * KHZ for end in ("min", "max"))
    if boost := listed_steps(node("scaling_boost_frequencies"), KHZ):
        # With boost off, the policy's maximum leaves these steps out and they cannot be reached.
        usable = [step for step in boost if step <= highest and nodes.get(f"{CPU}/cpufreq/boost") != "0"]
        steps = tuple(sorted({*steps, *usable}))
        note = "includes boost steps" if usable else "boost is off, so its boost steps are left out"
    if not steps and 0 < lowest <= highest < 100 * _SYNTHETIC_STEP_HZ:
        first = (lowest // _SYNTHETIC_STEP_HZ + 1) * _SYNTHETIC_STEP_HZ
        steps = tuple(sorted({lowest, *range(first, highest, _SYNTHETIC_STEP_HZ), highest}))
        note = "the driver lists no steps; these are 100 MHz apart"
    cpus = tuple(cpu for cpu in integers(node("related_cpus")) if 0 <= cpu < 4096)
    lmh = f"{CPU}/cpu{cpus[0]}/dcvsh_freq_limit" if cpus else ""
    tuned_in = tuple(f"{parent}/{node('scaling_governor')}/" for parent in (folder, f"{CPU}/cpufreq"))
    return LimitClock(
        name=f"cpu.{folder.rpartition('/')[2]}",
        kind="cpu",
        driver="cpufreq",
        path=folder,
        steps_hz=steps,
        cpus=cpus,
        governor_node=f"{folder}/scaling_governor",
        governors=tuple((node("scaling_available_governors") or "").split()),
        tunables=tuple(path for path in nodes if path.startswith(tuned_in)),
        obstacle=_obstacle(steps, cpus, nodes),
        note=note,
        min_node=f"{folder}/scaling_min_freq",
        max_node=f"{folder}/scaling_max_freq",
        cur_node=f"{folder}/scaling_cur_freq",
        unit_hz=KHZ,
        release=("0", "9999999"),
        extra_probes=(Probe("cap_hz", lmh, scaled(KHZ)),) if nodes.get(lmh) else (),
    )


def _obstacle(steps: Sequence[int], cpus: Sequence[int], nodes: Nodes) -> str | None:
    if not steps:
        return "its nodes cannot be read: all its CPUs are offline, or they need root"
    # Before Linux 5.19 an offline cluster's nodes read as ever, and only refuse writes.
    online = cpu_list(nodes.get(f"{CPU}/online") or "")
    return "all its CPUs are offline" if cpus and online and online.isdisjoint(cpus) else None


def _named(clusters: list[LimitClock]) -> list[LimitClock]:
    """The slowest are `little`; a fastest one above two other kinds is `prime`; the rest are `big`."""
    if all(cluster.steps_hz for cluster in clusters):
        by_speed = sorted(clusters, key=lambda cluster: cluster.steps_hz[-1])
    else:
        by_speed = clusters  # Arm numbers its CPUs from the slowest up
    tiers = {
        cluster.name: "little" if cluster.steps_hz == by_speed[0].steps_hz else "big" for cluster in by_speed
    }
    if list(tiers.values()).count("big") > 1 and _stands_out(by_speed[-1], by_speed[-2]):
        tiers[by_speed[-1].name] = "prime"
    uniform = len(set(tiers.values())) == 1
    named = []
    for cluster in clusters:
        tier = tiers[cluster.name]
        peers = [name for name in (other.name for other in clusters) if tiers[name] == tier]
        name = f"cpu.{tier}{peers.index(cluster.name) if len(peers) > 1 else ''}"
        if uniform:
            name = "cpu" if len(clusters) == 1 else cluster.name
        groups = ("cpu.little", "cpu.big") if uniform else (f"cpu.{tier}",)
        named.append(replace(cluster, name=name, aliases=("cpu", *groups, cluster.name)))
    return named


def _stands_out(fastest: LimitClock, second: LimitClock) -> bool:
    if not (fastest.steps_hz and second.steps_hz):
        return True
    return len(fastest.cpus) < len(second.cpus) or fastest.steps_hz[-1] > second.steps_hz[-1] * _SAME_CORES
