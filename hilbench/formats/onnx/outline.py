"""The names and shapes in an ONNX file, read without the `onnx` package and without touching the weights.

The numbers of the fields are those of onnx.proto.
"""

import mmap
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from hilbench.formats.graph.builder import GraphError
from hilbench.vocabulary import Precision

_QUANTISED_OP = re.compile("^Q(Linear|Gemm|uantize)|Integer|DynamicQuantize|NBits")
# With these alone, a file stores integers and computes in floats.
_CONVERTING_OP = re.compile("Quantize|Dequantize")
# numpy's names for the values of TensorProto.DataType that a decoder's inputs have.
_DTYPES = {1: "float32", 2: "uint8", 3: "int8", 6: "int32", 7: "int64", 9: "bool", 10: "float16"}
_VARINT, _DELIMITED, _FIXED_SIZES = 0, 2, {1: 8, 5: 4}


@dataclass(frozen=True)
class Declared:
    """An input or an output. An open size is its name, which may be empty."""

    name: str
    dtype: str | None
    shape: tuple[int | str, ...]


@dataclass(frozen=True)
class OutlinedNode:
    op: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


@dataclass(frozen=True)
class Outline:
    """Of the main graph, without those inside an `If` or a `Loop`."""

    inputs: tuple[Declared, ...]
    outputs: tuple[Declared, ...]
    nodes: tuple[OutlinedNode, ...]
    weights: dict[str, tuple[int, ...]]
    weight_types: frozenset[str | None]

    @property
    def precision(self) -> Precision:
        """That of the stored weights."""
        converts = any(map(_CONVERTING_OP.search, {node.op for node in self.nodes}))
        return "int8" if converts else self.lowered_precision or "fp32"

    @property
    def lowered_precision(self) -> Precision | None:
        """That of the arithmetic, where the file leaves a runtime no choice."""
        if any(map(_QUANTISED_OP.search, {node.op for node in self.nodes})):
            return "int8"
        return "fp16" if "float16" in self.weight_types else None


def read_outline(path: Path) -> Outline:
    """Raises GraphError for any other kind of file."""
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            graph = _Protobuf(content, range(len(content))).child(7)
            tensors = graph.children(5)
            weights = {tensor.text(8): tensor.numbers(1) for tensor in tensors}
            types = frozenset(_DTYPES.get(tensor.number(2)) for tensor in tensors)
            inputs = tuple(each for each in map(_declared, graph.children(11)) if each.name not in weights)
            nodes = (OutlinedNode(node.text(4), node.texts(1), node.texts(2)) for node in graph.children(1))
            outline = Outline(inputs, tuple(map(_declared, graph.children(12))), tuple(nodes), weights, types)
    except (IndexError, KeyError, ValueError) as error:
        raise GraphError("not an ONNX model, or cut short") from error
    if not outline.outputs:
        raise GraphError("not an ONNX model, or cut short")
    return outline


class _Protobuf:
    """One message. Its strings and nested messages are kept as places in the file until they are asked for."""

    def __init__(self, content: mmap.mmap, span: range) -> None:
        self._content = content
        self._numbers: dict[int, list[int]] = defaultdict(list)
        self._spans: dict[int, list[range]] = defaultdict(list)
        at = span.start
        while at < span.stop:
            tag, at = self._varint(at)
            field, wire_type = divmod(tag, 8)
            if wire_type == _VARINT:
                number, at = self._varint(at)
                self._numbers[field].append(number)
            elif wire_type == _DELIMITED:
                size, at = self._varint(at)
                self._spans[field].append(range(at, at + size))
                at += size
            else:
                at += _FIXED_SIZES[wire_type]
            if not field or at > span.stop:
                raise ValueError("not a field of this message")

    def _varint(self, at: int) -> tuple[int, int]:
        value = 0
        for place in range(10):
            byte = self._content[at + place]
            value |= (byte & 0x7F) << 7 * place
            if byte < 0x80:
                return value, at + place + 1
        raise ValueError("a number does not end")

    def numbers(self, field: int) -> tuple[int, ...]:
        """As signed numbers. Those of a repeated field may be packed."""
        numbers = list(self._numbers[field])
        for span in self._spans[field]:
            at = span.start
            while at < span.stop:
                number, at = self._varint(at)
                numbers.append(number)
        return tuple(number - (number >> 63 << 64) for number in numbers)

    def number(self, field: int) -> int:
        return (0, *self.numbers(field))[-1]

    def texts(self, field: int) -> tuple[str, ...]:
        return tuple(self._content[span.start : span.stop].decode() for span in self._spans[field])

    def text(self, field: int) -> str:
        return ("", *self.texts(field))[-1]

    def children(self, field: int) -> list["_Protobuf"]:
        return [_Protobuf(self._content, span) for span in self._spans[field]]

    def child(self, field: int) -> "_Protobuf":
        return _Protobuf(self._content, (range(0), *self._spans[field])[-1])


def _declared(value: _Protobuf) -> Declared:
    tensor = value.child(2).child(1)
    sizes = [size.number(1) if size.number(1) > 0 else size.text(2) for size in tensor.child(2).children(1)]
    return Declared(value.text(1), _DTYPES.get(tensor.number(1)), tuple(sizes))
