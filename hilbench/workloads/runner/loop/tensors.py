"""Inputs for a model: the user's, seeded random ones, and those at the edges of the number range."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .engine import JobError, Port

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Shape = tuple[int, ...]
    Tensors = list[NDArray[Any]]

# fp16 ends at 65504, and its normal numbers at 6e-5.
BOUNDARY_SCALES = {"negative": -1.0, "huge": 1e5, "tiny": 1e-6, "nan": 1.0}
NUMPY_SUFFIXES = (".npy", ".npz")


def shapes(ports: Sequence[Port], shape: Sequence[int] | None, batch: int | None) -> list[Shape]:
    """`shape` and `batch` fill what the main input leaves open, and the other inputs follow it."""
    if not ports:
        return []
    main = _main(ports)
    sizes = _asked(main, shape, batch)
    if None in sizes:
        raise JobError(
            f"input '{main.name}' is {_spelt(main.shape)}: give its size with `shape`, or with --shape for a model file"
        )
    return [_following(port, main, sizes, batch) for port in ports]


def opened(ports: Sequence[Port], shape: Sequence[int] | None, batch: int | None) -> list[Port]:
    """LiteRT resizes even an input that the file fixes, so `shape` and `batch` open its dimensions."""
    changed = []
    for port in ports:
        main, sizes = _main(ports), list(port.shape)
        if shape and port.shape == main.shape:
            sizes = [None] * len(sizes)
        if batch and sizes and port.shape[:1] == main.shape[:1]:
            sizes[0] = None
        changed.append(dataclasses.replace(port, shape=tuple(sizes)))
    return changed


def _main(ports: Sequence[Port]) -> Port:
    """The first input with an open size, or else with an open batch, or else the first."""
    sized = [port for port in ports if None in port.shape[1:]]
    return (sized or [port for port in ports if None in port.shape] or ports)[0]


def _asked(port: Port, wanted: Sequence[int] | None, batch: int | None) -> list[int | None]:
    """The sizes of the main input, which never contradict those that the model fixes."""
    own = _spelt(port.shape)
    sizes = list(port.shape)
    if wanted:
        if len(wanted) not in (len(sizes), len(sizes) - 1):
            raise JobError(f"input '{port.name}' is {own}: `shape` has the wrong number of dimensions")
        if len(wanted) == 3 and len(sizes) == 4:
            width, height, channels = wanted
            first, last = (channels, height, width), (height, width, channels)
            layouts = (last, first) if port.channels_last else (first, last)
            wanted = next((layout for layout in layouts if _fits(layout, port.shape[1:])), wanted)
        sizes[-len(wanted) :] = wanted
    if sizes:
        sizes[0] = batch or sizes[0] or 1
    if not _fits(sizes, port.shape):
        raise JobError(f"input '{port.name}' is fixed at {own}: it cannot be {_spelt(sizes)}")
    return sizes


def _following(port: Port, main: Port, main_sizes: Sequence[int | None], batch: int | None) -> Shape:
    """An open dimension takes the main input's size of the same name, or at the same place if the ranks agree."""
    names = dict(enumerate(port.axes))
    sizes = []
    for axis, size in enumerate(port.shape):
        name = names.get(axis)
        if size is None and name and name in main.axes and port is not main:
            size = main_sizes[main.axes.index(name)]
        elif size is None and len(port.shape) == len(main.shape) and main.shape[axis] is None:
            size = main_sizes[axis]
        elif size is None and axis == 0:
            size = batch or 1
        if size is None:
            raise JobError(
                f"input '{port.name}' is {_spelt(port.shape)}, and `shape` describes '{main.name}': "
                "give them all under `inputs`, as an .npz file"
            )
        sizes.append(size)
    return tuple(sizes)


def _fits(sizes: Sequence[int | None], shape: Sequence[int | None]) -> bool:
    return len(sizes) == len(shape) and all(shape[axis] in (None, size) for axis, size in enumerate(sizes))


def _spelt(shape: Sequence[int | None]) -> str:
    return "x".join("?" if size is None else str(size) for size in shape) or "a scalar"


def examples(
    ports: Sequence[Port], paths: Sequence[str], shape: Sequence[int] | None, batch: int | None
) -> Iterator[tuple[str, Tensors]]:
    """The inputs in `paths` by name, or else one random input. A file with one more axis holds several."""
    if not paths:
        yield "random", _random(ports, shapes(ports, shape, batch))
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
                asked = (shape or batch) and port is _main(ports)
                _check(name, inputs[index], port, _asked(port, shape, batch) if asked else port.shape)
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
            f"the file {name} is not {_spelt(shape)} {dtype} values: it has {os.path.getsize(path)} bytes"
        )
    return np.fromfile(path, dtype).reshape(shape)


def _check(name: str, values: NDArray[Any], port: Port, needed: Sequence[int | None]) -> None:
    if not _fits(values.shape, needed):
        raise JobError(
            f"the file {name} is {_spelt(values.shape)}, and input '{port.name}' is {_spelt(needed)}"
        )
    whole_numbers = np.dtype(port.dtype).kind in "iu" and not port.scale
    if whole_numbers and not np.array_equal(stored([port], [values])[0], values):
        raise JobError(f"the file {name} has values that input '{port.name}', of {port.dtype}, cannot hold")
