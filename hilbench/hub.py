"""Files on Hugging Face, named as `hf://OWNER/REPO[@REVISION]/PATH` wherever a model is given.

The cache holds each as a plain file under `OWNER/REPO/COMMIT/`, beside the files that belong to it. The library's
own cache will not do: it is made of links, which a runtime may refuse to follow to a model's weights.
"""

import functools
import hashlib
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Annotated
from urllib.parse import quote, unquote

from pydantic import BeforeValidator

from hilbench.errors import InputError
from hilbench.formats import weight_files
from hilbench.inputs.schema import HostPath
from hilbench.libraries.cache import cache_folder, is_switched_on, store_text

FORM = "hf://OWNER/REPO/PATH"

_START = re.compile(r"hf:/+|(?P<web>https:/+huggingface\.co/)", re.IGNORECASE)  # a `Path` drops one slash
_REPOSITORY = r"(?P<repository>\w[\w.-]*/\w[\w.-]*)"
_ADDRESS = re.compile(rf"{_REPOSITORY}(?:@(?P<revision>refs/pr/\d+|[^/]+))?/(?P<path>.+)")
_WEB_ADDRESS = re.compile(rf"{_REPOSITORY}/(?:blob|resolve)/(?P<revision>[^/]+)/(?P<path>[^?#]+).*")
_COMMIT = re.compile(r"[0-9a-f]{40}")
_BESIDE_ONNX = ("config.json", "genai_config.json", "tokenizer.json")


@dataclass(frozen=True)
class HubFile:
    repository: str
    revision: str
    path: str

    def __str__(self) -> str:
        revision = f"@{quote(self.revision, safe='')}" * (self.revision != "main")
        return f"hf://{self.repository}{revision}/{self.path}"

    @property
    def location(self) -> Path:
        """In the cache, once the revision is a commit."""
        return _folder() / self.repository / self.revision / self.path

    @property
    def receipt(self) -> Path:
        """Holds the commit that this name last stood for. It is written once every companion is there."""
        return _folder() / ".receipts" / hashlib.sha256(str(self).encode()).hexdigest()


class _RefusedError(InputError):
    """The hub has answered, and does not give the file."""


def hub_file(name: str | Path) -> HubFile | None:
    """None for anything that is not meant as one. The address of a file's web page will do too."""
    text = name.as_posix() if isinstance(name, Path) else name.strip()
    if not (start := _START.match(text)):
        return None
    if not (match := (_WEB_ADDRESS if start["web"] else _ADDRESS).fullmatch(text, start.end())):
        raise InputError(f"{text} names no file on Hugging Face. The form is {FORM}")
    path = unquote(match["path"]) if start["web"] else match["path"]
    if {"", ".", ".."} & set(re.split(r"[/\\]", path)):
        raise InputError(f"{text}: '{path}' is not the path of a file in a repository")
    return HubFile(match["repository"], unquote(match["revision"] or "main"), path)


def on_this_machine(name: str | Path) -> Path:
    """A file on Hugging Face is downloaded, unless the cache has it. Any other name is a path."""
    file = hub_file(name)
    return _obtained(file, _folder()) if file else Path(name)


def source_of(path: Path) -> str | None:
    """The address of a downloaded file, with its commit."""
    parts = path.relative_to(_folder()).parts if path.is_relative_to(_folder()) else ()
    return str(HubFile("/".join(parts[:2]), parts[2], "/".join(parts[3:]))) if parts[3:] else None


def _path_if_on_the_hub(value: object) -> object:
    try:
        return on_this_machine(value) if isinstance(value, str) and hub_file(value) else value
    except InputError as error:
        raise ValueError(str(error)) from error  # so that the message gets the scenario's line


ModelPath = Annotated[HostPath, BeforeValidator(_path_if_on_the_hub)]


def _folder() -> Path:
    return cache_folder() / "huggingface"


@functools.cache
def _obtained(file: HubFile, _cache: Path) -> Path:
    """Asked once in a process for each `_cache`, so that all the cases of a run have the same commit."""
    cached = _cached(file)
    if cached and (cached == file or is_switched_on("HILBENCH_OFFLINE")):
        return cached.location
    if is_switched_on("HILBENCH_OFFLINE"):
        raise InputError(f"{file} is not in the cache, and HILBENCH_OFFLINE forbids a download")
    try:
        pinned = replace(file, revision=_commit_of(file))
    except InputError as error:
        if isinstance(error, _RefusedError) or not cached:
            raise
        logging.getLogger(__name__).warning("warning: %s. The cache's %s is used.", error, cached)
        return cached.location
    if not _cached(pinned):
        _download_with_companions(pinned)
    for name in {pinned, file}:
        store_text(name.receipt, pinned.revision)
    return pinned.location


def _cached(file: HubFile) -> HubFile | None:
    commit = file.receipt.read_text(errors="replace") if file.receipt.is_file() else ""
    pinned = replace(file, revision=commit)
    return pinned if _COMMIT.fullmatch(commit) and pinned.location.is_file() else None


def _download_with_companions(file: HubFile) -> None:
    _download(file)
    for path, is_needed in _companions(file):
        companion = replace(file, path=path.as_posix())
        try:
            _commit_of(companion)
        except _RefusedError as error:
            if is_needed:
                raise InputError(f"{file.path} keeps weights in another file. {error}") from error
        else:
            _download(companion)


def _companions(file: HubFile) -> Iterator[tuple[PurePosixPath, bool]]:
    """Each with whether the model needs it. ncnn runs without its weights."""
    folder, suffix = PurePosixPath(file.path).parent, file.location.suffix.lower()
    for weights in weight_files(file.location):
        yield folder / weights.relative_to(file.location.parent).as_posix(), suffix != ".param"
    if suffix == ".onnx":
        folders = [folder, *[folder.parent] * (folder.name == "onnx")]
        yield from ((each / name, False) for each in folders for name in _BESIDE_ONNX)


def _commit_of(file: HubFile) -> str:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    try:
        url = hf_hub_url(file.repository, file.path, revision=file.revision)
        commit = get_hf_file_metadata(url).commit_hash
    except Exception as error:  # its errors, and those of its HTTP client, have no base in common
        raise _explained(file, error) from error
    if not (commit and _COMMIT.fullmatch(commit)):
        raise InputError(f"{file}: the server named no commit, so it is not Hugging Face. Check HF_ENDPOINT")
    return commit


def _download(file: HubFile) -> None:
    from huggingface_hub import hf_hub_download

    folder = replace(file, path="").location
    try:
        hf_hub_download(file.repository, file.path, revision=file.revision, local_dir=folder)
    except Exception as error:
        raise _explained(file, error) from error


def _explained(file: HubFile, error: Exception) -> InputError:
    from huggingface_hub import errors

    status = error.response.status_code if isinstance(error, errors.HfHubHTTPError) else None
    if isinstance(error, errors.GatedRepoError):
        cause = f"{file.repository} is gated. Accept its terms on its page, and set HF_TOKEN"
    elif isinstance(error, errors.RevisionNotFoundError):
        cause = f"{file.repository} has no revision '{file.revision}'"
    elif isinstance(error, errors.RepositoryNotFoundError) or status in (401, 403):
        cause = f"there is no repository {file.repository}, or it is private and HF_TOKEN does not open it"
    elif status == 404:
        cause = f"{file.repository} has no file {file.path}"
    else:
        detail = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        return InputError(f"{file} could not be downloaded: {detail}")
    return _RefusedError(f"{file}: {cause}")
