"""Launches from their start to their end, with their time limit and the battery's."""

import contextlib
import re
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from hilbench.device.site import Launch
from hilbench.device.target import Stream, Target
from hilbench.errors import HilbenchError, LinkError
from hilbench.inputs.text import MIB
from hilbench.measure.monitor import Monitor
from hilbench.measure.settling import Settling
from hilbench.measure.tally import Tally
from hilbench.protocol import Event, Exit, Info, Output, Sample, Tick
from hilbench.scenario.settings import Settings
from hilbench.workloads.base import Transcript

MAX_OUTPUT = 64 * MIB
KILLED = 128 + 9

_WAIT_S = 0.5
_FIRST_MEMORY_LOOK_NS, _LONGEST_MEMORY_GAP_NS = 100_000_000, 10 * 10**9
# By Linux's numbers, whatever the host is.
_SIGNALS = {
    4: "SIGILL",
    6: "SIGABRT",
    7: "SIGBUS",
    8: "SIGFPE",
    9: "SIGKILL, perhaps out of memory",
    11: "SIGSEGV",
    15: "SIGTERM",
}
_SHELL_ON_A_SIGNAL = re.compile(
    r"(Segmentation fault|Memory fault|Abort(ed)?|Killed|Illegal instruction|Bus error)( \(core dumped\))?\s*"
)

Kept = list[tuple[int, str, Sample]]  # the launch's place among those started together, the phase, the sample


class BatteryTooHotError(HilbenchError):
    pass


@dataclass(eq=False)
class Execution:
    """A launch, and what it leaves behind. `stopped` says why hilbench ended it, if it did."""

    launch: Launch
    prepare: Callable[[Stream], None]  # QoS for the process, before it begins
    calls: int | None = 1
    tally: Tally | None = None
    began_ns: int = 0
    ended_ns: int = 0
    heard_ns: int = 0
    status: int | None = None
    stopped: str | None = None
    memory_looks_mb: list[float] = field(default_factory=list)
    info: dict[str, Any] = field(default_factory=dict)
    _lines: deque[str] = field(default_factory=deque)
    _size: int = 0

    @property
    def gives_samples(self) -> bool:
        return self.launch.repeat or self.launch.streams

    @property
    def has_done_enough(self) -> bool:
        """A pipeline's stages count their own items."""
        return self.tally is not None and not self.launch.relay and (self.tally.done or self.status == 0)

    @property
    def peak_memory_mb(self) -> float | None:
        """A single look may have come before the program had loaded anything."""
        return max(self.memory_looks_mb) if len(self.memory_looks_mb) > 1 else None

    @property
    def failure(self) -> str | None:
        if self.stopped or not self.status:
            return self.stopped
        said = (line.strip() for line in reversed(self._lines) if not _SHELL_ON_A_SIGNAL.fullmatch(line))
        last_line = next(filter(None, said), "")
        signal = _SIGNALS.get(self.status - 128)
        cause = f"was killed ({signal})" if signal else f"exited with status {self.status}"
        return f"the program {cause}" + (f": {last_line[:300]}" if last_line else "")

    def transcript(self) -> Transcript:
        output = "".join(f"{line}\n" for line in self._lines)
        return Transcript(output, self.info, KILLED if self.status is None else self.status)

    def note(self, event: Event) -> None:
        match event:
            case Info(key, value):
                self.info[key] = value
            case Exit(status):
                self.status = status
            case Output(text):
                self._lines.append(text)
                self._size += len(text) + 1
                while self._size > MAX_OUTPUT:
                    self._size -= len(self._lines.popleft()) + 1
                    if not self.gives_samples:  # otherwise only the end of the output matters
                        self.stopped = f"the program printed more than {MAX_OUTPUT // MIB} MiB"


@dataclass(frozen=True)
class Executor:
    target: Target
    settings: Settings
    monitor: Monitor
    on_progress: Callable[[Kept], None]

    def execute(self, executions: Sequence[Execution]) -> None:
        """Run them together. The first decides when all have done enough, and a failure ends them all."""
        with contextlib.ExitStack() as stack:
            streams = {}
            for execution in executions:
                stream = self.target.start(execution.launch, execution.calls)
                stack.callback(stream.kill)
                execution.prepare(stream)
                streams[stream] = execution
            began_ns = self.target.now_ns()
            for stream, execution in streams.items():
                execution.began_ns = execution.heard_ns = began_ns
                stream.go()
            self._follow(streams)
        ended_ns = self.target.now_ns()
        for execution in executions:
            execution.ended_ns = ended_ns

    def _follow(self, streams: dict[Stream, Execution]) -> None:
        executions = list(streams.values())
        lead, settling, finishing = executions[0], Settling(), False
        until_settled = self.settings.measure.until == "settled"
        memory_due_ns = lead.began_ns + _FIRST_MEMORY_LOOK_NS
        while _go_on(executions):
            events = self.target.events(_WAIT_S)
            self.on_progress(self._take(events, streams))
            now_ns = max(self.monitor.now_ns, lead.heard_ns) if events else self.target.now_ns()
            if lead.tally and until_settled and settling.has_settled(now_ns, self.monitor.latest):
                lead.tally.stop()
            if not finishing and lead.has_done_enough:
                finishing = True
                for stream in streams:
                    stream.finish()
            self._mind_the_time(now_ns, executions, finishing)
            if now_ns >= memory_due_ns:
                # A high-water mark needs few looks, and each costs the device a little.
                memory_due_ns = now_ns + min(now_ns - lead.began_ns, _LONGEST_MEMORY_GAP_NS)
                _look_at_memory(streams)
            self._mind_the_battery()

    def _take(self, events: Sequence[tuple[Stream, Event]], streams: dict[Stream, Execution]) -> Kept:
        kept: Kept = []
        places = {stream: place for place, stream in enumerate(streams)}
        tallies = [e.tally for e in streams.values() if e.tally and e.gives_samples and not e.launch.relay]
        for source, event in events:
            execution = streams.get(source)
            if source is self.monitor.stream:
                if isinstance(event, Tick):
                    self.monitor.add(event)
                elif isinstance(event, Info) and event.key == "timer":
                    self.monitor.sampler = event.value
                elif isinstance(event, Exit):
                    raise LinkError(f"{self.target.address}: the sampler ended with status {event.status}")
            elif execution is None or execution.status is not None:
                continue
            elif not isinstance(event, Sample):
                execution.note(event)
            else:
                execution.heard_ns = (event.start_ns or 0) + event.duration_ns
                # Streams that run together count only while all of them are under way.
                together = len(tallies) > 1
                if together and tallies[0].done:
                    continue
                all_warm = not together or all(tally.warm for tally in tallies)
                if execution.tally and (phase := execution.tally.add(event, all_warm)):
                    kept.append((places[source], phase, event))
        return kept

    def _mind_the_time(self, now_ns: int, executions: Sequence[Execution], finishing: bool) -> None:
        measure = self.settings.measure
        for execution in executions:
            allowed_s = measure.timeout + (0 if execution.gives_samples else measure.duration or 0)
            if execution is not executions[0] and not execution.gives_samples and not finishing:
                execution.heard_ns = now_ns  # it says nothing until the end
            if execution.status is None and now_ns - execution.heard_ns > allowed_s * 1e9:
                execution.stopped = (
                    f"the program gave no result within `measure.timeout` ({measure.timeout:g} s)"
                )

    def _mind_the_battery(self) -> None:
        self.monitor.keep_up()
        limit_c, battery_c = self.settings.conditions.abort_battery, self.monitor.hottest("battery")
        if limit_c is not None and battery_c is not None and battery_c >= limit_c:
            raise BatteryTooHotError(f"The battery reached {battery_c:.1f} C; the limit is {limit_c:g} C.")


def _go_on(executions: Sequence[Execution]) -> bool:
    has_failed = any(execution.stopped or execution.status for execution in executions)
    return not has_failed and any(execution.status is None for execution in executions)


def _look_at_memory(streams: dict[Stream, Execution]) -> None:
    """A runner reports its own."""
    for stream, execution in streams.items():
        is_watched = not execution.launch.streams and execution.status is None
        if is_watched and (peak_mb := stream.peak_memory_mb()):
            execution.memory_looks_mb.append(peak_mb)
