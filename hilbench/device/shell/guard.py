"""The host's end of guard.sh: requests with deadlines, and the heartbeat."""

import contextlib
import queue
import re
import shlex
import threading
from collections.abc import Iterable, Iterator

from hilbench.device.shell.framing import new_mark
from hilbench.device.shell.login import Login
from hilbench.device.steps import Result
from hilbench.errors import DeviceError, LinkError
from hilbench.transport.base import MAX_OUTPUT_BYTES, Transport

REPLY_TIMEOUT_S = 30.0
BEATS_PER_PATIENCE = 5

_LONG_REQUEST_FROM = 100
_HOST_GONE, _UNDO_REFUSED, _LEASE_LOST = 8, 9, 10  # guard.sh's exit statuses

# The guard reads a node as its own input, and writes one as a child's output.
_END_IF_STUCK_ON_A_NODE = """
processes="$guard $(pgrep -P $guard)"
for pid in $processes; do for descriptor in 0 1; do
  node=$(readlink /proc/$pid/fd/$descriptor)
  case $node in /dev/null) ;; /*) echo "$node"; kill -s KILL $processes; exit ;; esac
done; done
"""


def words(*parts: str) -> str:
    """Quoted words on one line: the guard reads a request a line."""
    return shlex.join(parts).replace("\n", "'\"$newline\"'")


class Guard:
    """Threads do all the reading and writing, so that Ctrl-C cannot cut a request in half."""

    def __init__(self, transport: Transport, login: Login, patience_s: float) -> None:
        self.round_trips = 0
        self._transport = transport
        self._login = login
        self._address = transport.address
        self._patience_s = patience_s
        self._mark = new_mark()
        folders = [login.work_dir, login.state_dir, login.lease_dir, login.lasting_dir, login.scratch]
        script = login.script(
            "guard", [str(login.owner_uid), *folders, login.stop_file], self._mark, patience_s
        )
        self._channel = transport.open(login.as_root(script))
        self._requests: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._replies: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._ended = threading.Event()
        self._own_words: dict[str, int] = {}  # its `pid`, and the status that it `left` with
        self._failure: DeviceError | None = None
        for loop in (self._write, self._read):
            threading.Thread(target=loop, daemon=True).start()

    @property
    def reply_timeout_s(self) -> float:
        return self._transport.capped(REPLY_TIMEOUT_S)

    def ask(self, calls: Iterable[str]) -> list[tuple[int, str]]:
        """The status and the text of each result that the calls add."""
        self.check()
        self.round_trips += 1
        # The reply starts with the request's number, since that of an interrupted request may come first.
        number = f"{self.round_trips}:"
        request = ";".join([f"reply={number}", *calls])
        if self._login.is_mksh and len(request) > _LONG_REQUEST_FROM:
            request = f"long_request {len(request.encode()) + len(' #end')}\n{request} #end"
        self._requests.put(request)
        while not (reply := self._next_reply(request)).startswith(number):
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

    @contextlib.contextmanager
    def patient(self) -> Iterator[None]:
        """For a transfer, behind whose packets the heartbeat waits on a slow link."""
        try:
            self.ask([f"patience={max(self._patience_s, REPLY_TIMEOUT_S):g}"])
            yield
        finally:
            self._requests.put(f"patience={self._patience_s:g}")

    def check(self) -> None:
        if self._failure:
            raise self._failure

    def close(self) -> bool:
        """Whether the guard was seen to put everything back."""
        self._requests.put("leave 0")
        self._ended.wait(self.reply_timeout_s)
        self._ended.set()
        self._channel.close()
        return self._own_words.get("left") in (0, _HOST_GONE, _LEASE_LOST)

    def _next_reply(self, request: str) -> str:
        try:
            reply = self._replies.get(timeout=self.reply_timeout_s)
        except queue.Empty:
            reply = ""
            self._failure = self._why_it_is_silent(request)
            self._ended.set()
        self.check()
        return reply

    def _why_it_is_silent(self, request: str) -> DeviceError:
        """A guard that a node blocks can undo nothing, so it is ended to make way for another."""
        silence = f"no answer within {self.reply_timeout_s:g} s"
        if pid := self._own_words.get("pid"):
            with contextlib.suppress(LinkError):
                look = self._login.as_root(f"guard={pid}; exec 2>/dev/null; {_END_IF_STUCK_ON_A_NODE}")
                if node := self._transport.run(look, 5).stdout.strip():
                    return DeviceError(f"{self._address}: the node {node[:300]} blocks: {silence}")
                silence += f" to: {request.partition(';')[2][:300]}"
        return LinkError(f"{self._address}: {silence}")

    def _write(self) -> None:
        # A failed write is not reported here: the reader sees why the guard has gone.
        with contextlib.suppress(LinkError):
            while not self._ended.is_set():
                try:
                    line = self._requests.get(timeout=self._patience_s / BEATS_PER_PATIENCE)
                except queue.Empty:
                    line = ""
                self._channel.send(f"{line}\n".encode())

    def _read(self) -> None:
        terminator, buffer, stderr = f"{self._mark}.\n".encode(), b"", b""
        try:
            while not self._ended.is_set():
                chunk = self._channel.receive(1.0)
                if chunk is None:
                    continue
                if chunk[0] == "exit":
                    raise LinkError(f"{self._address}: {self._why_it_ended(chunk[1], stderr or buffer)}")
                if chunk[0] == "stderr":
                    stderr = (stderr + chunk[1])[-500:]
                    continue
                *replies, buffer = (buffer + chunk[1]).split(terminator)
                for reply in replies:
                    if own := re.fullmatch(rb"(pid|left) (\d+)", reply):
                        self._own_words[own[1].decode()] = int(own[2])
                    else:
                        self._replies.put(reply.decode(errors="replace"))
                if len(buffer) > MAX_OUTPUT_BYTES:
                    raise LinkError(f"{self._address}: an answer without end")
        except LinkError as error:
            self._failure = self._failure or error
        self._failure = self._failure or LinkError(f"{self._address}: the connection is closed")
        self._ended.set()
        self._replies.put("")

    def _why_it_ended(self, status: int, last_words: bytes) -> str:
        left = self._own_words.get("left")
        if left == _LEASE_LOST:
            return "hilbench's folder was deleted, and another process has taken the lease"
        if left in (_HOST_GONE, _UNDO_REFUSED):
            return (
                f"the guard heard nothing from this host for {self._patience_s:g} s, or was told to stop. "
                "On a slow link, raise HILBENCH_HEARTBEAT_S"
            )
        how = f"ended with status {status}" if status else "was killed"
        return f"the guard {how}. {last_words[-500:].decode(errors='replace')}".strip()
