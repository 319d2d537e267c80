"""What every transport offers: a command's streams, and files both ways."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from hilbench.errors import DeviceError, LinkError

MAX_OUTPUT_BYTES = 256 << 20
USUAL_WAIT_S = 30.0

Chunk = tuple[Literal["stdout", "stderr"], bytes] | tuple[Literal["exit"], int]


class DeviceFullError(DeviceError):
    """The device's storage has no room."""


class NoAnswerError(LinkError):
    """Either the link is silent or the command hangs. Only another command tells which."""

    def __init__(self, who: str, waited_s: float, command: str = "") -> None:
        unanswered = f" to: {command[:200]}" if command else ""
        super().__init__(f"{who}: no answer within {waited_s:g} s{unanswered}")
        self.waited_s = waited_s


@dataclass(frozen=True)
class Completed:
    status: int
    stdout: str
    stderr: str = ""


class Channel(ABC):
    """One running command. A dropped link raises LinkError; it never looks like the command's end."""

    @abstractmethod
    def send(self, data: bytes) -> None: ...

    @abstractmethod
    def receive(self, timeout_s: float) -> Chunk | None:
        """The next piece of output, the exit status after the last one, or None if nothing came in time."""

    @abstractmethod
    def close(self) -> None:
        """Hang up: the command sees the end of its input."""

    def abandon(self) -> None:
        """Before `close`, for a command that may never end by itself. adbd ends it unasked."""
        return


class Transport(ABC):
    address: str
    python: str | None = None  # where the transport knows better than the device's PATH
    local = False
    over_network = False  # turning the device's radios off might cut the link
    longest_wait_s = math.inf  # for any answer, however long a caller would wait

    @abstractmethod
    def open(self, command: str) -> Channel:
        """Start a `sh -c` line, without a terminal."""

    @abstractmethod
    def push(self, local: Path, remote: str) -> None: ...

    @abstractmethod
    def pull(self, remote: str, local: Path) -> None: ...

    def become_root(self, is_root: Callable[[], bool]) -> bool:
        """Restart the device's daemon as root, where the transport has a way to."""
        return False

    def capped(self, timeout_s: float = USUAL_WAIT_S) -> float:
        return min(timeout_s, self.longest_wait_s)

    def run(self, command: str, timeout_s: float = USUAL_WAIT_S) -> Completed:
        """Run a `sh -c` line to its end. `timeout_s` is a deadline for all of it, not for each read."""
        timeout_s = self.capped(timeout_s)
        deadline = time.monotonic() + timeout_s
        streams = {"stdout": bytearray(), "stderr": bytearray()}
        channel = self._open_for_run(f"exec </dev/null; {command}", timeout_s)
        try:
            while (left_s := deadline - time.monotonic()) > 0 and (chunk := channel.receive(left_s)):
                if chunk[0] == "exit":
                    return Completed(chunk[1], *(data.decode(errors="replace") for data in streams.values()))
                streams[chunk[0]] += chunk[1]
                if len(streams[chunk[0]]) > MAX_OUTPUT_BYTES:
                    raise LinkError(f"{self.address}: too much output from: {command[:200]}")
            raise NoAnswerError(self.address, timeout_s, command)
        except BaseException:
            channel.abandon()
            raise
        finally:
            channel.close()

    def _open_for_run(self, command: str, timeout_s: float) -> Channel:
        """For a command that takes no input, and that is given up on after `timeout_s`."""
        return self.open(command)
