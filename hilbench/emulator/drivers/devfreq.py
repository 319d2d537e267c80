"""Generic devfreq, as it behaved in the 4.4, the 4.19 and the PM QoS eras."""

import errno

from hilbench.emulator.domain import NO_CEILING, USER, Domain
from hilbench.emulator.drivers.cpufreq import governor_node, request_limits
from hilbench.emulator.soc import Soc
from hilbench.emulator.tree import Node, Tree, fail, number, stored
from hilbench.profile import ClockSpec

DEVFREQ = "/sys/class/devfreq"


def install(tree: Tree, soc: Soc, domain: Domain) -> None:
    spec, kernel = domain.spec, soc.profile.kernel_version
    vote_hz = (1 << 20) // (16 if spec.node.endswith("cpubw") else 4)
    unit_hz = vote_hz if spec.driver == "bandwidth" else 1000 if spec.khz else 1

    def shown(freq_hz: int) -> int:
        return round(freq_hz / unit_hz)

    def to_hz(text: str) -> int:
        return next((step for step in domain.steps if shown(step) == number(text)), number(text) * unit_hz)

    def limit(requests: dict[str, int], effective: int) -> int:
        return shown(requests.get(USER, 0) % NO_CEILING if kernel < (4, 9) else effective)

    def read_speed() -> object:
        if domain.governor != "userspace":
            raise fail(errno.ENOENT)
        return "undefined" if domain.follows_limits else shown(domain.wanted)

    def set_speed(text: str) -> None:
        read_speed()
        domain.wanted, domain.follows_limits = domain.step_at_least(to_hz(text)), False

    has_qos = kernel >= (5, 5)
    folder = f"{DEVFREQ}/{spec.node}"
    tree.add(
        folder,
        {
            "name": spec.node,
            "device/uevent": f"DRIVER={spec.kernel_driver or spec.name}",
            "available_frequencies": " ".join(str(shown(step)) for step in domain.table),
            "available_governors": " ".join(spec.governors),
            "governor": governor_node(domain),
            "cur_freq": lambda: shown(domain.freq_hz),
            "target_freq": lambda: shown(domain.freq_hz),
            "userspace/set_freq": Node(read_speed, set_speed),
            "min_freq": Node(
                lambda: limit(domain.floors, domain.low),
                lambda text: request_limits(soc, domain, has_qos, floor=to_hz(text)),
            ),
            "max_freq": Node(
                lambda: limit(domain.ceilings, domain.high),
                lambda text: request_limits(soc, domain, has_qos, ceiling=to_hz(text) or NO_CEILING),
            ),
        },
    )
    if spec.kernel_driver == "RKNPU":
        tree.add(folder, {"load": lambda: f"100@{domain.freq_hz}Hz"})
        load = Node(
            lambda: f"NPU load:  Core0: {domain.activity:3.0%}, Core1: {domain.activity:3.0%},",
            root_only=True,
        )
        tree.add("/sys/kernel/debug/rknpu", {"load": load})
    elif spec.kernel_driver == "gk20a":
        tree.add(folder, {"device/load": lambda: round(1000 * domain.activity)})
    elif spec.load:
        tree.add(folder, {"load": lambda: f"{round(100 * domain.activity)}@{domain.freq_hz}Hz"})


def install_decoy(tree: Tree, spec: ClockSpec) -> None:
    """It takes every write, and controls nothing."""
    steps = [str(round(mhz * 1e6)) for mhz in sorted(spec.steps_mhz)]
    nodes: dict[str, Node | str] = {
        "available_frequencies": " ".join(steps),
        "governor": spec.governors[0],
        "cur_freq": steps[0],
        "min_freq": stored(steps[0]),
        "max_freq": stored(steps[-1]),
    }
    tree.add(f"{DEVFREQ}/{spec.node}", nodes)
