"""Rows of numbers that overflow to a temporary file, so that a long case does not fill the memory."""

import tempfile
import weakref
from array import array
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np
from numpy.typing import NDArray

from hilbench.results.folder import writing

_BUFFERED_VALUES = 1 << 16


class Spool:
    def __init__(self, kind: Literal["q", "d"], width: int) -> None:
        self._buffer: array[Any] = array(kind)
        self._width = width
        self._file: IO[bytes] | None = None

    def add(self, row: Iterable[float]) -> None:
        self._buffer.extend(row)
        if len(self._buffer) >= _BUFFERED_VALUES:
            self._flush()

    def columns(self) -> list[NDArray[Any]]:
        if self._file:
            self._flush()
            values: NDArray[Any] = np.asarray(np.memmap(self._file, dtype=self._buffer.typecode, mode="r"))
        else:
            values = np.array(self._buffer, dtype=self._buffer.typecode)
        return list(values.reshape(-1, self._width).T)

    def _flush(self) -> None:
        with writing(Path(tempfile.gettempdir())):
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            self._file.seek(0, 2)
            self._file.write(self._buffer.tobytes())
            self._file.flush()
        del self._buffer[:]
