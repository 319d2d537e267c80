"""The files that hold a user's examples: numpy's, or one input's raw values."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hilbench.inputs.shapes import find_name, spelt

from .engine import JobError, Port

if TYPE_CHECKING:
    from numpy.typing import NDArray


def is_numpy(path: str) -> bool:
    return path.lower().endswith((".npy", ".npz"))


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


def ranks(ports: Sequence[Port], paths: Sequence[str]) -> dict[int, int]:
    """Of each input that the first file of `paths` holds, by its position. Empty unless that is a numpy file."""
    for path in input_files(paths)[:1]:
        if is_numpy(path):
            arrays = by_input(path, ports, 0)
            return {index: array.ndim for index, array in arrays.items()}
    return {}


def load_arrays(path: str) -> dict[str, NDArray[Any]]:
    try:
        loaded = np.load(path)
        return {"arr_0": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except Exception as error:  # numpy, zipfile and zlib each have their own
        raise JobError(
            f"the file {os.path.basename(path)} is not a numpy file of numbers: {error}"
        ) from error


def by_input(path: str, ports: Sequence[Port], lone: int) -> dict[int, NDArray[Any]]:
    """A file with only some of the inputs must hold nothing else, or a misspelt name would pass unseen."""
    name, arrays, names = os.path.basename(path), load_arrays(path), [port.name for port in ports]
    found = {find_name(key, names): array for key, array in arrays.items()}
    by_name = {index: array for index, array in found.items() if index is not None}
    if by_name and len(by_name) in (len(ports), len(arrays)):
        return by_name
    if list(arrays) == [f"arr_{index}" for index in range(len(ports))]:
        return dict(enumerate(arrays.values()))
    if list(arrays) == ["arr_0"] or len(arrays) == len(ports) == 1:
        return {lone: next(iter(arrays.values()))}
    raise JobError(
        f"the file {name} holds {', '.join(arrays)}; the model takes {', '.join(names)}, as an .npz file"
    )


def raw(path: str, port: Port, shape: tuple[int, ...]) -> NDArray[Any]:
    name, dtype = os.path.basename(path), np.dtype(port.dtype)
    if os.path.getsize(path) != np.prod(shape) * dtype.itemsize:
        raise JobError(
            f"the file {name} is not {spelt(shape)} {dtype} values: it has {os.path.getsize(path)} bytes"
        )
    return np.fromfile(path, dtype).reshape(shape)


def unstacked(
    name: str, arrays: Mapping[int, NDArray[Any]], ports: Sequence[Port]
) -> Iterator[tuple[str, Mapping[int, NDArray[Any]]]]:
    """Each example of a file, with its name. An array with one more axis than its input holds several."""
    stacks = {index: array for index, array in arrays.items() if array.ndim == len(ports[index].shape) + 1}
    counts = {len(array) for array in stacks.values()}
    if len(counts) > 1 or 0 in counts:
        raise JobError(f"the file {name} does not hold the same number of examples for each input")
    if not stacks:
        yield name, arrays
    for row in range(max(counts, default=0)):
        yield f"{name}[{row}]", {**arrays, **{index: array[row] for index, array in stacks.items()}}
