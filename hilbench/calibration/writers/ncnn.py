"""ncnn's `.param` and `.bin`, as pnnx, ncnnoptimize and ncnn2int8 leave them.

The ids of the parameters are those of ncnn's docs/developer-guide/operators.md.
"""

import itertools
import struct
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hilbench.calibration.network import (
    EPSILON,
    LEAKY_SLOPE,
    LRN_ALPHA,
    LRN_BETA,
    LRN_SIZE,
    Activation,
    Array,
    Network,
    Operation,
)
from hilbench.calibration.writers.base import ACTIVATION_SCALE, Writer, fused, quantised
from hilbench.formats.graph import Graph
from hilbench.formats.graph.builder import Shape
from hilbench.formats.ncnn import MAGIC, graph_in

Params = Mapping[int, Any]

_TAGS = {"float32": 0, "float16": 0x01306B47, "int8": 0x000D4B38}
_FUSED: dict[str, Params] = {
    "relu": {9: 1},
    "leaky_relu": {9: 2, 10: [LEAKY_SLOPE]},
    "relu6": {9: 3, 10: [0.0, 6.0]},
    "sigmoid": {9: 4},
    "hard_swish": {9: 6, 10: [1 / 6, 0.5]},
}
_UNARY_OPS = "abs neg floor ceil square sqrt rsqrt exp log sin cos tan asin acos atan reciprocal"
_UNARY: dict[str, tuple[str, Params]] = {
    **{name: ("UnaryOp", {0: number}) for number, name in enumerate(_UNARY_OPS.split())},
    **{name.lower(): (name, {}) for name in ("ReLU", "Sigmoid", "TanH", "GELU", "Erf", "Swish", "Mish")},
    "softplus": ("Softplus", {}),
    "selu": ("SELU", {}),
    "elu": ("ELU", {0: 1.0}),
    "round": ("UnaryOp", {0: 18}),
    "relu6": ("Clip", {0: 0.0, 1: 6.0}),
    "leaky_relu": ("ReLU", {0: LEAKY_SLOPE}),
    "hard_swish": ("HardSwish", {0: 1 / 6, 1: 0.5}),
    "hard_sigmoid": ("HardSigmoid", {0: 1 / 6, 1: 0.5}),
}
_BINARY = {"add": 0, "sub": 1, "mul": 2, "div": 3, "max": 4, "min": 5, "pow": 6}
_REDUCE = {"sum": 0, "mean": 3, "max": 4, "min": 5, "prod": 6, "l2": 8}


@dataclass(frozen=True)
class NcnnLayer:
    """Its one output has its name."""

    op: str
    name: str
    inputs: Sequence[str]
    params: Params


class NcnnWriter(Writer):
    format = "ncnn"
    precisions = ("fp32", "fp16", "int8")

    def __init__(self, net: Network, precision: str) -> None:
        super().__init__(net, precision)
        self._layers: list[NcnnLayer] = []
        self._weights: list[bytes] = []
        self._blobs: dict[Activation, str] = {}
        self._passed_as_bytes: set[Activation] = set()
        self._scope = ""

    def lower(self) -> None:
        for tensor in self.net.inputs:
            self._layers.append(NcnnLayer("Input", tensor.name, (), _sizes(tensor.shape)))
            self._blobs[tensor] = tensor.name
        operations = fused(self.net, ("conv", "deconv"), _FUSED)
        readers = Counter(source for operation in operations for source in operation.inputs)
        convolved = (operation.inputs[0] for operation in operations if operation.method == "conv")
        self._passed_as_bytes = {tensor for tensor in convolved if readers[tensor] == 1}
        for operation in operations:
            self._scope = operation.output.name
            self.translate(operation)
            self._blobs[operation.output] = self._layers[-1].name

    def save(self, path: Path) -> None:
        path.write_text(self._text(), encoding="ascii")
        with path.with_suffix(".bin").open("wb") as file:
            file.writelines(self._weights)

    def graph(self) -> Graph:
        return graph_in(self._text(), Path("probe.param"), None)

    def _text(self) -> str:
        """A blob may have only one reader, so a Split follows each that has more."""
        readers = Counter(blob for layer in self._layers for blob in layer.inputs)
        copies = {blob: [f"{blob}/{n}" for n in range(count)] for blob, count in readers.items() if count > 1}
        blobs = len(self._layers) + sum(map(len, copies.values()))
        lines = [MAGIC, f"{len(self._layers) + len(copies)} {blobs}"]
        for layer in self._layers:
            inputs = [copies[blob].pop() if blob in copies else blob for blob in layer.inputs]
            lines.append(_line(layer.op, layer.name, inputs, [layer.name], layer.params))
            if layer.name in copies:
                lines.append(_line("Split", f"{layer.name}/split", [layer.name], copies[layer.name], {}))
        return "\n".join(lines) + "\n"

    def _layer(self, op: str, inputs: Iterable[str | Activation], params: Params, *plain: Any) -> str:
        """`plain` are weights that are always stored as floats. They follow those of `_tagged`."""
        name = f"{self._scope}/{op}_{len(self._layers)}"
        blobs = [each if isinstance(each, str) else self._blobs[each] for each in inputs]
        self._layers.append(NcnnLayer(op, name, blobs, params))
        self._weights += [np.asarray(values, np.float32).tobytes() for values in plain]
        return name

    def _tagged(self, values: Array) -> None:
        if self.precision == "fp16":
            values = values.astype(np.float16)
        self._weights += [
            struct.pack("<I", _TAGS[values.dtype.name]),
            values.tobytes(),
            bytes(-values.nbytes % 4),
        ]

    def _filters(self, filters: Array, groups: int) -> list[Any]:
        """Stores them, and returns the scales of int8: one for each of `groups`, and the input's."""
        if self.precision != "int8":
            self._tagged(filters)
            return []
        integers, scales = quantised(filters.reshape(groups, -1), 0)
        self._tagged(integers)
        return [1 / scales, 1 / ACTIVATION_SCALE]

    def _conv(self, operation: Operation) -> None:
        (filters, bias), groups = (each() for each in operation.weights), operation.options["groups"]
        params = _window(operation, filters) | ({7: groups} if groups > 1 else {})
        if scales := self._filters(filters, groups if groups > 1 else len(bias)):
            is_requantised = operation.output in self._passed_as_bytes
            params[8] = (1 if groups > 1 else 2) + 100 * is_requantised
            scales += [1 / ACTIVATION_SCALE] * is_requantised
        op = "ConvolutionDepthWise" if groups > 1 else "Convolution"
        self._layer(op, operation.inputs, params, bias, *scales)

    def _deconv(self, operation: Operation) -> None:
        filters, bias = (each() for each in operation.weights)
        self._tagged(filters)
        self._layer("Deconvolution", operation.inputs, _window(operation, filters), bias)

    def _dense(self, operation: Operation) -> None:
        (x,), (matrix, bias) = operation.inputs, (each() for each in operation.weights)
        features, depth = matrix.shape
        if len(x.shape) == 1:
            scales = self._filters(matrix, features)
            self._layer(
                "InnerProduct", [x], {0: features, 1: 1, 2: matrix.size, 8: len(scales)}, bias, *scales
            )
            return
        rows = x if len(x.shape) == 2 else self._layer("Reshape", [x], {0: depth, 1: -1})
        scales = self._filters(matrix, 1)
        self._tagged(bias)
        params = {3: 1, 5: 1, 6: 1, 8: features, 9: depth, 10: 4, 18: len(scales)}
        product = self._layer("Gemm", [rows], params, *scales[:1])
        if rows is not x:
            self._layer("Reshape", [product], _sizes(operation.output.shape))

    def _matmul(self, operation: Operation) -> None:
        self._layer("MatMul", operation.inputs, {})

    def _unary(self, operation: Operation) -> None:
        op, params = self.look_up(_UNARY, operation)
        self._layer(op, operation.inputs, params)

    def _by_channel(self, operation: Operation, op: str, params: Params, *weights: Any) -> None:
        """ncnn takes the rows of a matrix for its channels."""
        if len(operation.output.shape) not in (1, 3):
            raise self.lacks(operation)
        self._layer(op, operation.inputs, {0: operation.output.channels, **params}, *weights)

    def _prelu(self, operation: Operation) -> None:
        self._by_channel(operation, "PReLU", {}, operation.weights[0]())

    def _batch_norm(self, operation: Operation) -> None:
        scale, shift = (each() for each in operation.weights)
        self._by_channel(operation, "BatchNorm", {1: EPSILON}, scale, scale * 0, np.ones_like(scale), shift)

    def _binary(self, operation: Operation) -> None:
        if operation.op == "pow" and operation.weights and np.array_equal(operation.weights[0](), 2):
            # As pnnx does. ncnn's power goes by a logarithm, which is NaN for a negative number.
            op, square = _UNARY["square"]
            self._layer(op, operation.inputs, square)
            return
        inputs: list[str | Activation] = list(operation.inputs)
        params: dict[int, Any] = {0: self.look_up(_BINARY, operation)}
        for values in (each() for each in operation.weights):
            if values.ndim:
                shape = [1] * len(operation.output.shape)
                shape[operation.output.channel_axis] = len(values)
                inputs.append(self._layer("MemoryData", (), _sizes(tuple(shape)), values))
            else:
                params |= {1: 1, 2: float(values)}
        self._layer("BinaryOp", inputs, params)

    def _pool(self, operation: Operation) -> None:
        options = operation.options
        params = {
            0: self.look_up({"max": 0, "average": 1}, operation),
            1: options["kernel"],
            2: options["stride"],
        }
        self._layer(
            "Pooling",
            operation.inputs,
            params | dict(zip((13, 3, 15, 14), options["pads"], strict=True)) | {5: 1},
        )

    def _global_pool(self, operation: Operation) -> None:
        pooled = self._layer("Pooling", operation.inputs, {0: 1, 4: 1})
        self._layer("Reshape", [pooled], _sizes(operation.output.shape))

    def _reduce(self, operation: Operation) -> None:
        params = {0: self.look_up(_REDUCE, operation), 1: 0, 3: [-1], 4: 1, 5: 1}
        self._layer("Reduction", operation.inputs, params)

    def _softmax(self, operation: Operation) -> None:
        self._layer("Softmax", operation.inputs, {0: len(operation.output.shape) - 1, 1: 1})

    def _layer_norm(self, operation: Operation) -> None:
        params = {0: operation.output.shape[-1], 1: EPSILON}
        self._layer("LayerNorm", operation.inputs, params, *(each() for each in operation.weights))

    def _lrn(self, operation: Operation) -> None:
        self._layer("LRN", operation.inputs, {1: LRN_SIZE, 2: LRN_ALPHA, 3: LRN_BETA})

    def _concat(self, operation: Operation) -> None:
        self._layer("Concat", operation.inputs, {0: operation.output.channel_axis})

    def _slice(self, operation: Operation) -> None:
        output = operation.output
        self._layer("Crop", operation.inputs, {9: [0], 10: [output.channels], 11: [output.channel_axis]})

    def _pad(self, operation: Operation) -> None:
        params = dict.fromkeys(range(4), operation.options["border"]) | {8: operation.options["channels"]}
        self._layer("Padding", operation.inputs, params)

    def _resize(self, operation: Operation) -> None:
        _, height, width = operation.output.shape
        mode = self.look_up({"nearest": 1, "bilinear": 2}, operation)
        self._layer("Interp", operation.inputs, {0: mode, 3: height, 4: width})

    def _transpose(self, operation: Operation) -> None:
        order = operation.options["order"]
        self._layer(
            "Permute", operation.inputs, {0: list(itertools.permutations(sorted(order))).index(order)}
        )

    def _reshape(self, operation: Operation) -> None:
        self._layer("Reshape", operation.inputs, _sizes(operation.output.shape))

    def _channel_shuffle(self, operation: Operation) -> None:
        self._layer("ShuffleChannel", operation.inputs, {0: operation.options["groups"]})

    def _gather(self, operation: Operation) -> None:
        table = operation.weights[0]()
        self._tagged(table)
        self._layer("Embed", operation.inputs, {0: table.shape[1], 1: len(table), 3: table.size})


def _sizes(shape: Shape) -> dict[int, int]:
    """By the ids of width, height, depth and channels."""
    return dict(zip((0, 1, 11, 2) if len(shape) == 4 else (0, 1, 2), reversed(shape), strict=False))


def _window(operation: Operation, filters: Array) -> dict[int, Any]:
    options = operation.options
    params = {0: len(filters), 1: options["kernel"], 3: options["stride"], 5: 1, 6: filters.size}
    pads = dict(zip((14, 4, 16, 15), options["pads"], strict=True))
    return {**params, **pads, **_FUSED.get(options.get("activation", ""), {})}


def _line(op: str, name: str, inputs: Sequence[str], outputs: Sequence[str], params: Params) -> str:
    words = [
        f"{-23300 - key}={','.join(map(_number, [len(value), *value]))}"
        if isinstance(value, list)
        else f"{key}={_number(value)}"
        for key, value in params.items()
    ]
    return " ".join([op, name, str(len(inputs)), str(len(outputs)), *inputs, *outputs, *words])


def _number(value: float) -> str:
    """ncnn tells a float from an integer by its spelling, and reads at most 15 characters."""
    return f"{value:e}" if isinstance(value, float) else str(value)
