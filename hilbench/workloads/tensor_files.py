"""Tensors on their way to and from a device."""

import io
import itertools
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hilbench.device.site import Site
from hilbench.workloads.base import PassError, Tensors


def place(site: Site, contents: Mapping[str, bytes]) -> str:
    """A device folder with these files."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in contents.items():
            Path(folder, name).write_bytes(content)
        return site.place([Path(folder, name) for name in contents])


def fetch(site: Site, path: str) -> bytes:
    content = site.fetch(path)
    if content is None:
        raise PassError(f"the program did not write {path}")
    return content


def npy(array: NDArray[Any]) -> bytes:
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


def npz(arrays: Tensors) -> bytes:
    content = io.BytesIO()
    np.savez(content, *arrays)
    return content.getvalue()


def loaded(content: bytes) -> dict[str, NDArray[Any]]:
    """The arrays in an .npy or .npz file that came from a device."""
    try:
        found = np.load(io.BytesIO(content), allow_pickle=False)
        return {"": found} if isinstance(found, np.ndarray) else dict(found)
    except Exception as error:  # numpy, zipfile and zlib each have their own
        raise PassError(f"the outputs are not a numpy file: {error}") from error


def by_example(content: bytes) -> list[Tensors]:
    """From the runner's file, whose keys are `EXAMPLE_TENSOR`, in order."""
    groups = itertools.groupby(loaded(content).items(), key=lambda item: item[0].partition("_")[0])
    return [[array for _, array in group] for _, group in groups]
