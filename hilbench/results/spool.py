"""Rows of numbers that overflow to a temporary file, so that a long case does not fill the memory."""

import struct
import tempfile
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np
from numpy.typing import NDArray

from hilbench.results.folder import writing

_BUFFERED_BYTES = 1 << 19


class Spool:
    def __init__(self, kind: Literal["q", "d"], width: int) -> None:
        self._kind, self._width = kind, width
        self._pack = struct.Struct(f"{width}{kind}").pack
        self._buffer = bytearray()
        self._file: IO[bytes] | None = None

    def add(self, row: Iterable[float]) -> None:
        self._buffer += self._pack(*row)
        if len(self._buffer) >= _BUFFERED_BYTES:
            self._flush()

    def columns(self) -> list[NDArray[Any]]:
        if self._file:
            self._flush()
            values: NDArray[Any] = np.asarray(np.memmap(self._file, dtype=self._kind, mode="r"))
        else:
            values = np.frombuffer(self._buffer.copy(), dtype=self._kind)
        return list(values.reshape(-1, self._width).T)

    def _flush(self) -> None:
        with writing(Path(tempfile.gettempdir())):
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            self._file.seek(0, 2)
            self._file.write(self._buffer)
            self._file.flush()
        self._buffer.clear()
