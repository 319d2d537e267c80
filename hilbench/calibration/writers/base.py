"""What the writers share: the fusions that exporters make, and the quantising of weights."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, TypeVar

import numpy as np

from hilbench.calibration.network import Array, Network, Operation
from hilbench.errors import InputError
from hilbench.formats.graph import Graph
from hilbench.formats.graph.builder import Work, convolution
from hilbench.formats.graph.kinds import CONVOLUTIONS, kind_of

T = TypeVar("T")

# One step of a quantised activation. `Network` keeps values near 1, so a byte holds them.
ACTIVATION_SCALE = 1 / 32
# The precision of a probe that stores integers for `dense`, and leaves the rest in fp32.
DYNAMIC_INT8 = "int8-dynamic"
WEIGHTED = ("conv", "deconv", "dense")


class Unwritable(InputError):
    """The format lacks an operator or a precision."""


class Writer(ABC):
    """Has a method `_NAME(operation)` for each method of `Network` that the format can express."""

    format: ClassVar[str]
    precisions: ClassVar[tuple[str, ...]] = ("fp32", "fp16", "int8", DYNAMIC_INT8)

    def __init__(self, net: Network, precision: str) -> None:
        if precision not in self.precisions:
            raise Unwritable(f"{self.format} probes cannot be written in {precision}")
        self.net, self.precision = net, precision

    @abstractmethod
    def lower(self) -> None:
        """Turns the network into the format's own operators."""

    @abstractmethod
    def save(self, path: Path) -> None: ...

    @abstractmethod
    def graph(self) -> Graph:
        """What the format's reader would make of the file."""

    def translate(self, operation: Operation) -> None:
        if not hasattr(self, f"_{operation.method}"):
            raise self.lacks(operation)
        getattr(self, f"_{operation.method}")(operation)

    def look_up(self, table: Mapping[str, T], operation: Operation) -> T:
        if operation.op not in table:
            raise self.lacks(operation)
        return table[operation.op]

    def lacks(self, operation: Operation) -> Unwritable:
        return Unwritable(f"{self.format} has no {operation.op} in {self.precision}")


def costed_as(precision: str) -> str:
    """The scheduler model's name for a probe's precision."""
    return "int8" if precision == DYNAMIC_INT8 else precision


def fused(net: Network, hosts: Collection[str], activations: Collection[str]) -> list[Operation]:
    """Batch norms go into the weights before them, and activations into their hosts' option `activation`."""
    readers = Counter(source for operation in net.operations for source in operation.inputs)
    producers: dict[object, Operation] = {}
    for operation in net.operations:
        source = operation.inputs[0]
        host = producers.get(source)
        if host and readers[source] == 1 and "activation" not in host.options:
            if operation.method == "batch_norm" and host.method in ("conv", "deconv"):
                operation = _with_norm(producers.pop(source), operation)
            elif operation.op in activations and (host.method in hosts or host.op in hosts):
                options = {**producers.pop(source).options, "activation": operation.op}
                operation = replace(host, output=operation.output, options=options)
        producers[operation.output] = operation
    return list(producers.values())


def _with_norm(conv: Operation, norm: Operation) -> Operation:
    (filters, bias), (scale, shift) = conv.weights, norm.weights
    weights = (lambda: filters() * scale()[:, None, None, None], lambda: bias() * scale() + shift())
    return replace(conv, output=norm.output, weights=weights)


def work_of(op: str, operation: Operation) -> Work:
    """For `op`, which is one of the operators that a format spells the operation with."""
    kind, options = kind_of(op), operation.options
    x, channels = operation.inputs[0], operation.output.channels
    window, stride = options.get("kernel", 1) ** 2, options.get("stride", 1)
    if kind in CONVOLUTIONS:
        flops = 2.0 * math.prod(x.shape) * channels * window if operation.method == "deconv" else None
        return convolution(channels, x.channels // options.get("groups", 1), window, stride, flops)
    if kind == "pool":
        return Work(channels=channels, kernel=window, stride=stride)
    return Work(depth=x.shape[-1]) if kind == "gemm" else Work()


def quantised(values: Array, axis: int | None = None) -> tuple[Array, Array]:
    """Symmetric int8, with a scale for each index of `axis`, or one for all."""
    others = tuple(each for each in range(values.ndim) if each != axis)
    scales = np.maximum(np.abs(values).max(axis=others, keepdims=True), 1e-6) / np.float32(127)
    return np.asarray(np.rint(values / scales), np.int8), np.ravel(scales)
