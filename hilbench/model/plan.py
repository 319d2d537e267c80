"""A prediction, and its breakdown by layer and by segment."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from hilbench.formats.graph import GraphLayer
from hilbench.model.confidence import Confidence, confidence_in
from hilbench.model.costs import sides
from hilbench.model.problem import Problem
from hilbench.model.timeline import Timeline
from hilbench.vocabulary import UNITS, Unit

FORMAT = 1

# Power goes with the clock and the square of the voltage, and the voltage with about the clock's root.
_POWER_EXPONENT = 2.0


@dataclass(frozen=True)
class Step:
    """One layer. `bound` is the largest part of its time: dispatch, compute or memory."""

    name: str
    op: str
    unit: Unit
    time_ms: float
    handoff_ms: float
    start_ms: float
    bound: str
    flops: float
    peak_share: float
    fused: tuple[str, ...]


@dataclass(frozen=True)
class Segment:
    """Consecutive layers on one unit. `bound` may also be hand-off."""

    unit: Unit
    first: str
    last: str
    layers: int
    time_ms: float
    handoff_ms: float
    bound: str
    peak_share: float


@dataclass(frozen=True)
class Plan:
    """`busy` is the share of the latency for which each unit works, and the share of usable DDR bandwidth.

    `handoff_ms` includes fetching the outputs, which belongs to no layer. Only `optimal` has a lower bound.
    `partitions` counts the parts of the graph that accelerators run.
    """

    policy: str
    precision: str
    latency_ms: float
    lower_bound_ms: float | None
    handoff_ms: float
    compile_ms: float
    cached_compile_ms: float
    energy_mj: float
    confidence: Confidence
    busy: Mapping[str, float]
    operators: Mapping[str, int]
    precisions: Mapping[str, str]
    unsupported: Sequence[str]
    partitions: int
    layers: Sequence[Step]

    @property
    def segments(self) -> list[Segment]:
        return [_segment(list(steps)) for _, steps in itertools.groupby(self.layers, lambda step: step.unit)]

    @property
    def label(self) -> str:
        return self.confidence.label

    @property
    def calibrated(self) -> bool:
        return self.label == "calibrated"

    @property
    def interval_ms(self) -> tuple[float, float] | None:
        return self.confidence.interval_ms(self.latency_ms)

    @property
    def bound(self) -> str:
        """What most of the time goes to, as for a segment."""
        return _segment(self.layers).bound

    def share_bound_by(self, bound: str) -> float:
        total_ms = sum(step.time_ms for step in self.layers)
        return sum(step.time_ms for step in self.layers if step.bound == bound) / total_ms

    def as_json(self) -> dict[str, Any]:
        segments = [asdict(segment) for segment in self.segments]
        figures = {key: value for key, value in asdict(self).items() if key != "confidence"}
        return {
            "format": FORMAT,
            "label": self.label,
            "calibrated": self.calibrated,
            "interval_ms": self.interval_ms,
            "error_pct": self.confidence.error_pct,
            "outside": self.confidence.outside,
            **figures,
            "segments": segments,
        }


def describe(timeline: Timeline, policy: str, precision: str, lower_bound_ms: float | None) -> Plan:
    problem, latency_ms, last = timeline.problem, timeline.latency_ms(), timeline.collection()
    units = problem.compute.units
    steps = _steps(timeline)
    operators = Counter(step.unit for step in steps)
    work_ms: dict[str, float] = dict.fromkeys(UNITS, 0.0) | {"cpu": last.handoff_ms, "ddr": last.ddr_ms}
    for step in steps:
        work_ms[step.unit] += step.time_ms + step.handoff_ms
    watts = {"ddr": problem.compute.memory.watts} | {str(name): unit.watts for name, unit in units.items()}
    placed = [(layer, slot.unit) for layer, slot in zip(problem.graph.layers, timeline.slots, strict=True)]
    kernels = {(unit, _kernel(layer)) for layer, unit in placed if layer.kind != "input"}
    programs = Counter(unit for unit, _ in kernels)
    return Plan(
        policy=policy,
        precision=precision,
        latency_ms=latency_ms,
        lower_bound_ms=lower_bound_ms,
        handoff_ms=sum(step.handoff_ms for step in steps) + last.handoff_ms,
        compile_ms=sum(units[unit].compile_ms_per_kernel * programs[unit] for unit in operators),
        cached_compile_ms=sum(units[unit].cached_ms_per_kernel * programs[unit] for unit in operators),
        energy_mj=sum(
            watts[name] * work_ms[name] * problem.clocks[name] ** _POWER_EXPONENT for name in watts
        ),
        confidence=confidence_in(timeline, work_ms, precision),
        busy={name: min(time_ms / latency_ms, 1.0) for name, time_ms in work_ms.items()},
        operators={str(unit): count for unit, count in operators.items()},
        precisions={unit: problem.costs[unit].precision for unit in operators},
        unsupported=sorted({layer.op for layer, unit in placed if _fell_back(problem, policy, layer, unit)}),
        partitions=_partitions(placed),
        layers=steps,
    )


def _partitions(placed: Sequence[tuple[GraphLayer, Unit]]) -> int:
    """As runtimes form them: an accelerator takes all that it can run before it has to wait for another unit."""
    handovers: list[int] = []
    for layer, unit in placed:
        handovers.append(max((handovers[at] + (placed[at][1] != unit) for at in layer.sources), default=0))
    return len({(unit, count) for (_, unit), count in zip(placed, handovers, strict=True) if unit != "cpu"})


def _steps(timeline: Timeline) -> list[Step]:
    problem = timeline.problem
    parts = {
        unit: list(zip(*(side.tolist() for side in sides(costs.demand_at(problem.clocks))), strict=True))
        for unit, costs in problem.costs.items()
    }
    steps = []
    for index, (layer, slot) in enumerate(zip(problem.graph.layers, timeline.slots, strict=True)):
        if layer.kind == "input":
            continue
        time_ms = problem.time_ms[slot.unit][index]
        peak_flops = problem.costs[slot.unit].gflops[index] * problem.clocks[slot.unit] * time_ms * 1e6
        steps.append(
            Step(
                name=layer.name,
                op=layer.op,
                unit=slot.unit,
                time_ms=time_ms,
                handoff_ms=slot.handoff_ms,
                start_ms=slot.start_ms,
                bound=max(zip(parts[slot.unit][index], ("dispatch", "compute", "memory"), strict=True))[1],
                flops=layer.flops,
                peak_share=layer.flops / peak_flops if peak_flops else 0.0,
                fused=layer.fused,
            )
        )
    return steps


def _segment(steps: Sequence[Step]) -> Segment:
    time_ms, handoff_ms = sum(step.time_ms for step in steps), sum(step.handoff_ms for step in steps)
    bounds = defaultdict(float, {"hand-off": handoff_ms})
    for step in steps:
        bounds[step.bound] += step.time_ms
    return Segment(
        unit=steps[0].unit,
        first=steps[0].name,
        last=steps[-1].name,
        layers=len(steps),
        time_ms=time_ms,
        handoff_ms=handoff_ms,
        bound=max(bounds, key=bounds.__getitem__),
        peak_share=sum(step.peak_share * step.time_ms for step in steps) / time_ms if time_ms else 0.0,
    )


def _kernel(layer: GraphLayer) -> tuple[object, ...]:
    """Layers that are alike share one compiled program."""
    return layer.op, layer.channels, layer.depth, layer.kernel, layer.stride, layer.output_elements


def _fell_back(problem: Problem, policy: str, layer: GraphLayer, unit: Unit) -> bool:
    """Whether the layer is on the CPU because the policy had nowhere else to put it."""
    if layer.kind in ("input", "custom") or unit != "cpu" or policy == "cpu":
        return layer.kind == "custom" and unit == "cpu"
    wanted = [policy.removesuffix("-priority")] if policy.startswith(("gpu", "npu")) else ["gpu", "npu"]
    accelerators = [unit for name, unit in problem.compute.units.items() if name in wanted]
    return bool(accelerators) and (policy == "nnapi" or not any(unit.takes(layer) for unit in accelerators))
