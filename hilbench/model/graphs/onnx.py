"""ONNX files, with shapes from ONNX's own inference."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hilbench.errors import MissingExtraError
from hilbench.inputs.text import MIB, read_bytes
from hilbench.model.graphs.builder import GraphBuilder, GraphError, Shape, Work, convolution, recurrence
from hilbench.model.graphs.graph import Graph
from hilbench.model.graphs.kinds import kind_of
from hilbench.model.graphs.shapes import input_shape

try:
    import onnx
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]
except ImportError as error:
    raise MissingExtraError("Reading an ONNX model", "onnx") from error

MAX_BYTES = 2048 * MIB
# Shape inference reads the values of small tensors only, and copies all that it is given.
_MAX_SHAPE_TENSOR = 1024
_QUANTISED = {"QLinearConv", "QLinearMatMul", "ConvInteger", "MatMulInteger", "QuantizeLinear"}

Axes = tuple[int | None, ...]


def read(path: Path, shape: Shape | None) -> Graph:
    try:
        model = onnx.load_model_from_string(read_bytes(path, MAX_BYTES))
    except DecodeError as error:
        raise GraphError("not an ONNX model, or cut short") from error
    builder = GraphBuilder()
    for tensor in model.graph.initializer:
        builder.add_constant(tensor.name, tuple(tensor.dims))
        if math.prod(tensor.dims) > _MAX_SHAPE_TENSOR:
            tensor.ClearField("raw_data")
    _fix_inputs(model.graph, shape, builder)
    inferred = _infer_shapes(model)
    for index, node in enumerate(model.graph.node):
        name = node.name or f"{node.op_type}_{index}"
        try:
            _add(builder, name, node, inferred)
        except GraphError:
            raise
        except (LookupError, ArithmeticError, TypeError, ValueError, StopIteration) as error:
            raise GraphError(f"{name}: the inputs or attributes do not suit a {node.op_type}") from error
    quantised = any(node.op_type in _QUANTISED for node in model.graph.node)
    outputs = [output.name for output in model.graph.output]
    return builder.finish(path.stem, outputs, "int8" if quantised else None)


def _axes(value: onnx.ValueInfoProto) -> Axes:
    return tuple(axis.dim_value if axis.dim_value > 0 else None for axis in value.type.tensor_type.shape.dim)


def _fix_inputs(graph: onnx.GraphProto, asked: Shape | None, builder: GraphBuilder) -> None:
    """The shape asked for goes to the first input, and to others of its form, such as an attention mask."""
    inputs = [value for value in graph.input if value.name not in builder.shapes]
    declared = [_axes(value) for value in inputs]
    for value, axes in zip(inputs, declared, strict=True):
        shape = input_shape(value.name, axes, asked if axes == declared[0] else None, channels_first=True)
        for axis, size in zip(value.type.tensor_type.shape.dim, shape, strict=True):
            axis.dim_value = size
        builder.add_input(value.name, shape)
        if shape != axes:
            # The shapes stored for the old input would win over those inferred for the new one.
            del graph.value_info[:]
            for output in graph.output:
                output.type.tensor_type.ClearField("shape")


def _infer_shapes(model: onnx.ModelProto) -> dict[str, Axes]:
    try:
        graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError) as error:
        raise GraphError(f"its shapes cannot be inferred: {str(error).splitlines()[0]}") from error
    values = (*graph.value_info, *graph.output)
    return {value.name: _axes(value) for value in values if value.type.tensor_type.HasField("shape")}


def _add(builder: GraphBuilder, name: str, node: onnx.NodeProto, inferred: dict[str, Axes]) -> None:
    inputs = [tensor for tensor in node.input if tensor]
    shapes = [builder.shape(tensor) for tensor in inputs]
    like = max(shapes, key=math.prod, default=())
    outputs = {tensor: _closed(inferred.get(tensor), like) for tensor in node.output if tensor}
    if node.op_type in ("Shape", "Size"):
        builder.add_constant(node.output[0], outputs[node.output[0]])
        return
    attributes = {item.name: onnx.helper.get_attribute_value(item) for item in node.attribute}
    work = _work(node.op_type, attributes, shapes, next(iter(outputs.values())))
    dynamic = None in inferred.get(node.output[0], (None,))
    builder.add(name, node.op_type, inputs, outputs, replace(work, dynamic=dynamic))


def _closed(axes: Axes | None, like: Shape) -> Shape:
    """Sizes that depend on the data are taken to be those of the operator's input."""
    if axes is None:
        return like
    sizes = like if len(like) == len(axes) else (1,) * len(axes)
    return tuple(size if axis is None else axis for axis, size in zip(axes, sizes, strict=True))


def _work(op: str, attributes: dict[str, Any], shapes: Sequence[Shape], output: Shape) -> Work:
    stride = max(attributes.get("strides", [1]))
    match kind_of(op):
        case "conv" if op == "ConvTranspose":
            depth, _, *window = shapes[1]
            flops = 2.0 * math.prod(shapes[0]) * math.prod(shapes[1][1:])
            return convolution(
                output[1], depth // attributes.get("group", 1), math.prod(window), stride, flops
            )
        case "conv":
            filters = shapes[3 if op == "QLinearConv" else 1]
            return convolution(filters[0], filters[1], math.prod(filters[2:]), stride)
        case "gemm":
            return Work(depth=shapes[0][-2 if attributes.get("transA") else -1])
        case "attention":
            return Work(depth=2 * shapes[0][-2])
        case "recurrent":
            steps, rows = (shapes[0][1], shapes[0][0]) if attributes.get("layout") else shapes[0][:2]
            directions, stacked, hidden = shapes[2][0], shapes[2][1], shapes[2][2]
            return recurrence(steps, rows, shapes[0][2], hidden, directions * stacked // hidden)
        case "pool":
            return Work(None, output[1], kernel=math.prod(attributes.get("kernel_shape", [1])), stride=stride)
        case _:
            return Work(
                "elementwise" if op in ("Sum", "Mean") else None, output[1] if len(output) == 4 else None
            )
