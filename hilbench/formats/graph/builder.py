"""What the readers of all formats share: from named tensors to layers, with FLOPs counted one way."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from hilbench.formats.graph import Graph, GraphLayer
from hilbench.formats.graph.kinds import HEAVY, Kind, kind_of

MAX_LAYERS = 100_000
MAX_ELEMENTS = 10**13

Shape = tuple[int, ...]


class GraphError(ValueError):
    """A fault in a network. The caller adds which file it is in."""


@dataclass(frozen=True)
class Work:
    """What a reader knows of an operator beyond its tensors. `GraphLayer` explains the fields."""

    kind: Kind | None = None
    channels: int | None = None
    depth: int = 1
    kernel: int = 1
    stride: int = 1
    steps: int = 1
    weights: int | None = None
    flops: float | None = None
    dynamic: bool = False


def convolution(channels: int, depth: int, kernel: int, stride: int, flops: float | None = None) -> Work:
    """`depth` is the number of input channels in one group."""
    kind: Kind = "depthwise" if depth == 1 else "pointwise" if kernel == 1 else "conv"
    return Work(kind, channels, depth, kernel, stride, weights=channels * depth * kernel, flops=flops)


def recurrence(steps: int, rows: int, features: int, hidden: int, gates: int) -> Work:
    """`gates` counts the matrices of a step in all directions: four for a one-way LSTM."""
    weights = gates * hidden * (features + hidden)
    flops = 2.0 * steps * rows * weights
    return Work("recurrent", hidden, features + hidden, steps=steps, weights=weights, flops=flops)


def attention(tokens: int, width: int) -> Work:
    """Four projections, and the two products with the score matrix."""
    flops = 8.0 * tokens * width * width + 4.0 * tokens * tokens * width
    return Work("attention", width, width, weights=4 * width * width, flops=flops)


class GraphBuilder:
    """Constants are folded and views are followed, so that only what costs time becomes a layer."""

    def __init__(self) -> None:
        self.shapes: dict[str, Shape] = {}
        self._producers: dict[str, int] = {}
        self._layers: list[GraphLayer] = []
        self._batch = 1

    def shape(self, tensor: str) -> Shape:
        if tensor not in self.shapes:
            raise GraphError(f"'{tensor}' is read before any layer writes it")
        return self.shapes[tensor]

    def is_constant(self, tensor: str) -> bool:
        return tensor not in self._producers

    def add_constant(self, tensor: str, shape: Shape) -> None:
        self.shapes[tensor] = shape

    def add_input(self, tensor: str, shape: Shape, *, batch_first: bool = False) -> None:
        if batch_first and not self._layers and len(shape) > 1:
            self._batch = max(shape[0], 1)
        layer = GraphLayer(tensor, "input", "input", (), 0.0, 0, _elements(shape), batch=self._batch)
        self._append(layer, {tensor: shape})

    def add(
        self, name: str, op: str, inputs: Sequence[str], outputs: Mapping[str, Shape], work: Work
    ) -> None:
        kind = work.kind or kind_of(op)
        sizes = {tensor: math.prod(self.shape(tensor)) for tensor in inputs}
        live = [tensor for tensor in sizes if not self.is_constant(tensor)]
        if not live or kind == "view":
            self.shapes.update(outputs)
            self._producers.update({tensor: self._producers[live[0]] for tensor in outputs if live})
            return
        read = sum(sizes[tensor] for tensor in live)
        written = sum(_elements(shape) for shape in outputs.values())
        weights = sum(sizes.values()) - read if work.weights is None else work.weights
        if kind in ("copy", "gather"):
            # A slice or a table look-up touches only what it returns.
            read, weights = min(read, written), min(weights, written)
        if kind == "elementwise" and len(live) == 1:
            # With a constant for its other operand, it folds into its producer as a bias does.
            kind = "activation"
        last_axis = next(iter(outputs.values()), ())[-1:]
        layer = GraphLayer(
            name=name,
            op=op,
            kind=kind,
            sources=tuple(dict.fromkeys(self._producers[tensor] for tensor in live)),
            flops=_flops(kind, read, written, work),
            input_elements=read,
            output_elements=written,
            weight_elements=weights,
            channels=max(work.channels or math.prod(last_axis), 1),
            depth=max(work.depth, 1),
            kernel=max(work.kernel, 1),
            stride=work.stride,
            steps=max(work.steps, 1),
            batch=self._batch,
            dynamic=work.dynamic,
            tensors=tuple(outputs),
            contiguous=_contiguous(kind, self.shape(live[0]), next(iter(outputs.values()), ())),
        )
        self._append(layer, outputs)

    def finish(self, name: str, outputs: Sequence[str] = (), precision: str | None = None) -> Graph:
        """Whatever no layer reads is an output too."""
        if all(layer.kind == "input" for layer in self._layers):
            raise GraphError("the network has no layer that computes anything from an input")
        read = {source for layer in self._layers for source in layer.sources}
        unread = {index for index, layer in enumerate(self._layers) if layer.sources} - read
        named = {self._producers[tensor] for tensor in outputs if tensor in self._producers}
        return Graph(name, tuple(self._layers), tuple(sorted(unread | named)), precision)

    def _append(self, layer: GraphLayer, outputs: Mapping[str, Shape]) -> None:
        if len(self._layers) > MAX_LAYERS:
            raise GraphError(f"more than the limit of {MAX_LAYERS:,} layers")
        self.shapes.update(outputs)
        self._producers.update(dict.fromkeys(outputs, len(self._layers)))
        self._layers.append(layer)


def batched(graph: Graph, batch: int) -> Graph:
    """With `batch` in place of the file's own. It scales the work and the activations, not the weights."""
    layers = tuple(
        replace(
            layer,
            batch=batch,
            flops=layer.flops * batch / layer.batch,
            input_elements=layer.input_elements * batch // layer.batch,
            output_elements=layer.output_elements * batch // layer.batch,
        )
        for layer in graph.layers
    )
    return replace(graph, layers=layers)


def _elements(shape: Shape) -> int:
    if min(shape, default=1) < 0 or math.prod(shape) > MAX_ELEMENTS:
        raise GraphError(f"a tensor of {'x'.join(map(str, shape))} cannot be; check the input's shape")
    return math.prod(shape)


def _contiguous(kind: Kind, read: Shape, written: Shape) -> int:
    if kind != "transpose":
        return max(math.prod(read[-1:]), 1)
    # Axes of equal size that change places leave the shape as it was.
    pairs = zip(reversed(read), reversed(written), strict=False) if read != written else ()
    return max(math.prod(size for size, _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)), 1)


def _flops(kind: Kind, read: int, written: int, work: Work) -> float:
    """Two for a multiply-accumulate; otherwise one for each value visited."""
    if work.flops is not None:
        return work.flops
    if kind in HEAVY:
        return 2.0 * written * work.depth * work.kernel
    return float(written * work.kernel if kind == "pool" else max(read, written))
