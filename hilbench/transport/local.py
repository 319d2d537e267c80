"""The machine that hilbench runs on."""

import math
import shutil
import sys
from pathlib import Path

from hilbench.errors import DeviceError
from hilbench.transport.base import Channel, Transport
from hilbench.transport.process import ProcessChannel


class LocalTransport(Transport):
    address = "local"
    python = sys.executable
    local = True

    def __init__(self, cwd: Path | None = None, longest_wait_s: float = math.inf) -> None:
        if sys.platform != "linux":
            raise DeviceError("`-d local` needs Linux: it reads /proc and /sys")
        self._cwd, self.longest_wait_s = cwd, longest_wait_s

    def open(self, command: str) -> Channel:
        return ProcessChannel(["sh", "-c", command], self._cwd)

    def push(self, local: Path, remote: str) -> None:
        _copy(local, Path(remote))

    def pull(self, remote: str, local: Path) -> None:
        _copy(Path(remote), local)


def _copy(source: Path, destination: Path) -> None:
    try:
        shutil.copyfile(source, destination)
    except OSError as error:
        raise DeviceError(f"local: cannot copy {source} to {destination}: {error.strerror}") from error
