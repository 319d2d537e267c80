"""The host's end of keeper.sh. One `su` serves a whole run, since Magisk starts a Java VM for each."""

import queue
import re
import threading

from hilbench.device.shell.framing import Demultiplexer, Role
from hilbench.device.shell.guard import Guard, words
from hilbench.device.shell.stream import hand_to_guard
from hilbench.errors import LinkError
from hilbench.transport.base import Channel, Chunk

_ENDING_TIMEOUT_S = 2.0


class _KeptCommand(Channel):
    def __init__(self, shell: Channel) -> None:
        self.chunks: queue.SimpleQueue[Chunk | LinkError] = queue.SimpleQueue()
        self.is_open = True
        self._shell = shell

    def send(self, data: bytes) -> None:
        self._shell.send(data)

    def receive(self, timeout_s: float) -> Chunk | None:
        try:
            chunk = self.chunks.get(timeout=timeout_s)
        except queue.Empty:
            return None
        if isinstance(chunk, LinkError):
            raise chunk
        return chunk

    def close(self) -> None:
        """The shell stays, so the command sees no end of its input: the guard must end it."""
        self.is_open = False


class Keeper:
    def __init__(self, channel: Channel, guard: Guard, mark: str) -> None:
        hand_to_guard(channel, guard, Demultiplexer(mark, Role.RUNNER))
        channel.send(b"go\n")
        self._channel = channel
        self._exit = re.compile(rf"{mark}exit (\d+)".encode())
        self._command = _KeptCommand(channel)
        self._is_open = True
        self._is_idle = threading.Event()
        self._is_idle.set()
        threading.Thread(target=self._read, daemon=True).start()

    def is_free(self) -> bool:
        """A command that has just been killed gets a moment to end."""
        return self._is_idle.wait(0 if self._command.is_open else _ENDING_TIMEOUT_S) and self._is_open

    def open(self, line: str) -> Channel:
        self._is_idle.clear()
        self._command = _KeptCommand(self._channel)
        self._channel.send(f"{words('run', line)}\n".encode())
        return self._command

    def close(self) -> None:
        self._is_open = False
        self._channel.close()

    def _read(self) -> None:
        unfinished = b""
        try:
            while self._is_open:
                if (chunk := self._channel.receive(1.0)) is None:
                    continue
                if chunk[0] == "exit":
                    raise LinkError("the sampler ended, with the shell that kept it")
                lines, newline, unfinished = (unfinished + chunk[1]).rpartition(b"\n")
                self._deliver(lines + newline)
        except LinkError as error:
            self._is_open = False
            self._command.chunks.put(error)

    def _deliver(self, lines: bytes) -> None:
        ending = self._exit.search(lines)
        if self._command.is_open:
            self._command.chunks.put(("stdout", lines[: ending.start()] if ending else lines))
        if ending:
            self._command.chunks.put(("exit", int(ending[1])))
            self._is_idle.set()
