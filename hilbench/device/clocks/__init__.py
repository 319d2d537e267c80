"""Clocks under the same names on every SoC. One file per kernel driver."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from hilbench.device.clocks import (
    bpmp,
    cpufreq,
    devfreq,
    gpu_gauges,
    gpufreq,
    kgsl,
    pixel_mali,
    qualcomm_bus,
    samsung_gpu,
)
from hilbench.device.clocks.clock import Clock, listed_steps
from hilbench.device.clocks.limits import LimitClock
from hilbench.device.target import Nodes
from hilbench.inputs.units import HZ
from hilbench.profile import NamedClock

# A vendor's own nodes come before devfreq, where the same clock often has a twin, and MediaTek's
# before Samsung's, which some phones have beside them.
_DRIVERS = (cpufreq, kgsl, pixel_mali, gpufreq, samsung_gpu, qualcomm_bus, bpmp, devfreq, gpu_gauges)

PATTERNS: tuple[str, ...] = tuple(pattern for driver in _DRIVERS for pattern in driver.PATTERNS)


def discover_clocks(nodes: Nodes, named: Sequence[NamedClock] = ()) -> list[Clock]:
    """Each physical clock once. The first GPU, NPU and DDR clock is called by its kind."""
    found = [*_named(named, nodes), *(clock for driver in _DRIVERS for clock in driver.discover(nodes))]
    clocks: dict[str, Clock] = {}
    for clock in found:
        if clock.kind in ("gpu", "npu", "ddr"):
            if clock.kind not in clocks:
                clock = replace(clock, name=clock.kind, aliases=(clock.name,))
            elif clock.kind == "gpu" or clock.driver == "bandwidth":
                continue
            else:
                clock = replace(clock, kind="other")
        clocks.setdefault(clock.name, clock)
    order = ("cpu", "gpu", "npu", "ddr", "other")
    return sorted(clocks.values(), key=lambda clock: order.index(clock.kind))


def called(name: str, clocks: Iterable[Clock]) -> list[Clock]:
    """The clocks that a name in a scenario stands for."""
    return [clock for clock in clocks if name == clock.name or name in clock.aliases]


def _named(named: Sequence[NamedClock], nodes: Nodes) -> Iterator[Clock]:
    for spec in named:
        unit_hz = int(HZ[spec.unit])
        steps = listed_steps(nodes.get(spec.steps), unit_hz)
        yield LimitClock(
            name=spec.name,
            kind=spec.kind,
            driver="profile",
            path=spec.max.rpartition("/")[0],
            steps_hz=steps,
            aliases=("cpu",) if spec.kind == "cpu" else (),
            obstacle=None if steps else f"{spec.steps} cannot be read",
            min_node=spec.min,
            max_node=spec.max,
            cur_node=spec.current,
            unit_hz=unit_hz,
            release=None,
        )
