"""From the shape that a user gives to the shape of a file's input tensor."""

from collections.abc import Hashable, Sequence

from hilbench.formats.graph.builder import GraphError, Shape
from hilbench.inputs.shapes import DeclaredInput, ShapeError, input_shapes
from hilbench.inputs.units import GivenShape


class _HashableSizes(dict[str, int | Shape]):
    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


def hashable(shape: GivenShape | None) -> Hashable:
    """A graph is remembered by the shape that it was read with."""
    return _HashableSizes(shape) if isinstance(shape, dict) else shape


def named_shapes(inputs: Sequence[DeclaredInput], named: GivenShape) -> list[Shape]:
    """Of each input, as a runner would size it. A graph can be costed at a size that its file does not allow."""
    try:
        return input_shapes(inputs, named, None, resizable=True)
    except ShapeError as error:
        raise GraphError(str(error)) from error


def input_shape(
    name: str, declared: Sequence[int | None], asked: Shape | None, *, channels_first: bool
) -> Shape:
    """`None` in `declared` is an open axis; an open first axis is the batch, and is 1."""
    if asked is None:
        if None in declared[1:]:
            shown = "x".join("?" if size is None else str(size) for size in declared)
            raise GraphError(f"input '{name}' is {shown}: give a shape")
        return tuple(1 if size is None else size for size in declared)
    if len(asked) == len(declared):
        return asked
    if len(asked) == 3 and len(declared) == 4 and asked != tuple(declared[1:]):
        width, height, channels = asked
        if (declared[1] == channels) != (declared[3] == channels):
            channels_first = declared[1] == channels
        expected = declared[1 if channels_first else 3]
        if expected not in (None, channels):
            raise GraphError(
                f"input '{name}' has {expected} channels, not {channels} (width x height x channels)"
            )
        return (1, channels, height, width) if channels_first else (1, height, width, channels)
    if len(asked) == len(declared) - 1:
        return (1, *asked)
    raise GraphError(f"input '{name}' has {len(declared)} axes, and the shape given has {len(asked)}")
