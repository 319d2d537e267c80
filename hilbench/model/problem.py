"""A placement problem: what each layer and each hand-off would cost, wherever it is put."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hilbench.formats.graph import Graph
from hilbench.model.compute import Compute
from hilbench.model.costs import Clocks, Costs, link_gbps, roofline, sides
from hilbench.scenario.scheduler import Options
from hilbench.vocabulary import ELEMENT_BYTES, UNITS, Unit

Placement = Sequence[Unit]

TOP_CLOCKS: Clocks = dict.fromkeys((*UNITS, "ddr"), 1.0)


@dataclass(frozen=True)
class Handoffs:
    """Moving each layer's output from one unit to another: the time, and two parts of it."""

    time_ms: list[float]
    ddr_ms: list[float]
    readback_ms: list[float]


@dataclass(frozen=True)
class Problem:
    """With `through_nnapi`, every hand-off is a call to another process and a copy in DDR."""

    graph: Graph
    compute: Compute
    costs: Mapping[Unit, Costs]
    options: Options
    clocks: Clocks
    skin_c: float = 25.0
    through_nnapi: bool = False

    @property
    def is_hot(self) -> bool:
        return self.skin_c >= self.options.hot_skin

    @cached_property
    def queue_ms(self) -> dict[Unit, float]:
        """How long each unit is still busy with other work."""
        return {unit: self.options.queue.get(unit, 0.0) * 1e3 for unit in self.costs}

    @cached_property
    def choices(self) -> list[tuple[Unit, ...]]:
        """The units that can run each layer."""
        units = self.compute.units
        examples = {(layer.op, layer.kind): layer for layer in self.graph.layers}
        able = {
            key: tuple(name for name, unit in units.items() if name == "cpu" or unit.takes(layer))
            for key, layer in examples.items()
        }
        return [able[layer.op, layer.kind] for layer in self.graph.layers]

    @cached_property
    def time_ms(self) -> dict[Unit, list[float]]:
        return {
            unit: roofline(*sides(costs.demand_at(self.clocks))).tolist()
            for unit, costs in self.costs.items()
        }

    @cached_property
    def ddr_ms(self) -> dict[Unit, list[float]]:
        return {unit: (costs.ddr_ms / self.clocks["ddr"]).tolist() for unit, costs in self.costs.items()}

    @cached_property
    def handoffs(self) -> dict[tuple[Unit, Unit], Handoffs]:
        return {pair: self._handoffs(*pair) for pair in itertools.permutations(self.costs, 2)}

    def _handoffs(self, source: Unit, target: Unit) -> Handoffs:
        memory, units = self.compute.memory, self.compute.units
        precisions = {self.costs[source].precision, self.costs[target].precision}
        size = np.array([layer.output_elements for layer in self.graph.layers], dtype=float)
        size *= max(ELEMENT_BYTES[precision] for precision in precisions)
        # One write and one read, and the same again for each conversion or copy on the way.
        converted = len(precisions) > 1 or units[source].layout != units[target].layout
        moved = size * 2 * (1 + converted + self.through_nnapi) / (1e6 * self.clocks["ddr"])
        in_llc = (size <= memory.llc_mb * 2**20) & (not self.through_nnapi)
        gbps = max(link_gbps(self.compute, source), link_gbps(self.compute, target))
        fixed_us = units[target].wake_us + self.compute.nnapi_call_us * self.through_nnapi
        readback_ms = size / ((units[source].readback_gbps or np.inf) * 1e6 * self.clocks["ddr"])
        time_ms = fixed_us / 1e3 + moved / gbps / np.where(in_llc, memory.llc_speedup, 1) + readback_ms
        ddr_ms = np.where(in_llc, 0, moved / memory.usable_gbps)
        return Handoffs(time_ms.tolist(), ddr_ms.tolist(), readback_ms.tolist())
