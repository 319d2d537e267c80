"""From the `shape` that a user gives to the size of each of a model's inputs.

The runners and the readers of model files both ask here. This file goes to the device with the Python runner, so it
must keep working on Python 3.8 and import nothing else of hilbench.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    OpenShape = tuple[int | None, ...]  # None is a size that is still open
    SizesByName = Mapping[str, int | Sequence[int]]
    AnyShape = Sequence[int] | SizesByName

ASKS_FOR_A_SIZE = "give its size with"  # a runner on the device can only send back words
_GENERATE = ". Or give `prompt_tokens` and `generated_tokens`, and this decoder generates"


class ShapeError(ValueError):
    """The shape does not suit the model."""


class DeclaredInput(NamedTuple):
    name: str
    shape: OpenShape
    axes: tuple[str | None, ...] = ()  # the names of the dimensions, where the format has them
    channels_last: bool = False

    def own_name(self, axis: int) -> str | None:
        """Exporters write "?" for sizes that have nothing to do with each other."""
        name = self.axes[axis] if axis < len(self.axes) else None
        return name if name and name.strip("?") else None

    def axis_name(self, axis: int) -> str | None:
        """Of an open dimension. Where the file gives it none, it goes by the usual one for its place."""
        if self.shape[axis] is not None:
            return None
        if own := self.own_name(axis):
            return own
        if self.is_batch(axis):
            return "batch_size"
        if len(self.shape) == 4:
            image = ("height", "width", "channels") if self.channels_last else ("channels", "height", "width")
            return image[axis - 1]
        return "sequence_length" if self.shape[1:].count(None) == 1 and self.shape[0] in (None, 1) else None

    def axis_label(self, axis: int) -> str:
        return self.axis_name(axis) or f"axis {axis} of {self.name}"

    def is_batch(self, axis: int) -> bool:
        """A recurrent layer's state has its batch on the second axis, where other tensors have their length."""
        if own := self.own_name(axis):
            return axis == 0 or "batch" in own.lower()
        is_state = re.search(r"(^|[_./])(state|[hc]x?)([_.]?(\d+|in))?$", plain_name(self.name))
        return axis == 0 or bool(is_state and axis == 1 and self.shape[0] and len(self.shape) == 3)


def spelt(shape: Sequence[int | str | None]) -> str:
    return "x".join("?" if size is None else str(size) for size in shape) or "a scalar"


def fits(sizes: Sequence[int | None], shape: Sequence[int | None]) -> bool:
    return len(sizes) == len(shape) and all(shape[axis] in (None, size) for axis, size in enumerate(sizes))


def plain_name(name: str) -> str:
    """A tensor's name without what TensorFlow's converters put around it."""
    return re.sub(r"^serving_default_|:0$", "", name).lower()


def find_name(key: str, names: Sequence[str]) -> int | None:
    """Where the tensor or dimension that a user calls `key` is in `names`."""
    plain = [plain_name(name) for name in names]
    if key in names:
        return names.index(key)
    return plain.index(plain_name(key)) if plain_name(key) in plain else None


def main_input(inputs: Sequence[DeclaredInput]) -> int:
    """The first input with an open size, or else with an open batch, or else the first."""
    sized = [
        index
        for index, each in enumerate(inputs)
        if any(size is None and not each.is_batch(axis) for axis, size in enumerate(each.shape))
    ]
    batched = [index for index, each in enumerate(inputs) if each.shape[:1] == (None,)]
    return (sized or batched or [0])[0]


def given_sizes(
    inputs: Sequence[DeclaredInput], shape: AnyShape | None, batch: int | None, *, resizable: bool = False
) -> list[OpenShape]:
    """The sizes that the model fixes, those that the user gives, and those that follow from them.

    If the inputs are `resizable`, a shape overrules the model's own, and inputs of the same form go along.
    """
    if not inputs:
        return []
    if isinstance(shape, Mapping):
        by_input, by_dimension = _by_name(inputs, shape)
    else:
        by_input, by_dimension = {main_input(inputs): shape} if shape else {}, {}
    if batch:
        by_input.setdefault(main_input(inputs), ())
    given = {
        index: _read(inputs[index], sizes, batch if index == main_input(inputs) else None, resizable)
        for index, sizes in by_input.items()
    }
    for index, sizes in given.items():
        for axis, size in enumerate(sizes):
            if size and (name := inputs[index].own_name(axis)) and inputs[index].shape[axis] is None:
                by_dimension.setdefault(name, size)
    leaders = [(inputs[index], sizes) for index, sizes in given.items()]
    return [
        _following(each, given.get(index), by_dimension, leaders, batch) for index, each in enumerate(inputs)
    ]


def input_shapes(
    inputs: Sequence[DeclaredInput], shape: AnyShape | None, batch: int | None, *, resizable: bool = False
) -> list[tuple[int, ...]]:
    """A batch that is still open is the main input's, or 1. So is a size without a name beside it, as in a state."""
    shapes = given_sizes(inputs, shape, batch, resizable=resizable)
    for index, each in enumerate(inputs):
        needed = [
            axis
            for axis, size in enumerate(shapes[index])
            if size is None
            and not each.is_batch(axis)
            and (index == main_input(inputs) or each.axis_name(axis))
        ]
        if needed:
            raise ShapeError(_still_open(each, shapes[index], needed) + _GENERATE * _has_kv_cache(inputs))
    items = _main_batch(inputs, shapes) or 1
    return [tuple(size or items for size in sizes) for sizes in shapes]


def set_to_one(inputs: Sequence[DeclaredInput], shape: AnyShape | None, batch: int | None) -> list[list[str]]:
    """For each input, the dimensions that `input_shapes` makes 1 because nothing gives their size."""
    given = given_sizes(inputs, shape, batch)
    if _main_batch(inputs, given):
        return [[] for _ in inputs]
    return [
        [each.axis_label(axis) for axis, size in enumerate(given[index]) if not size]
        for index, each in enumerate(inputs)
    ]


def _main_batch(inputs: Sequence[DeclaredInput], sizes: Sequence[OpenShape]) -> int | None:
    """The size that was given for the main input's batch, which the model leaves open."""
    index = main_input(inputs)
    if (
        not inputs
        or len(inputs[index].shape) < 2
        or "batch" not in (inputs[index].axis_name(0) or "").lower()
    ):
        return None
    return sizes[index][0]


def _has_kv_cache(inputs: Sequence[DeclaredInput]) -> bool:
    names = [plain_name(each.name) for each in inputs]
    return "input_ids" in names and any(name.startswith("past") for name in names)


def _still_open(declared: DeclaredInput, sizes: OpenShape, axes: Sequence[int]) -> str:
    names = [declared.axis_name(axis) for axis in axes]
    key = ", ".join(f"{name}: N" for name in dict.fromkeys(names))
    option = ",".join(f"{name}=N" for name in dict.fromkeys(names))
    if None in names:
        words = [str(size or "N") for size in sizes]
        key, option = f"{declared.name}: [{', '.join(words)}]", f"{declared.name}={'x'.join(words)}"
    return (
        f"input '{declared.name}' is {spelt(declared.shape)}: {ASKS_FOR_A_SIZE} `--shape {option}`, "
        f"or in a scenario with `shape: {{{key}}}`"
    )


def _by_name(
    inputs: Sequence[DeclaredInput], shape: SizesByName
) -> tuple[dict[int, Sequence[int]], dict[str, int]]:
    """The sizes that are meant for an input, by its position, and those that are meant for a dimension."""
    names = [each.name for each in inputs]
    found = (each.axis_name(axis) for each in inputs for axis in range(len(each.shape)))
    dimensions = list(
        dict.fromkeys(term for name in found if name for term in _terms(name) if not term.isdigit())
    )
    by_input: dict[int, Sequence[int]] = {}
    by_dimension = {}
    for key, value in shape.items():
        dimension, index = find_name(key, dimensions), find_name(key, names)
        if dimension is not None and isinstance(value, int):
            by_dimension[dimensions[dimension]] = value
        elif index is not None:
            by_input[index] = _with_length(inputs[index], value) if isinstance(value, int) else value
        elif dimension is not None:
            raise ShapeError(f"'{key}' is a dimension, so it takes one number")
        else:
            listed = ", ".join(f"{each.name} ({spelt(each.shape)})" for each in inputs)
            raise ShapeError(
                f"the model has no dimension or input '{key}'. "
                f"Its open dimensions: {', '.join(dimensions) or 'none'}. Its inputs: {listed}"
            )
    return by_input, by_dimension


def _terms(name: str) -> list[str]:
    """A dimension may be a sum, such as `past_sequence_length + 1`."""
    return [term.strip() for term in name.split("+")]


def _with_length(declared: DeclaredInput, length: int) -> Sequence[int]:
    """One number for an input is the size of its one open dimension."""
    if declared.shape[1:].count(None) != 1:
        return [length]
    return [size or length for size in declared.shape[1:]]


def _read(declared: DeclaredInput, wanted: Sequence[int], batch: int | None, resizable: bool) -> OpenShape:
    """`wanted` has all the axes, or all but the batch, or is an image's width, height and channels."""
    own, sizes = spelt(declared.shape), list(declared.shape)
    if wanted:
        if len(wanted) not in (len(sizes), len(sizes) - 1):
            raise ShapeError(f"input '{declared.name}' is {own}: `shape` has the wrong number of dimensions")
        if len(wanted) == 3 and len(sizes) == 4:
            width, height, channels = wanted
            first, last = (channels, height, width), (height, width, channels)
            layouts = (last, first) if declared.channels_last else (first, last)
            fitting = (layout for layout in layouts if fits(layout, declared.shape[1:]))
            wanted = next(fitting, layouts[0] if resizable else wanted)
        sizes[-len(wanted) :] = wanted
    if sizes and batch:
        sizes[0] = batch
    if not (resizable or fits(sizes, declared.shape)):
        raise ShapeError(f"input '{declared.name}' is fixed at {own}: it cannot be {spelt(sizes)}")
    return tuple(sizes)


def _following(
    declared: DeclaredInput,
    given: OpenShape | None,
    by_dimension: Mapping[str, int],
    leaders: Sequence[tuple[DeclaredInput, OpenShape]],
    batch: int | None,
) -> OpenShape:
    """An open dimension takes the size of its name, or that at the same place in a given input of its rank."""
    twin = next((led for leader, led in leaders if leader.shape == declared.shape), declared.shape)
    sizes = list(given or (own and twin[axis] for axis, own in enumerate(declared.shape)))
    for axis, size in enumerate(sizes):
        terms = _terms(declared.axis_name(axis) or "")
        if size is None and all(term in by_dimension or term.isdigit() for term in terms):
            size = sum(by_dimension.get(term) or int(term) for term in terms)
        for leader, led in leaders:
            is_alike = len(led) == len(sizes) and leader.is_batch(axis) == declared.is_batch(axis)
            if size is None and is_alike and leader.shape[axis] is None:
                size = led[axis]
        sizes[axis] = size or (batch if declared.is_batch(axis) else None)
    return tuple(sizes)


def ncnn_shape(shape: Sequence[int]) -> list[int]:
    """With a batch and outermost first, from ncnn's own order, which is innermost first and has no batch."""
    return list(shape) if len(shape) == 4 and shape[0] == 1 else [1, *reversed(shape)]


def ncnn_sizes(inputs: Sequence[DeclaredInput], named: SizesByName) -> list[OpenShape]:
    """The sizes in a .param file are only hints, so a named input takes the rank and sizes that it is given."""
    resized, by_dimension = list(inputs), {}
    for key, value in named.items():
        index = find_name(key, [each.name for each in inputs])
        if index is None:
            by_dimension[key] = value
        else:
            sizes = ncnn_shape([value] if isinstance(value, int) else value)
            resized[index] = inputs[index]._replace(shape=tuple(sizes))
    return given_sizes(resized, by_dimension, None)
