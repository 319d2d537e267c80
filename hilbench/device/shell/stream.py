"""A workload or a sampler on a channel of its own, owned by the guard."""

import contextlib
import queue
import threading
from collections.abc import Iterator

from hilbench.device.shell.guard import REPLY_TIMEOUT_S, Guard
from hilbench.errors import DeviceError, LinkError
from hilbench.protocol import Decoder, Event, Exit, Info, Output
from hilbench.transport.base import Channel

MAX_LINE_BYTES = 1 << 20

Inbox = queue.Queue[tuple["ShellStream", list[Event] | DeviceError]]


class ShellStream:
    def __init__(self, channel: Channel, guard: Guard, inbox: Inbox, stop_file: str) -> None:
        self.alive = True
        self._channel = channel
        self._guard = guard
        self._inbox = inbox
        self._stop_file = stop_file
        self._batches = self._decode()
        guard.waiting.add(channel)
        try:
            self.pid = self._announced_pid()
            guard.require("own_group", str(self.pid))
        except BaseException:
            self.hang_up()
            raise

    def go(self) -> None:
        self._guard.waiting.discard(self._channel)
        self._channel.send(b"go\n")
        threading.Thread(target=self._forward, daemon=True).start()

    def finish(self) -> None:
        self._guard.require("replace_file", self._stop_file, "stop")

    def kill(self) -> None:
        if self.alive:
            self.alive = False
            try:
                self._guard.call("end_group", str(self.pid))
            finally:
                self.hang_up()

    def hang_up(self) -> None:
        self.alive = False
        self._guard.waiting.discard(self._channel)
        self._channel.close()

    def peak_memory_mb(self) -> float | None:
        sizes_kb = [
            int(size)
            for size in self._guard.call("peak_memories", str(self.pid)).text.split()
            if size.isdecimal()
        ]
        return max(sizes_kb) / 1024 if sizes_kb else None

    def _announced_pid(self) -> int:
        words = []
        for silent_s, events in enumerate(self._batches):
            for event in events:
                if isinstance(event, Info) and event.key == "pid" and isinstance(event.value, int):
                    return event.value
                words += [event.text] if isinstance(event, Output) else []
            if silent_s > REPLY_TIMEOUT_S:
                raise LinkError("the device did not start a shell in time")
        raise DeviceError(f"the device could not start a shell: {' '.join(words)[-500:]}")

    def _decode(self) -> Iterator[list[Event]]:
        """A batch for each piece of output, and an empty one for each silent second."""
        decoder, unfinished = Decoder(), b""
        while self.alive:
            chunk = self._channel.receive(1.0)
            if chunk and chunk[0] == "exit":
                yield [*([Output(unfinished.decode(errors="replace"))] if unfinished else []), Exit(chunk[1])]
                return
            *lines, unfinished = (unfinished + (chunk[1] if chunk else b"")).split(b"\n")
            if len(unfinished) > MAX_LINE_BYTES:
                lines, unfinished = [*lines, unfinished], b""
            yield [event for line in lines for event in decoder.decode(line.decode(errors="replace"))]

    def _forward(self) -> None:
        try:
            for events in filter(None, self._batches):
                self._post(events)
        except DeviceError as error:
            self._post(error)

    def _post(self, item: list[Event] | DeviceError) -> None:
        # The inbox is bounded, so a program that floods its output is slowed, not buffered.
        while self.alive:
            with contextlib.suppress(queue.Full):
                return self._inbox.put((self, item), timeout=0.5)
        return None
