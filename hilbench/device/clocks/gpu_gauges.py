"""A GPU of which only the load or the frequency can be read, as on a phone without root."""

from collections.abc import Iterator
from dataclasses import dataclass

from hilbench.device.change import Change
from hilbench.device.clocks import gpufreq, kgsl, pixel_mali, samsung_gpu
from hilbench.device.clocks.clock import NO_TABLE, Clock, folders_with
from hilbench.device.probe import Probe, integer, scaled
from hilbench.device.target import Nodes

PATTERNS: tuple[str, ...] = ()  # the drivers' own cover these nodes


@dataclass(frozen=True, kw_only=True)
class GaugedClock(Clock):
    def _limit(self, min_hz: int, max_hz: int) -> Change:
        raise AssertionError("its obstacle keeps it from being locked")

    def _probes(self) -> Iterator[Probe]:
        return iter(())


def discover(nodes: Nodes) -> Iterator[Clock]:
    for driver, gauges in _gauges(nodes):
        if readable := {probe.name: probe for probe in reversed(gauges) if nodes.get(probe.path)}:
            yield GaugedClock(
                name=driver,
                kind="gpu",
                driver=driver,
                path=gauges[0].path.rpartition("/")[0],
                steps_hz=(),
                obstacle=NO_TABLE,
                note="it can only be watched",
                extra_probes=tuple(readable.values()),
            )


def _gauges(nodes: Nodes) -> Iterator[tuple[str, list[Probe]]]:
    """By driver. Of two probes with one name, the first is the better."""
    yield "kgsl", [*kgsl.LOAD_PROBES, kgsl.FREQUENCY_PROBE]
    for folder in folders_with(nodes, f"{pixel_mali.PLATFORM}/", "cur_freq", "utilization"):
        frequency = Probe("freq_hz", f"{folder}/cur_freq", scaled(1000))
        yield "pixel_mali", [frequency, Probe("load_pct", f"{folder}/utilization", scaled(1))]
    yield "ged", [gpufreq.FREQUENCY_PROBE, gpufreq.LOAD_PROBE]
    frequency = Probe("freq_hz", samsung_gpu.CURRENT, _megahertz_or_kilohertz)
    yield "samsung_gpu", [frequency, Probe("load_pct", samsung_gpu.LOAD, scaled(1))]


def _megahertz_or_kilohertz(text: str) -> int | None:
    shown = integer(text)
    return shown and shown * (1000 if shown > samsung_gpu.LARGEST_MHZ else 10**6)
