"""Artifacts in the cache.

An archive counts as cached once its `.sha256` file stands beside it, which is written last. The folder has the
layout of a mirror, so a web server can offer it to other hosts as it is.
"""

import contextlib
import functools
import io
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from hilbench.errors import InputError
from hilbench.inputs.digests import digest_of
from hilbench.libraries import licences, transfers
from hilbench.libraries.archives import Archive, DamagedArchiveError
from hilbench.libraries.artifacts import Artifact, Maven, Wheel
from hilbench.libraries.cache import cache_folder, creating, is_switched_on, store_text
from hilbench.libraries.transfers import Progress, TransferError

MAX_DOWNLOAD_BYTES = 10**9
_MAX_CHECKSUM_BYTES = 10_000


class DownloadError(InputError):
    """It gives the address, and the way to supply the file by hand."""


def is_cached(artifact: Artifact) -> bool:
    return _stored_sha256(artifact) is not None


def address(artifact: Artifact) -> str:
    """Where it comes from, to be shown to the user. For a wheel that is a command."""
    if isinstance(artifact.source, Wheel):
        return " ".join(["pip", *transfers.pip_arguments(artifact.source, artifact.version)])
    return transfers.without_password(_url(artifact))


def obtain(
    artifacts: Iterable[Artifact],
    confirm: Callable[[str], bool],
    progress: Callable[[Artifact, int, int | None], None],
) -> list[str]:
    """Download what the cache lacks, and return a sentence for each download that could not be verified.

    `confirm` is asked once for each licence, before any download. One failure does not hold up the other
    downloads; the DownloadError at the end tells of all.
    """
    lacking = list({each.path: each for each in artifacts if not is_cached(each)}.values())
    for licence in dict.fromkeys(each.licence for each in lacking):
        if licence and not licences.is_accepted(licence) and not is_switched_on("HILBENCH_OFFLINE"):
            names = " and ".join(str(each) for each in lacking if each.licence == licence)
            if confirm(f"To download {names} is to accept the {licence.name} ({licence.terms}). Accept it?"):
                licences.accept(licence)
    warnings, failures = [], []
    for artifact in lacking:
        try:
            if not download(artifact, functools.partial(progress, artifact)):
                digest = archive_sha256(artifact)
                warnings.append(
                    f"{artifact} has no pin or checksum to verify it by. Its SHA-256 is {digest}."
                )
        except DownloadError as error:
            failures.append(str(error))
    if failures:
        raise DownloadError("\n".join(failures + warnings))
    return warnings


def download(artifact: Artifact, progress: Progress) -> bool:
    """Returns whether there was a pin or a publisher's checksum to verify it by."""
    if obstacle := _obstacle(artifact):
        raise _error(artifact, f"is not in the cache, and {obstacle}")
    try:
        with _storing(artifact) as draft:
            if isinstance(artifact.source, Wheel):
                listed_bytes = round(artifact.size_mb * 1e6) if artifact.size_mb else None
                transfers.with_pip(
                    artifact.source,
                    artifact.version,
                    draft,
                    MAX_DOWNLOAD_BYTES,
                    lambda received, total: progress(received, total or listed_bytes),
                )
                return True
            with draft.open("wb") as file:
                transfers.over_http(_url(artifact), file, MAX_DOWNLOAD_BYTES, progress)
            return artifact.sha256 is not None or _verify_by_checksum(artifact, draft)
    except (TransferError, InputError) as error:
        raise _error(artifact, f"could not be downloaded: {error}") from error


def supply(artifact: Artifact, file: Path) -> None:
    """Put a file at hand into the cache, if it fits the pin and has the members."""
    try:
        with _storing(artifact) as draft:
            shutil.copyfile(file, draft)
            Archive(draft, digest_of(draft)).matching(artifact.members)
    except (TransferError, InputError) as error:
        raise InputError(f"{file} is not {artifact}: {error}") from error


def files(artifact: Artifact) -> list[Path]:
    """Its `members`, unpacked."""
    archive = Archive(_location(artifact), archive_sha256(artifact))
    try:
        return archive.unpacked(archive.matching(artifact.members))
    except DamagedArchiveError as error:
        _receipt(artifact).unlink(missing_ok=True)
        raise _error(
            artifact, f"was damaged in the cache, and the next run downloads it again: {error}"
        ) from error
    except InputError as error:
        raise DownloadError(f"{artifact} cannot be used: {error}") from error


def archive_sha256(artifact: Artifact) -> str:
    if digest := _stored_sha256(artifact):
        return digest
    raise _error(artifact, ", and ".join(filter(None, ["is not in the cache", _obstacle(artifact)])))


def _location(artifact: Artifact) -> Path:
    return cache_folder() / "downloads" / artifact.path


def _receipt(artifact: Artifact) -> Path:
    return Path(f"{_location(artifact)}.sha256")


def _stored_sha256(artifact: Artifact) -> str | None:
    try:
        digest = _receipt(artifact).read_text(errors="replace").strip()
    except OSError:
        return None
    is_sound = re.fullmatch(artifact.sha256 or "[0-9a-f]{64}", digest) and _location(artifact).is_file()
    return digest if is_sound else None


@contextlib.contextmanager
def _storing(artifact: Artifact) -> Iterator[Path]:
    """A draft that enters the cache only if it fits the pin and can be read to its end."""
    with creating(_location(artifact)) as draft:
        yield draft
        digest = digest_of(draft)
        if artifact.sha256 not in (None, digest):
            raise TransferError(f"its SHA-256 is {digest}, and the pinned one is {artifact.sha256}")
        Archive(draft, digest).contents()
    store_text(_receipt(artifact), digest + "\n")


def _verify_by_checksum(artifact: Artifact, file: Path) -> bool:
    """Returns whether there is one. Maven repositories have them, and a mirror may for any file."""
    if not isinstance(artifact.source, Maven) and not _mirror():
        return False
    for algorithm in ("sha256", "sha1"):
        checksum = io.BytesIO()
        try:
            transfers.over_http(f"{_url(artifact)}.{algorithm}", checksum, _MAX_CHECKSUM_BYTES)
        except transfers.NotPublishedHereError:
            continue
        except TransferError as error:
            raise TransferError(f"its .{algorithm} file cannot be had: {error}") from error
        digest = digest_of(file, algorithm)
        if digest.encode() not in checksum.getvalue().lower():  # some also have the file's name
            raise TransferError(f"its digest is {digest}, and the .{algorithm} file beside it has another")
        return True
    return False


def _mirror() -> str:
    return os.environ.get("HILBENCH_MIRROR", "").strip().rstrip("/")


def _url(artifact: Artifact) -> str:
    assert not isinstance(artifact.source, Wheel)
    return f"{_mirror()}/{artifact.path}" if _mirror() else artifact.source.url(artifact.version)


def _obstacle(artifact: Artifact) -> str | None:
    if is_switched_on("HILBENCH_OFFLINE"):
        return "HILBENCH_OFFLINE forbids a download"
    if (licence := artifact.licence) and not licences.is_accepted(licence):
        return (
            f"a download needs your consent to the {licence.name} ({licence.terms}): pass --accept-licenses"
        )
    return None


def _error(artifact: Artifact, what_happened: str) -> DownloadError:
    source = (
        f"with `{address(artifact)}`" if isinstance(artifact.source, Wheel) else f"from {address(artifact)}"
    )
    by_hand = f"To supply it by hand, get it {source} and run `hilbench fetch --from FILE`"
    return DownloadError(f"{artifact} {what_happened}. {by_hand}")
