"""HarmonyOS through the `hdc` client.

The client always exits 0, merges stderr into stdout and forwards no input. So a command prints its own
status after a mark, and reads from a pipe that further `hdc shell` calls write to through /proc: a retail phone
forbids FIFOs.
"""

import math
import re
import secrets
import shlex
import shutil
import subprocess
from pathlib import Path

from hilbench.errors import DeviceError, LinkError
from hilbench.transport.base import USUAL_WAIT_S, Channel, Chunk, Completed, NoAnswerError, Transport
from hilbench.transport.process import ProcessChannel

TMP = "/data/local/tmp"

_MARK = b"@hilbench-status"
_PID_MARK = "@hilbench-pid"
_STATUS = re.compile(_MARK + rb" (\d+)\s*$")
_TRANSFER_TIMEOUT_S = 3600
_PIECE = 600  # bytes a call: quoting can make five of each, and hdc cuts commands near 4 kB


def hdc_states() -> dict[str, str]:
    """The state of each attached device, by key. Empty where hdc is not installed."""
    if not shutil.which("hdc"):
        return {}
    rows = [line.split() for line in _hdc(["list", "targets"], 15).splitlines()]
    return {row[0]: row[1].lower() if row[1:] else "device" for row in rows if row and row[0][0] != "["}


def _hdc(arguments: list[str], timeout_s: float) -> str:
    try:
        done = subprocess.run(
            ["hdc", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=timeout_s,
            start_new_session=True,
        )
    except FileNotFoundError as error:
        raise DeviceError("hdc is not installed: it comes with the HarmonyOS SDK's toolchains") from error
    except subprocess.TimeoutExpired as error:
        raise NoAnswerError("hdc", timeout_s) from error
    return done.stdout.decode(errors="replace").replace("\r\n", "\n")


def _marked(command: str) -> str:
    """The streams are merged on the device, or an error's text could arrive after the mark."""
    return f'sh -c {shlex.quote(command)} 2>&1; echo "{_MARK.decode()} $?"'


class _HdcChannel(Channel):
    def __init__(self, transport: "HdcTransport", command: str) -> None:
        self._transport = transport
        script = f"{TMP}/hilbench-{secrets.token_hex(6)}.sh"
        transport.append(f"{command}\n".encode(), script)
        # The outer shell holds the pipe. It is opened for writing too, so that it does not end with each sender.
        holder = f'echo "{_PID_MARK} $$"; sh -c "$(cat {script}; rm {script})" <>/proc/$$/fd/0; exit $?'
        self._process = ProcessChannel(["hdc", "-t", transport.key, "shell", f": | {_marked(holder)}"])
        self._held = b""
        self._last_words = b""
        self._has_ended = False
        self._pipe = f"/proc/{self._holder_pid()}/fd/0"

    def _holder_pid(self) -> int:
        while not (found := re.search(rf"{_PID_MARK} (\d+)\r?\n".encode(), self._held)):
            chunk = self._process.receive(self._transport.capped())
            if chunk is None or chunk[0] == "exit":
                self.close()
                raise self._transport.dropped(self._held.decode(errors="replace"))
            self._held += chunk[1]
        self._held = self._held[found.end() :].replace(b"\r\n", b"\n")
        return int(found[1])

    def send(self, data: bytes) -> None:
        if self._has_ended:  # another process may have its number by now
            raise LinkError(f"{self._transport.address}: the command has ended")
        self._transport.append(data, self._pipe, only_if=f"[ -p {self._pipe} ]")

    def receive(self, timeout_s: float) -> Chunk | None:
        while not (ready := self._whole_lines()):
            if (chunk := self._process.receive(timeout_s)) is None:
                return None
            if chunk[0] == "exit":
                self._has_ended = True
                if status := _STATUS.search(self._held):
                    return "exit", int(status[1])
                raise self._transport.dropped(self._last_words.decode(errors="replace"))
            self._last_words = (self._last_words + chunk[1])[-200:]
            self._held = (self._held + chunk[1]).replace(b"\r\n", b"\n")
        return "stdout", ready

    def _whole_lines(self) -> bytes:
        """The mark may arrive in pieces, so an unfinished line waits."""
        end = self._held.find(_MARK) if _MARK in self._held else self._held.rfind(b"\n") + 1
        ready, self._held = self._held[:end], self._held[end:]
        return ready

    def close(self) -> None:
        self._has_ended = True
        self._process.process.terminate()
        self._process.close()


class HdcTransport(Transport):
    def __init__(self, key: str, longest_wait_s: float = math.inf) -> None:
        self.key, self.longest_wait_s = key, longest_wait_s
        self.address = f"hdc:{key}"
        self.over_network = ":" in key

    def dropped(self, output: str) -> LinkError:
        failure = re.search(r"\[(Fail|E\d+)\].*", output)
        return LinkError(f"{self.address}: {failure[0].strip() if failure else 'the connection dropped'}")

    def open(self, command: str) -> Channel:
        return _HdcChannel(self, command)

    def run(self, command: str, timeout_s: float = USUAL_WAIT_S) -> Completed:
        if len(_marked(command).encode()) > 3800:
            return super().run(command, timeout_s)
        return self._run_short(command, timeout_s)

    def _run_short(self, command: str, timeout_s: float) -> Completed:
        output = _hdc(["-t", self.key, "shell", _marked(command)], self.capped(timeout_s)).encode()
        if not (status := _STATUS.search(output)):
            raise self.dropped(output.decode())
        return Completed(int(status[1]), output[: status.start()].decode())

    def checked(self, command: str) -> None:
        done = self._run_short(command, USUAL_WAIT_S)
        if done.status:
            raise LinkError(f"{self.address}: {done.stdout.strip() or 'the command has ended'}")

    def append(self, data: bytes, path: str, only_if: str = "true") -> None:
        for start in range(0, len(data), _PIECE):
            # Octal escapes keep quotes from multiplying, and line ends out of hdc's command.
            piece = data[start : start + _PIECE]
            escaped = re.sub(rb"[^\w /.=$;(){}<>|&,:]", lambda match: b"\\%03o" % match[0][0], piece).decode()
            self.checked(f"{only_if} && printf '{escaped}' >>{path}")

    def push(self, local: Path, remote: str) -> None:
        self._transfer("send", str(local.absolute()), remote)

    def pull(self, remote: str, local: Path) -> None:
        self._transfer("recv", remote, str(local.absolute()))

    def _transfer(self, verb: str, source: str, destination: str) -> None:
        output = _hdc(["-t", self.key, "file", verb, source, destination], _TRANSFER_TIMEOUT_S)
        if "FileTransfer finish" not in output:
            raise self.dropped(output)
