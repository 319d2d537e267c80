"""What comes from a launcher or a sampler, told apart: its own messages, records, and a program's output.

A script's messages begin with a random mark, which no program's output holds. Each is one write, and may land in
the middle of another producer's line.

    MARKpid PID       it leads this process group
    MARKline TEXT     a line of output
    MARKpart TEXT     the beginning of one
    MARKoutput        all that follows is output
    MARKexit STATUS   the program has ended
"""

import secrets
from enum import StrEnum

from hilbench.protocol import HELLO, Decoder, Event, Exit, Info, Output, Sample, Tick

MAX_LINE_BYTES = 1 << 20
KILLED = 128 + 9


def new_mark() -> str:
    return f"@{secrets.token_hex(4)}:"


class Role(StrEnum):
    """What a launched program is. launcher.sh goes by these words too."""

    REPEATED = "repeated"  # the shell times each start of it
    TIMER = "timer"  # the native timer of another program
    RUNNER = "runner"  # it prints its own samples
    PLAIN = "plain"  # it runs once. A runner's untimed pass is one: after `hello` it may give `info`.


class Demultiplexer:
    def __init__(self, mark: str, role: Role) -> None:
        self.has_exited = False
        self._mark = mark.encode()
        self._end_of_call = f"{mark[:-1]}."
        self._role = role
        self._decoder = Decoder()
        self._output_has_records = role == Role.RUNNER
        self._all_is_output = False
        self._unread = b""
        self._record = b""  # the beginning of a line that a message interrupted
        self._output = b""

    def feed(self, data: bytes) -> list[Event]:
        *lines, self._unread = (self._unread + data).split(b"\n")
        if len(self._unread) > MAX_LINE_BYTES:  # its end may be the beginning of a message
            lines.append(self._unread[:-64])
            self._unread = self._unread[-64:]
        return [event for line in lines if not self.has_exited for event in self._line(line)]

    def end(self, status: int) -> list[Event]:
        """The channel has closed. Without a word from the script that is a failure: `su` gives 0 for a kill."""
        return self.feed(self._mark + b"exit %d\n" % (status or KILLED))

    def _line(self, line: bytes) -> list[Event]:
        text, mark, message = line.partition(self._mark)
        if self._all_is_output:
            self._output += text
            return self._message(message) if mark else self._end_output()
        self._record += text
        return self._message(message) if mark else self._end_record()

    def _message(self, message: bytes) -> list[Event]:
        match message.partition(b" ")[::2]:
            case b"pid", pid if pid.isdigit():
                return [Info("pid", int(pid))]
            case b"line", text:
                self._output += text
                return self._end_output()
            case b"part", text:
                self._output += text
            case b"output", _:
                self._all_is_output = True
            case b"exit", status if status.isdigit():
                self.has_exited = True
                last_record = self._end_record() if self._record else []
                return [*last_record, *(self._end_output() if self._output else []), Exit(int(status))]
        return []

    def _end_record(self) -> list[Event]:
        line, self._record = self._record.decode(errors="replace"), b""
        return self._decode(line)

    def _end_output(self) -> list[Event]:
        line, self._output = self._output.decode(errors="replace"), b""
        if line.endswith(self._end_of_call):  # it ends a call's last line, if the program did not
            return [Output(text)] if (text := line.removesuffix(self._end_of_call)) else []
        self._output_has_records |= self._role == Role.PLAIN and line.startswith(HELLO)
        return self._decode(line) if self._output_has_records else [Output(line)]

    def _decode(self, line: str) -> list[Event]:
        events = self._decoder.decode(line)
        may_give = (Output, Info) if self._role == Role.PLAIN else (Output, Info, Sample, Tick)
        return events if all(isinstance(event, may_give) for event in events) else [Output(line)]
