"""What a measurement says about a unit: times, each split into the parts that a fit can scale."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hilbench.model.compute import Compute
from hilbench.model.costs import Array, roofline, sides
from hilbench.model.fitting.measurement import Measurement
from hilbench.model.measured import match_layers
from hilbench.model.policies import HEURISTICS
from hilbench.model.predict import pose
from hilbench.model.timeline import Timeline, simulate
from hilbench.vocabulary import Precision, Unit

# A per-layer profile counts for this many latencies, shared among its layers by their time.
_PROFILE_WEIGHT = 5.0


class Overheads(NamedTuple):
    """An accelerator's time outside its layers, in ms."""

    wake: float = 0.0
    call: float = 0.0
    readback: float = 0.0


class Observation(NamedTuple):
    """A time that is the sum of some layers, the overheads and a part that the fit cannot move."""

    demand_ms: Array
    precisions: Sequence[Precision]  # of each layer
    measured_ms: float
    weight: float = 1.0
    overheads: Overheads = Overheads()
    fixed_ms: float = 0.0


def observe(measurement: Measurement, start: Compute) -> list[Observation]:
    """The whole latency, then each layer of its profile."""
    unit, problem = measurement.unit, pose(measurement.graph, start, **measurement.conditions)
    timeline = simulate(problem, HEURISTICS[unit](problem))
    costs = problem.costs[unit]
    demand_ms, precisions = costs.demand_at(problem.clocks), costs.layer_precisions
    own = np.array([slot.unit == unit for slot in timeline.slots])
    overheads = _overheads(timeline, unit)
    fixed_ms = max(timeline.latency_ms() - roofline(*sides(demand_ms[own])).sum() - sum(overheads), 0.0)
    whole = Observation(
        demand_ms * own[:, None], precisions, measurement.latency_ms, 1.0, overheads, fixed_ms
    )
    # A profiler slows what it watches, so only the layers' shares of its total are believed.
    profiled_ms = sum(layer.time_ms or 0.0 for layer in measurement.layers)
    shares = {
        index: time_ms / profiled_ms
        for index, time_ms in match_layers(problem.graph, measurement.layers).items()
        if time_ms > 0 and own[index]
    }
    scale_ms = min(profiled_ms, measurement.latency_ms)
    return [whole] + [
        Observation(demand_ms[[index]], [precisions[index]], share * scale_ms, share * _PROFILE_WEIGHT)
        for index, share in shares.items()
    ]


def _overheads(timeline: Timeline, name: Unit) -> Overheads:
    problem, slots = timeline.problem, [*timeline.slots, timeline.collection()]
    wakes = sum(len(slot.fetched) for slot in slots if slot.unit == name)
    if not wakes:
        return Overheads()
    readback_ms = sum(
        problem.handoffs[name, slot.unit].readback_ms[source]
        for slot in slots
        for source in slot.fetched
        if slots[source].unit == name
    )
    unit = problem.compute.units[name]
    return Overheads(wakes * unit.wake_us / 1e3, unit.call_us / 1e3, readback_ms)
