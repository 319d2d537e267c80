"""A channel over a host process, for the transports that are a program: sh, ssh and hdc."""

import contextlib
import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Literal

from hilbench.errors import DeviceError, LinkError
from hilbench.transport.base import Channel, Chunk


class ProcessChannel(Channel):
    def __init__(self, argv: Sequence[str], cwd: Path | None = None) -> None:
        try:
            # Its own session keeps the terminal's Ctrl-C from it: the device is put back through it.
            self.process = subprocess.Popen(
                argv,
                cwd=cwd,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                bufsize=0,
                start_new_session=True,
            )
        except OSError as error:
            raise DeviceError(f"cannot start {argv[0]}: {error.strerror}") from error
        self._chunks: queue.Queue[Chunk | None] = queue.Queue(maxsize=256)
        self._open_streams = 2
        self._closed = False
        for name, pipe in (("stdout", self.process.stdout), ("stderr", self.process.stderr)):
            threading.Thread(target=self._pump, args=(name, pipe), daemon=True).start()

    def _pump(self, name: Literal["stdout", "stderr"], pipe: IO[bytes]) -> None:
        with pipe:
            while not self._closed and (data := os.read(pipe.fileno(), 1 << 16)):
                self._put((name, data))
        self._put(None)

    def _put(self, chunk: Chunk | None) -> None:
        while not self._closed:
            with contextlib.suppress(queue.Full):
                return self._chunks.put(chunk, timeout=0.5)
        return None

    def send(self, data: bytes) -> None:
        assert self.process.stdin
        try:
            while data:
                data = data[self.process.stdin.write(data) :]
        except (OSError, ValueError) as error:
            raise LinkError("the device's shell has gone") from error

    def receive(self, timeout_s: float) -> Chunk | None:
        try:
            while self._open_streams:
                if chunk := self._chunks.get(timeout=timeout_s):
                    return chunk
                self._open_streams -= 1
            status = self.process.wait(timeout_s)
        except (queue.Empty, subprocess.TimeoutExpired):
            return None
        return "exit", status if status >= 0 else 128 - status

    def abandon(self) -> None:
        with contextlib.suppress(OSError):  # it has just ended, or is root's
            if sys.platform == "win32":
                self.process.kill()
            elif self.process.returncode is None:  # else another process may have its number by now
                os.killpg(self.process.pid, signal.SIGKILL)

    def close(self) -> None:
        assert self.process.stdin
        self._closed = True
        self.process.stdin.close()
        threading.Thread(target=self._reap, daemon=True).start()

    def _reap(self) -> None:
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.process.terminate()
            self.process.wait()
