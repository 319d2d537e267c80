"""Google Tensor's Mali GPU, which is no devfreq device."""

from collections.abc import Iterator

from hilbench.device.clocks.clock import Clock, folders_with, listed_steps
from hilbench.device.clocks.limits import LimitClock
from hilbench.device.probe import Probe, integer, scaled
from hilbench.device.target import Nodes

PLATFORM = "/sys/devices/platform"
PATTERNS = tuple(f"{PLATFORM}/*.mali/{name}" for name in ("available_frequencies", "*_freq", "utilization"))


def discover(nodes: Nodes) -> Iterator[Clock]:
    for folder in folders_with(nodes, f"{PLATFORM}/", "scaling_max_freq"):
        # The table can reach past the usable range, which min_freq and max_freq give.
        lowest, highest = ((integer(nodes.get(f"{folder}/{end}_freq")) or 0) * 1000 for end in ("min", "max"))
        table = listed_steps(nodes.get(f"{folder}/available_frequencies"), 1000)
        steps = tuple(step for step in table if lowest <= step <= (highest or step))
        if not steps:
            continue
        load = f"{folder}/utilization"
        yield LimitClock(
            name="mali",
            kind="gpu",
            driver="pixel_mali",
            path=folder,
            steps_hz=steps,
            min_node=f"{folder}/scaling_min_freq",
            max_node=f"{folder}/scaling_max_freq",
            cur_node=f"{folder}/cur_freq",
            unit_hz=1000,
            release=None,
            extra_probes=(Probe("load_pct", load, scaled(1)),) if nodes.get(load) else (),
        )
