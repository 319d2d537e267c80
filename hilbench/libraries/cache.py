"""The one folder for what hilbench downloads, unpacks and builds."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from hilbench.errors import InputError


def cache_folder() -> Path:
    if folder := os.environ.get("HILBENCH_CACHE"):
        return Path(folder).expanduser().absolute()
    if folder := os.environ.get("XDG_CACHE_HOME"):  # platformdirs does not read it on every system
        return Path(folder).absolute() / "hilbench"
    return platformdirs.user_cache_path("hilbench", appauthor=False)


@contextlib.contextmanager
def creating(path: Path) -> Iterator[Path]:
    """A draft that becomes `path` once it is whole, since runs on several devices share the cache."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            yield (draft := Path(folder) / path.name)
            draft.replace(path)
    except OSError as error:
        raise InputError(
            f"{path} cannot be written ({error.strerror}): set HILBENCH_CACHE or XDG_CACHE_HOME"
        ) from error


def store_text(path: Path, text: str) -> None:
    with creating(path) as draft:
        draft.write_text(text, encoding="utf-8")


def is_switched_on(variable: str) -> bool:
    return os.environ.get(variable, "").strip().lower() in ("1", "true", "yes", "on")
