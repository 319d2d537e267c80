"""TFLite files, read through LiteRT's own schema. They store the shape of every tensor."""

import math
import struct
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

from hilbench.errors import MissingExtraError
from hilbench.formats.graph import Graph
from hilbench.formats.graph.builder import GraphBuilder, GraphError, Shape, Work, convolution, recurrence
from hilbench.formats.graph.kinds import kind_of
from hilbench.formats.graph.lookups import rows_by_input
from hilbench.formats.graph.shapes import input_shape, named_shapes
from hilbench.inputs.shapes import DeclaredInput
from hilbench.inputs.text import MIB, read_bytes
from hilbench.inputs.units import GivenShape
from hilbench.vocabulary import Precision

try:
    from ai_edge_litert import schema_py_generated as schema
    from ai_edge_litert.interpreter import Interpreter, OpResolverType
except ImportError as error:
    raise MissingExtraError("Reading a TFLite model", "litert") from error

MAX_BYTES = 2048 * MIB
_BUILTINS = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
_COPYING = ("CAST", "RESHAPE", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE", "SLICE", "STRIDED_SLICE")
_LOOKUPS = {"GATHER": (1, 0), "EMBEDDING_LOOKUP": (0, 1)}  # the positions of the ids and of the table
_INTEGER_TYPES = (schema.TensorType.INT8, schema.TensorType.UINT8)


def read(path: Path, shape: GivenShape | None) -> Graph:
    data = read_bytes(path, MAX_BYTES)
    if data[4:8] != b"TFL3":
        raise GraphError("not a TFLite model")
    try:
        return _graph(path.stem, data, shape)
    except GraphError:
        raise
    except (struct.error, LookupError, TypeError, ValueError, ArithmeticError, AttributeError) as error:
        raise GraphError("the TFLite model is damaged or cut short") from error


def stored_precision(path: Path) -> Precision:
    tensors = Interpreter(model_path=str(path)).get_tensor_details()
    return "int8" if any(len(item["quantization_parameters"]["scales"]) for item in tensors) else "fp32"


def vocabularies(path: Path) -> dict[str, int]:
    model = schema.Model.GetRootAs(read_bytes(path, MAX_BYTES), 0)
    main = model.Subgraphs(0)
    inputs = {str(main.Inputs(at)): main.Tensors(main.Inputs(at)) for at in range(main.InputsLength())}
    if all(tensor.Type() == schema.TensorType.FLOAT32 for tensor in inputs.values()):
        return {}
    copies, lookups = {}, []
    for operator in map(main.Operators, range(main.OperatorsLength())):
        code = model.OperatorCodes(operator.OpcodeIndex())
        op = _BUILTINS.get(max(code.BuiltinCode(), code.DeprecatedBuiltinCode()))
        if op in _COPYING:
            copies[str(operator.Outputs(0))] = str(operator.Inputs(0))
        elif op in _LOOKUPS:
            ids, table = map(operator.Inputs, _LOOKUPS[op])
            options = schema.OperatorT.InitFromObj(operator).builtinOptions
            if main.Tensors(table).ShapeLength() == 2 and not getattr(options, "axis", 0):
                lookups.append((str(ids), main.Tensors(table).Shape(0)))
    return {_text(inputs[key].Name()): rows for key, rows in rows_by_input(inputs, lookups, copies).items()}


def _graph(name: str, data: bytes, asked: GivenShape | None) -> Graph:
    model = schema.ModelT.InitFromPackedBuf(data, 0)
    main = model.subgraphs[0]
    shapes = {index: _integers(tensor.shape) for index, tensor in enumerate(main.tensors)}
    wanted = _input_shapes(main, asked)
    if any(shape != shapes[index] for index, shape in wanted.items()):
        shapes |= _resized(data, wanted)
    builder = GraphBuilder()
    for index, shape in shapes.items():
        builder.add_constant(str(index), shape)
    for index in _integers(main.inputs):
        builder.add_input(str(index), shapes[index], batch_first=True)
    quantised_results = []
    for operator in main.operators or ():
        code = model.operatorCodes[operator.opcodeIndex]
        # Codes below 127 are in the older field, and old files have only that.
        number = max(code.builtinCode, code.deprecatedBuiltinCode)
        op = _text(code.customCode) or _BUILTINS.get(number, f"BUILTIN_{number}")
        inputs = [index for index in _integers(operator.inputs) if index >= 0]
        outputs = _integers(operator.outputs)
        if op == "SHAPE" or not outputs:
            continue
        result = main.tensors[outputs[0]]
        work = _work(op, operator.builtinOptions, [shapes[index] for index in inputs], shapes[outputs[0]])
        dynamic = asked is None and -1 in _integers(result.shapeSignature)[1:]
        # By the weights, since a file with "dynamic range" quantisation keeps its activations in floats.
        if work.weights and main.tensors[inputs[1]].type in _INTEGER_TYPES:
            quantised_results.append(result.type)
        written = {str(index): shapes[index] for index in outputs}
        builder.add(
            _text(result.name) or op, op, list(map(str, inputs)), written, replace(work, dynamic=dynamic)
        )
    graph = builder.finish(
        name, list(map(str, _integers(main.outputs))), "int8" if quantised_results else None
    )
    return replace(
        graph,
        float_activations=set(quantised_results) == {schema.TensorType.FLOAT32},
        sparse=any(tensor.sparsity for tensor in main.tensors),
    )


def _input_shapes(main: Any, asked: GivenShape | None) -> dict[int, Shape]:
    """The shape asked for goes to the first input, and to others of its form, such as an attention mask."""
    tensors = {index: main.tensors[index] for index in _integers(main.inputs)}
    if isinstance(asked, dict):
        forms = [
            DeclaredInput(_text(each.name), _signature(each), channels_last=True) for each in tensors.values()
        ]
        return dict(zip(tensors, named_shapes(forms, asked), strict=True))
    first = _axes(main.tensors[main.inputs[0]])
    return {
        index: input_shape(
            _text(tensor.name), _axes(tensor), asked if _axes(tensor) == first else None, channels_first=False
        )
        for index, tensor in tensors.items()
    }


def _axes(tensor: Any) -> tuple[int | None, ...]:
    """The converter stores an open axis as 1, with -1 in the signature."""
    sizes = zip_longest(_integers(tensor.shape), _integers(tensor.shapeSignature))
    return tuple(None if (size, signed) == (1, -1) else size for size, signed in sizes)


def _signature(tensor: Any) -> tuple[int | None, ...]:
    return tuple(
        None if size < 0 else size for size in _integers(tensor.shapeSignature) or _integers(tensor.shape)
    )


def _integers(vector: Any) -> tuple[int, ...]:
    return () if vector is None else tuple(map(int, vector))


def _text(value: bytes | None) -> str:
    return (value or b"").decode(errors="replace")


def _resized(data: bytes, inputs: dict[int, Shape]) -> dict[int, Shape]:
    """The shapes that follow from other inputs, as the interpreter works them out."""
    try:
        plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        interpreter = Interpreter(model_content=data, experimental_op_resolver_type=plain)
        for index, shape in inputs.items():
            interpreter.resize_tensor_input(index, shape)
        interpreter.allocate_tensors()
    except (RuntimeError, ValueError) as error:
        raise GraphError(f"it cannot take that shape: {str(error).splitlines()[0]}") from error
    return {tensor["index"]: _integers(tensor["shape"]) for tensor in interpreter.get_tensor_details()}


def _work(op: str, options: Any, shapes: Sequence[Shape], output: Shape) -> Work:
    stride = getattr(options, "strideW", 1)
    match kind_of(op):
        case "conv" if op.startswith("CONV_3D"):
            return convolution(output[-1], shapes[1][-2], math.prod(shapes[1][:3]), stride)
        case "conv":
            channels, height, width, depth = shapes[1]
            if op == "CONV_2D":
                return convolution(channels, depth, height * width, stride)
            source = shapes[2 if op == "TRANSPOSE_CONV" else 0]
            flops = 2.0 * math.prod(source) * channels * height * width
            return convolution(channels, depth, height * width, 2, flops)
        case "depthwise":
            return convolution(output[-1], 1, math.prod(shapes[1][1:3]), stride)
        case "gemm" if op == "FULLY_CONNECTED":
            return Work(depth=shapes[1][-1], weights=math.prod(shapes[1]))
        case "gemm":
            return Work(depth=shapes[0][-2 if getattr(options, "adjX", False) else -1])
        case "recurrent":
            *outer, features = shapes[0]
            steps = 1 if len(outer) < 2 else outer[0 if getattr(options, "timeMajor", False) else 1]
            gates = (4 if "LSTM" in op else 1) * (2 if op.startswith("BIDIRECTIONAL") else 1)
            return recurrence(steps, math.prod(outer) // steps, features, shapes[1][0], gates)
        case "pool":
            return Work(kernel=options.filterWidth * options.filterHeight, stride=stride)
        case _:
            return Work()
