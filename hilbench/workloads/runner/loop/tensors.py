"""Inputs for a model: the user's, seeded random ones, and those at the edges of the number range."""

from __future__ import annotations

import contextlib
import dataclasses
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hilbench.inputs.shapes import (
    DeclaredInput,
    ShapeError,
    fits,
    given_sizes,
    input_shapes,
    main_input,
    spelt,
)

from .engine import JobError, Port

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hilbench.inputs.shapes import AnyShape

    Shape = tuple[int, ...]
    Tensors = list[NDArray[Any]]

# fp16 ends at 65504, and its normal numbers at 6e-5.
BOUNDARY_SCALES = {"negative": -1.0, "huge": 1e5, "tiny": 1e-6, "nan": 1.0}
NUMPY_SUFFIXES = (".npy", ".npz")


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


def examples(
    ports: Sequence[Port], paths: Sequence[str], shape: AnyShape | None, batch: int | None
) -> Iterator[tuple[str, Tensors]]:
    """The inputs in `paths` by name, or else one random input. A file with one more axis holds several."""
    if not paths:
        yield "random", _random(ports, shapes(ports, shape, batch))
    with as_job_error():
        given = given_sizes(declared(ports), shape, batch)
    for path in input_files(paths):
        name = os.path.basename(path)
        if name.lower().endswith(NUMPY_SUFFIXES):
            arrays = _in_order(name, load_arrays(path), ports)
        else:
            arrays = [_raw(path, ports, shapes(ports, shape, batch)[0])]
        if arrays[0].ndim == len(ports[0].shape) + 1:
            found = [(f"{name}[{row}]", [array[row] for array in arrays]) for row in range(len(arrays[0]))]
        else:
            found = [(name, arrays)]
        for label, inputs in found:
            for index, port in enumerate(ports):
                asked = isinstance(shape, Mapping) or port is _main(ports)
                _check(name, inputs[index], port, given[index] if asked else port.shape)
            yield label, inputs


def input_files(paths: Sequence[str]) -> list[str]:
    """A folder stands for its files, in the order of their names."""
    files = []
    for path in paths:
        if os.path.isdir(path):
            files += [
                os.path.join(path, name) for name in sorted(os.listdir(path)) if not name.startswith(".")
            ]
        else:
            files.append(path)
    if paths and not files:
        raise JobError("`inputs` names an empty folder")
    return files


def ranks(ports: Sequence[Port], paths: Sequence[str]) -> list[int]:
    """Of each input in the first file of `paths`. Empty unless that is a numpy file."""
    for path in input_files(paths)[:1]:
        if path.lower().endswith(NUMPY_SUFFIXES):
            return [array.ndim for array in _in_order(os.path.basename(path), load_arrays(path), ports)]
    return []


def load_arrays(path: str) -> dict[str, NDArray[Any]]:
    try:
        loaded = np.load(path)
        return {"arr_0": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except Exception as error:  # numpy, zipfile and zlib each have their own
        raise JobError(
            f"the file {os.path.basename(path)} is not a numpy file of numbers: {error}"
        ) from error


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


def _random(ports: Sequence[Port], sizes: Sequence[Shape]) -> Tensors:
    # Unlike numpy's newer generators, RandomState promises the same numbers in every release.
    random = np.random.RandomState(0)
    arrays: Tensors = []
    for index, port in enumerate(ports):
        dtype = np.dtype(port.dtype)
        if dtype.kind == "f" or port.scale:
            arrays.append(np.asarray(random.random_sample(sizes[index]), np.float32))
        elif dtype.kind in "iu" and dtype.itemsize == 1:
            arrays.append(random.randint(0, 128, sizes[index]).astype(dtype))
        else:
            arrays.append(np.ones(sizes[index], dtype))  # valid as a token id, a mask and an index
    return arrays


def _in_order(name: str, arrays: dict[str, NDArray[Any]], ports: Sequence[Port]) -> Tensors:
    names = [port.name for port in ports]
    if set(names) <= set(arrays):
        return [arrays[key] for key in names]
    if list(arrays) == [f"arr_{index}" for index in range(len(ports))] or len(arrays) == len(ports) == 1:
        return list(arrays.values())
    raise JobError(
        f"the file {name} holds {', '.join(arrays)}; the model takes {', '.join(names)}, as an .npz file"
    )


def _raw(path: str, ports: Sequence[Port], shape: Shape) -> NDArray[Any]:
    name, dtype = os.path.basename(path), np.dtype(ports[0].dtype)
    if len(ports) > 1:
        raise JobError(
            f"the file {name} is one tensor, and the model takes {len(ports)}: put them in an .npz file"
        )
    if os.path.getsize(path) != np.prod(shape) * dtype.itemsize:
        raise JobError(
            f"the file {name} is not {spelt(shape)} {dtype} values: it has {os.path.getsize(path)} bytes"
        )
    return np.fromfile(path, dtype).reshape(shape)


def _check(name: str, values: NDArray[Any], port: Port, needed: Sequence[int | None]) -> None:
    if not fits(values.shape, needed):
        raise JobError(
            f"the file {name} is {spelt(values.shape)}, and input '{port.name}' is {spelt(needed)}"
        )
    whole_numbers = np.dtype(port.dtype).kind in "iu" and not port.scale
    if whole_numbers and not np.array_equal(stored([port], [values])[0], values):
        raise JobError(f"the file {name} has values that input '{port.name}', of {port.dtype}, cannot hold")
