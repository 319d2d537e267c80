"""A clock bounded through a pair of min and max nodes, as most are."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hilbench.device.change import Change
from hilbench.device.clocks.clock import Clock
from hilbench.device.probe import Probe, integer, scaled
from hilbench.device.steps import Await, Pause, Read, Reinstate, Result, Step, Write

# On a device this warm, a ceiling in a node that a thermal daemon writes is taken for the daemon's.
DAEMONS_CAP_FROM_C = 38.0

_LARGEST_INTEGER = (1 << 31) - 1


@dataclass(frozen=True, kw_only=True)
class LimitClock(Clock):
    min_node: str
    max_node: str
    cur_node: str | None
    unit_hz: int
    # What drops a request from each node, where they show the effective limit and not the request.
    release: tuple[str, str] | None
    cooling_nodes: tuple[str, ...] = ()
    skin: Probe | None = None  # where a daemon runs that writes the same nodes as a lock

    def _limit(self, min_hz: int, max_hz: int) -> Change:
        paths = (
            self.min_node,
            self.max_node,
            self.skin.path if self.skin else self.max_node,
            *self.cooling_nodes,
        )
        steps = self._move(self._text(min_hz), self._text(max_hz))
        return Change(self.name, steps, self._undo, tuple(map(Read, paths)), self._is_narrowed)

    def _is_narrowed(self, found: Sequence[Result]) -> bool:
        """A touch or launch boost looks like a floor of the user's, but only for a moment."""
        floor, ceiling = (integer(result.value) or 0 for result in found[:2])
        return floor > int(self._text(self.steps_hz[0])) or 0 < ceiling < int(self._text(self.steps_hz[-1]))

    def _move(self, low: str, high: str) -> tuple[Step, ...]:
        # Older kernels refuse a minimum above the maximum, so the floor goes down first.
        return (
            Write(self.min_node, self._text(self.steps_hz[0])),
            Write(self.max_node, high),
            Write(self.min_node, low),
            Await(self.max_node, _rounded(high)),
            Await(self.min_node, _rounded(low)),
        )

    def _undo(self, found: Sequence[Result]) -> Sequence[Step] | None:
        low, high, _, *cooling = (integer(result.value) for result in found)
        if low is None or high is None:
            return None
        if self.release is None:
            return self._move(str(low), str(high))
        steps: list[Step] = [
            Write(self.min_node, self.release[0]),
            Write(self.max_node, self.release[1]),
            Pause(),
        ]
        skin_c = self.skin.parse(found[2].text) if self.skin else None
        if high * self.unit_hz not in self._cooling_caps(cooling) and (skin_c or 0) < DAEMONS_CAP_FROM_C:
            steps += [Reinstate(self.max_node, str(high)), Await(self.max_node, str(high))]
        return [*steps, Reinstate(self.min_node, str(low)), Await(self.min_node, str(low))]

    def _cooling_caps(self, states: Sequence[int | None]) -> list[int]:
        """Known to be thermal, even if such a cap lifts just while the limit is released."""
        return [self.steps_hz[-1 - state] for state in states if state and 0 < state < len(self.steps_hz)]

    def _text(self, freq_hz: int) -> str:
        return str(round(freq_hz / self.unit_hz))

    def _probes(self) -> Iterator[Probe]:
        if self.cur_node:
            yield Probe("freq_hz", self.cur_node, scaled(self.unit_hz))
        yield Probe("min_hz", self.min_node, scaled(self.unit_hz))
        # For no limit, Linux 4.4's devfreq shows 0, and Xclipse the largest integer.
        yield Probe("max_hz", self.max_node, lambda text: self._ceiling_hz(integer(text)))

    def _ceiling_hz(self, shown: int | None) -> int | None:
        if shown is None or not self.steps_hz:
            return None
        return self.steps_hz[-1] if shown in (0, _LARGEST_INTEGER) else shown * self.unit_hz


def _rounded(value: str) -> str:
    """Newer devfreq keeps limits in kHz, so a step that is no whole kHz reads back a little off."""
    return value if len(value) < 9 or value.endswith("000") else f"{value[:-4]}????"
