"""What every clock offers, whatever its driver."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from hilbench.device.change import Change, set_node
from hilbench.device.probe import Probe, integers
from hilbench.device.steps import Read, Reinstate, Result, Step, Write
from hilbench.device.target import Nodes
from hilbench.profile import Kind

MAX_STEPS = 1024
FLOOR_NOTE = "a floor: other voters can raise it, so only the top step is a pin"
NO_TABLE = "its frequency table cannot be read"


@dataclass(frozen=True)
class Setting:
    """Bounds that are steps of the clock. Both are None where only the governor is set."""

    min_hz: int | None = None
    max_hz: int | None = None
    governor: str | None = None


@dataclass(frozen=True, kw_only=True)
class Clock(ABC):
    name: str
    kind: Kind
    driver: str
    path: str
    steps_hz: tuple[int, ...]  # ascending
    aliases: tuple[str, ...] = ()
    cpus: tuple[int, ...] = ()
    governor_node: str | None = None
    governors: tuple[str, ...] = ()
    tunables: tuple[str, ...] = ()  # the nodes of the governor that it has now
    obstacle: str | None = None  # why even root cannot lock it
    note: str | None = None
    has_ceiling: bool = True
    has_range: bool = True
    extra_probes: tuple[Probe, ...] = ()  # named by their suffix alone

    def changes(self, settings: Mapping[str, Setting]) -> list[Change]:
        """What gives this clock its entry in `settings`, which has every lock in force by clock name."""
        setting, changes = settings[self.name], []
        if setting.governor and self.governor_node:
            changes.append(self._govern(self.governor_node, setting.governor))
        if setting.min_hz and setting.max_hz:
            changes.append(self._limit(setting.min_hz, setting.max_hz))
        return changes

    def _govern(self, node: str, governor: str) -> Change:
        """A governor that is left forgets its tunables, and `userspace` its frequency, so they are saved too."""
        change = set_node(f"{self.name}:governor", node, governor)
        speed = f"{self.path}/{'scaling_setspeed' if self.kind == 'cpu' else 'userspace/set_freq'}"

        def undo(found: Sequence[Result]) -> Sequence[Step] | None:
            steps, (governed_by, frequency, last_set, floor, *values) = change.undo(found), found
            if steps is None:
                return None
            tuned = [
                Reinstate(path, value.text)
                for path, value in zip(self.tunables, values, strict=True)
                if value.ok and "\n" not in value.text
            ]
            # Devfreq's `userspace` that was never given a frequency stays wherever it finds the clock.
            if governed_by.text == "userspace" and not frequency.text.isdecimal():
                # One that a floor holds up must be free to fall with it.
                frequency = Result(True, "0") if last_set.ok and last_set == floor else last_set
            return [*steps, *([Write(speed, frequency.text)] if frequency.text.isdecimal() else []), *tuned]

        saved = (speed, f"{self.path}/target_freq", f"{self.path}/min_freq", *self.tunables)
        return replace(change, undo=undo, survey=(*change.survey, *map(Read, saved)))

    def probes(self) -> list[Probe]:
        """`freq_hz`, and where the driver shows them `min_hz`, `max_hz`, `cap_hz` (thermal) and `load_pct`."""
        probes = [*self._probes(), *self.extra_probes]
        return [Probe(f"{self.name}.{probe.name}", probe.path, probe.parse, probe.whole) for probe in probes]

    def nearest_step(self, freq_hz: float) -> int:
        return min(self.steps_hz, key=lambda step: abs(step - freq_hz))

    @abstractmethod
    def _limit(self, min_hz: int, max_hz: int) -> Change: ...

    @abstractmethod
    def _probes(self) -> Iterable[Probe]: ...


def listed_steps(text: str | None, unit_hz: int = 1) -> tuple[int, ...]:
    """Ascending and without repeats, whatever order the driver lists them in."""
    return tuple(sorted({value * unit_hz for value in integers(text) if value > 0}))[:MAX_STEPS]


def folders_with(nodes: Nodes, prefix: str, *names: str) -> Iterator[str]:
    """Each folder under `prefix` that has one of these nodes."""
    parts = (path.rpartition("/") for path in nodes if path.startswith(prefix))
    return iter(dict.fromkeys(folder for folder, _, name in parts if name in names))
