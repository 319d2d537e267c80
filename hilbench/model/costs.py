"""What each layer costs on one unit: a dispatch, and a roofline of arithmetic against memory traffic."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hilbench.model.compute import PRECISIONS, Compute, Precision, Unit, UnitName
from hilbench.model.graphs import Layer
from hilbench.model.graphs.kinds import HEAVY

Array = NDArray[np.float64]
ELEMENT_BYTES: dict[Precision, int] = {"fp32": 4, "fp16": 2, "int8": 1}


@dataclass(frozen=True)
class Costs:
    dispatch_ms: Array
    compute_ms: Array
    memory_ms: Array
    ddr_bytes: Array

    @property
    def time_ms(self) -> Array:
        return self.dispatch_ms + np.maximum(self.compute_ms, self.memory_ms)


def native_precision(unit: Unit, asked: Precision) -> Precision:
    """The one asked for, else the next wider that the unit has, else its widest."""
    wider = PRECISIONS[PRECISIONS.index(asked) :: -1]
    return next(precision for precision in (*wider, *PRECISIONS) if precision in unit.gflops)


def layer_costs(
    layers: Sequence[Layer],
    compute: Compute,
    name: UnitName,
    precision: Precision,
    clocks: Mapping[str, float],
    threads: int | None,
) -> Costs:
    unit = compute.units[name]
    native = native_precision(unit, precision)
    share = min(threads / unit.cores, 1) ** 0.85 if threads and name == "cpu" else 1.0
    peak = unit.gflops[native] * 1e6 * clocks[name] * share
    flops = np.array(
        [
            layer.flops / (0.15 if layer.kind == "depthwise" else 0.5 if layer.kind in HEAVY else 0.05)
            for layer in layers
        ]
    )
    real = np.array([layer.kind != "input" for layer in layers])
    moved = (
        real
        * np.array(
            [float(layer.input_elements + layer.output_elements + layer.weight_elements) for layer in layers]
        )
        * ELEMENT_BYTES[native]
    )
    gbps = min(unit.gbps * clocks[name], compute.memory.gbps * compute.memory.usable * clocks["ddr"])
    return Costs(real * unit.dispatch_us / 1e3, flops / peak, moved / gbps / 1e6, moved)
