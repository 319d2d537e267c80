"""Tensors as the runner reads and writes them.

A file holds the tensors of one inference after another. Each is its size in bytes, its rank and its dimensions, as
little-endian 32-bit numbers, and then its values in the model's own type.
"""

import struct
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def packed(arrays: Iterable[NDArray[Any]]) -> bytes:
    return b"".join(
        struct.pack(f"<{2 + array.ndim}I", array.nbytes, array.ndim, *array.shape) + array.tobytes()
        for array in arrays
    )


def unpacked(content: bytes, dtypes: Sequence[str]) -> list[NDArray[Any]]:
    """Raises ValueError unless `content` is exactly one tensor of each type."""
    arrays, rest = [], memoryview(content)
    for dtype in dtypes:
        size, rank = np.frombuffer(rest, "<u4", 2).tolist()
        shape = np.frombuffer(rest, "<u4", rank, 8).tolist()
        rest = rest[8 + 4 * rank :]
        arrays.append(np.frombuffer(rest[:size], dtype).reshape(shape))
        rest = rest[size:]
    if rest:
        raise ValueError(f"{len(rest)} bytes are left over")
    return arrays
