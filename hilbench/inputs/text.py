"""Text files as editors, shells and Windows save them."""

import json
from collections.abc import Iterator
from pathlib import Path

from hilbench.errors import InputError

MIB = 1 << 20


def read_pieces(path: Path, max_bytes: int) -> Iterator[bytes]:
    """One read would reserve the whole limit, and a pipe does not tell its size."""
    size = 0
    try:
        with path.open("rb") as file:
            while piece := file.read(MIB):
                if (size := size + len(piece)) > max_bytes:
                    raise InputError(
                        f"{path}: larger than the limit of {max_bytes // MIB} MiB for this kind of file"
                    )
                yield piece
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error


def read_bytes(path: Path, max_bytes: int) -> bytes:
    return b"".join(read_pieces(path, max_bytes))


def read_text(path: Path, max_bytes: int = 4 * MIB) -> str:
    return decode(read_bytes(path, max_bytes))


def decode(data: bytes) -> str:
    """Text with `\\n` line ends, from UTF-8, UTF-16, UTF-32 or Windows-1252."""
    import chardet  # a run of a model file reads no text of the user's, and is spared its tables

    utf = json.detect_encoding(data)  # chardet alone mistakes the byte order of a table that is mostly spaces
    found = chardet.detect(
        data,
        max_bytes=len(data) + 1,
        include_encodings=[utf, "cp1252"],
        no_match_encoding=utf,
        empty_input_encoding=utf,
    )
    text = data.decode(found["encoding"] or utf, errors="replace")
    # Old adb on Windows doubles the carriage return; DOS tools end a file with Ctrl-Z.
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text.replace("\ufeff", "").replace("\u00a0", " ").rstrip("\x1a")
