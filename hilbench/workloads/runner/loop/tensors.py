"""Inputs for a model: the user's, made-up ones, and those at the edges of the number range."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from hilbench.inputs.shapes import (
    DeclaredInput,
    ShapeError,
    find_name,
    fits,
    given_sizes,
    input_shapes,
    main_input,
    set_to_one,
    spelt,
)

from . import example_files, padding
from .engine import JobError, Port
from .made_up import RANDOM_BYTES, RANDOM_REALS, InputMaker, data_input

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hilbench.inputs.shapes import AnyShape

    Shape = tuple[int, ...]
    Tensors = list[NDArray[Any]]

# fp16 ends at 65504, and its normal numbers at 6e-5.
BOUNDARY_SCALES = {"negative": -1.0, "huge": 1e5, "tiny": 1e-6, "nan": 1.0}
MAX_MADE_UP_VALUES = 1 << 27  # the shapes may come from a device, while the host makes the values
MAX_CYCLED_BYTES = 1 << 29

T = TypeVar("T")


@contextlib.contextmanager
def as_job_error() -> Iterator[None]:
    try:
        yield
    except ShapeError as error:
        raise JobError(str(error)) from error


def declared(ports: Sequence[Port]) -> list[DeclaredInput]:
    return [DeclaredInput(port.name, port.shape, port.axes, port.channels_last) for port in ports]


def shapes(ports: Sequence[Port], shape: AnyShape | None, batch: int | None) -> list[Shape]:
    with as_job_error():
        return input_shapes(declared(ports), shape, batch)


def open_sizes(ports: Sequence[Port], shape: AnyShape | None, batch: int | None) -> list[str]:
    """The dimensions that nothing gives a size. Stock programs make them all 1."""
    return list(dict.fromkeys(itertools.chain(*set_to_one(declared(ports), shape, batch))))


def opened(ports: Sequence[Port], shape: AnyShape | None, batch: int | None) -> list[Port]:
    """LiteRT resizes even an input that the file fixes, so `shape` and `batch` overrule its fixed sizes."""
    with as_job_error():
        given = given_sizes(declared(ports), shape, None, resizable=True)
    changed = []
    for index, port in enumerate(ports):
        sizes = [own and given[index][axis] for axis, own in enumerate(port.shape)]
        if batch and sizes and port.shape[:1] == _main(ports).shape[:1]:
            sizes[0] = None
        changed.append(dataclasses.replace(port, shape=tuple(sizes)))
    return changed


def _main(ports: Sequence[Port]) -> Port:
    return ports[main_input(declared(ports))]


@dataclasses.dataclass(frozen=True)
class InputSettings:
    """The workload's keys about inputs, and what the host has read from the model."""

    paths: Sequence[str] = ()
    shape: AnyShape | None = None
    batch: int | None = None
    values: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    state: Mapping[str, str] = dataclasses.field(default_factory=dict)
    cycle: bool = False
    vocabularies: Mapping[str, int] = dataclasses.field(default_factory=dict)


class Example(NamedTuple):
    name: str
    inputs: Tensors
    account: list[dict[str, Any]]  # of each input, as the host's `FedInput`


def examples(
    ports: Sequence[Port], paths: Sequence[str], shape: AnyShape | None, batch: int | None
) -> Iterator[tuple[str, Tensors]]:
    return (example[:2] for example in all_examples(ports, InputSettings(paths, shape, batch)))


def all_examples(ports: Sequence[Port], settings: InputSettings) -> Iterator[Example]:
    """Those in the files, or else one. A file with one more axis holds several. What is not given is made up."""
    values = {
        index: _as_tensor(ports[index], value)
        for index, value in by_position(ports, settings.values, "values").items()
    }
    states = states_of(ports, settings.state)
    if settings.paths and not ports:
        raise JobError("the model takes no inputs")
    if not settings.paths:
        yield _completed(ports, settings, "", {}, values, states)
    for path in example_files.input_files(settings.paths):
        name, lone = os.path.basename(path), data_input(ports, {*values, *states})
        if example_files.is_numpy(path):
            arrays = example_files.by_input(path, ports, lone)
        else:
            arrays = {
                lone: example_files.raw(
                    path, ports[lone], shapes(ports, settings.shape, settings.batch)[lone]
                )
            }
        for label, own in example_files.unstacked(name, arrays, ports):
            yield _completed(ports, settings, name, own, values, states)._replace(name=label)


def timed_examples(ports: Sequence[Port], settings: InputSettings) -> list[Example]:
    """The first, or all with `cycle`, as the ports hold them."""
    timed, size = [], 0
    for example in itertools.islice(all_examples(ports, settings), None if settings.cycle else 1):
        timed.append(example._replace(inputs=stored(ports, example.inputs)))
        size += sum(array.nbytes for array in timed[-1].inputs)
        if size > MAX_CYCLED_BYTES and len(timed) > 1:
            raise JobError(
                f"`cycle` keeps every example in the device's memory, and the limit is {MAX_CYCLED_BYTES >> 20} MB: "
                f"give no more than the first {len(timed) - 1}"
            )
    return timed


def account_of(timed: Sequence[Example]) -> dict[str, Any]:
    """The host's `FedInputs`. An input counts as made up if it is in any example."""
    inputs = [
        next((entry for entry in entries if entry["source"] == "made up"), entries[0])
        for entries in zip(*(example.account for example in timed))  # noqa: B905
    ]
    return {"examples": len(timed), "tensors": inputs}


def by_position(ports: Sequence[Port], named: Mapping[str, T], key: str) -> dict[int, T]:
    found = {}
    for name, value in named.items():
        index = find_name(name, [port.name for port in ports])
        if index is None:
            listed = ", ".join(f"{port.name} ({spelt(port.shape)})" for port in ports)
            raise JobError(f"`{key}`: the model has no input '{name}'. Its inputs: {listed}")
        found[index] = value
    return found


def states_of(ports: Sequence[Port], state: Mapping[str, str]) -> dict[int, str]:
    """The output that feeds each input. A `*` in both names stands for the same text."""
    spelt_out = {}
    for name, output in state.items():
        pattern = re.escape(name).replace(r"\*", "(.*)", 1)
        matches = [re.fullmatch(pattern, port.name) for port in ports] if "*" in name else []
        found = {match[0]: output.replace("*", match[1]) for match in matches if match}
        spelt_out.update(found or {name: output})
    return by_position(ports, spelt_out, "state")


def _completed(
    ports: Sequence[Port],
    settings: InputSettings,
    file: str,
    arrays: Mapping[int, NDArray[Any]],
    values: Mapping[int, NDArray[Any]],
    states: Mapping[int, str],
) -> Example:
    """The scenario's `values` overrule the file's `arrays`, and a single number fills its whole input."""
    main = main_input(declared(ports))
    with as_job_error():
        given = given_sizes(declared(ports), settings.shape, settings.batch)
    saved, arrays = arrays, padding.fitted(ports, arrays, given)
    known = {
        index: array for index, array in {**arrays, **values}.items() if array.ndim or index not in values
    }
    origins = {
        index: "what `values` gives" if index in values else f"the file {file}"
        for index in (*arrays, *values)
    }
    for index, array in known.items():
        is_asked = isinstance(settings.shape, Mapping) or index == main
        _check(origins[index], array, ports[index], given[index] if is_asked else ports[index].shape)
    sizes, ones = _sizes(ports, settings, known)
    maker = InputMaker(ports, sizes, states, settings.vocabularies)
    inputs, account = [], []
    for index, port in enumerate(ports):
        if index in values:
            _check(origins[index], values[index], port, values[index].shape)
            array = known[index] if index in known else np.full(sizes[index], values[index])
            source, content = "scenario", _shown(values[index])
        elif index in arrays:
            array, source, content = arrays[index], "file", file + ", padded or cut" * (arrays is not saved)
        else:
            source, (array, content) = "made up", maker.make(index)
        inputs.append(array)
        entry = {"name": port.name, "type": port.dtype, "shape": list(array.shape), "set_to_one": ones[index]}
        if index in states:
            source, content = "state", f"output {states[index]}, after {content}"
        account.append({**entry, "source": source, "content": content})
    is_random = all(entry["content"] in (RANDOM_REALS, RANDOM_BYTES) for entry in account)
    return Example(file or ("random" if is_random else "made up"), inputs, account)


def _sizes(
    ports: Sequence[Port], settings: InputSettings, known: Mapping[int, NDArray[Any]]
) -> tuple[list[Shape], list[list[str]]]:
    """Of each input, with its dimensions that were set to 1. Those that are not `known` follow those that are."""
    if len(known) == len(ports):
        return [known[index].shape for index in range(len(ports))], [[] for _ in ports]
    shape = settings.shape
    if known:
        named = shape if isinstance(shape, Mapping) else {_main(ports).name: shape} if shape else {}
        shape = {**named, **{ports[index].name: array.shape for index, array in known.items() if array.size}}
    sizes = shapes(ports, shape, settings.batch)
    if sum(math.prod(size) for index, size in enumerate(sizes) if index not in known) > MAX_MADE_UP_VALUES:
        raise JobError(f"the model's inputs would have more than {MAX_MADE_UP_VALUES:,} values")
    return sizes, set_to_one(declared(ports), shape, settings.batch)


def _as_tensor(port: Port, value: Any) -> NDArray[Any]:
    """A list may leave out the leading axes. A single number stays one, whatever the input's rank."""
    array = np.array(value)
    if array.size == 1 and not (array.ndim and None in port.shape[1:]):
        return array.reshape(())
    return array.reshape((1,) * (len(port.shape) - array.ndim) + array.shape)


def _shown(values: NDArray[Any]) -> str:
    first = ", ".join(f"{value:g}" for value in values.flat[:8].tolist())
    return first + (f" and {values.size - 8} more" if values.size > 8 else "")


def boundary_examples(ports: Sequence[Port], usual: Tensors) -> Iterator[tuple[str, Tensors]]:
    """Variations of `usual` in its floating-point data. Token ids and masks stay as they are.

    So does a number or a vector beside the main input. It is a setting, and a huge one can take hours.
    """
    floats = [
        index
        for index, port in enumerate(ports)
        if np.dtype(port.dtype).kind == "f" and (len(port.shape) > 1 or port is _main(ports))
        if usual[index].size
    ]
    for name, scale in BOUNDARY_SCALES.items() if floats else ():
        varied = list(usual)
        for index in floats:
            size = np.abs(usual[index].astype(np.float32))
            varied[index] = np.array(size / (size.max() or 1.0) * scale, np.float32)
            if name == "nan":
                varied[index].flat[0] = np.nan
        yield name, varied


def stored(ports: Sequence[Port], inputs: Sequence[NDArray[Any]]) -> Tensors:
    """Real values as the ports hold them. Those that have a quantised port's own type are taken as stored."""
    arrays = []
    for index, port in enumerate(ports):
        values = inputs[index]
        if port.scale and values.dtype != port.dtype:
            limits = np.iinfo(port.dtype)
            steps = np.rint(np.nan_to_num(values) / port.scale) + port.zero_point
            values = np.clip(steps, limits.min, limits.max)
        with np.errstate(over="ignore", invalid="ignore"):
            arrays.append(np.asarray(values, port.dtype, order="C"))
    return arrays


def real(port: Port, values: NDArray[Any]) -> NDArray[Any]:
    return (values.astype(np.float32) - port.zero_point) * port.scale if port.scale else values


def _check(origin: str, values: NDArray[Any], port: Port, needed: Sequence[int | None]) -> None:
    if not fits(values.shape, needed):
        raise JobError(f"{origin} is {spelt(values.shape)}, and input '{port.name}' is {spelt(needed)}")
    whole_numbers = np.dtype(port.dtype).kind in "iu" and not port.scale
    if whole_numbers and not np.array_equal(stored([port], [values])[0], values):
        raise JobError(f"{origin} has values that input '{port.name}', of {port.dtype}, cannot hold")
