"""A file's digest. A file that has not changed is read only once."""

import functools
import hashlib
from pathlib import Path

from hilbench.errors import InputError


def digest_of(path: Path, algorithm: str = "sha256") -> str:
    try:
        status = path.stat()
        return _digest(
            path, algorithm, version=(status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns)
        )
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error


@functools.cache
def _digest(path: Path, algorithm: str, version: tuple[int, ...]) -> str:
    """Size and time alone do not tell files apart, since archives and images give many the same time."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()
