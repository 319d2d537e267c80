"""One unit's costs as multiples of a starting profile's, by robust least squares on the logarithm.

A few dozen latencies cannot settle thirty terms, so a Gaussian prior holds each near its starting value.
The errors are taken as Student's t, so that one wrong latency pulls little.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hilbench.model.costs import ARITHMETIC, DISPATCH, MEMORY, Array
from hilbench.model.fitting.observations import Observation, Overheads
from hilbench.model.terms import TERMS, TOKEN_TERMS
from hilbench.vocabulary import PRECISIONS, Precision, Unit

# The unknowns are the logarithms of a factor for each column of a demand, each overhead and each precision.
UNKNOWNS = ("dispatch", *TERMS, *Overheads._fields, *PRECISIONS)
_OVERHEADS = slice(MEMORY.stop, MEMORY.stop + len(Overheads._fields))
_TIMES = slice(0, _OVERHEADS.stop)

# Standard deviations of those logarithms: the device as a whole, each side of the roofline, and each term.
_DEVICE_SPREAD = 3.0
_SIDE_SPREAD = 1.0
_TERM_SPREAD = 0.8
_OVERHEAD_SPREAD = 1.5
# The prior has met no language model, and the kernels of one runtime's builds differ tenfold.
_TOKEN_SPREAD = 2.5
_NOISE = {"cpu": 0.07, "gpu": 0.1, "npu": 0.1}
_DEGREES_OF_FREEDOM = 3
_MAX_STEPS = 60


class Solution(NamedTuple):
    """`loss` is minus the logarithm of the posterior, up to a constant, and `curvature` its Hessian.

    `errors` has log(measured / predicted) for each measurement's whole latency.
    """

    unknowns: Array
    loss: float
    curvature: Array
    errors: Array


class Solver:
    """For the observations of each measurement of one unit, and any number of solutions.

    The `usual` precision sets the unit's speed, and the others are fitted beside it.
    """

    def __init__(self, groups: Sequence[Sequence[Observation]], unit: Unit, usual: Precision) -> None:
        observations = [observation for group in groups for observation in group]
        self._measurement = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
        self._wholes = np.searchsorted(self._measurement, np.arange(len(groups)))
        self._measured_ms, self._weight, self._fixed_ms = np.array(
            [(item.measured_ms, item.weight, item.fixed_ms) for item in observations]
        ).T
        self._noise = _NOISE[unit]
        self._linear_ms = np.zeros((len(observations), len(UNKNOWNS)))
        self._linear_ms[:, DISPATCH] = [item.demand_ms[:, DISPATCH].sum() for item in observations]
        self._linear_ms[:, _OVERHEADS] = [item.overheads for item in observations]

        # A layer has only a few of the terms, so the demands are kept as a list of the cells that are not zero.
        demand_ms = np.concatenate([item.demand_ms for item in observations])
        demand_ms[:, DISPATCH] = 0.0
        layer, self._column = np.nonzero(demand_ms)
        self._cell_ms = demand_ms[layer, self._column]
        is_memory = self._column >= MEMORY.start
        self._layers = len(demand_ms)
        self._side = 2 * layer + is_memory
        owner = np.repeat(np.arange(len(observations)), [len(item.demand_ms) for item in observations])
        self._slope = owner[layer] * len(UNKNOWNS) + self._column
        precision = np.array([UNKNOWNS.index(own) for item in observations for own in item.precisions])[layer]
        self._unusual = np.flatnonzero(~is_memory & (precision != UNKNOWNS.index(usual)))
        self._precision = precision[self._unusual]
        self._precision_slope = owner[layer[self._unusual]] * len(UNKNOWNS) + self._precision

    def solve(self, used: NDArray[np.bool_], covariance: Array, centre: Array | float = 0.0) -> Solution:
        """The most probable unknowns, by Gauss-Newton steps from the prior's `centre`."""
        weight = self._weight * used[self._measurement]
        unknowns = np.zeros(len(UNKNOWNS)) + centre
        unknowns[_TIMES] += np.median(self._linearise(unknowns)[0][weight > 0])
        stiffness = np.linalg.inv(covariance)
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
        errors, moved = self._linearise(unknowns)[0], unknowns - centre
        misfit = (_DEGREES_OF_FREEDOM + 1) * np.log1p((errors / self._noise) ** 2 / _DEGREES_OF_FREEDOM)
        loss = float(weight @ misfit + moved @ stiffness @ moved) / 2
        return Solution(unknowns, loss, curvature, errors[self._wholes])

    def _linearise(self, unknowns: Array) -> tuple[Array, Array]:
        """log(measured / predicted), and the derivatives of log(predicted)."""
        factors = np.exp(unknowns)
        cell_ms = self._cell_ms * factors[self._column]
        cell_ms[self._unusual] *= factors[self._precision]
        sides_ms = np.bincount(self._side, cell_ms, 2 * self._layers).reshape(-1, 2)
        knee_ms = np.maximum(np.hypot(*sides_ms.T), 1e-30)
        cell_ms *= (sides_ms / knee_ms[:, None]).ravel()[self._side]
        # The roofline is homogeneous, so these derivatives also add up to its value.
        parts_ms = self._linear_ms * factors + self._summed(self._slope, cell_ms)
        predicted_ms = parts_ms.sum(axis=1) + self._fixed_ms
        parts_ms += self._summed(self._precision_slope, cell_ms[self._unusual])
        return np.log(self._measured_ms / predicted_ms), parts_ms / predicted_ms[:, None]

    def _summed(self, places: NDArray[np.intp], cell_ms: Array) -> Array:
        """By observation and unknown."""
        return np.asarray(np.bincount(places, cell_ms, self._linear_ms.size), float).reshape(
            -1, len(UNKNOWNS)
        )


def assumed_covariance() -> Array:
    """How devices differ, where nothing has been learnt about it."""
    overheads = [DISPATCH, *range(_OVERHEADS.start, _OVERHEADS.stop)]
    spreads = np.full(len(UNKNOWNS), _TERM_SPREAD)
    spreads[overheads] = _OVERHEAD_SPREAD
    spreads[[UNKNOWNS.index(term) for term in TOKEN_TERMS]] = _TOKEN_SPREAD
    covariance = np.diag(spreads**2)
    covariance[_TIMES, _TIMES] += _DEVICE_SPREAD**2
    for side in (ARITHMETIC, MEMORY):
        covariance[side, side] += _SIDE_SPREAD**2
    covariance[np.ix_(overheads, overheads)] += _SIDE_SPREAD**2
    return covariance
