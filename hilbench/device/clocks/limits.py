"""A clock bounded through a pair of min and max nodes, as most are."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hilbench.device.change import Change
from hilbench.device.clocks.clock import Clock
from hilbench.device.probe import Probe, integer, scaled
from hilbench.device.steps import Await, Pause, Read, Reinstate, Result, Step, Write


@dataclass(frozen=True, kw_only=True)
class LimitClock(Clock):
    min_node: str
    max_node: str
    cur_node: str | None
    unit_hz: int
    # What drops a request from each node, where they show the effective limit and not the request.
    release: tuple[str, str] | None
    cooling_nodes: tuple[str, ...] = ()

    def _limit(self, min_hz: int, max_hz: int) -> Change:
        survey = tuple(Read(path) for path in (self.min_node, self.max_node, *self.cooling_nodes))
        return Change(self.name, self._move(self._text(min_hz), self._text(max_hz)), self._undo, survey)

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
        low, high, *cooling = (integer(result.value) for result in found)
        if low is None or high is None:
            return None
        if self.release is None:
            return self._move(str(low), str(high))
        steps: list[Step] = [
            Write(self.min_node, self.release[0]),
            Write(self.max_node, self.release[1]),
            Pause(),
        ]
        if high * self.unit_hz not in self._cooling_caps(cooling):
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
        # Linux 4.4's devfreq shows 0 for no limit.
        yield Probe("max_hz", self.max_node, lambda text: self._ceiling_hz(integer(text)))

    def _ceiling_hz(self, shown: int | None) -> int | None:
        return None if shown is None else shown * self.unit_hz or self.steps_hz[-1]


def _rounded(value: str) -> str:
    """Newer devfreq keeps limits in kHz, so a step that is no whole kHz reads back a little off."""
    return value if len(value) < 9 or value.endswith("000") else f"{value[:-4]}????"
