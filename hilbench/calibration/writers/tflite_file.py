"""The flatbuffer of a TFLite file. The numbers of operators, options and fields are those of schema.fbs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import flatbuffers  # type: ignore[import-untyped]
import numpy as np

from hilbench.calibration.network import Array
from hilbench.formats.graph.builder import Shape

_TYPES = {"float32": 0, "float16": 1, "int32": 2, "bool": 6, "int8": 9}
# Each operator's number in BuiltinOperator, and that of its table in BuiltinOptions where it needs one.
BUILTINS = {
    "ADD": (0, 11),
    "AVERAGE_POOL_2D": (1, 5),
    "CONCATENATION": (2, 10),
    "CONV_2D": (3, 1),
    "DEPTHWISE_CONV_2D": (4, 2),
    "DEQUANTIZE": (6, 0),
    "FLOOR": (8, 0),
    "FULLY_CONNECTED": (9, 8),
    "LOCAL_RESPONSE_NORMALIZATION": (13, 13),
    "LOGISTIC": (14, 0),
    "MAX_POOL_2D": (17, 5),
    "MUL": (18, 21),
    "RELU": (19, 0),
    "RELU6": (21, 0),
    "RESHAPE": (22, 0),
    "RESIZE_BILINEAR": (23, 15),
    "SOFTMAX": (25, 9),
    "TANH": (28, 0),
    "PAD": (34, 0),
    "GATHER": (36, 23),
    "TRANSPOSE": (39, 0),
    "MEAN": (40, 27),
    "SUB": (41, 28),
    "DIV": (42, 29),
    "STRIDED_SLICE": (45, 32),
    "EXP": (47, 0),
    "PRELU": (54, 0),
    "MAXIMUM": (55, 0),
    "MINIMUM": (57, 0),
    "NEG": (59, 0),
    "SIN": (66, 0),
    "TRANSPOSE_CONV": (67, 49),
    "LOG": (73, 0),
    "SUM": (74, 27),
    "SQRT": (75, 0),
    "RSQRT": (76, 0),
    "POW": (78, 0),
    "REDUCE_PROD": (81, 27),
    "REDUCE_MAX": (82, 27),
    "REDUCE_MIN": (89, 27),
    "SQUARE": (92, 0),
    "RESIZE_NEAREST_NEIGHBOR": (97, 74),
    "LEAKY_RELU": (98, 75),
    "SQUARED_DIFFERENCE": (99, 0),
    "ABS": (101, 0),
    "CEIL": (104, 0),
    "COS": (108, 0),
    "ELU": (111, 0),
    "QUANTIZE": (114, 0),
    "ROUND": (116, 0),
    "HARD_SWISH": (117, 0),
    "BATCH_MATMUL": (126, 101),
    "GELU": (150, 116),
    "SIGN": (158, 0),
}


@dataclass(frozen=True)
class Quantisation:
    scales: tuple[float, ...]
    zero_point: int = 0
    axis: int = 0


@dataclass(frozen=True, eq=False)
class StoredTensor:
    name: str
    shape: Shape
    dtype: str
    quantisation: Quantisation | None = None
    values: Array | None = None


@dataclass(frozen=True)
class StoredOperator:
    """`options` are the fields of its table in their order. An enum or a flag is `np.int8`."""

    op: str
    inputs: Sequence[StoredTensor]
    outputs: Sequence[StoredTensor]
    options: Sequence[Any]


def encode(
    operators: Sequence[StoredOperator], inputs: Sequence[StoredTensor], outputs: Sequence[StoredTensor]
) -> bytes:
    used = [*inputs, *(tensor for operator in operators for tensor in (*operator.inputs, *operator.outputs))]
    places = {tensor: place for place, tensor in enumerate(dict.fromkeys(used))}
    ops = list(dict.fromkeys(operator.op for operator in operators))
    stored = [tensor.values for tensor in places if tensor.values is not None]
    builder = flatbuffers.Builder(sum(values.nbytes for values in stored) + 1024 * len(places))

    def indices(tensors: Sequence[StoredTensor]) -> Array:
        return np.array([places[tensor] for tensor in tensors], np.int32)

    buffers: list[dict[int, Any]] = [{}]  # the first is empty, for every tensor that is computed
    tensors = []
    for tensor in places:
        fields = {0: np.array(tensor.shape, np.int32), 1: np.int8(_TYPES[tensor.dtype]), 3: tensor.name}
        if tensor.values is not None:
            fields[2] = len(buffers)
            buffers.append({0: tensor.values.tobytes()})
        if grid := tensor.quantisation:
            zero_points = np.full(len(grid.scales), grid.zero_point, np.int64)
            fields[4] = {2: np.array(grid.scales, np.float32), 3: zero_points, 6: grid.axis}
        tensors.append(fields)
    steps = []
    for operator in operators:
        step = {0: ops.index(operator.op), 1: indices(operator.inputs), 2: indices(operator.outputs)}
        if options_type := BUILTINS[operator.op][1]:
            step |= {3: np.int8(options_type), 4: dict(enumerate(operator.options))}
        steps.append(step)
    codes = [{0: np.int8(min(BUILTINS[op][0], 127)), 3: BUILTINS[op][0]} for op in ops]
    subgraph = {0: tensors, 1: indices(inputs), 2: indices(outputs), 3: steps, 4: "main"}
    builder.Finish(_table(builder, {0: 3, 1: codes, 2: [subgraph], 3: "hilbench", 4: buffers}), b"TFL3")
    return bytes(builder.Output())


def _table(builder: flatbuffers.Builder, fields: Mapping[int, Any]) -> int:
    scalars = {
        np.int8: builder.PrependInt8Slot,
        int: builder.PrependInt32Slot,
        float: builder.PrependFloat32Slot,
    }
    children = {slot: _child(builder, value) for slot, value in fields.items() if type(value) not in scalars}
    builder.StartObject(max(fields, default=-1) + 1)
    for slot, value in fields.items():
        if slot in children:
            builder.PrependUOffsetTRelativeSlot(slot, children[slot], 0)
        else:
            scalars[type(value)](slot, value, None)
    return int(builder.EndObject())


def _child(builder: flatbuffers.Builder, value: Any) -> Any:
    match value:
        case str():
            return builder.CreateString(value)
        case bytes():
            builder.Prep(16, len(value))  # the schema aligns weights so
            return builder.CreateByteVector(value)
        case dict():
            return _table(builder, value)
        case list():
            tables = [_table(builder, fields) for fields in value]
            builder.StartVector(4, len(tables), 4)
            for table in reversed(tables):
                builder.PrependUOffsetTRelative(table)
            return builder.EndVector()
        case _:
            return builder.CreateNumpyVector(value)
