"""A FlatBuffer's fields by their numbers, for where the format's own package may be absent: on a device or the host."""

from __future__ import annotations

import mmap
import struct
from typing import Any


class FlatTable:
    """A field that the file leaves out is zero or empty. Types are `struct`'s letters."""

    def __init__(self, content: mmap.mmap, start: int) -> None:
        self._content, self._start = content, start

    @classmethod
    def root_of(cls, content: mmap.mmap) -> FlatTable:
        return cls(content, struct.unpack_from("<I", content)[0])

    def _read(self, letter: str, at: int) -> Any:
        return struct.unpack_from(f"<{letter}", self._content, at)[0]

    def _field(self, field: int) -> int:
        """Where it is, or 0."""
        vtable = self._start - self._read("i", self._start)
        entry = 4 + 2 * field
        offset = self._read("H", vtable + entry) if entry < self._read("H", vtable) else 0
        return offset and self._start + offset

    def _vector(self, field: int) -> tuple[int, int]:
        """Where its items begin, and how many they are."""
        at = self._field(field)
        if not at:
            return 0, 0
        at += self._read("I", at)
        return at + 4, self._read("I", at)

    def number(self, field: int, letter: str) -> Any:
        at = self._field(field)
        return self._read(letter, at) if at else struct.unpack_from(f"<{letter}", bytes(8))[0]

    def numbers(self, field: int, letter: str) -> tuple[int, ...]:
        at, count = self._vector(field)
        return struct.unpack_from(f"<{count}{letter}", self._content, at)

    def text(self, field: int) -> str:
        return bytes(self.numbers(field, "B")).decode()

    def table(self, field: int) -> FlatTable:
        at = self._field(field)
        return FlatTable(self._content, at + self._read("I", at))

    def tables(self, field: int) -> list[FlatTable]:
        at, _ = self._vector(field)
        offsets = enumerate(self.numbers(field, "I"))
        return [FlatTable(self._content, at + 4 * index + offset) for index, offset in offsets]
