"""One launch from its start to its end, with its time limit and the battery's."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from hilbench.device.site import Launch
from hilbench.device.target import Stream, Target
from hilbench.errors import HilbenchError
from hilbench.inputs.text import MIB
from hilbench.measure.monitor import Monitor
from hilbench.measure.tally import Tally
from hilbench.protocol import Exit, Info, Output, Sample, Tick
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


class BatteryTooHotError(HilbenchError):
    pass


@dataclass
class Execution:
    """What a launch left behind. `stopped` says why hilbench ended it, if it did."""

    began_ns: int
    ended_ns: int = 0
    status: int | None = None
    stopped: str | None = None
    peak_memory_mb: float | None = None
    info: dict[str, Any] = field(default_factory=dict)
    lines: deque[str] = field(default_factory=deque)
    size: int = 0

    def transcript(self) -> Transcript:
        output = "".join(f"{line}\n" for line in self.lines)
        return Transcript(output, self.info, KILLED if self.status is None else self.status)

    @property
    def failure(self) -> str | None:
        if self.stopped or not self.status:
            return self.stopped
        last_line = next((line.strip() for line in reversed(self.lines) if line.strip()), "")
        cause = (
            f"was killed ({_SIGNALS[self.status - 128]})"
            if self.status - 128 in _SIGNALS
            else f"exited with status {self.status}"
        )
        return f"the program {cause}" + (f": {last_line[:300]}" if last_line else "")


@dataclass(frozen=True)
class Executor:
    target: Target
    settings: Settings
    monitor: Monitor
    prepare: Callable[[Stream], None]  # QoS for the process, before it begins
    on_progress: Callable[[], None]

    def execute(
        self,
        launch: Launch,
        calls: int | None = 1,
        tally: Tally | None = None,
        keep: Callable[[list[tuple[str, Sample]]], None] | None = None,
    ) -> Execution:
        stream = self.target.start(launch, calls)
        try:
            self.prepare(stream)
            execution = Execution(self.target.now_ns())
            stream.go()
            self._follow(launch, stream, execution, tally, keep)
        finally:
            stream.kill()
        execution.ended_ns = self.target.now_ns()
        return execution

    def _follow(
        self,
        launch: Launch,
        stream: Stream,
        execution: Execution,
        tally: Tally | None,
        keep: Callable[[list[tuple[str, Sample]]], None] | None,
    ) -> None:
        measure, asked_to_finish = self.settings.measure, False
        patience_s = measure.timeout + (0 if launch.repeat or launch.streams else measure.duration or 0)
        alive_ns = execution.began_ns
        memory_due_ns = execution.began_ns + _FIRST_MEMORY_LOOK_NS
        while execution.status is None and not execution.stopped:
            events, phased = self.target.events(_WAIT_S), []
            for source, event in events:
                if isinstance(event, Tick) and source is self.monitor.stream:
                    self.monitor.add(event)
                elif source is not stream or execution.status is not None:
                    continue
                elif isinstance(event, Sample):
                    alive_ns = (event.start_ns or 0) + event.duration_ns
                    if tally and (phase := tally.add(event)):
                        phased.append((phase, event))
                else:
                    _note(execution, event, keeps_only_the_end=launch.repeat or launch.streams)
            if keep and phased:
                keep(phased)
            if tally and tally.done and not asked_to_finish:
                stream.finish()
                asked_to_finish = True
            now_ns = max(self.monitor.now_ns, alive_ns) if events else self.target.now_ns()
            if execution.status is None and now_ns - alive_ns > patience_s * 1e9:
                execution.stopped = (
                    f"the program gave no result within `measure.timeout` ({measure.timeout:g} s)"
                )
            if now_ns >= memory_due_ns and not launch.streams:
                # A high-water mark needs few looks, and each costs the device a little.
                peaks = [stream.peak_memory_mb(), execution.peak_memory_mb]
                execution.peak_memory_mb = max(filter(None, peaks), default=None)
                memory_due_ns = now_ns + min(now_ns - execution.began_ns, _LONGEST_MEMORY_GAP_NS)
            self._mind_the_battery()
            self.on_progress()

    def _mind_the_battery(self) -> None:
        self.monitor.keep_up()
        limit_c, battery_c = self.settings.conditions.abort_battery, self.monitor.hottest("battery")
        if limit_c is not None and battery_c is not None and battery_c >= limit_c:
            raise BatteryTooHotError(f"The battery reached {battery_c:.1f} C; the limit is {limit_c:g} C.")


def _note(execution: Execution, event: object, keeps_only_the_end: bool) -> None:
    match event:
        case Info(key, value):
            execution.info[key] = value
        case Exit(status):
            execution.status = status
        case Output(text):
            execution.lines.append(text)
            execution.size += len(text) + 1
            while execution.size > MAX_OUTPUT:
                execution.size -= len(execution.lines.popleft()) + 1
                if not keeps_only_the_end:
                    execution.stopped = f"the program printed more than {MAX_OUTPUT // MIB} MiB"
