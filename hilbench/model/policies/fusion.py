"""Adreno Neural Fusion: each layer goes to the GPU or the NPU, wherever it would finish first."""

from dataclasses import replace
from fnmatch import fnmatchcase

from hilbench.errors import InputError
from hilbench.formats.graph.kinds import HEAVY
from hilbench.inputs.names import unknown
from hilbench.model.problem import TOP_CLOCKS, Placement, Problem
from hilbench.model.timeline import Timeline
from hilbench.vocabulary import Unit


def place(problem: Problem) -> Placement:
    """The split is made when the model is compiled, so from the costs at the top clocks."""
    layers, length = problem.graph.layers, problem.options.min_segment
    pins = _pins(problem)
    choices = [(pins[index],) if index in pins else _unpinned(problem, index) for index in range(len(layers))]
    gpu_flops_left = problem.graph.flops * problem.options.gpu_cap / 100 * (1 + 1e-9)
    gpu_flops_left -= sum(layers[index].flops for index, unit in pins.items() if unit == "gpu")
    timeline = Timeline(replace(problem, clocks=TOP_CLOCKS))
    current: Unit = "cpu"

    def open_units(window: range) -> list[Unit]:
        fits = sum(layers[index].flops for index in window if index not in pins) <= max(gpu_flops_left, 0)
        shared = [unit for unit in choices[window[0]] if all(unit in choices[index] for index in window)]
        return [unit for unit in shared if fits or unit != "gpu"]

    while (first := len(timeline.slots)) < len(layers):
        window = range(first, min(first + length, len(layers)))
        alone = open_units(window[:1]) or ["cpu"]
        units = open_units(window)
        if current in alone and (current not in units or len(window) < length):
            units, window = [current], window[:1]
        elif not units:
            units, window = alone, window[:1]
        best = min(units, key=lambda unit: (_end_ms(timeline, unit, len(window)), unit != current))
        # A move commits a whole segment; staying commits one layer.
        for index in window[:1] if best == current else window:
            timeline.push(best)
            gpu_flops_left -= layers[index].flops * (best == "gpu" and index not in pins)
        current = best
    return timeline.placement


def _end_ms(timeline: Timeline, unit: Unit, count: int) -> float:
    ends = [timeline.push(unit) for _ in range(count)]
    for _ in ends:
        timeline.pop()
    return ends[-1]


def _unpinned(problem: Problem, index: int) -> tuple[Unit, ...]:
    kind, fusable = problem.graph.layers[index].kind, problem.options.fusable
    barred = ("cpu",) if fusable is None or kind in fusable else ("cpu", "npu")
    units = tuple(unit for unit in problem.choices[index] if unit not in barred)
    if problem.is_hot and kind in HEAVY and "npu" in units:
        return ("npu",)
    return units or ("cpu",)


def _pins(problem: Problem) -> dict[int, Unit]:
    """Of several patterns that match a layer, the last wins."""
    named = [
        (index, name)
        for index, layer in enumerate(problem.graph.layers)
        if layer.kind != "input"
        for name in (layer.name, *layer.fused)
    ]
    pins: dict[int, Unit] = {}
    for pattern, unit in problem.options.pinned.items():
        matches = [(index, name) for index, name in named if name == pattern or fnmatchcase(name, pattern)]
        if not matches:
            raise InputError(f"pinned: {unknown('layer', pattern, [name for _, name in named[:40]])}")
        for index, name in matches:
            if unit not in problem.choices[index]:
                raise InputError(f"pinned: the profile has no {unit} that can run layer '{name}'")
            pins[index] = unit
    return pins
