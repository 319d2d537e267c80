"""The host's end of guard.sh: requests with deadlines, and the heartbeat."""

import contextlib
import queue
import re
import secrets
import shlex
import threading
from collections.abc import Iterable

from hilbench.device.shell.login import Login
from hilbench.device.steps import Result
from hilbench.errors import DeviceError, LinkError
from hilbench.transport.base import MAX_OUTPUT_BYTES, Channel, Transport

REPLY_TIMEOUT_S = 30.0
BEATS_PER_PATIENCE = 5

_BULK_FROM = 100
_HOST_GONE, _UNDO_REFUSED = 8, 9  # guard.sh's exit statuses


def words(*parts: str) -> str:
    """Quoted words on one line: the guard reads a request a line."""
    return shlex.join(parts).replace("\n", "'\"$newline\"'")


class Guard:
    """Threads do all the reading and writing, so that Ctrl-C cannot cut a request in half."""

    def __init__(self, transport: Transport, login: Login, scratch: str, patience_s: float) -> None:
        self.round_trips = 0
        self.waiting: set[Channel] = set()  # streams before their `go`, which need the heartbeat too
        self._address = transport.address
        self._patience_s = patience_s
        self._takes_bulk = login.is_mksh
        self._mark = f"@{secrets.token_hex(4)}:"
        arguments = [self._mark, login.state_dir, login.lease_dir, scratch]
        self._channel = transport.open(login.as_root(login.script("guard", arguments, patience_s)))
        self._requests: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._replies: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._ended = threading.Event()
        self._status: int | None = None
        self._failure: LinkError | None = None
        for loop in (self._write, self._read):
            threading.Thread(target=loop, daemon=True).start()

    def ask(self, calls: Iterable[str]) -> list[tuple[int, str]]:
        """The status and the text of each result that the calls add."""
        self.check()
        self.round_trips += 1
        # The reply starts with the request's number, since that of an interrupted request may come first.
        number = f"{self.round_trips}:"
        request = ";".join([f"reply={number}", *calls])
        if self._takes_bulk and len(request) > _BULK_FROM:
            request = f"long_request {len(request.encode()) + len(' #end')}\n{request} #end"
        self._requests.put(request)
        while not (reply := self._next_reply()).startswith(number):
            pass
        parts = re.split(rf"{self._mark}(\d+)\n", reply.removeprefix(number))
        return [(int(status), text) for text, status in zip(parts[0::2], parts[1::2], strict=False)]

    def call(self, *parts: str) -> Result:
        """One of the guard's functions."""
        ((status, text),) = self.ask([words("run_step", *parts)])
        return Result(status == 0, text)

    def require(self, *parts: str) -> None:
        result = self.call(*parts)
        if not result.ok:
            raise DeviceError(f"{self._address}: {result.text or parts[0] + ' failed'}")

    def check(self) -> None:
        if self._failure:
            raise self._failure

    def close(self) -> bool:
        """Whether the guard was seen to put everything back."""
        self._requests.put("leave 0")
        self._ended.wait(REPLY_TIMEOUT_S)
        self._ended.set()
        self._channel.close()
        return self._status in (0, _HOST_GONE)

    def _next_reply(self) -> str:
        try:
            reply = self._replies.get(timeout=REPLY_TIMEOUT_S)
        except queue.Empty:
            reply = ""
            self._failure = LinkError(f"{self._address}: no answer within {REPLY_TIMEOUT_S:g} s")
            self._ended.set()
        self.check()
        return reply

    def _write(self) -> None:
        # A failed write is not reported here: the reader sees why the guard has gone.
        with contextlib.suppress(LinkError):
            while not self._ended.is_set():
                try:
                    line = self._requests.get(timeout=self._patience_s / BEATS_PER_PATIENCE)
                except queue.Empty:
                    line = ""
                    for channel in list(self.waiting):
                        with contextlib.suppress(LinkError):
                            channel.send(b"\n")
                self._channel.send(f"{line}\n".encode())

    def _read(self) -> None:
        terminator, buffer, stderr = f"{self._mark}.\n".encode(), b"", b""
        try:
            while not self._ended.is_set():
                chunk = self._channel.receive(1.0)
                if chunk is None:
                    continue
                if chunk[0] == "exit":
                    self._status = chunk[1]
                    raise LinkError(f"{self._address}: {self._why_it_ended(stderr or buffer)}")
                if chunk[0] == "stderr":
                    stderr = (stderr + chunk[1])[-500:]
                    continue
                *replies, buffer = (buffer + chunk[1]).split(terminator)
                for reply in replies:
                    self._replies.put(reply.decode(errors="replace"))
                if len(buffer) > MAX_OUTPUT_BYTES:
                    raise LinkError(f"{self._address}: an answer without end")
        except LinkError as error:
            self._failure = self._failure or error
        self._failure = self._failure or LinkError(f"{self._address}: the connection is closed")
        self._ended.set()
        self._replies.put("")

    def _why_it_ended(self, last_words: bytes) -> str:
        if self._status in (_HOST_GONE, _UNDO_REFUSED):
            return (
                f"the guard heard nothing from this host for {self._patience_s:g} s, or was told to stop. "
                "On a slow link, raise HILBENCH_HEARTBEAT_S"
            )
        return f"the guard ended with status {self._status}. {last_words[-500:].decode(errors='replace')}".strip()
