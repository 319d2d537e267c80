"""ONNX in opset 17, as PyTorch exports it and as ONNX Runtime's tools quantise it.

The numbers of the fields are those of onnx.proto.
"""

import math
import struct
from collections.abc import Iterable, Sequence
from dataclasses import replace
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
    WEIGHTED,
    Writer,
    fused,
    quantised,
    work_of,
)
from hilbench.formats.graph import Graph
from hilbench.formats.graph.builder import GraphBuilder, Shape, Work
from hilbench.formats.graph.kinds import kind_of

_IR_VERSION, _OPSET = 8, 17
_TYPES = {"float32": 1, "uint8": 2, "int8": 3, "int32": 6, "int64": 7, "float16": 10}
_UNARY = {
    name.lower(): name
    for name in """Relu Sigmoid Tanh Erf Sqrt Exp Log Abs Neg Floor Ceil Round Sign Sin Cos Tan Atan Reciprocal Elu
        Selu Celu Softplus Softsign Asin Acos Sinh Cosh Hardmax""".split()  # noqa: SIM905
} | {"hard_swish": "HardSwish", "log_softmax": "LogSoftmax", "thresholded_relu": "ThresholdedRelu"}
_BINARY = {name.lower(): name for name in ("Add", "Sub", "Mul", "Div", "Pow", "Max", "Min")}
_REDUCE = {name.lower(): f"Reduce{name}" for name in ("Mean", "Sum", "Max", "Min", "Prod", "L1", "L2")}
_REDUCE |= {"sum_square": "ReduceSumSquare", "log_sum_exp": "ReduceLogSumExp"}
# Their output is quantised as their input is, which lets the runtime move the bytes as they are.
_MOVING = ("max", "slice", "pad", "nearest", "bilinear", "transpose", "reshape", "channel_shuffle")

Grid = tuple[float, int]  # the scale and the zero point of a uint8 tensor
_SIGNED: Grid = (ACTIVATION_SCALE, 128)
# With these, quantising does the activation's work, and the quantiser leaves its node out.
_CLIPPING: dict[str, Grid] = {"relu": (ACTIVATION_SCALE, 0), "relu6": (6 / 255, 0)}
_FRACTION: Grid = (1 / 256, 0)


class OnnxWriter(Writer):
    format = "ONNX"

    def __init__(self, net: Network, precision: str) -> None:
        super().__init__(net, precision)
        self._float = "float16" if precision == "fp16" else "float32"
        self._nodes: list[bytes] = []
        self._initializers: list[bytes] = []
        self._names: dict[Activation, str] = {}
        self._grids: dict[Activation, Grid] = {}
        self._scope = ""
        self._operation: Operation | None = None
        self._builder = GraphBuilder()

    def lower(self) -> None:
        is_qdq = self.precision == "int8"
        for tensor in self.net.inputs:
            self._builder.add_input(tensor.name, (1, *tensor.shape))
        for tensor in self.net.inputs:
            self._scope, self._names[tensor] = tensor.name, tensor.name
            if is_qdq and not tensor.holds_ids:
                self._requantise(tensor, _SIGNED)
        for operation in fused(self.net, (*WEIGHTED, "add"), _CLIPPING) if is_qdq else self.net.operations:
            self._scope, self._operation = operation.output.name, operation
            self.translate(operation)
            self._names[operation.output] = self._last
            if is_qdq:
                self._requantise(operation.output, self._grid(operation))

    def save(self, path: Path) -> None:
        graph = [
            *self._nodes,
            _field(2, path.stem),
            *self._initializers,
            *(_field(11, self._declared(tensor.name, tensor)) for tensor in self.net.inputs),
            *(_field(12, self._declared(self._names[tensor], tensor)) for tensor in self.net.outputs),
        ]
        with path.open("wb") as file:
            file.write(_field(1, _IR_VERSION) + _field(2, "hilbench") + _field(8, _field(2, _OPSET)))
            file.writelines([_header(7, sum(map(len, graph))), *graph])

    def graph(self) -> Graph:
        return self._builder.finish("probe")

    def _declared(self, name: str, tensor: Activation) -> bytes:
        shape = _repeated(1, (_field(1, size) for size in (1, *tensor.shape)))
        element = _TYPES["int64" if tensor.holds_ids else self._float]
        return _field(1, name) + _field(2, _field(1, _field(1, element) + _field(2, shape)))

    def _node(
        self, op: str, *inputs: str | Activation, scalars: int = 0, shape: Shape = (), **attributes: Any
    ) -> str:
        """Returns the name of its output. Those of further `scalars` that it writes end in `:1`, `:2`."""
        self._last = name = f"{self._scope}/{op}_{len(self._nodes)}"
        read = [each if isinstance(each, str) else self._names[each] for each in inputs]
        shape = shape or self._shape(op, read)
        written: dict[str, Shape] = {name: shape} | {f"{name}:{n + 1}": () for n in range(scalars)}
        described = _repeated(5, (_attribute(key, value) for key, value in attributes.items()))
        names = _repeated(1, read) + _repeated(2, written) + _field(3, name) + _field(4, op)
        self._nodes.append(_field(1, names + described))
        work = work_of(op, self._operation) if self._operation else Work()
        if len(shape) == 4 and kind_of(op) != "gemm":
            work = replace(work, channels=shape[1])
        self._builder.add(name, op, list(filter(None, read)), written, work)
        return name

    def _shape(self, op: str, read: Sequence[str]) -> Shape:
        if kind_of(op) == "elementwise":
            return np.broadcast_shapes(*map(self._builder.shape, read))
        if self._operation and "quantize" not in op.lower():
            return (1, *self._operation.output.shape)
        return self._builder.shape(read[0])

    def _constant(self, values: Any, dtype: str | None = None) -> str:
        array, name = np.asarray(values, dtype or self._float), f"constant_{len(self._initializers)}"
        self._builder.add_constant(name, array.shape)
        head = _repeated(1, array.shape) + _field(2, _TYPES[array.dtype.name]) + _field(8, name)
        head += _header(9, array.nbytes)
        self._initializers.append(_header(5, len(head) + array.nbytes) + head + array.tobytes())
        return name

    def _integers(self, values: Iterable[int]) -> str:
        return self._constant(list(values), "int64")

    def _grid(self, operation: Operation) -> Grid:
        if operation.op in _MOVING:
            return self._grids[operation.inputs[0]]
        if operation.op in ("softmax", "sigmoid", "hard_sigmoid"):
            return _FRACTION
        if operation.op == "matmul":
            return ACTIVATION_SCALE * operation.output.magnitude, _SIGNED[1]
        return _CLIPPING.get(operation.options.get("activation", operation.op), _SIGNED)

    def _requantise(self, tensor: Activation, grid: Grid) -> None:
        self._grids[tensor], self._names[tensor] = grid, self._through_bytes(self._names[tensor], grid)

    def _through_bytes(self, name: str, grid: Grid) -> str:
        scale, zero = self._constant(grid[0]), self._constant(grid[1], "uint8")
        return self._node("DequantizeLinear", self._node("QuantizeLinear", name, scale, zero), scale, zero)

    def _dequantised(self, integers: Array, scales: Array, axis: int | None) -> str:
        scales = scales.reshape(()) if axis is None else scales
        stored, zeros = (self._constant(each, integers.dtype.name) for each in (integers, scales * 0))
        return self._node("DequantizeLinear", stored, self._constant(scales), zeros, axis=axis or 0)

    def _operand(self, values: Array) -> str:
        """A constant that is quantised as an activation is."""
        if self.precision != "int8":
            return self._constant(values)
        integers, (scale,) = quantised(values)
        stored = self._constant(integers.astype(np.int16) + 128, "uint8")
        return self._node("DequantizeLinear", stored, self._constant(scale), self._constant(128, "uint8"))

    def _with_bias(self, operation: Operation, filters: Array, axis: int | None) -> tuple[str, str]:
        """`axis` is that of the output's channels."""
        bias = operation.weights[1]()
        if self.precision != "int8":
            return self._constant(filters), self._constant(bias)
        integers, scales = quantised(filters, axis)
        bias_scales = scales * np.float32(self._grids[operation.inputs[0]][0])
        stored_bias = np.rint(bias / bias_scales).astype(np.int32)
        return (
            self._dequantised(integers, scales, axis) if axis is not None else self._operand(filters),
            self._dequantised(stored_bias, bias_scales, None if axis is None else 0),
        )

    def _conv(self, operation: Operation) -> None:
        weights = self._with_bias(operation, operation.weights[0](), 0)
        self._node(
            "Conv", *operation.inputs, *weights, group=operation.options["groups"], **_window(operation)
        )

    def _deconv(self, operation: Operation) -> None:
        weights = self._with_bias(operation, operation.weights[0]().swapaxes(0, 1), 1)
        self._node("ConvTranspose", *operation.inputs, *weights, **_window(operation))

    def _dense(self, operation: Operation) -> None:
        (x,), (matrix, bias) = operation.inputs, operation.weights
        if self.precision == DYNAMIC_INT8:
            self._node("Add", self._dynamic_product(x, matrix().T), self._constant(bias()))
        elif len(x.shape) == 1:
            self._node("Gemm", x, *self._with_bias(operation, matrix(), 0), transB=1)
        elif self.precision == "int8":
            product = self._node("MatMul", x, self._dequantised(*quantised(matrix().T, 1), 1))
            self._node("Add", self._through_bytes(product, _SIGNED), self._operand(bias()))
        else:
            self._node("Add", self._node("MatMul", x, self._constant(matrix().T)), self._constant(bias()))

    def _dynamic_product(self, x: Activation, matrix: Array) -> str:
        integers, (scale,) = quantised(matrix)
        fed = self._node("DynamicQuantizeLinear", x, scalars=2)
        scales = self._node("Mul", f"{fed}:1", self._constant(scale))
        stored, zero = self._constant(integers, "int8"), self._constant(0, "int8")
        product = self._node("MatMulInteger", fed, stored, f"{fed}:2", zero)
        return self._node("Mul", self._node("Cast", product, to=_TYPES["float32"]), scales)

    def _matmul(self, operation: Operation) -> None:
        self._node("MatMul", *operation.inputs)

    def _unary(self, operation: Operation) -> None:
        (x,), node, constant = operation.inputs, self._node, self._constant
        match operation.op:
            case "relu6":
                node("Clip", x, constant(0), constant(6))
            case "leaky_relu":
                node("LeakyRelu", x, alpha=LEAKY_SLOPE)
            case "hard_sigmoid":
                node("HardSigmoid", x, alpha=1 / 6)
            case "swish":
                node("Mul", x, node("Sigmoid", x))
            case "gelu":
                erf = node("Erf", node("Div", x, constant(math.sqrt(2))))
                node("Mul", node("Mul", x, node("Add", erf, constant(1))), constant(0.5))
            case _:
                node(self.look_up(_UNARY, operation), x)

    def _per_channel(self, operation: Operation, values: Array) -> str:
        is_image = len(operation.output.shape) == 3
        return self._operand(values[:, None, None] if is_image and values.ndim else values)

    def _prelu(self, operation: Operation) -> None:
        self._node("PRelu", *operation.inputs, self._per_channel(operation, operation.weights[0]()))

    def _binary(self, operation: Operation) -> None:
        constants = [self._per_channel(operation, values()) for values in operation.weights]
        self._node(self.look_up(_BINARY, operation), *operation.inputs, *constants)

    def _pool(self, operation: Operation) -> None:
        op = self.look_up({"max": "MaxPool", "average": "AveragePool"}, operation)
        self._node(op, *operation.inputs, **_window(operation))

    def _global_pool(self, operation: Operation) -> None:
        self._node("GlobalAveragePool", *operation.inputs)

    def _reduce(self, operation: Operation) -> None:
        if operation.op == "sum":
            self._node("ReduceSum", *operation.inputs, self._integers([-1]))
        else:
            self._node(self.look_up(_REDUCE, operation), *operation.inputs, axes=[-1])

    def _softmax(self, operation: Operation) -> None:
        self._node("Softmax", *operation.inputs, axis=-1)

    def _layer_norm(self, operation: Operation) -> None:
        weights = self._with_bias(operation, operation.weights[0](), None)
        self._node("LayerNormalization", *operation.inputs, *weights, axis=-1, epsilon=EPSILON)

    def _batch_norm(self, operation: Operation) -> None:
        (x,), (scale, shift) = operation.inputs, operation.weights
        if len(x.shape) != 3:
            self._node("Add", self._node("Mul", x, self._operand(scale())), self._operand(shift()))
            return
        moments = self._operand(np.zeros(x.channels)), self._operand(np.ones(x.channels))
        self._node("BatchNormalization", x, *self._with_bias(operation, scale(), None), *moments)

    def _lrn(self, operation: Operation) -> None:
        self._node("LRN", *operation.inputs, size=LRN_SIZE, alpha=LRN_ALPHA, beta=LRN_BETA)

    def _concat(self, operation: Operation) -> None:
        self._node("Concat", *operation.inputs, axis=1 + operation.output.channel_axis)

    def _slice(self, operation: Operation) -> None:
        bounds = (0, operation.output.channels, 1 + operation.output.channel_axis)
        self._node("Slice", *operation.inputs, *(self._integers([each]) for each in bounds))

    def _pad(self, operation: Operation) -> None:
        channels, border = operation.options["channels"], operation.options["border"]
        self._node(
            "Pad", *operation.inputs, self._integers([0, 0, border, border, 0, channels, border, border])
        )

    def _resize(self, operation: Operation) -> None:
        nearest = {"mode": "nearest", "nearest_mode": "floor", "coordinate_transformation_mode": "asymmetric"}
        attributes: dict[str, Any] = self.look_up(
            {"nearest": nearest, "bilinear": {"mode": "linear"}}, operation
        )
        sizes = self._integers((1, *operation.output.shape))
        self._node("Resize", *operation.inputs, "", "", sizes, **attributes)

    def _transpose(self, operation: Operation) -> None:
        self._node(
            "Transpose", *operation.inputs, perm=[0, *(axis + 1 for axis in operation.options["order"])]
        )

    def _reshape(self, operation: Operation) -> None:
        self._node("Reshape", *operation.inputs, self._integers((1, *operation.output.shape)))

    def _channel_shuffle(self, operation: Operation) -> None:
        (x,), groups = operation.inputs, operation.options["groups"]

        def kept(name: str) -> str:
            return self._through_bytes(name, self._grids[x]) if self.precision == "int8" else name

        members, pixels = x.channels // groups, x.shape[1:]
        split = (1, groups, members, *pixels)
        grouped = self._node("Reshape", x, self._integers(split), shape=split)
        swapped = self._node(
            "Transpose", kept(grouped), shape=(1, members, groups, *pixels), perm=[0, 2, 1, 3, 4]
        )
        self._node("Reshape", kept(swapped), self._integers((1, *x.shape)))

    def _gather(self, operation: Operation) -> None:
        self._node("Gather", self._operand(operation.weights[0]()), *operation.inputs)


def _window(operation: Operation) -> dict[str, Any]:
    options = operation.options
    return {
        "kernel_shape": [options["kernel"]] * 2,
        "strides": [options["stride"]] * 2,
        "pads": options["pads"],
    }


def _attribute(name: str, value: float | str | Sequence[int]) -> bytes:
    match value:
        case float():
            attribute_type, content = 1, _field(2, value)
        case int():
            attribute_type, content = 2, _field(3, value)
        case str():
            attribute_type, content = 3, _field(4, value)
        case _:
            attribute_type, content = 7, _repeated(8, value)
    return _field(1, name) + content + _field(20, attribute_type)


def _field(number: int, value: float | str | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value % 2**64)
    if isinstance(value, float):
        return _varint(number << 3 | 5) + struct.pack("<f", value)
    content = value.encode() if isinstance(value, str) else value
    return _header(number, len(content)) + content


def _repeated(number: int, values: Iterable[int | str | bytes]) -> bytes:
    return b"".join(_field(number, value) for value in values)


def _header(number: int, length: int) -> bytes:
    return _varint(number << 3 | 2) + _varint(length)


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)
