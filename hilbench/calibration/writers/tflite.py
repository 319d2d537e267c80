"""TFLite as TensorFlow's converter writes it: images with their channels last, and activations fused.

A tensor of three axes is an image unless the operators that read it work on its last axis. Where a network goes
from one use to the other, there is a TRANSPOSE, as in a model converted from PyTorch.
"""

from collections.abc import Sequence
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
from hilbench.calibration.writers.base import (
    ACTIVATION_SCALE,
    DYNAMIC_INT8,
    Unwritable,
    Writer,
    fused,
    quantised,
    work_of,
)
from hilbench.calibration.writers.tflite_file import Quantisation, StoredOperator, StoredTensor, encode
from hilbench.formats.graph import Graph
from hilbench.formats.graph.builder import GraphBuilder, Shape

_NO, _YES = np.int8(0), np.int8(1)
_SAME = np.int8(0)
_RELU6 = np.int8(3)
_FUSED = {"relu": np.int8(1), "relu6": _RELU6}
_UNARY = {
    name.lower(): name
    for name in """RELU RELU6 TANH HARD_SWISH GELU SQRT RSQRT EXP LOG ABS NEG FLOOR CEIL ROUND SIGN SIN COS SQUARE
        ELU""".split()  # noqa: SIM905
} | {"sigmoid": "LOGISTIC"}
_BINARY = {name.lower(): name for name in ("ADD", "SUB", "MUL", "DIV", "POW")} | {
    "max": "MAXIMUM",
    "min": "MINIMUM",
}
_REDUCE = {"mean": "MEAN", "sum": "SUM", "max": "REDUCE_MAX", "min": "REDUCE_MIN", "prod": "REDUCE_PROD"}

_ON_IMAGES = ("conv", "deconv", "pool", "global_pool", "lrn", "pad", "resize", "channel_shuffle")
_IN_ANY_LAYOUT = ("unary", "prelu", "binary", "batch_norm", "concat", "slice")
_CHANNELS_LAST = (1, 2, 0)

_SIGNED = Quantisation((ACTIVATION_SCALE,))
_FRACTION = Quantisation((1 / 256,), -128)
# The kernels insist on these, and on one quantisation for all the tensors of an operator that only moves values.
_FIXED = {"LOGISTIC": _FRACTION, "SOFTMAX": _FRACTION, "TANH": Quantisation((1 / 128,))}
_FIXED["SQUARED_DIFFERENCE"] = Quantisation((1 / 16,), -128)  # squares need a wider range
_MOVING = """AVERAGE_POOL_2D MAX_POOL_2D CONCATENATION RESHAPE TRANSPOSE PAD STRIDED_SLICE GATHER RESIZE_BILINEAR
    RESIZE_NEAREST_NEIGHBOR MAXIMUM MINIMUM REDUCE_MAX REDUCE_MIN""".split()  # noqa: SIM905
_FLOAT_ONLY = "LOCAL_RESPONSE_NORMALIZATION POW DIV SQRT NEG FLOOR CEIL ROUND SIGN SIN COS SQUARE".split()  # noqa: SIM905


class TfliteWriter(Writer):
    format = "TFLite"

    def __init__(self, net: Network, precision: str) -> None:
        super().__init__(net, precision)
        self._operators: list[StoredOperator] = []
        self._inputs: list[StoredTensor] = []
        self._wanted = _wanted_layouts(net)
        # Each tensor in the orders of axes in which it exists. The first is the one in which it was computed.
        self._stored: dict[Activation, dict[Shape, StoredTensor]] = {}
        self._count = 0
        self._builder = GraphBuilder()

    def lower(self) -> None:
        for tensor in self.net.inputs:
            layout = self._wanted.get(tensor, _image(tensor))
            dtype, grid = ("int32", None) if tensor.holds_ids else self._computed(_SIGNED)
            self._inputs.append(StoredTensor(tensor.name, _arranged(tensor.shape, layout), dtype, grid))
            self._stored[tensor] = {layout: self._inputs[-1]}
            self._builder.add_input(tensor.name, self._inputs[-1].shape)
        for operation in fused(self.net, ("conv", "dense", "add", "sub", "mul"), _FUSED):
            self._operation = operation
            self.translate(operation)

    def save(self, path: Path) -> None:
        outputs = [self._read(tensor, self._layout(tensor)) for tensor in self.net.outputs]
        path.write_bytes(encode(self._operators, self._inputs, outputs))

    def graph(self) -> Graph:
        return self._builder.finish("probe")

    def _computed(self, grid: Quantisation | None) -> tuple[str, Quantisation | None]:
        return ("int8", grid) if self.precision == "int8" else ("float32", None)

    def _name(self, role: str) -> str:
        self._count += 1
        return f"{self._operation.output.name}/{role}_{self._count}"

    def _add(self, op: str, inputs: Sequence[StoredTensor], shape: Shape, *options: Any) -> StoredTensor:
        if self.precision == "int8" and op in _FLOAT_ONLY:
            raise Unwritable(f"TFLite has no {op} in int8")
        output = StoredTensor(self._name(op), shape, *self._computed(self._grid(op, inputs[0])))
        self._operators.append(StoredOperator(op, inputs, [output], options))
        read = [tensor.name for tensor in inputs]
        self._builder.add(output.name, op, read, {output.name: shape}, work_of(op, self._operation))
        return output

    def _grid(self, op: str, x: StoredTensor) -> Quantisation | None:
        if op == "BATCH_MATMUL":
            return Quantisation((ACTIVATION_SCALE * self._operation.output.magnitude,))
        return x.quantisation if op in _MOVING else _FIXED.get(op, _SIGNED)

    def _constant(self, values: Array, grid: Quantisation | None = None) -> StoredTensor:
        name = self._name("constant")
        self._builder.add_constant(name, values.shape)
        return StoredTensor(name, values.shape, values.dtype.name, grid, values)

    def _integers(self, values: Any) -> StoredTensor:
        return self._constant(np.array(values, np.int32))

    def _operand(self, values: Any) -> StoredTensor:
        values = np.asarray(values, np.float32)
        if self.precision == "int8":
            return self._bytes(values, None)
        if self.precision == "fp16":
            return self._add("DEQUANTIZE", [self._constant(values.astype(np.float16))], values.shape)
        return self._constant(values)

    def _bytes(self, values: Array, axis: int | None) -> StoredTensor:
        integers, scales = quantised(values, axis)
        return self._constant(integers, Quantisation(tuple(scales), 0, axis or 0))

    def _with_bias(self, x: StoredTensor, filters: Array, bias: Array, axis: int = 0) -> list[StoredTensor]:
        if x.quantisation is None:
            return [self._operand(filters), self._operand(bias)]
        integers, scales = quantised(filters, axis)
        bias_scales = scales * x.quantisation.scales[0]
        return [
            self._constant(integers, Quantisation(tuple(scales), 0, axis)),
            self._constant(np.rint(bias / bias_scales).astype(np.int32), Quantisation(tuple(bias_scales))),
        ]

    def _alike(self, tensors: Sequence[StoredTensor]) -> list[StoredTensor]:
        if len({tensor.quantisation for tensor in tensors}) == 1:
            return list(tensors)
        return [x if x.quantisation == _SIGNED else self._add("QUANTIZE", [x], x.shape) for x in tensors]

    def _layout(self, tensor: Activation) -> Shape:
        return next(iter(self._stored[tensor]))

    def _read(self, tensor: Activation, layout: Shape) -> StoredTensor:
        if layout not in self._stored[tensor]:
            self._stored[tensor][layout] = self._permuted(tensor, layout)
        return self._stored[tensor][layout]

    def _permuted(self, tensor: Activation, axes: Shape) -> StoredTensor:
        layout, source = next(iter(self._stored[tensor].items()))
        order, shape = [layout.index(axis) + 1 for axis in axes], _arranged(tensor.shape, axes)
        moved = [axis for axis in order if source.shape[axis] > 1]
        if moved == sorted(moved):
            return self._add("RESHAPE", [source, self._integers(shape)], shape)
        return self._add("TRANSPOSE", [source, self._integers([0, *order])], shape)

    def _operands(self, operation: Operation) -> list[StoredTensor]:
        return [self._read(tensor, self._works_in(operation, tensor)) for tensor in operation.inputs]

    def _works_in(self, operation: Operation, tensor: Activation) -> Shape:
        if operation.method in _IN_ANY_LAYOUT:
            return self._layout(max(operation.inputs, key=lambda each: int(np.prod(each.shape))))
        return _image(tensor) if operation.method in _ON_IMAGES else _plain(tensor)

    def _result(self, operation: Operation, op: str, inputs: Sequence[StoredTensor], *options: Any) -> None:
        layout = self._works_in(operation, operation.output)
        shape = _arranged(operation.output.shape, layout)
        self._stored[operation.output] = {layout: self._add(op, inputs, shape, *options)}

    def _channel_axis(self, operation: Operation) -> int:
        return 1 + self._works_in(operation, operation.output).index(operation.output.channel_axis)

    def _per_channel(self, operation: Operation, values: Array) -> StoredTensor:
        later_axes = len(operation.output.shape) - self._channel_axis(operation)
        return self._operand(values.reshape(-1, *[1] * later_axes) if values.ndim else values)

    def _conv(self, operation: Operation) -> None:
        (x,), (filters, bias) = self._operands(operation), (each() for each in operation.weights)
        stride, groups = operation.options["stride"], operation.options["groups"]
        activation = _fused(operation)
        if 1 < groups == x.shape[-1]:
            weights = self._with_bias(x, filters.transpose(1, 2, 3, 0), bias, axis=3)
            options = (_SAME, stride, stride, len(bias) // groups, activation)
            self._result(operation, "DEPTHWISE_CONV_2D", [x, *weights], *options)
        else:
            weights = self._with_bias(x, filters.transpose(0, 2, 3, 1), bias)
            self._result(operation, "CONV_2D", [x, *weights], _SAME, stride, stride, activation)

    def _deconv(self, operation: Operation) -> None:
        (x,), stride = self._operands(operation), operation.options["stride"]
        filters, bias = self._with_bias(
            x, operation.weights[0]().transpose(0, 2, 3, 1), operation.weights[1]()
        )
        shape = self._integers(_arranged(operation.output.shape, _CHANNELS_LAST))
        self._result(operation, "TRANSPOSE_CONV", [shape, filters, x, bias], _SAME, stride, stride)

    def _dense(self, operation: Operation) -> None:
        (x,), (matrix, bias) = self._operands(operation), (each() for each in operation.weights)
        is_dynamic = self.precision == DYNAMIC_INT8
        weights = (
            [self._bytes(matrix, 0), self._operand(bias)] if is_dynamic else self._with_bias(x, matrix, bias)
        )
        options = (_fused(operation), _NO, np.int8(len(x.shape) > 2), np.int8(is_dynamic))
        self._result(operation, "FULLY_CONNECTED", [x, *weights], *options)

    def _matmul(self, operation: Operation) -> None:
        self._result(operation, "BATCH_MATMUL", self._operands(operation))

    def _unary(self, operation: Operation) -> None:
        (x,) = self._operands(operation)
        match operation.op:
            case "leaky_relu":
                self._result(operation, "LEAKY_RELU", [x], LEAKY_SLOPE)
            case "hard_sigmoid":
                clipped = self._add("ADD", [x, self._operand(3)], x.shape, _RELU6)
                self._result(operation, "MUL", [clipped, self._operand(1 / 6)])
            case "swish":
                self._result(operation, "MUL", [x, self._add("LOGISTIC", [x], x.shape)])
            case _:
                self._result(operation, self.look_up(_UNARY, operation), [x])

    def _prelu(self, operation: Operation) -> None:
        slopes = operation.weights[0]()
        is_image = self._works_in(operation, operation.output) == _CHANNELS_LAST
        stored = self._operand(slopes[None, None]) if is_image else self._per_channel(operation, slopes)
        self._result(operation, "PRELU", [*self._operands(operation), stored])

    def _binary(self, operation: Operation) -> None:
        op = self.look_up(_BINARY, operation)
        inputs = self._operands(operation) + [
            self._per_channel(operation, each()) for each in operation.weights
        ]
        self._result(operation, op, self._alike(inputs) if op in _MOVING else inputs, _fused(operation))

    def _pool(self, operation: Operation) -> None:
        op = self.look_up({"max": "MAX_POOL_2D", "average": "AVERAGE_POOL_2D"}, operation)
        kernel, stride = operation.options["kernel"], operation.options["stride"]
        self._result(operation, op, self._operands(operation), _SAME, stride, stride, kernel, kernel)

    def _global_pool(self, operation: Operation) -> None:
        self._result(operation, "MEAN", [*self._operands(operation), self._integers([1, 2])], _YES)

    def _reduce(self, operation: Operation) -> None:
        axis = self._integers([len(operation.output.shape)])
        self._result(operation, self.look_up(_REDUCE, operation), [*self._operands(operation), axis], _YES)

    def _softmax(self, operation: Operation) -> None:
        self._result(operation, "SOFTMAX", self._operands(operation), 1.0)

    def _layer_norm(self, operation: Operation) -> None:
        (x,), (scale, shift), add = self._operands(operation), operation.weights, self._add
        axis, reduced = self._integers([len(x.shape) - 1]), (*x.shape[:-1], 1)
        mean = add("MEAN", [x, axis], reduced, _YES)
        variance = add("MEAN", [add("SQUARED_DIFFERENCE", [x, mean], x.shape), axis], reduced, _YES)
        epsilon = self._operand(ACTIVATION_SCALE if self.precision == "int8" else EPSILON)
        factor = add("RSQRT", [add("ADD", [variance, epsilon], reduced)], reduced)
        normal = add("MUL", [add("SUB", [x, mean], x.shape), factor], x.shape)
        scaled = add("MUL", [normal, self._operand(scale())], x.shape)
        self._result(operation, "ADD", [scaled, self._operand(shift())])

    def _batch_norm(self, operation: Operation) -> None:
        (x,), (scale, shift) = self._operands(operation), operation.weights
        scaled = self._add("MUL", [x, self._per_channel(operation, scale())], x.shape)
        self._result(operation, "ADD", [scaled, self._per_channel(operation, shift())])

    def _lrn(self, operation: Operation) -> None:
        options = (LRN_SIZE // 2, 1.0, LRN_ALPHA / LRN_SIZE, LRN_BETA)
        self._result(operation, "LOCAL_RESPONSE_NORMALIZATION", self._operands(operation), *options)

    def _concat(self, operation: Operation) -> None:
        inputs = self._alike(self._operands(operation))
        self._result(operation, "CONCATENATION", inputs, self._channel_axis(operation))

    def _slice(self, operation: Operation) -> None:
        ends = _arranged(operation.output.shape, self._works_in(operation, operation.output))
        bounds = map(self._integers, ([0] * len(ends), ends, [1] * len(ends)))
        self._result(operation, "STRIDED_SLICE", [*self._operands(operation), *bounds])

    def _pad(self, operation: Operation) -> None:
        border = [operation.options["border"]] * 2
        pads = self._integers([[0, 0], border, border, [0, operation.options["channels"]]])
        self._result(operation, "PAD", [*self._operands(operation), pads])

    def _resize(self, operation: Operation) -> None:
        half_pixel_centers = (_NO, _NO, _NO, _YES)
        modes = {
            "nearest": ("RESIZE_NEAREST_NEIGHBOR", ()),
            "bilinear": ("RESIZE_BILINEAR", half_pixel_centers),
        }
        op, options = self.look_up(modes, operation)
        size = self._integers(operation.output.shape[1:])
        self._result(operation, op, [*self._operands(operation), size], *options)

    def _transpose(self, operation: Operation) -> None:
        (x,), order = operation.inputs, operation.options["order"]
        layout = self._wanted.get(operation.output, self._layout(x))
        self._stored[operation.output] = {layout: self._read(x, tuple(order[axis] for axis in layout))}

    def _reshape(self, operation: Operation) -> None:
        (x,), shape = operation.inputs, self._integers((1, *operation.output.shape))
        source = self._read(x, self._layout(x) if x.shape[1:] == (1, 1) else _plain(x))
        self._result(operation, "RESHAPE", [source, shape])

    def _channel_shuffle(self, operation: Operation) -> None:
        (x,), groups = self._operands(operation), operation.options["groups"]
        *outer, channels = x.shape
        split, swapped = (*outer, groups, channels // groups), (*outer, channels // groups, groups)
        grouped = self._add("RESHAPE", [x, self._integers(split)], split)
        shuffled = self._add("TRANSPOSE", [grouped, self._integers([0, 1, 2, 4, 3])], swapped)
        self._result(operation, "RESHAPE", [shuffled, self._integers(x.shape)])

    def _gather(self, operation: Operation) -> None:
        self._result(operation, "GATHER", [self._operand(operation.weights[0]()), *self._operands(operation)])


def _fused(operation: Operation) -> np.int8:
    return _FUSED.get(operation.options.get("activation", ""), _NO)


def _plain(tensor: Activation) -> Shape:
    return tuple(range(len(tensor.shape)))


def _image(tensor: Activation) -> Shape:
    return _CHANNELS_LAST if len(tensor.shape) == 3 else _plain(tensor)


def _arranged(shape: Shape, layout: Shape) -> Shape:
    return (1, *(shape[axis] for axis in layout))


def _wanted_layouts(net: Network) -> dict[Activation, Shape]:
    """For each tensor, the order of axes that the first reader with a preference has."""
    wanted: dict[Activation, Shape] = {}
    for operation in reversed(net.operations):
        for tensor in operation.inputs:
            if operation.method in _ON_IMAGES:
                wanted[tensor] = _image(tensor)
            elif operation.method not in (*_IN_ANY_LAYOUT, "transpose"):
                wanted[tensor] = _plain(tensor)
            elif operation.output in wanted:
                wanted[tensor] = wanted[operation.output]
    return wanted
