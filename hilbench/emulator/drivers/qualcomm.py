"""kgsl, bus_dcvs and core_ctl."""

import errno

from hilbench.emulator.domain import THERMAL, USER, Domain
from hilbench.emulator.drivers.cpufreq import governor_node
from hilbench.emulator.soc import Soc
from hilbench.emulator.tree import Node, Reader, Tree, fail, number, spaced, stored

KGSL = "/sys/class/kgsl/kgsl-3d0"

_NEAR_HZ = 5_000_000
_WINDOW_US = 1_000_000


class _Kgsl:
    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self.last = len(domain.steps) - 1
        self.max_level, self.min_level = 0, self.last

    def set_levels(self, max_level: int, min_level: int) -> None:
        self.max_level, self.min_level = max_level, min_level
        self.domain.ceilings[USER] = self.domain.level(max_level)
        self.domain.floors[USER] = self.domain.level(min_level)
        self.domain.settle()

    def write_max_level(self, text: str) -> None:
        self.set_levels(min(max(number(text), 0), self.min_level), self.min_level)

    def write_min_level(self, text: str) -> None:
        self.set_levels(self.max_level, max(min(number(text), self.last), self.max_level))

    def write_thermal_level(self, text: str) -> None:
        self.domain.ceilings[THERMAL] = self.domain.level(max(number(text), 0))
        self.domain.settle()

    def write_max_gpuclk(self, text: str) -> None:
        near = [step for step in self.domain.steps if abs(step - number(text)) < _NEAR_HZ]
        if not near:
            raise fail(errno.ERANGE)
        self.write_thermal_level(str(self.domain.level_of(near[0])))

    def write_gpuclk(self, text: str) -> None:
        if number(text) in self.domain.steps:
            self.domain.wanted = number(text)

    def write_twin_ceiling(self, text: str) -> None:
        """It becomes a thermal limit, and a value that is no step, 0 included, leaves it as it is."""
        if number(text) in self.domain.steps:
            self.write_max_gpuclk(text)


def install_kgsl(tree: Tree, soc: Soc, domain: Domain) -> None:
    gpu, table = _Kgsl(domain), domain.steps[::-1]
    tree.add(
        KGSL,
        {
            "gpu_available_frequencies": spaced(table),
            "freq_table_mhz": spaced(step // 10**6 for step in table),
            "gpu_model": "Adreno",
            "num_pwrlevels": len(table),
            "max_pwrlevel": Node(lambda: gpu.max_level, gpu.write_max_level),
            "min_pwrlevel": Node(lambda: gpu.min_level, gpu.write_min_level),
            "thermal_pwrlevel": Node(lambda: domain.level_of(domain.thermal_cap), gpu.write_thermal_level),
            "max_gpuclk": Node(lambda: domain.thermal_cap, gpu.write_max_gpuclk),
            "gpuclk": Node(lambda: domain.freq_hz, gpu.write_gpuclk),
            "gpubusy": lambda: (
                f"{round(domain.activity * _WINDOW_US):7} {_WINDOW_US if domain.activity else 0:7}"
            ),
            "gpu_busy_percentage": lambda: f"{round(100 * domain.activity)} %",
            "temp": lambda: round(soc.celsius(domain.spec.name) * 1000),
            "throttling": stored("1", "[01]"),
            "idle_timer": stored("80", r"\d+"),
            **{name: stored("0", "[01]") for name in ("force_clk_on", "force_bus_on", "force_rail_on")},
        },
    )
    twin: dict[str, Node | Reader | str] = {
        "available_frequencies": " ".join(map(str, table)),
        "available_governors": " ".join(domain.spec.governors),
        "governor": governor_node(domain),
        "cur_freq": lambda: domain.freq_hz if domain.activity else domain.steps[0],
        "min_freq": stored(str(table[-1]), r"\d+"),
        "max_freq": Node(lambda: domain.thermal_cap, gpu.write_twin_ceiling),
    }
    for folder in (f"{KGSL}/devfreq", "/sys/class/devfreq/3d00000.qcom,kgsl-3d0"):
        tree.add(folder, twin)
    aliases: dict[str, Reader | str] = {
        "gpu_freq_table": spaced(step // 10**6 for step in table),
        "gpu_clock": lambda: domain.freq_hz // 10**6,
    }
    tree.add("/sys/kernel/gpu", aliases)


def install_core_ctl(tree: Tree, soc: Soc) -> None:
    """As Qualcomm's boot scripts set it up: the prime core is parked while it is idle."""
    prime = max(soc.of_kind("cpu"), key=lambda cluster: cluster.steps[-1])
    prime.min_cpus = 0

    def write_min_cpus(text: str) -> None:
        prime.min_cpus = min(number(text), len(prime.spec.cpus))

    nodes = {
        "min_cpus": Node(lambda: prime.min_cpus, write_min_cpus),
        "active_cpus": Node(lambda: prime.active_cpus),
    }
    tree.add(f"/sys/devices/system/cpu/cpu{prime.spec.cpus[0]}/core_ctl", nodes)


def install_bus_dcvs(tree: Tree, soc: Soc, domain: Domain) -> None:
    def write_floor(text: str) -> None:
        if number(text) * 1000 > domain.steps[-1]:
            raise fail(errno.EINVAL)
        domain.floors[USER] = max(number(text) * 1000, domain.steps[0])
        domain.settle()

    write_floor("0")
    tree.add(
        f"/sys/devices/system/cpu/bus_dcvs/{domain.spec.node or 'DDR'}",
        {
            "available_frequencies": spaced(step // 1000 for step in domain.steps),
            "hw_min_freq": domain.steps[0] // 1000,
            "hw_max_freq": domain.steps[-1] // 1000,
            "cur_freq": lambda: domain.freq_hz // 1000,
            "boost_freq": Node(lambda: domain.floors[USER] // 1000, write_floor),
        },
    )
