"""A network's latency on an SoC under one placement policy."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import cast

from hilbench.errors import InputError
from hilbench.inputs.names import unknown
from hilbench.model.compute import PRECISIONS, UNITS, Compute, Precision, UnitName
from hilbench.model.costs import layer_costs
from hilbench.model.graphs import Graph
from hilbench.model.graphs.fusing import fuse_operators
from hilbench.model.options import Options

__all__ = ["POLICIES", "PRECISIONS", "Plan", "Step", "predict"]

POLICIES = ("cpu", "gpu", "npu", "nnapi", "npu-priority", "fusion", "optimal")


@dataclass(frozen=True)
class Step:
    name: str
    op: str
    unit: str
    time_ms: float
    handoff_ms: float


@dataclass(frozen=True)
class Plan:
    latency_ms: float
    compile_ms: float
    cached_compile_ms: float
    busy: Mapping[str, float]
    operators: Mapping[str, int]
    unsupported: Sequence[str]
    layers: Sequence[Step]


def predict(
    graph: Graph,
    compute: Compute,
    *,
    policy: str,
    precision: str = "fp32",
    clock_share: Mapping[str, float] | None = None,
    threads: int | None = None,
    skin_c: float = 25.0,
    options: Options | None = None,
) -> Plan:
    if policy not in POLICIES:
        raise InputError(unknown("policy", policy, POLICIES))
    if precision not in PRECISIONS:
        raise InputError(unknown("precision", precision, PRECISIONS))
    if policy in UNITS and policy not in compute.units:
        raise InputError(f"the profile has no {policy}")
    clocks = dict.fromkeys((*UNITS, "ddr"), 1.0) | dict(clock_share or {})
    graph = fuse_operators(graph) if (options or Options()).fuse_operators else graph
    wanted = cast(UnitName, policy if policy in UNITS else list(compute.units)[-1])
    costs = {
        name: layer_costs(graph.layers, compute, name, cast(Precision, precision), clocks, threads)
        for name in compute.units
    }
    times = {name: cost.time_ms.tolist() for name, cost in costs.items()}
    steps, moved = [], 0.0
    for index, layer in enumerate(graph.layers):
        unit: UnitName = "cpu" if layer.kind in ("custom", *compute.units[wanted].unsupported) else wanted
        if layer.kind != "input":
            steps.append(Step(layer.name, layer.op, unit, times[unit][index], 0.0))
            moved += float(costs[unit].ddr_bytes[index])
    latency_ms = sum(step.time_ms for step in steps)
    busy: dict[str, float] = {
        name: sum(step.time_ms for step in steps if step.unit == name) / latency_ms for name in UNITS
    }
    busy["ddr"] = moved / (compute.memory.gbps * compute.memory.usable * clocks["ddr"] * 1e6) / latency_ms
    return Plan(
        latency_ms,
        compute.units[wanted].compile_ms_per_kernel * len(steps),
        compute.units[wanted].cached_ms_per_kernel * len(steps),
        busy,
        Counter(step.unit for step in steps),
        sorted({step.op for step in steps if step.unit != wanted}),
        steps,
    )
