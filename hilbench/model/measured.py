"""From a measured case's words to the model's: its backend, precision, priority and layer names."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Protocol

from hilbench.formats.graph import Graph
from hilbench.model.predict import POLICIES
from hilbench.vocabulary import nearest_precision, unit_of

# What profilers add to a name: ONNX Runtime's optimiser, and TFLite's `[tensor]:node`.
_DECORATION = re.compile(r"^fused |^\[|\](:\d+)?$|(_bn|_mul)?(_nchwc|_token_\d+|_kernel_time)+$")


class TimedLayer(Protocol):
    """A row of a runtime's per-layer profile."""

    @property
    def name(self) -> str: ...

    @property
    def time_ms(self) -> float | None: ...


def priority_of(word: str | None) -> int:
    """A runtime's priority on the NPU Manager's scale, where 0 is the highest."""
    return {"high": 0, "normal_high": 250, "low": 1000}.get(word or "", 500)


def policy_of(backend: str | None) -> str | None:
    """HiAI is the one backend that places a model by a rule of its own."""
    return backend if backend in POLICIES else "npu-priority" if backend == "hiai" else unit_of(backend)


def precision_of(precision: str | None, graph: Graph) -> str:
    """A case that names none runs as its file is stored."""
    return nearest_precision(precision) or graph.precision or "fp32"


def match_layers(graph: Graph, profile: Sequence[TimedLayer]) -> dict[int, float]:
    """Measured milliseconds by index in `graph`, for the layers that can be recognised."""
    computing = [(index, layer) for index, layer in enumerate(graph.layers) if layer.kind != "input"]
    indices = {name: index for index, layer in computing for name in layer.tensors}
    indices |= {name: index for index, layer in computing for name in (*layer.fused, layer.name)}
    times_ms: dict[int, float] = defaultdict(float)
    for row in profile:
        index = indices.get(row.name, indices.get(_DECORATION.sub("", row.name)))
        if index is not None and row.time_ms is not None:
            times_ms[index] += row.time_ms
    return dict(times_ms)
