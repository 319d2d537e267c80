"""A Jetson's memory clock and power monitor, and a Raspberry Pi's firmware."""

from dataclasses import replace

from hilbench.emulator.domain import NO_CEILING, Domain
from hilbench.emulator.soc import Soc
from hilbench.emulator.tree import Node, Tree, number, spaced

_SUPPLY_MV = 5000
_THROTTLED, _WAS_THROTTLED = 0x6, 0x60000


def install(tree: Tree, soc: Soc) -> None:
    if "pi_firmware" in soc.profile.features:
        node = {"get_throttled": lambda: f"{throttled_flags(soc):x}"}
        tree.add("/sys/devices/platform/soc/soc:firmware", node)
    if "ina3221" in soc.profile.features:
        _install_ina3221(tree, soc)


def throttled_flags(soc: Soc) -> int:
    """The bits that tell of the past are always set, as on a board that was once hot."""
    return _WAS_THROTTLED | _THROTTLED * any(d.hardware_cap < NO_CEILING for d in soc.domains.values())


def _install_ina3221(tree: Tree, soc: Soc) -> None:
    """The first rail is the board's input, and the others are parts of it."""
    folder = "/sys/class/hwmon/hwmon1"
    tree.add(folder, {"name": "ina3221", "in7_label": "sum of shunt voltages"})
    for channel, (label, share) in enumerate((("VDD_IN", 1.0), ("VDD_CPU_GPU_CV", 0.5), ("VDD_SOC", 0.3)), 1):

        def milliamps(share: float = share) -> int:
            return round(share * soc.watts * 1e6 / _SUPPLY_MV)

        tree.add(
            folder,
            {
                f"in{channel}_label": label,
                f"in{channel}_input": _SUPPLY_MV,
                f"curr{channel}_input": milliamps,
            },
        )


def install_emc(tree: Tree, soc: Soc, domain: Domain) -> None:
    """A rate stays only while it is locked and the bandwidth manager is halted."""
    switches = {"clk/emc/mrq_rate_locked": 0, "bwmgr/bwmgr_halt": 0}

    def set_rate(text: str) -> None:
        if all(switches.values()):
            domain.fixed = domain.step_at_least(number(text))

    def switch(name: str) -> Node:
        def write(text: str) -> None:
            switches[name] = number(text)
            domain.fixed = domain.fixed if all(switches.values()) else None

        return Node(lambda: switches[name], write)

    nodes = {
        "clk/emc/rate": Node(lambda: domain.freq_hz, set_rate),
        "clk/emc/min_rate": Node(lambda: domain.steps[0]),
        "clk/emc/max_rate": Node(lambda: domain.steps[-1]),
        "emc/possible_rates": Node(lambda: f"{spaced(step // 1000 for step in domain.steps)}(kHz)"),
        **{name: switch(name) for name in switches},
    }
    tree.add(
        "/sys/kernel/debug/bpmp/debug", {name: replace(node, root_only=True) for name, node in nodes.items()}
    )
