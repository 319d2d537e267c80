"""A network in no particular format, from which `writers` makes the files that calibration times.

Shapes have no batch: (channels, height, width) for an image, (rows, features) for tokens, (heads, rows, features) for
attention and (features,) for a classifier. "Channels" are the first of three axes, and otherwise the last.

A layer with weights brings its output back to about 1, so values stay in range however deep the network is. Operators
without weights cannot: a long chain of `exp`, `pow`, `matmul` or of products of activations overflows.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from hilbench.formats.graph.builder import Shape

Array = NDArray[Any]
# Made only when a file is written, since most candidates for a probe never are.
Weights = Callable[[], Array]

EPSILON = 1e-5
LEAKY_SLOPE = 0.25  # fifty of them in a row stay clear of denormal numbers
LRN_SIZE, LRN_ALPHA, LRN_BETA = 5, 1e-4, 0.75
_BOUNDED = ("sigmoid", "hard_sigmoid", "tanh", "erf", "sin", "cos", "sign")


@dataclass(frozen=True, eq=False)
class Activation:
    """A tensor that is fed or computed. `magnitude` estimates the size of its values."""

    name: str
    shape: Shape
    magnitude: float = 1.0
    holds_ids: bool = False

    @property
    def channel_axis(self) -> int:
        return 0 if len(self.shape) == 3 else len(self.shape) - 1

    @property
    def channels(self) -> int:
        return self.shape[self.channel_axis]

    def with_channels(self, channels: int) -> Shape:
        return (*self.shape[: self.channel_axis], channels, *self.shape[self.channel_axis + 1 :])


@dataclass(frozen=True, eq=False)
class Operation:
    """`method` is that of `Network` which made it. Filters are (outputs, inputs, height, width), as in PyTorch."""

    method: str
    inputs: tuple[Activation, ...]
    output: Activation
    options: Mapping[str, Any] = field(default_factory=dict)
    weights: tuple[Weights, ...] = ()

    @property
    def op(self) -> str:
        return str(self.options.get("op", self.method))


class Network:
    """Every tensor that nothing reads is an output. Raises ValueError for shapes that do not fit together."""

    def __init__(self) -> None:
        self.inputs: list[Activation] = []
        self.operations: list[Operation] = []
        self.weight_elements = 0
        self._seed = 0

    @property
    def outputs(self) -> list[Activation]:
        read = {source for operation in self.operations for source in operation.inputs}
        return [operation.output for operation in self.operations if operation.output not in read]

    def input(self, shape: Sequence[int]) -> Activation:
        self.inputs.append(Activation(f"input_{len(self.inputs)}", _checked(shape)))
        return self.inputs[-1]

    def conv(
        self, x: Activation, channels: int, kernel: int = 1, stride: int = 1, groups: int = 1
    ) -> Activation:
        if x.channels % groups or channels % groups:
            raise ValueError(f"{x.channels} and {channels} channels do not make {groups} groups")
        shape, pads = _slide(x, channels, kernel, stride)
        weights = self._filters(x, (channels, x.channels // groups, kernel, kernel))
        return self._add(
            "conv", [x], shape, 1, weights, kernel=kernel, stride=stride, groups=groups, pads=pads
        )

    def deconv(self, x: Activation, channels: int, kernel: int, stride: int) -> Activation:
        """The output is `stride` times as high and as wide."""
        if kernel < stride:
            raise ValueError(f"a kernel of {kernel} leaves gaps at a stride of {stride}")
        given, height, width = x.shape
        before, after = _halves(kernel - stride)
        shape, pads = (channels, height * stride, width * stride), (before, before, after, after)
        weights = self._filters(x, (channels, given, kernel, kernel))
        return self._add("deconv", [x], shape, 1, weights, kernel=kernel, stride=stride, pads=pads)

    def dense(self, x: Activation, features: int) -> Activation:
        """Over the last axis. An image of one pixel is flattened first."""
        if x.shape[1:] == (1, 1):
            x = self.reshape(x, x.shape[:1])
        return self._add(
            "dense", [x], (*x.shape[:-1], features), 1, self._filters(x, (features, x.shape[-1]))
        )

    def matmul(self, a: Activation, b: Activation) -> Activation:
        if len(a.shape) < 2 or (*a.shape[:-2], a.shape[-1]) != b.shape[:-1]:
            raise ValueError(f"{a.shape} and {b.shape} cannot be multiplied")
        magnitude = a.magnitude * b.magnitude * math.sqrt(a.shape[-1])
        return self._add("matmul", [a, b], (*a.shape[:-1], b.shape[-1]), magnitude)

    def unary(self, x: Activation, op: str) -> Activation:
        if op == "prelu":
            return self._add("prelu", [x], x.shape, x.magnitude, [self._random((x.channels,), 0.35, 0.1)])
        return self._add("unary", [x], x.shape, 1 if op in _BOUNDED else x.magnitude, op=op)

    def binary(
        self, a: Activation, b: Activation | float | Literal["channel", "scalar"], op: str
    ) -> Activation:
        """Of the constants that are made up, an exponent is 2, and the others leave the values nearly as they are."""
        if isinstance(b, int | float):
            return self._add("binary", [a], a.shape, a.magnitude, [self._random((), b, 0)], op=op)
        if isinstance(b, str):
            shape = {"channel": (a.channels,), "scalar": ()}[b]
            middle, spread = {"add": (0, 0.1), "sub": (0, 0.1), "pow": (2, 0)}.get(op, (1, 0.05))
            return self._add(
                "binary", [a], a.shape, a.magnitude, [self._random(shape, middle, spread)], op=op
            )
        if len(a.shape) != len(b.shape):
            raise ValueError(f"{a.shape} and {b.shape} differ in their number of axes")
        magnitude = a.magnitude * b.magnitude if op == "mul" else math.hypot(a.magnitude, b.magnitude)
        return self._add("binary", [a, b], np.broadcast_shapes(a.shape, b.shape), magnitude, op=op)

    def pool(self, x: Activation, op: str, kernel: int, stride: int) -> Activation:
        shape, pads = _slide(x, x.channels, kernel, stride)
        return self._add("pool", [x], shape, x.magnitude, op=op, kernel=kernel, stride=stride, pads=pads)

    def global_pool(self, x: Activation) -> Activation:
        channels, _, _ = x.shape
        return self._add("global_pool", [x], (channels, 1, 1), x.magnitude)

    def reduce(self, x: Activation, op: str) -> Activation:
        """Over the last axis, which is kept."""
        return self._add("reduce", [x], (*x.shape[:-1], 1), x.magnitude, op=op)

    def mean(self, x: Activation) -> Activation:
        return self.reduce(x, "mean")

    def softmax(self, x: Activation) -> Activation:
        return self._add("softmax", [x], x.shape, 1 / math.sqrt(x.shape[-1]))

    def layer_norm(self, x: Activation) -> Activation:
        return self._add("layer_norm", [x], x.shape, 1, self._scale_and_shift(x.shape[-1]))

    def batch_norm(self, x: Activation) -> Activation:
        """Its stored mean is 0 and its variance 1."""
        return self._add("batch_norm", [x], x.shape, x.magnitude, self._scale_and_shift(x.channels))

    def lrn(self, x: Activation) -> Activation:
        return self._add("lrn", [x], x.shape, x.magnitude)

    def concat(self, xs: Sequence[Activation]) -> Activation:
        if len({x.with_channels(1) for x in xs}) != 1:
            raise ValueError(f"{[x.shape for x in xs]} differ in more than their channels")
        shape = xs[0].with_channels(sum(x.channels for x in xs))
        return self._add("concat", xs, shape, max(x.magnitude for x in xs))

    def slice(self, x: Activation, channels: int) -> Activation:
        """The first of the channels."""
        if channels > x.channels:
            raise ValueError(f"{x.shape} has fewer than {channels} channels")
        return self._add("slice", [x], x.with_channels(channels), x.magnitude)

    def pad(self, x: Activation, channels: int = 0, border: int = 0) -> Activation:
        """With zeros: `channels` more at the end, and `border` pixels on every side."""
        given, height, width = x.shape
        shape = (given + channels, height + 2 * border, width + 2 * border)
        return self._add("pad", [x], shape, x.magnitude, channels=channels, border=border)

    def resize(self, x: Activation, scale: float, mode: str) -> Activation:
        channels, height, width = x.shape
        shape = (channels, int(height * scale), int(width * scale))
        return self._add("resize", [x], shape, x.magnitude, op=mode)

    def transpose(self, x: Activation, order: Sequence[int]) -> Activation:
        if sorted(order) != list(range(len(x.shape))):
            raise ValueError(f"{order} is no order of the axes of {x.shape}")
        return self._add("transpose", [x], [x.shape[axis] for axis in order], x.magnitude, order=tuple(order))

    def reshape(self, x: Activation, shape: Sequence[int]) -> Activation:
        if math.prod(shape) != math.prod(x.shape):
            raise ValueError(f"{x.shape} and {shape} differ in size")
        return self._add("reshape", [x], shape, x.magnitude)

    def channel_shuffle(self, x: Activation, groups: int) -> Activation:
        if x.channels % groups:
            raise ValueError(f"{x.channels} channels do not make {groups} groups")
        return self._add("channel_shuffle", [x], x.shape, x.magnitude, groups=groups)

    def gather(self, rows: int, features: int, count: int) -> Activation:
        """An embedding of `count` ids, which are an input of their own."""
        self.inputs.append(Activation(f"ids_{len(self.inputs)}", _checked([count]), holds_ids=True))
        return self._add(
            "gather", self.inputs[-1:], (count, features), 1, [self._random((rows, features), 0, 1)]
        )

    def _add(
        self,
        method: str,
        inputs: Sequence[Activation],
        shape: Sequence[int],
        magnitude: float,
        weights: Sequence[Weights] = (),
        **options: object,
    ) -> Activation:
        name = f"{options.get('op', method)}_{len(self.operations)}"
        output = Activation(name, _checked(shape), min(max(magnitude, 0.1), 1e3))
        self.operations.append(Operation(method, tuple(inputs), output, options, tuple(weights)))
        return output

    def _random(self, shape: Shape, middle: float, spread: float) -> Weights:
        """Each has a seed of its own, since runtimes merge equal weights and equal nodes."""
        self._seed += 1
        self.weight_elements += math.prod(shape)
        return partial(_uniform, self._seed, shape, middle, spread)

    def _filters(self, x: Activation, shape: Shape) -> list[Weights]:
        spread = math.sqrt(3 / math.prod(shape[1:])) / x.magnitude
        return [self._random(shape, 0, spread), self._random(shape[:1], 0, 0.2)]

    def _scale_and_shift(self, size: int) -> list[Weights]:
        return [self._random((size,), 1, 0.05), self._random((size,), 0, 0.1)]


def _uniform(seed: int, shape: Shape, middle: float, spread: float) -> Array:
    values = np.asarray(np.random.default_rng(seed).random(shape, np.float32))
    values *= 2 * spread
    values += middle - spread
    return values


def _checked(shape: Sequence[int]) -> Shape:
    if not 1 <= len(shape) <= 4 or min(shape) < 1:
        raise ValueError(f"a tensor cannot have the shape {shape}")
    return tuple(map(int, shape))


def _halves(total: int) -> tuple[int, int]:
    return total // 2, total - total // 2


def _slide(x: Activation, channels: int, kernel: int, stride: int) -> tuple[Shape, Shape]:
    """The output's shape and the pads (top, left, bottom, right) of TensorFlow's SAME, the only kind TFLite has."""
    _, height, width = x.shape
    (top, bottom), (left, right) = (
        _halves(max(kernel - 1 - (size - 1) % stride, 0)) for size in (height, width)
    )
    return (channels, math.ceil(height / stride), math.ceil(width / stride)), (top, left, bottom, right)
