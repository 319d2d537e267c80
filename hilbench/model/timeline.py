"""Running a placement. Each unit works through its layers in order, and fetches their inputs itself."""

from typing import NamedTuple

from hilbench.model.problem import Placement, Problem
from hilbench.vocabulary import Unit


class Slot(NamedTuple):
    """One layer's turn. `ddr_ms` is the use of the bus by this layer and all before it."""

    unit: Unit
    start_ms: float
    handoff_ms: float
    end_ms: float
    ddr_ms: float
    fetched: list[int]
    was_free_ms: float


class Timeline:
    """Layers are added in the graph's order, and can be taken back, so that a policy may try one out."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.slots: list[Slot] = []
        self._free_ms = dict(problem.queue_ms)
        self._held: dict[Unit, set[int]] = {unit: set() for unit in problem.costs}

    @property
    def placement(self) -> Placement:
        return [slot.unit for slot in self.slots]

    def push(self, unit: Unit) -> float:
        """Run the next layer on `unit`, and return when it ends."""
        index = len(self.slots)
        sources = self.problem.graph.layers[index].sources
        slot = self._slot(unit, sources, self.problem.time_ms[unit][index], self.problem.ddr_ms[unit][index])
        self.slots.append(slot)
        self._held[unit].update(slot.fetched)
        self._free_ms[unit] = slot.end_ms
        return slot.end_ms

    def pop(self) -> None:
        slot = self.slots.pop()
        self._held[slot.unit].difference_update(slot.fetched)
        self._free_ms[slot.unit] = slot.was_free_ms

    def collection(self) -> Slot:
        """The CPU's fetching of the network's outputs, once every layer is placed."""
        return self._slot("cpu", self.problem.graph.outputs, 0.0, 0.0)

    def latency_ms(self) -> float:
        """Branches overlap on different units, but share one DDR bus."""
        last = self.collection()
        return max(last.end_ms, last.ddr_ms)

    def _slot(self, unit: Unit, sources: tuple[int, ...], time_ms: float, ddr_ms: float) -> Slot:
        start_ms = was_free_ms = self._free_ms[unit]
        ddr_ms += self.slots[-1].ddr_ms if self.slots else 0.0
        handoff_ms, fetched = 0.0, []
        for source in sources:
            made = self.slots[source]
            if made.unit != unit and source not in self._held[unit]:
                handoffs = self.problem.handoffs[made.unit, unit]
                start_ms = max(start_ms, made.end_ms)
                handoff_ms += handoffs.time_ms[source]
                ddr_ms += handoffs.ddr_ms[source]
                fetched.append(source)
        if unit != "cpu" and not self._held[unit]:
            handoff_ms += self.problem.compute.units[unit].call_us / 1e3
        return Slot(unit, start_ms, handoff_ms, start_ms + handoff_ms + time_ms, ddr_ms, fetched, was_free_ms)


def simulate(problem: Problem, placement: Placement) -> Timeline:
    timeline = Timeline(problem)
    for unit in placement:
        timeline.push(unit)
    return timeline
