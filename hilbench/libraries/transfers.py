"""Getting one file: over HTTP with pooch, or from a package index with pip."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import BinaryIO

from hilbench.libraries.artifacts import Wheel

Progress = Callable[[int, int | None], None]  # bytes so far, and in all if that is known

_SILENCE_TIMEOUT_S = 30
_POLL_INTERVAL_S = 0.1


class TransferError(Exception):
    """Its message is the cause alone."""


class NotPublishedHereError(TransferError):
    """The server answers, and has no such file."""


def over_http(url: str, file: BinaryIO, limit_bytes: int, progress: Progress | None = None) -> None:
    import pooch
    import requests

    receiver = _Receiver(file, limit_bytes, progress)
    # With another encoding, a server may have a .tar.gz arrive inflated, and its checksum would not fit.
    downloader = pooch.HTTPDownloader(
        progressbar=receiver,
        chunk_size=1 << 18,
        timeout=_SILENCE_TIMEOUT_S,
        headers={"Accept-Encoding": "identity"},
    )
    try:
        downloader(url, receiver, None)
    except requests.HTTPError as error:
        status = error.response.status_code
        kind = NotPublishedHereError if status == HTTPStatus.NOT_FOUND else TransferError
        raise kind(f"the server answers {status} {error.response.reason}") from error
    except requests.exceptions.ChunkedEncodingError as error:
        raise TransferError(f"the connection was cut after {receiver.received} bytes") from error
    except (requests.RequestException, ValueError) as error:
        raise TransferError(without_password(str(_root_of(error)))) from error


def with_pip(wheel: Wheel, version: str, file: Path, limit_bytes: int, progress: Progress) -> None:
    """pip checks the index's hash. It works in the folder of `file`, which has to be empty."""
    folder = file.parent
    command = [*_pip(), *pip_arguments(wheel, version), "--dest", str(folder), "--no-cache-dir", "--quiet"]
    command += ["--no-input", "--disable-pip-version-check"]
    # pip reports no progress to a program, so its temporary files are kept where they can be watched.
    environment = os.environ | {"TMPDIR": str(folder), "PIP_REQUIRE_VIRTUALENV": "0"}
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=environment,
        text=True,
        errors="replace",
    ) as pip:
        try:
            while (said := _output_once_ended(pip)) is None:
                received = _largest_wheel_bytes(folder)
                _require_within(limit_bytes, received)
                progress(received, None)
        finally:
            pip.kill()
    if pip.returncode or not (downloaded := list(folder.glob("*.whl"))):
        # Its retries would bury the cause, which its last lines leave out.
        if unreached := re.findall(r"WARNING: Retrying.*\[Errno -?\d+\] ([\w ]+)", said):
            said = f"{unreached[-1]}. {re.sub('WARNING: Retrying.*', '', said)}"
        raise TransferError("pip says: " + without_password(" ".join(said.split()))[-600:])
    size_bytes = downloaded[0].replace(file).stat().st_size
    _require_within(limit_bytes, size_bytes)
    progress(size_bytes, size_bytes)


def pip_arguments(wheel: Wheel, version: str) -> list[str]:
    return [
        *("download", "--no-deps", "--only-binary=:all:"),
        *("--platform", wheel.platform, "--python-version", wheel.python),
        f"{wheel.project}=={version}",
    ]


def without_password(text: str) -> str:
    return re.sub(r"://[^/\s]*@", "://", text)


class _Receiver:
    """Both the file that pooch writes to, and the progress bar whose `total` it sets."""

    def __init__(self, file: BinaryIO, limit_bytes: int, progress: Progress | None) -> None:
        self._file, self._limit_bytes, self._progress = file, limit_bytes, progress
        self.received = self.total = 0

    def write(self, chunk: bytes) -> None:
        self.received += len(chunk)
        _require_within(self._limit_bytes, max(self.received, self.total))
        self._file.write(chunk)
        if self._progress:
            self._progress(self.received, self.total or None)

    def update(self, *_: int) -> None:
        """pooch counts whole chunks, so `write` does the counting."""

    flush = reset = close = update


def _require_within(limit_bytes: int, size_bytes: int) -> None:
    if size_bytes > limit_bytes:
        raise TransferError(f"it is larger than the limit of {limit_bytes / 1e6:g} MB")


def _root_of(error: BaseException) -> BaseException:
    """requests wraps "Connection refused" in three errors of its own."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    return error


def _pip() -> list[str]:
    """uv and pipx make environments without pip. Any pip will do, since it is told what to choose."""
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip"]
    if program := shutil.which("pip3") or shutil.which("pip"):
        return [program]
    raise TransferError(
        f"it takes pip, and there is none here or on the PATH. Add it with `{sys.executable} -m ensurepip`, "
        "`pipx inject hilbench pip` or `uv tool install hilbench --with pip`"
    )


def _output_once_ended(process: "subprocess.Popen[str]") -> str | None:
    try:
        return process.communicate(timeout=_POLL_INTERVAL_S)[0]
    except subprocess.TimeoutExpired:
        return None


def _largest_wheel_bytes(folder: Path) -> int:
    try:
        return max((path.stat().st_size for path in folder.rglob("*.whl")), default=0)
    except FileNotFoundError:  # pip is tidying up
        return 0
