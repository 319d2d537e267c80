"""Artifacts in the cache."""

from collections.abc import Callable
from pathlib import Path

from hilbench.errors import InputError
from hilbench.libraries.artifacts import Artifact

Progress = Callable[[int, int | None], None]  # bytes so far, and in all if that is known


class DownloadError(InputError):
    """It gives the address, and the way to supply the file by hand."""


def is_cached(artifact: Artifact) -> bool:
    return False


def address(artifact: Artifact) -> str:
    return str(artifact.source)


def download(artifact: Artifact, progress: Progress) -> None:
    raise DownloadError(f"{artifact.name} is not in the cache: name its files as `library`")


def files(artifact: Artifact) -> list[Path]:
    """Its `members`, unpacked."""
    raise DownloadError(f"{artifact.name} is not in the cache: name its files as `library`")


def archive_sha256(artifact: Artifact) -> str:
    raise DownloadError(f"{artifact.name} is not in the cache: name its files as `library`")
