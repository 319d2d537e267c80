"""What each layer costs on one unit: a dispatch, and a roofline of arithmetic against memory traffic."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from hilbench.formats.graph import GraphLayer
from hilbench.formats.graph.kinds import HEAVY
from hilbench.model import terms
from hilbench.model.compute import Compute, UnitProfile, prior
from hilbench.model.corrections import Kernels
from hilbench.vocabulary import ELEMENT_BYTES, PRECISIONS, Precision, Unit

Array = NDArray[np.float64]
Clocks = Mapping[str, float]

TUNED_WORKGROUPS = (8, 16, 32, 64, 128, 256, 512)

# A demand has a row for each layer and these columns: the dispatch, then each term.
DISPATCH = 0
ARITHMETIC = slice(1, 1 + len(terms.ARITHMETIC))
MEMORY = slice(ARITHMETIC.stop, ARITHMETIC.stop + len(terms.MEMORY))
_COLUMNS: dict[str, int] = {term: column for column, term in enumerate(terms.TERMS, 1)}

# Twice the threads are about 1.8 times as fast.
_THREAD_EXPONENT = 0.85
# A workgroup of one warp waits for memory for a fifth of its time; more warps fill the gaps.
_IDLE_WARPS = 0.25


@dataclass(frozen=True)
class KernelSettings:
    precision: Precision = "fp32"
    threads: int | None = None
    workgroup: int | Literal["tuned"] | None = None


@dataclass(frozen=True)
class Costs:
    """`demand_ms` and `ddr_ms`, the time for which each layer would fill the bus, hold at the top clocks.

    `gflops` is the unit's peak for each layer, in that layer's precision.
    """

    unit: Unit
    precision: Precision
    layer_precisions: Sequence[Precision]
    gflops: Sequence[float]
    demand_ms: Array
    ddr_ms: Array
    threads: int | None
    clock_exponent: float

    def demand_at(self, clocks: Clocks) -> Array:
        shares = np.full(MEMORY.stop, clocks[self.unit] ** self.clock_exponent, dtype=float)
        shares[MEMORY] = clocks["ddr"]
        return np.asarray(self.demand_ms / shares)


def sides(demand_ms: Array) -> tuple[Array, Array, Array]:
    """Each layer's time for dispatch, for arithmetic and for memory."""
    return demand_ms[:, DISPATCH], demand_ms[:, ARITHMETIC].sum(axis=1), demand_ms[:, MEMORY].sum(axis=1)


def roofline(dispatch_ms: Array, compute_ms: Array, memory_ms: Array) -> Array:
    """The knee is rounded: arithmetic and memory traffic overlap, but never perfectly."""
    return dispatch_ms + np.hypot(compute_ms, memory_ms)


def native_precision(unit: UnitProfile, asked: str) -> Precision:
    """The one asked for, else the next wider that the unit has, else its widest."""
    wider = PRECISIONS[PRECISIONS.index(asked) :: -1]
    return next(precision for precision in (*wider, *PRECISIONS) if precision in unit.gflops)


def efficiencies(compute: Compute, name: Unit) -> dict[terms.Term, float]:
    stated = prior().units[name].efficiency | compute.units[name].efficiency
    free = dict.fromkeys(terms.OPTIONAL_TERMS, math.inf)
    return free | {term: stated[like] for term, like in terms.TOKEN_TERMS.items()} | stated


def link_gbps(compute: Compute, name: Unit) -> float:
    return min(compute.units[name].gbps, compute.memory.usable_gbps)


def layer_costs(
    layers: Sequence[GraphLayer], compute: Compute, name: Unit, settings: KernelSettings
) -> Costs:
    unit = compute.units[name]
    precision = native_precision(unit, settings.precision)
    precisions = [
        native_precision(unit, layer.precision) if layer.precision else precision for layer in layers
    ]
    gflops = np.array([unit.gflops[each] for each in precisions])
    threads = settings.threads or (unit.calibration.threads if unit.calibration else None)
    if name == "cpu" and threads:
        gflops *= min(threads / unit.cores, 1) ** _THREAD_EXPONENT
    demand = np.zeros((len(layers), MEMORY.stop))
    for row, layer, own in zip(demand, layers, precisions, strict=True):
        row[DISPATCH] = layer.steps * unit.dispatch_us / 1e3 * (layer.kind != "input")
        moved = terms.traffic(layer, ELEMENT_BYTES[own], unit.cache_mb * 2**20)
        for term, amount in (terms.arithmetic(layer, unit.lanes) | moved).items():
            row[_COLUMNS[term]] = amount
    ddr_ms = demand[:, MEMORY].sum(axis=1) / (compute.memory.usable_gbps * 1e6)
    efficiency = efficiencies(compute, name)
    demand[:, 1:] /= [efficiency[term] * 1e6 for term in terms.TERMS]
    demand[:, ARITHMETIC] /= (gflops * _occupancy(layers, unit, settings.workgroup))[:, None]
    demand[:, MEMORY] /= link_gbps(compute, name)
    demand[[layer.dynamic for layer in layers], : ARITHMETIC.stop] *= unit.dynamic_slowdown
    if unit.corrections and unit.corrections.kernels:
        demand *= unit.corrections.factors(Kernels.of(layers, precisions))[:, None]
    ddr_ms = np.minimum(ddr_ms, demand[:, MEMORY].sum(axis=1))
    return Costs(name, precision, precisions, gflops.tolist(), demand, ddr_ms, threads, unit.clock_exponent)


def _occupancy(
    layers: Sequence[GraphLayer], unit: UnitProfile, workgroup: int | Literal["tuned"] | None
) -> Array:
    """The share of a GPU's threads that do useful work: pixels fill workgroups, and workgroups fill warps."""
    if unit.warp is None:
        return np.ones(len(layers))
    sizes = np.array(
        (unit.workgroup, *TUNED_WORKGROUPS) if workgroup == "tuned" else [workgroup or unit.workgroup]
    )
    pixels = np.array(
        [layer.output_elements / layer.channels if layer.kind in HEAVY else 0 for layer in layers]
    )
    pixels = pixels[:, None]
    # With one pixel an item, or no sum to form, the threads spread over channels instead and fill any size.
    filled = np.where(
        pixels > layers[0].batch, pixels / (np.ceil(np.maximum(pixels, 1) / sizes) * sizes), 1.0
    )
    warps = np.ceil(sizes / unit.warp)
    best: Array = (filled * sizes / (warps + _IDLE_WARPS) / unit.warp).max(axis=1)
    return best
