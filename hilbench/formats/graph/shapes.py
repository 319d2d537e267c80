"""From the shape that a user gives to the shape of a file's input tensor."""

from collections.abc import Sequence

from hilbench.formats.graph.builder import GraphError, Shape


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
