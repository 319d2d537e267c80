"""Policies that go by what a unit supports, and never look at a cost."""

from hilbench.model.problem import Placement, Problem
from hilbench.vocabulary import Unit


def prefer(problem: Problem, unit: Unit) -> Placement:
    return [unit if unit in choices else "cpu" for choices in problem.choices]


def npu_priority(problem: Problem) -> Placement:
    """HiAI: the NPU where it can, but the CPU for the whole model while the NPU is busy or hot."""
    return prefer(problem, "cpu" if problem.is_hot or problem.queue_ms.get("npu") else "npu")


def nnapi(problem: Problem) -> Placement:
    """The fastest type of unit whose driver declares the operator. None declares a dynamic shape."""
    units = problem.compute.units
    placement: list[Unit] = []
    for layer, choices in zip(problem.graph.layers, problem.choices, strict=True):
        declared = [unit for unit in choices if layer.kind not in units[unit].nnapi_unsupported]
        placement.append(declared[-1] if declared and not layer.dynamic else "cpu")
    return placement
