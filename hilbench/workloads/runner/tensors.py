"""Inputs for a model: the user's, seeded random ones, and those at the edges of the number range."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .engine import Job, JobError, Port

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Tensors = list[NDArray[Any]]

# fp16 ends at 65504, and its normal numbers at 6e-5.
BOUNDARY_SCALES = {"negative": -1.0, "huge": 1e5, "tiny": 1e-6}


def shapes(ports: Sequence[Port], job: Job) -> list[tuple[int, ...]]:
    """`shape` and `batch` fill what the model leaves open. They never contradict what it fixes."""
    adjustable = [port for port in ports if None in port.shape[1:]] or ports[:1]
    return [_shape(port, job.shape if port in adjustable else None, job.batch) for port in ports]


def _shape(port: Port, wanted: list[int] | None, batch: int | None) -> tuple[int, ...]:
    own = "x".join(str(size or "?") for size in port.shape)
    sizes = list(port.shape)
    if wanted:
        if len(wanted) not in (len(sizes), len(sizes) - 1):
            raise JobError(f"input '{port.name}' is {own}: `shape` has the wrong number of dimensions")
        if len(wanted) == 3 and len(sizes) == 4 and not _fits(wanted, port.shape[1:]):
            wanted = [wanted[2], wanted[1], wanted[0]]  # width x height x channels, for an NCHW model
        sizes[-len(wanted) :] = wanted
    if sizes:
        sizes[0] = batch or sizes[0] or 1
    if None in sizes:
        raise JobError(f"input '{port.name}' is {own}: give its size with `shape`")
    if not _fits(sizes, port.shape):
        raise JobError(f"input '{port.name}' is fixed at {own}: it cannot be {'x'.join(map(str, sizes))}")
    return tuple(size or 1 for size in sizes)


def _fits(sizes: Sequence[int | None], shape: Sequence[int | None]) -> bool:
    return len(sizes) == len(shape) and all(shape[axis] in (None, size) for axis, size in enumerate(sizes))


def examples(ports: Sequence[Port], job: Job) -> Iterator[tuple[str, Tensors]]:
    """The user's inputs by name, or else one random input."""
    if not job.inputs:
        yield "random", _random(ports, job)
    for path in job.inputs:
        name, arrays = os.path.basename(path), _load(path, ports, job)
        if arrays[0].ndim != len(ports[0].shape) + 1:
            yield name, _checked(name, arrays, ports)
            continue
        for index in range(len(arrays[0])):
            yield f"{name}[{index}]", _checked(name, [array[index] for array in arrays], ports)


def boundary_examples(ports: Sequence[Port], usual: Tensors) -> Iterator[tuple[str, Tensors]]:
    """Variations of `usual` in its floating-point inputs. Token ids and masks stay as they are."""
    floats = [index for index, port in enumerate(ports) if np.dtype(port.dtype).kind == "f"]
    if not floats:
        return
    for name, scale in {**BOUNDARY_SCALES, "nan": 1.0}.items():
        varied = list(usual)
        for index in floats:
            size = np.abs(usual[index].astype(np.float32))
            varied[index] = np.array(size / (size.max() or 1.0) * scale, np.float32)
            if name == "nan":
                varied[index].flat[0] = np.nan
        yield name, varied


def stored(port: Port, values: NDArray[Any]) -> NDArray[Any]:
    """Real values as the port holds them."""
    dtype = np.dtype(port.dtype)
    if port.scale and values.dtype.kind == "f":
        limits = np.iinfo(dtype)
        values = np.clip(
            np.rint(np.nan_to_num(values) / port.scale) + port.zero_point, limits.min, limits.max
        )
    with np.errstate(over="ignore", invalid="ignore"):
        return np.asarray(values, dtype, order="C")


def _random(ports: Sequence[Port], job: Job) -> Tensors:
    # Unlike numpy's newer generators, RandomState promises the same numbers in every release.
    random = np.random.RandomState(0)
    arrays: Tensors = []
    for index, shape in enumerate(shapes(ports, job)):
        port = ports[index]
        if np.dtype(port.dtype).kind == "f" or port.scale:
            arrays.append(np.asarray(random.random_sample(shape), np.float32))
        elif np.dtype(port.dtype).kind in "iu" and np.dtype(port.dtype).itemsize == 1:
            arrays.append(random.randint(0, 128, shape).astype(port.dtype))
        else:
            arrays.append(np.ones(shape, port.dtype))  # valid as a token id, a mask and an index
    return arrays


def _load(path: str, ports: Sequence[Port], job: Job) -> Tensors:
    name = os.path.basename(path)
    if name.lower().endswith(".npz"):
        with np.load(path) as archive:
            names = [port.name for port in ports]
            if set(names) <= set(archive.files):
                return [archive[key] for key in names]
            if archive.files == [f"arr_{index}" for index in range(len(ports))] or len(archive) == 1 == len(
                ports
            ):
                return list(archive.values())
            raise JobError(f"{name} holds {', '.join(archive.files)}; the model takes {', '.join(names)}")
    if len(ports) > 1:
        raise JobError(f"{name} is one tensor, and the model takes {len(ports)}: put them in an .npz file")
    if name.lower().endswith(".npy"):
        return [np.load(path)]
    shape, values = shapes(ports, job)[0], np.fromfile(path, ports[0].dtype)
    if values.size != np.prod(shape):
        raise JobError(f"{name} has {values.size} {values.dtype} values; the model takes {np.prod(shape)}")
    return [values.reshape(shape)]


def _checked(name: str, arrays: Tensors, ports: Sequence[Port]) -> Tensors:
    for index, port in enumerate(ports):
        if not _fits(arrays[index].shape, port.shape):
            raise JobError(f"{name} has the shape {arrays[index].shape}; '{port.name}' takes {port.shape}")
    return arrays
