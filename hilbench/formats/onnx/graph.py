"""What the `onnx` package tells of a file. External weights need not be there."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hilbench.errors import MissingExtraError
from hilbench.formats.graph import Graph
from hilbench.formats.graph.builder import GraphBuilder, GraphError, Shape, Work, convolution, recurrence
from hilbench.formats.graph.kinds import kind_of
from hilbench.formats.graph.shapes import input_shape, named_shapes
from hilbench.formats.onnx.outline import read_outline
from hilbench.inputs.shapes import DeclaredInput
from hilbench.inputs.text import MIB, read_bytes
from hilbench.inputs.units import GivenShape

try:
    import onnx
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]

    from hilbench.formats.onnx.contrib import as_multiplied, attributes_of
    from hilbench.formats.onnx.shapes import Shapes, axes_of
except ImportError as error:
    raise MissingExtraError("Reading an ONNX model", "onnx") from error

MAX_BYTES = 2048 * MIB
_MALFORMED = (LookupError, ArithmeticError, TypeError, ValueError, StopIteration)


def read(path: Path, shape: GivenShape | None) -> Graph:
    try:
        model = onnx.load_model_from_string(read_bytes(path, MAX_BYTES))
        builder, shapes = _begin(model, shape)
    except GraphError:
        raise
    except (DecodeError, *_MALFORMED) as error:
        raise GraphError("not an ONNX model, or cut short") from error
    for index, node in enumerate(model.graph.node):
        name = str(node.name or f"{node.op_type}_{index}")
        try:
            _add(builder, shapes, name, node)
        except GraphError as error:
            raise GraphError(f"{name}: {error}") from error
        except _MALFORMED as error:
            raise GraphError(f"{name}: the inputs or attributes do not suit a {node.op_type}") from error
    outputs = [output.name for output in model.graph.output]
    graph = builder.finish(path.stem, outputs, read_outline(path).lowered_precision)
    is_dynamic = any(layer.op.startswith("DynamicQuantize") for layer in graph.layers)
    return replace(graph, float_activations=is_dynamic)


def _begin(model: onnx.ModelProto, asked: GivenShape | None) -> tuple[GraphBuilder, Shapes]:
    """The shape asked for goes to the first input, and to others of its form, such as an attention mask.

    An open size with a name, such as `batch`, is the same in every later input.
    """
    graph, builder = model.graph, GraphBuilder()
    for tensor in graph.initializer:
        builder.add_constant(tensor.name, tuple(tensor.dims))
    inputs = [value for value in graph.input if value.name not in builder.shapes]
    declared = [axes_of(value.type) or () for value in inputs]
    resized = False
    named: dict[str, int] = {}
    forms = [
        DeclaredInput(value.name, axes, tuple(axis.dim_param for axis in value.type.tensor_type.shape.dim))
        for value, axes in zip(inputs, declared, strict=True)
    ]
    by_name = iter(named_shapes(forms, asked) if isinstance(asked, dict) else ())
    for value, axes, form in zip(inputs, declared, forms, strict=True):
        names = [axis.dim_param for axis in value.type.tensor_type.shape.dim]
        if isinstance(asked, dict):
            shape = next(by_name)
        elif asked and axes == declared[0]:
            shape = input_shape(value.name, axes, asked, channels_first=True)
        else:
            known = tuple(
                named.get(name, size or (1 if axis and form.is_batch(axis) else None))
                for axis, (name, size) in enumerate(zip(names, axes, strict=True))
            )
            shape = input_shape(value.name, known, None, channels_first=True)
        # Exporters write "?" for sizes that have nothing to do with each other.
        named = {name: size for name, size in zip(names, shape, strict=False) if name.strip("?")} | named
        builder.add_input(value.name, shape, batch_first=True)
        resized |= any(old not in (None, new) for old, new in zip(axes, shape, strict=True))
    shapes = Shapes(model, () if resized else (*graph.value_info, *graph.output))
    for value in inputs:
        shapes.declare(value.name, value.type.tensor_type.elem_type, builder.shape(value.name))
    return builder, shapes


def _add(builder: GraphBuilder, shapes: Shapes, name: str, node: onnx.NodeProto) -> None:
    inputs = [tensor for tensor in node.input if tensor]
    given = [builder.shape(tensor) for tensor in inputs]
    outputs = shapes.follow(node, [tensor for tensor in inputs if not builder.is_constant(tensor)])
    if node.op_type in ("Shape", "Size"):
        builder.add_constant(node.output[0], outputs[node.output[0]])
        return
    attributes = attributes_of(node)
    work = _work(node.op_type, attributes, given, next(iter(outputs.values())))
    # The bodies of If and Loop read tensors of the outer graph without naming them as inputs.
    bodies = [value for value in attributes.values() if isinstance(value, onnx.GraphProto)]
    inputs += [
        tensor for body in bodies for inner in body.node for tensor in inner.input if tensor in builder.shapes
    ]
    builder.add(
        name, node.op_type, inputs, outputs, replace(work, dynamic=not shapes.dynamic.isdisjoint(outputs))
    )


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
        case "gemm" if op == "MatMulNBits":
            return Work(depth=attributes["K"], weights=attributes["K"] * attributes["N"])
        case "gemm":
            return Work(depth=as_multiplied(shapes[0], attributes, "A")[-1])
        case "attention" if "num_heads" in attributes and op == "Attention":
            # ONNX Runtime's own operator, which includes the projections of query, key and value.
            return Work(depth=3 * shapes[0][-1] + 2 * shapes[0][-2])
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
