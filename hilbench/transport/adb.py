"""adb through adbutils, with the deadlines and the errors that it lacks."""

import contextlib
import math
import os
import re
import select
import socket
import struct
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import adbutils

from hilbench.errors import DeviceError, HilbenchError, InputError, LinkError
from hilbench.transport.base import USUAL_WAIT_S, Channel, Chunk, NoAnswerError, Transport
from hilbench.transport.states import ADVICE

RESTART_TIMEOUT_S = 20.0

_HEADER = struct.Struct("<BI")
_STDIN, _STDOUT, _STDERR, _EXIT = range(4)
_DISCARD_ON_CLOSE = struct.pack("ii", 1, 0)
_MAX_FRAME = 4000  # the oldest adbd with this protocol reads no more at once


class _Socket(socket.socket):
    def send(self, data: Any, flags: int = 0, /) -> int:
        """All of it: adbutils ignores a short write."""
        self.sendall(data, flags)
        return len(data)


class _Connection(adbutils.AdbConnection):  # type: ignore[misc]
    def __init__(self, server: "AdbServer", timeout_s: float) -> None:
        self._may_start_server, self._timeout_s = server.is_default, timeout_s
        super().__init__(server.host, server.port)

    def _safe_connect(self) -> socket.socket:
        # adbutils would start a server on this host even when another one was asked for.
        plain = super()._safe_connect() if self._may_start_server else self._create_socket()
        connection = _Socket(fileno=plain.detach())
        connection.settimeout(self._timeout_s)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection

    def __exit__(self, error_type: object, *_: object) -> None:
        if error_type:  # or the rest of a push that was given up on would still fill a slow link
            with contextlib.suppress(OSError):
                self.conn.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _DISCARD_ON_CLOSE)
        self.close()

    def close(self) -> None:
        """Without the 10 ms sleep."""
        self.conn.close()


class _AdbClient(adbutils.AdbClient):  # type: ignore[misc]
    def __init__(self, server: "AdbServer", timeout_s: float) -> None:
        super().__init__(server.host, server.port)
        self._server, self._timeout_s = server, timeout_s

    def make_connection(self, timeout: float | None = None) -> _Connection:
        return _Connection(self._server, self._timeout_s)


@dataclass(frozen=True)
class AdbServer:
    host: str
    port: int
    is_default: bool = False

    @classmethod
    def default(cls) -> "AdbServer":
        """The server that the `adb` command would use."""
        env = os.environ
        spec = re.fullmatch(r"tcp:(?:(.+):)?(\d+)", env.get("ADB_SERVER_SOCKET", ""))
        host = (
            (spec and spec[1]) or env.get("ANDROID_ADB_SERVER_ADDRESS") or env.get("ANDROID_ADB_SERVER_HOST")
        )
        port = spec[2] if spec else env.get("ANDROID_ADB_SERVER_PORT") or "5037"
        if not port.isdecimal() or int(port) > 65535:
            raise InputError(f"the environment names '{port}' as the adb server's port")
        return cls(host or "127.0.0.1", int(port), is_default=host in (None, "localhost", "127.0.0.1"))

    def states(self, timeout_s: float = USUAL_WAIT_S) -> dict[str, str]:
        """The state of each attached device, by serial."""
        who = f"the adb server at {self.host}:{self.port}"
        with _errors(who, timeout_s), _Connection(self, timeout_s) as connection:
            connection.send_command("host:devices")
            connection.check_okay()
            rows = [line.split("\t", 1) for line in connection.read_string_block().splitlines()]
        return {row[0]: re.split(r" \(|;", row[1])[0] for row in rows if len(row) == 2}


@contextlib.contextmanager
def _errors(who: str, timeout_s: float) -> Iterator[None]:
    """`timeout_s` is the socket's."""
    try:
        yield
    except (adbutils.AdbTimeout, TimeoutError) as error:
        if "connect" in str(error):  # that has a timeout of adbutils' own
            raise LinkError(f"{who}: {error}") from error
        raise NoAnswerError(who, timeout_s) from error
    except (adbutils.AdbError, OSError, EOFError, ValueError) as error:
        if isinstance(error, FileNotFoundError) or "No adb exe" in str(error):
            raise DeviceError("adb is not installed: install Android's platform-tools") from error
        raise LinkError(f"{who}: {str(error).strip() or 'the connection dropped'}") from error


class AdbChannel(Channel):
    def __init__(self, connection: socket.socket, address: str, send_timeout_s: float) -> None:
        connection.settimeout(send_timeout_s)
        self._socket = connection
        self._address, self._send_timeout_s = address, send_timeout_s
        self._buffer = bytearray()
        self._acknowledge()  # the server's OKAY

    def send(self, data: bytes) -> None:
        parts = (data[start : start + _MAX_FRAME] for start in range(0, len(data), _MAX_FRAME))
        with _errors(self._address, self._send_timeout_s):
            self._socket.sendall(b"".join(_HEADER.pack(_STDIN, len(part)) + part for part in parts))

    def receive(self, timeout_s: float) -> Chunk | None:
        deadline = time.monotonic() + timeout_s
        with _errors(self._address, timeout_s):
            while not (chunk := self._next_frame()):
                if not select.select([self._socket], [], [], max(deadline - time.monotonic(), 0))[0]:
                    return None
                if not (data := self._socket.recv(1 << 16)):
                    raise EOFError
                self._buffer += data
                self._acknowledge()
        return chunk

    def _acknowledge(self) -> None:
        """The server holds back its next write until then, and Linux would wait 40 ms."""
        if hasattr(socket, "TCP_QUICKACK"):
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

    def _next_frame(self) -> Chunk | None:
        if len(self._buffer) < _HEADER.size:
            return None
        kind, length = _HEADER.unpack_from(self._buffer)
        end = _HEADER.size + length
        if len(self._buffer) < end:
            return None
        data = bytes(self._buffer[_HEADER.size : end])
        del self._buffer[:end]
        if kind == _EXIT:
            return "exit", int.from_bytes(data[:1])
        return ("stdout", data) if kind == _STDOUT else ("stderr", data)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()


class AdbTransport(Transport):
    def __init__(
        self, serial: str, server: AdbServer, address: str | None = None, longest_wait_s: float = math.inf
    ) -> None:
        self.address = address or serial
        self.over_network = ":" in serial or "._adb" in serial
        self.longest_wait_s = longest_wait_s
        self._serial, self._server = serial, server
        self._device = _AdbClient(server, self.capped()).device(serial)
        states = server.states(self.capped())
        if serial not in states:
            attached = ", ".join(states) or "none"
            raise LinkError(
                f"no adb device is called '{serial}'. Attached: {attached}. See `hilbench devices`"
            )
        if states[serial] != "device":
            raise LinkError(f"{self.address} is {states[serial]}. {ADVICE.get(states[serial], '')}")
        with _errors(self.address, self.capped()):
            if "shell_v2" not in self._device.get_features().split(","):
                raise DeviceError(f"{self.address}: its adbd gives no exit codes; hilbench needs Android 8")

    def _service(self, request: str, timeout_s: float) -> _Connection:
        connection = _Connection(self._server, timeout_s)
        try:
            for each in (f"host:transport:{self._serial}", request):
                connection.send_command(each)
                connection.check_okay()
        except BaseException:
            connection.close()
            raise
        return connection

    def open(self, command: str) -> Channel:
        return self._shell(command, self.capped())

    def _open_for_run(self, command: str, timeout_s: float) -> Channel:
        return self._shell(command, timeout_s)

    def _shell(self, command: str, timeout_s: float) -> Channel:
        """Starting it takes an answer from the device."""
        if len(command.encode()) > 65_000:
            raise InputError(f"adb takes commands of up to 65,000 bytes: {command[-100:]}")
        with _errors(self.address, timeout_s):
            connection = self._service(f"shell,v2,raw:{command}", timeout_s)
            return AdbChannel(connection.conn, self.address, self.capped())

    def push(self, local: Path, remote: str) -> None:
        with _errors(f"{self.address}: pushing {local.name}", self.capped()):
            try:
                self._device.sync.push(local, remote)
            except adbutils.AdbError as error:
                if str(error) == "FAIL":  # the device's answer, whose reason adbutils does not read
                    raise DeviceError(f"{self.address}: it refused to write {remote}") from error
                raise

    def pull(self, remote: str, local: Path) -> None:
        with _errors(f"{self.address}: pulling {remote}", self.capped()):
            self._device.sync.pull_file(remote, local)

    def become_root(self, is_root: Callable[[], bool]) -> bool:
        try:
            with _errors(self.address, self.capped()), self._service("root:", self.capped()) as connection:
                if "restarting" not in connection.read_until_close():
                    return False
        except LinkError:  # an adbd without that service just closes the stream
            return False
        deadline = time.monotonic() + RESTART_TIMEOUT_S
        while time.monotonic() < deadline:
            time.sleep(0.25)
            with contextlib.suppress(HilbenchError):
                if is_root():
                    return True
        return False
