"""Samsung Exynos with a Mali GPU."""

from collections.abc import Iterator

from hilbench.device.clocks.clock import Clock, listed_steps
from hilbench.device.clocks.limits import LimitClock
from hilbench.device.probe import Probe, scaled
from hilbench.device.target import Nodes

GPU = "/sys/kernel/gpu"
PATTERNS = (f"{GPU}/gpu_freq_table", f"{GPU}/gpu_busy")

_LARGEST_MHZ = 10_000


def discover(nodes: Nodes) -> Iterator[Clock]:
    table = listed_steps(nodes.get(f"{GPU}/gpu_freq_table"))
    # kgsl has aliases at the same paths, in MHz.
    if table and table[-1] > _LARGEST_MHZ:
        load = f"{GPU}/gpu_busy"
        yield LimitClock(
            name="mali",
            kind="gpu",
            driver="exynos_mali",
            path=GPU,
            steps_hz=tuple(step * 1000 for step in table),
            min_node=f"{GPU}/gpu_min_clock",
            max_node=f"{GPU}/gpu_max_clock",
            cur_node=f"{GPU}/gpu_clock",
            unit_hz=1000,
            release=("0", "0"),
            extra_probes=(Probe("load_pct", load, scaled(1)),) if nodes.get(load) else (),
        )
