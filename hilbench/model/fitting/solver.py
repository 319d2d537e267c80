"""One unit's costs as multiples of a starting profile's, by robust least squares on the logarithm.

A few dozen latencies cannot settle thirty terms, so a Gaussian prior holds each near its starting value.
The errors are taken as Student's t, so that one wrong latency pulls little.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hilbench.model.compute import Compute
from hilbench.model.costs import ARITHMETIC, DISPATCH, MEMORY, Array, native_precision, roofline, sides
from hilbench.model.fitting.measurement import Measurement
from hilbench.model.measured import match_layers
from hilbench.model.policies import HEURISTICS
from hilbench.model.predict import pose
from hilbench.model.terms import TERMS, TOKEN_TERMS
from hilbench.model.timeline import simulate
from hilbench.vocabulary import PRECISIONS, Precision

# The unknowns are the logarithms of a factor for each column of a demand, the wake-up, and each precision.
WAKE = MEMORY.stop
PRECISION = slice(WAKE + 1, WAKE + 1 + len(PRECISIONS))
UNKNOWNS = PRECISION.stop

# Standard deviations of those logarithms: the device as a whole, each side of the roofline, and each term.
_DEVICE_SPREAD = 3.0
_SIDE_SPREAD = 1.0
_TERM_SPREAD = 0.8
_OVERHEAD_SPREAD = 1.5
# The prior has met no language model, and the kernels of one runtime's builds differ tenfold.
_TOKEN_SPREAD = 2.5
_NOISE = {"cpu": 0.07, "gpu": 0.1, "npu": 0.1}
_DEGREES_OF_FREEDOM = 3
# A per-layer profile counts for this many latencies, shared among its layers by their time.
_PROFILE_WEIGHT = 5.0
_MAX_STEPS = 60


class _Observation(NamedTuple):
    """A time that is the sum of some layers, some wake-ups and a part that the fit cannot move."""

    demand_ms: Array
    wake_ms: float
    fixed_ms: float
    measured_ms: float
    weight: float
    precisions: Sequence[Precision]  # of each layer


class Solver:
    """For measurements of one unit. The demands are worked out once, for any number of solutions."""

    def __init__(self, measurements: Sequence[Measurement], start: Compute) -> None:
        groups = [_observe(measurement, start) for measurement in measurements]
        observations = [observation for group in groups for observation in group]
        self._measurement = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
        self._demand_ms = np.concatenate([item.demand_ms for item in observations])
        sizes = [len(item.demand_ms) for item in observations]
        self._starts = np.cumsum([0, *sizes[:-1]])
        self._wake_ms, self._fixed_ms, self._measured_ms, self._weight = np.array(
            [item[1:5] for item in observations]
        ).T
        self._noise = _NOISE[measurements[0].unit]
        unit = start.units[measurements[0].unit]
        # The commonest precision sets the unit's speed, and the others are fitted beside it.
        usual = Counter(native_precision(unit, each.precision) for each in measurements).most_common(1)[0][0]
        precisions = [precision for item in observations for precision in item.precisions]
        self._other = np.array([[own == name != usual for name in PRECISIONS] for own in precisions])

    def solve(self, used: NDArray[np.bool_], centre: Array | float = 0.0) -> Array:
        """The most probable unknowns, by Gauss-Newton steps from the prior's `centre`."""
        weight = self._weight * used[self._measurement]
        unknowns = np.zeros(UNKNOWNS) + centre
        unknowns[: WAKE + 1] += np.median(self._linearise(unknowns)[0][weight > 0])
        stiffness = np.linalg.inv(_prior_covariance())
        for step_number in range(_MAX_STEPS):
            errors, slopes = self._linearise(unknowns)
            # Starting tolerant keeps the first steps from writing off what is merely far away.
            noise = self._noise * max(1.0, 3 * 0.6**step_number)
            trust = weight * (_DEGREES_OF_FREEDOM + 1) / (_DEGREES_OF_FREEDOM * noise**2 + errors**2)
            curvature = slopes.T @ (slopes * trust[:, None]) + stiffness
            step = np.linalg.solve(curvature, slopes.T @ (trust * errors) - stiffness @ (unknowns - centre))
            largest = np.abs(step).max()
            unknowns += step * 0.8 / max(largest, 1.0)
            if noise == self._noise and largest < 0.02:
                break
        return unknowns

    def _linearise(self, unknowns: Array) -> tuple[Array, Array]:
        """log(measured / predicted), and the derivatives of log(predicted)."""
        demand_ms = self._demand_ms * np.exp(unknowns[:WAKE])
        demand_ms[:, ARITHMETIC] *= np.exp(self._other @ unknowns[PRECISION])[:, None]
        _, compute_ms, memory_ms = sides(demand_ms)
        knee_ms = np.maximum(roofline(np.zeros(1), compute_ms, memory_ms), 1e-30)
        demand_ms[:, ARITHMETIC] *= (compute_ms / knee_ms)[:, None]
        demand_ms[:, MEMORY] *= (memory_ms / knee_ms)[:, None]
        # The roofline is homogeneous, so these derivatives also add up to its value.
        parts_ms = np.column_stack(
            [np.add.reduceat(demand_ms, self._starts), self._wake_ms * np.exp(unknowns[WAKE])]
        )
        predicted_ms = parts_ms.sum(axis=1) + self._fixed_ms
        by_precision = np.add.reduceat(
            self._other * demand_ms[:, ARITHMETIC].sum(axis=1, keepdims=True), self._starts
        )
        slopes = np.column_stack([parts_ms, by_precision]) / predicted_ms[:, None]
        return np.log(self._measured_ms / predicted_ms), slopes


def _prior_covariance() -> Array:
    spreads = np.full(UNKNOWNS, _TERM_SPREAD)
    spreads[[DISPATCH, WAKE]] = _OVERHEAD_SPREAD
    spreads[[DISPATCH + 1 + TERMS.index(term) for term in TOKEN_TERMS]] = _TOKEN_SPREAD
    covariance = np.diag(spreads**2)
    covariance[: WAKE + 1, : WAKE + 1] += _DEVICE_SPREAD**2
    for side in (ARITHMETIC, MEMORY):
        covariance[side, side] += _SIDE_SPREAD**2
    covariance[np.ix_([DISPATCH, WAKE], [DISPATCH, WAKE])] += _SIDE_SPREAD**2
    return covariance


def _observe(measurement: Measurement, start: Compute) -> list[_Observation]:
    """The whole latency, then each layer of its profile."""
    unit, problem = measurement.unit, pose(measurement.graph, start, **measurement.conditions)
    timeline = simulate(problem, HEURISTICS[unit](problem))
    costs = problem.costs[unit]
    demand_ms, precisions = costs.demand_at(problem.clocks), costs.layer_precisions
    own = np.array([slot.unit == unit for slot in timeline.slots])
    wakes = sum(len(slot.fetched) for slot in timeline.slots if slot.unit == unit)
    wake_ms = wakes * start.units[unit].wake_us / 1e3
    fixed_ms = max(timeline.latency_ms() - roofline(*sides(demand_ms[own])).sum() - wake_ms, 0.0)
    whole = _Observation(demand_ms * own[:, None], wake_ms, fixed_ms, measurement.latency_ms, 1.0, precisions)
    # A profiler slows what it watches, so only the layers' shares of its total are believed.
    profiled_ms = sum(layer.time_ms or 0.0 for layer in measurement.layers)
    shares = {
        index: time_ms / profiled_ms
        for index, time_ms in match_layers(problem.graph, measurement.layers).items()
        if time_ms > 0 and own[index]
    }
    scale_ms = min(profiled_ms, measurement.latency_ms)
    return [whole] + [
        _Observation(
            demand_ms[[index]], 0.0, 0.0, share * scale_ms, share * _PROFILE_WEIGHT, [precisions[index]]
        )
        for index, share in shares.items()
    ]
