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


def shapes(ports: Sequence[Port], shape: Sequence[int] | None, batch: int | None) -> list[Shape]:
    """`shape` and `batch` fill what the model leaves open. They never contradict what it fixes."""
    adjustable = [port for port in ports if None in port.shape[1:]] or ports[:1]
    return [_shape(port, shape if port in adjustable else None, batch) for port in ports]


def opened(ports: Sequence[Port], shape: Sequence[int] | None, batch: int | None) -> list[Port]:
    """LiteRT resizes even an input that the file fixes, so `shape` and `batch` open its dimensions."""
    changed = []
    for index, port in enumerate(ports):
        sizes = [None] * len(port.shape) if index == 0 and shape else list(port.shape)
        if batch and sizes:
            sizes[0] = None
        changed.append(dataclasses.replace(port, shape=tuple(sizes)))
    return changed


def _shape(port: Port, wanted: Sequence[int] | None, batch: int | None) -> Shape:
    own = _spelt(port.shape)
    sizes = list(port.shape)
    if wanted:
        if len(wanted) not in (len(sizes), len(sizes) - 1):
            raise JobError(f"input '{port.name}' is {own}: `shape` has the wrong number of dimensions")
        if len(wanted) == 3 and len(sizes) == 4:
            width, height, channels = wanted
            layouts = [(channels, height, width), (height, width, channels)][
                :: -1 if port.channels_last else 1
            ]
            wanted = next((layout for layout in layouts if _fits(layout, port.shape[1:])), wanted)
        sizes[-len(wanted) :] = wanted
    if sizes:
        sizes[0] = batch or sizes[0] or 1
    if None in sizes:
        raise JobError(f"input '{port.name}' is {own}: give its size with `shape`")
    if not _fits(sizes, port.shape):
        raise JobError(f"input '{port.name}' is fixed at {own}: it cannot be {_spelt(sizes)}")
    return tuple(size or 1 for size in sizes)


def _fits(sizes: Sequence[int | None], shape: Sequence[int | None]) -> bool:
    return len(sizes) == len(shape) and all(shape[axis] in (None, size) for axis, size in enumerate(sizes))


def _spelt(shape: Sequence[int | None]) -> str:
    return "x".join(str(size or "?") for size in shape)


def examples(
    ports: Sequence[Port], paths: Sequence[str], shape: Sequence[int] | None, batch: int | None
) -> Iterator[tuple[str, Tensors]]:
    """The inputs in `paths` by name, or else one random input. A file with one more axis holds several."""
    if not paths:
        yield "random", _random(ports, shapes(ports, shape, batch))
    for path in input_files(paths):
        name = os.path.basename(path)
        if name.lower().endswith((".npy", ".npz")):
            arrays = _in_order(name, load_arrays(path), ports)
        else:
            arrays = [_raw(path, ports, shapes(ports, shape, batch)[0])]
        if arrays[0].ndim == len(ports[0].shape) + 1:
            found = [(f"{name}[{row}]", [array[row] for array in arrays]) for row in range(len(arrays[0]))]
        else:
            found = [(name, arrays)]
        for label, inputs in found:
            _check(name, inputs, ports, shapes(ports, shape, batch) if shape or batch else None)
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


def load_arrays(path: str) -> dict[str, NDArray[Any]]:
    try:
        loaded = np.load(path)
        return {"arr_0": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except Exception as error:  # numpy, zipfile and zlib each have their own
        raise JobError(
            f"the file {os.path.basename(path)} is not a numpy file of numbers: {error}"
        ) from error


def boundary_examples(ports: Sequence[Port], usual: Tensors) -> Iterator[tuple[str, Tensors]]:
    """Variations of `usual` in its floating-point inputs. Token ids and masks stay as they are."""
    floats = [index for index, port in enumerate(ports) if np.dtype(port.dtype).kind == "f"]
    for name, scale in BOUNDARY_SCALES.items() if floats else ():
        varied = list(usual)
        for index in floats:
            size = np.abs(usual[index].astype(np.float32))
            varied[index] = np.array(size / (size.max() or 1.0) * scale, np.float32)
            if name == "nan":
                varied[index].flat[0] = np.nan
        yield name, varied


def stored(ports: Sequence[Port], inputs: Sequence[NDArray[Any]]) -> Tensors:
    """Real values as the ports hold them."""
    arrays = []
    for index, port in enumerate(ports):
        values = inputs[index]
        if port.scale and values.dtype.kind == "f":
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


def _check(name: str, inputs: Tensors, ports: Sequence[Port], asked: Sequence[Shape] | None) -> None:
    for index, port in enumerate(ports):
        given, needed = inputs[index].shape, asked[index] if asked else port.shape
        if not _fits(given, needed):
            raise JobError(f"the file {name} is {_spelt(given)}, and input '{port.name}' is {_spelt(needed)}")
