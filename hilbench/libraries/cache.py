"""The one folder for what hilbench downloads, unpacks and builds."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from hilbench.errors import InputError


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "hilbench"


@contextlib.contextmanager
def creating(path: Path) -> Iterator[Path]:
    """A draft that becomes `path` once it is whole, since runs on several devices share the cache."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            yield (draft := Path(folder) / path.name)
            draft.replace(path)
    except OSError as error:
        raise InputError(f"{path} cannot be written ({error.strerror}): set XDG_CACHE_HOME") from error
