"""A workload or a sampler on a channel of its own, owned by the guard."""

import contextlib
import queue
import threading

from hilbench.device.shell.framing import Demultiplexer
from hilbench.device.shell.guard import Guard
from hilbench.errors import DeviceError, LinkError
from hilbench.protocol import Event, Exit, Info, Output
from hilbench.transport.base import Channel

SILENCE_S = 0.5

Inbox = queue.Queue[tuple["ShellStream", list[Event] | DeviceError]]


def hand_to_guard(channel: Channel, guard: Guard, framing: Demultiplexer) -> int:
    """The host's end of `await_go`. Returns the id of the script's process group."""
    try:
        pid = _announced_pid(channel, framing, guard.reply_timeout_s)
        guard.require("own_group", str(pid))
        channel.send(b"owned\n")
    except BaseException:
        channel.close()
        raise
    return pid


def _announced_pid(channel: Channel, framing: Demultiplexer, timeout_s: float) -> int:
    said = []
    while (events := _next_events(channel, framing, timeout_s)) is not None:
        for event in events:
            match event:
                case Info("pid", int(pid)):
                    return pid
                case Output(text):
                    said.append(text)
                case Exit():
                    raise DeviceError(f"the device could not start a shell: {' '.join(said)[-500:]}")
    raise LinkError("the device did not start a shell in time")


def _next_events(channel: Channel, framing: Demultiplexer, timeout_s: float) -> list[Event] | None:
    if (chunk := channel.receive(timeout_s)) is None:
        return None
    return framing.end(chunk[1]) if chunk[0] == "exit" else framing.feed(chunk[1])


class ShellStream:
    def __init__(
        self, channel: Channel, guard: Guard, framing: Demultiplexer, inbox: Inbox, keeps_output: bool
    ) -> None:
        """With `keeps_output`, the script sends its program's output only when asked, and at the end."""
        self.pid = hand_to_guard(channel, guard, framing)
        self.alive = True
        self._channel = channel
        self._guard = guard
        self._framing = framing
        self._inbox = inbox
        self._keeps_output = keeps_output

    def go(self) -> None:
        self._channel.send(b"go\n")
        threading.Thread(target=self._forward, daemon=True).start()

    def finish(self) -> None:
        self._guard.require("create_stop_file")

    def kill(self) -> None:
        if self.alive:
            self.alive = False
            try:
                self._guard.call("end_group", str(self.pid))
            finally:
                self.hang_up()

    def hang_up(self) -> None:
        self.alive = False
        self._channel.close()

    def peak_memory_mb(self) -> float | None:
        sizes = self._guard.call("peak_memories", str(self.pid)).text.split()
        sizes_kb = [int(size) for size in sizes if size.isdecimal()]
        return max(sizes_kb) / 1024 if sizes_kb else None

    def _forward(self) -> None:
        try:
            while self.alive and not self._framing.has_exited:
                events = _next_events(self._channel, self._framing, SILENCE_S)
                if events:
                    self._post(events)
                elif events is None and self._keeps_output:
                    # It may have hung, and a killed launcher cannot send the last words.
                    with contextlib.suppress(LinkError):  # the next read tells why
                        self._channel.send(b"show\n")
        except DeviceError as error:
            self._post(error)

    def _post(self, item: list[Event] | DeviceError) -> None:
        # The inbox is bounded, so a flood waits on the device and not in this host's memory.
        while self.alive:
            with contextlib.suppress(queue.Full):
                return self._inbox.put((self, item), timeout=0.5)
        return None
