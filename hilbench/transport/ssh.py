"""Linux boards through the system's OpenSSH, with the user's own configuration and host keys."""

import math
import shlex
import subprocess
from pathlib import Path
from typing import IO
from urllib.parse import unquote, urlsplit

from hilbench.errors import DeviceError, InputError, LinkError
from hilbench.transport.base import Channel, Chunk, Transport
from hilbench.transport.process import ProcessChannel

# Nobody is there to answer a prompt, and a dead link must end the client.
_OPTIONS = ("BatchMode=yes", "ConnectTimeout=10", "ServerAliveInterval=5", "ServerAliveCountMax=3")
_CLIENT_ERROR = 255
# Without a terminal, sshd leaves a command running when its client has gone. The shell that stays also turns a
# crash into a status, where ssh would give that of a dropped link.
_ENDING_WITH_THE_CLIENT = """exec 9<&0
(exec >/dev/null 2>&1; read -r line <&9; kill -s KILL -- -$$ || kill -KILL -$$) &
watcher=$!
( {command}
) 9<&-
status=$?; exec 2>/dev/null; kill -s KILL $watcher; exit $status"""


class _SshChannel(ProcessChannel):
    def __init__(self, argv: list[str], address: str) -> None:
        super().__init__(argv)
        self._address = address
        self._last_words = b""

    def receive(self, timeout_s: float) -> Chunk | None:
        chunk = super().receive(timeout_s)
        if chunk and chunk[0] == "stderr":
            self._last_words = (self._last_words + chunk[1])[-2000:]
        if chunk and chunk[0] == "exit" and (chunk[1] == _CLIENT_ERROR or self.process.returncode < 0):
            raise _link_error(self._address, self._last_words)
        return chunk


def _link_error(address: str, stderr: bytes) -> LinkError:
    # Only a client that shares a master's connection fails without a word.
    silent = "the connection dropped. If the board runs dropbear, turn ControlMaster off for it"
    return LinkError(f"{address}: {stderr.decode(errors='replace').strip() or silent}")


class SshTransport(Transport):
    over_network = True

    def __init__(self, address: str, longest_wait_s: float = math.inf) -> None:
        self.address, self.longest_wait_s = address, longest_wait_s
        try:
            url = urlsplit(address)
            port = url.port
        except ValueError as error:
            raise InputError(f"'{address}' is not ssh://USER@HOST[:PORT]: {error}") from error
        if not url.hostname or url.path.strip("/") or url.password:
            raise InputError("an ssh address is ssh://USER@HOST[:PORT], with no password or path")
        # Host aliases in ssh's configuration are case-sensitive, and `hostname` is lower-cased.
        start = url.netloc.lower().rindex(url.hostname.lower())
        self._client = [
            *("ssh", "-T", *(f"-o{option}" for option in _OPTIONS)),
            *(("-p", str(port)) if port else ()),
            *(("-l", unquote(url.username)) if url.username else ()),
            *("--", url.netloc[start : start + len(url.hostname)]),
        ]

    def _argv(self, command: str) -> list[str]:
        # The login shell need not be a POSIX one.
        return [*self._client, f"exec sh -c {shlex.quote(command)}"]

    def open(self, command: str) -> Channel:
        return _SshChannel(self._argv(command), self.address)

    def _open_for_run(self, command: str, timeout_s: float) -> Channel:
        return self.open(_ENDING_WITH_THE_CLIENT.format(command=command))

    def push(self, local: Path, remote: str) -> None:
        with local.open("rb") as file:
            self._transfer(f"cat >{shlex.quote(remote)}", file, subprocess.DEVNULL)

    def pull(self, remote: str, local: Path) -> None:
        with local.open("wb") as file:
            self._transfer(f"cat {shlex.quote(remote)}", subprocess.DEVNULL, file)

    def _transfer(self, command: str, stdin: IO[bytes] | int, stdout: IO[bytes] | int) -> None:
        """Through `cat`, since small boards have neither scp nor sftp."""
        done = subprocess.run(self._argv(command), stdin=stdin, stdout=stdout, stderr=subprocess.PIPE)
        if done.returncode == _CLIENT_ERROR:
            raise _link_error(self.address, done.stderr)
        if done.returncode:
            raise DeviceError(f"{self.address}: {done.stderr.decode(errors='replace').strip()}")
