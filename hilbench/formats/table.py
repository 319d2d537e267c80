"""A network written as a YAML table of layers. Shapes have their channels last."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import Field, model_validator

from hilbench.formats.graph import Graph
from hilbench.formats.graph.builder import (
    MAX_LAYERS,
    GraphBuilder,
    GraphError,
    Shape,
    Work,
    attention,
    convolution,
    recurrence,
)
from hilbench.formats.graph.decoder import NEEDS_TOKENS, DecoderModel
from hilbench.formats.graph.kinds import kind_of, plain_name
from hilbench.formats.graph.shapes import named_shapes
from hilbench.inputs import schema
from hilbench.inputs.document import Document, KeyPath, load_document
from hilbench.inputs.names import unknown
from hilbench.inputs.schema import Count, Listed, Schema, Word
from hilbench.inputs.shapes import DeclaredInput
from hilbench.inputs.units import GivenShape

FORMAT = 1

Positive = Annotated[Count, Field(ge=1, le=10**9)]


class LayerRow(Schema):
    """One operator, or a group of rows under `layers`."""

    op: str | None = None
    name: str | None = None
    inputs: Annotated[tuple[str, ...], Listed, Field(min_length=1)] = ("-1",)
    channels: Positive | None = None
    kernel: Positive = 1
    stride: Positive = 1
    groups: Positive = 1
    scale: Positive = 2
    activation: Word | None = None
    output: schema.Shape | None = None
    flops: Annotated[Count, Field(ge=0)] | None = None
    weights: Annotated[Count, Field(ge=0)] | None = None
    dynamic: bool = False
    repeat: Positive = 1
    layers: tuple["LayerRow", ...] = ()

    @model_validator(mode="after")
    def _is_operator_or_group(self) -> "LayerRow":
        if bool(self.op) == bool(self.layers):
            raise ValueError("a row needs either `op` or `layers`")
        return self


class Table(Schema):
    format: Count = FORMAT
    name: str | None = None
    input: schema.Shape
    layers: Annotated[list[LayerRow], Field(min_length=1)]


def read_decoder(path: Path) -> DecoderModel | None:
    document = load_document(path)
    if not _describes_decoder(document):
        return None
    from hilbench.formats import decoder_table  # It brings in the gguf package, for the sizes of its types.

    return decoder_table.read(document, path.stem)


def _describes_decoder(document: Document) -> bool:
    return isinstance(document.data, dict) and "decoder" in schema.lower_keys(document.data)


def read(path: Path, shape: GivenShape | None) -> Graph:
    document = load_document(path)
    if _describes_decoder(document):
        raise GraphError(NEEDS_TOKENS)
    schema.check_format(document, FORMAT)
    table = schema.validate(Table, document.data, document)
    if _count(table.layers) > MAX_LAYERS:
        raise GraphError(f"more than the limit of {MAX_LAYERS:,} layers")
    if isinstance(shape, dict):
        (shape,) = named_shapes([DeclaredInput("input", table.input)], shape)
    rows = _Rows(shape or table.input)
    for key, row in _unrolled(table.layers, ()):
        try:
            rows.add(row)
        except GraphError as error:
            raise document.error(key, str(error)) from error
    return rows.builder.finish(table.name or path.stem)


def _count(rows: Sequence[LayerRow]) -> int:
    return sum(row.repeat * (_count(row.layers) or 1) for row in rows)


def _unrolled(rows: Sequence[LayerRow], parent: KeyPath) -> Iterator[tuple[KeyPath, LayerRow]]:
    for index, row in enumerate(rows):
        key = (*parent, "layers", index)
        for _ in range(row.repeat):
            yield from _unrolled(row.layers, key) if row.layers else [(key, row)]


class _Rows:
    """A row reads others by name (the latest of that name) or by distance (-1 is the row above)."""

    def __init__(self, shape: Shape) -> None:
        self.builder = GraphBuilder()
        self.builder.add_input("input", shape)
        self._tensors = ["input"]
        self._named = {"input": "input"}

    def add(self, row: LayerRow) -> None:
        op = row.op or ""
        name = row.name or op
        while name in self.builder.shapes or name == op != row.name:
            name = f"{name}_{len(self._tensors)}"
        inputs = [self._find(reference) for reference in row.inputs]
        shape, work = _infer(row, plain_name(op), [self.builder.shape(tensor) for tensor in inputs])
        work = replace(
            work,
            flops=work.flops if row.flops is None else row.flops,
            weights=work.weights if row.weights is None else row.weights,
            dynamic=row.dynamic,
        )
        shape = row.output or shape
        self.builder.add(name, op, inputs, {name: shape}, work)
        if row.activation:
            activated = f"{name}/{row.activation}"
            self.builder.add(activated, row.activation, [name], {activated: shape}, Work(dynamic=row.dynamic))
            name = activated
        self._tensors.append(name)
        if row.name:
            self._named[row.name] = name

    def _find(self, reference: str) -> str:
        if reference in self._named:
            return self._named[reference]
        if not (reference.startswith("-") and reference[1:].isdecimal() and len(reference) < 10):
            raise GraphError(unknown("earlier layer", reference, list(self._named)[-30:]))
        if not 0 < int(reference[1:]) <= len(self._tensors):
            raise GraphError(f"there is no row {reference[1:]} above this one")
        return self._tensors[int(reference)]


def _infer(row: LayerRow, op: str, shapes: Sequence[Shape]) -> tuple[Shape, Work]:
    *space, depth = shapes[0]
    channels = row.channels or depth
    strided = [math.ceil(size / row.stride) for size in space]
    window = row.kernel ** len(space)
    match kind_of(op):
        case "conv" | "pointwise" | "depthwise" as kind:
            groups = depth if kind == "depthwise" else row.groups
            if depth % groups or channels % groups:
                raise GraphError(f"{groups} groups do not divide {depth} and {channels} channels")
            work = convolution(channels, depth // groups, window, row.stride)
            if "transpose" in op or op.startswith("deconv"):
                work = replace(work, flops=2.0 * math.prod(space) * (work.weights or 0))
                return (*(size * row.stride for size in space), channels), work
            return (*strided, channels), work
        case "gemm":
            return (*space, channels), Work(depth=depth, weights=depth * channels)
        case "attention":
            return shapes[0], attention(math.prod(space), depth)
        case "recurrent":
            gates = 4 if "lstm" in op else 3 if op == "gru" else 1
            return (*space, channels), recurrence(math.prod(space), 1, depth, channels, gates)
        case "pool":
            return (*strided, depth), Work(kernel=window, stride=row.stride)
        case "reduce":
            return (depth,), Work()
        case "resize":
            return (*(size * row.scale for size in space), depth), Work()
        case "gather" if op.startswith("embed"):
            return (*shapes[0], channels), Work(weights=math.prod(shapes[0]) * channels)
        case "copy" if op.startswith("concat"):
            return (*space, sum(shape[-1] for shape in shapes)), Work()
        case "view" if op == "flatten":
            return (math.prod(shapes[0]),), Work()
        case "elementwise":
            return max(shapes, key=math.prod), Work()
        case _:
            return (*space, channels), Work()
