"""Qualcomm's Adreno GPU, pinned by power level. `max_gpuclk` is only a ceiling, and a thermal one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hilbench.device.change import Change
from hilbench.device.clocks.clock import Clock, listed_steps
from hilbench.device.probe import Probe, integer, integers, scaled
from hilbench.device.steps import Await, Read, Result, Step, Write
from hilbench.device.target import Nodes

KGSL = "/sys/class/kgsl/kgsl-3d0"
CEILING, FLOOR = f"{KGSL}/max_pwrlevel", f"{KGSL}/min_pwrlevel"

# Reading the busy nodes while the GPU is off clears them, which harms nothing before a case.
PATTERNS = (
    f"{KGSL}/gpu_available_frequencies",
    f"{KGSL}/*_pwrlevel",
    f"{KGSL}/gpu_busy_percentage",
    f"{KGSL}/gpubusy",
    f"{KGSL}/gpuclk",
    f"{KGSL}/devfreq/available_governors",
)


@dataclass(frozen=True, kw_only=True)
class KgslClock(Clock):
    levels_hz: tuple[int, ...]  # level 0 is the fastest

    def _limit(self, min_hz: int, max_hz: int) -> Change:
        steps = _move(str(self.levels_hz.index(min_hz)), str(self.levels_hz.index(max_hz)))
        return Change(self.name, steps, _undo, (Read(FLOOR), Read(CEILING)))

    def _probes(self) -> Iterator[Probe]:
        yield FREQUENCY_PROBE
        yield Probe("min_hz", FLOOR, self._level_hz)
        yield Probe("max_hz", CEILING, self._level_hz)
        yield Probe("cap_hz", f"{KGSL}/thermal_pwrlevel", self._level_hz)

    def _level_hz(self, text: str) -> int | None:
        level = integer(text)
        return self.levels_hz[level] if level is not None and 0 <= level < len(self.levels_hz) else None


def _move(floor: str, ceiling: str) -> tuple[Step, ...]:
    # Each level is silently clamped by the other, so the ceiling is lifted first.
    writes = Write(CEILING, "0"), Write(FLOOR, floor), Write(CEILING, ceiling)
    return *writes, Await(FLOOR, floor), Await(CEILING, ceiling)


def _undo(found: Sequence[Result]) -> Sequence[Step] | None:
    return _move(found[0].text, found[1].text) if found[0].ok and found[1].ok else None


def _busy_share(text: str) -> float | None:
    """Busy and total time of the last window; they are not counters."""
    busy, total = [*integers(text), 0, 0][:2]
    return 100 * busy / total if total else 0.0 if text else None


FREQUENCY_PROBE = Probe("freq_hz", f"{KGSL}/gpuclk", scaled(1))
LOAD_PROBES = (
    Probe("load_pct", f"{KGSL}/gpubusy", _busy_share),
    Probe("load_pct", f"{KGSL}/gpu_busy_percentage", scaled(1)),
)


def discover(nodes: Nodes) -> Iterator[Clock]:
    table = f"{KGSL}/gpu_available_frequencies"
    if not (steps := listed_steps(nodes.get(table))):
        return
    yield KgslClock(
        name="kgsl-3d0",
        kind="gpu",
        driver="kgsl",
        path=KGSL,
        steps_hz=steps,
        levels_hz=tuple(integers(nodes[table])),
        governor_node=f"{KGSL}/devfreq/governor",
        governors=tuple((nodes.get(f"{KGSL}/devfreq/available_governors") or "").split()),
        extra_probes=tuple(probe for probe in LOAD_PROBES if nodes.get(probe.path))[:1],
    )
