"""Placement policies. Each is a function from a problem to a unit for every layer."""

from collections.abc import Callable
from functools import partial

from hilbench.model.policies import fusion, support
from hilbench.model.problem import Placement, Problem

# `optimal` is not here because it starts from all of these.
HEURISTICS: dict[str, Callable[[Problem], Placement]] = {
    "cpu": partial(support.prefer, unit="cpu"),
    "gpu": partial(support.prefer, unit="gpu"),
    "npu": partial(support.prefer, unit="npu"),
    "nnapi": support.nnapi,
    "npu-priority": support.npu_priority,
    "fusion": fusion.place,
}
