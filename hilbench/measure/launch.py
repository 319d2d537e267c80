"""Launches from their start to their end, with their time limit and the battery's."""

import contextlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hilbench.device.site import Launch
from hilbench.device.target import Stream, Target
from hilbench.errors import HilbenchError, LinkError
from hilbench.inputs.text import MIB
from hilbench.measure.stopping import Settling, Tally
from hilbench.measure.telemetry import Monitor
from hilbench.protocol import Event, Exit, Info, Output, Sample, Tick
from hilbench.scenario.settings import Settings
from hilbench.workloads.base import Transcript

MAX_OUTPUT = 64 * MIB
KILLED = 128 + 9

_WAIT_S = 0.5
_FIRST_LOOK_NS, _LONGEST_MEMORY_GAP_NS = 100_000_000, 10 * 10**9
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


class CountedSample(NamedTuple):
    stream: int  # the launch's place among those started together
    phase: str
    sample: Sample


class BatteryTooHotError(HilbenchError):
    pass


@dataclass(eq=False)
class LaunchState:
    """A launch, and what it leaves behind. `stopped` says why hilbench ended it, if it did."""

    launch: Launch
    prepare: Callable[[Stream], None]  # QoS for the process, before it begins
    calls: int | None = 1
    tally: Tally | None = None
    check_threads: Callable[[Stream], None] = lambda _: None  # have they kept that QoS?
    began_ns: int = 0
    ended_ns: int = 0
    last_result_ns: int = 0
    status: int | None = None
    stopped: str | None = None
    ended_early: bool = False  # it exited with status 0 while samples were still wanted
    memory_looks_mb: list[float] = field(default_factory=list)
    info: dict[str, Any] = field(default_factory=dict)
    # As separate lines it would take ten times the room.
    _output: bytearray = field(default_factory=bytearray)

    @property
    def gives_samples(self) -> bool:
        return self.launch.repeat or self.launch.streams

    @property
    def has_done_enough(self) -> bool:
        """A pipeline's stages count their own items."""
        return self.tally is not None and not self.launch.relay and (self.tally.done or self.status == 0)

    @property
    def has_made_its_calls(self) -> bool:
        """hilbench's own loop then ends by itself. Another's program may be waiting for the stop file."""
        return bool(self.launch.repeat and self.tally and self.tally.warmup + self.tally.count == self.calls)

    @property
    def peak_memory_mb(self) -> float | None:
        """A single look may have come before the program had loaded anything."""
        return max(self.memory_looks_mb) if len(self.memory_looks_mb) > 1 else None

    @property
    def failure(self) -> str | None:
        if self.stopped or not self.status:
            return self.stopped
        lines = self._output[-MIB:].decode(errors="replace").split("\n")
        said = (line.strip() for line in reversed(lines) if not _SHELL_ON_A_SIGNAL.fullmatch(line))
        last_line = next(filter(None, said), "")
        signal = _SIGNALS.get(self.status - 128)
        cause = f"was killed ({signal})" if signal else f"exited with status {self.status}"
        return f"the program {cause}" + (f": {last_line[:300]}" if last_line else "")

    def transcript(self) -> Transcript:
        output = self._output.decode(errors="replace")
        return Transcript(output, self.info, KILLED if self.status is None else self.status)

    def note(self, event: Event) -> None:
        match event:
            case Info(key, value):
                self.info[key] = value
            case Exit(status):
                self.status = status
            case Output(text):
                self._output += f"{text}\n".encode(errors="replace")
                if (excess := len(self._output) - MAX_OUTPUT) > 0:
                    del self._output[: self._output.index(b"\n", excess - 1) + 1]
                    if not self.gives_samples:  # otherwise only the end of the output matters
                        self.stopped = f"the program printed more than {MAX_OUTPUT // MIB} MiB"


@dataclass(frozen=True)
class Launcher:
    target: Target
    settings: Settings
    monitor: Monitor
    on_progress: Callable[[list[CountedSample]], None]

    def run(self, launches: Sequence[LaunchState]) -> None:
        """Run them together. The first decides when all have done enough, and a failure ends them all."""
        with contextlib.ExitStack() as stack:
            streams = {}
            for state in launches:
                stream = self.target.start(state.launch, state.calls)
                stack.callback(stream.kill)
                state.prepare(stream)
                streams[stream] = state
            began_ns = self.target.now_ns()
            for stream, state in streams.items():
                state.began_ns = state.last_result_ns = began_ns
                stream.go()
            self._follow(streams)
        ended_ns = self.target.now_ns()
        for state in launches:
            state.ended_ns = ended_ns

    def _follow(self, streams: dict[Stream, LaunchState]) -> None:
        launches = list(streams.values())
        lead, settling, finishing = launches[0], Settling(), False
        until_settled = self.settings.measure.until == "settled"
        memory_due_ns = threads_due_ns = lead.began_ns + _FIRST_LOOK_NS
        while _still_running(launches):
            events = self.target.events(_WAIT_S)
            self.on_progress(self._dispatch(events, streams))
            now_ns = max(self.monitor.now_ns, lead.last_result_ns) if events else self.target.now_ns()
            if lead.tally and until_settled and settling.has_settled(now_ns, self.monitor.latest):
                lead.tally.stop()
            if not finishing:
                _mark_early_ends(launches)
            if not finishing and lead.has_done_enough:
                finishing = True
                for stream, state in streams.items():
                    if not state.has_made_its_calls:
                        stream.finish()
            self._check_timeouts(now_ns, launches, finishing)
            if now_ns >= memory_due_ns:
                # A high-water mark needs few looks, and each costs the device a little.
                memory_due_ns = now_ns + min(now_ns - lead.began_ns, _LONGEST_MEMORY_GAP_NS)
                _sample_memory(streams)
            if now_ns >= threads_due_ns:
                threads_due_ns = now_ns + 3 * (now_ns - lead.began_ns)  # these cost more, so they grow rarer
                for stream, state in streams.items():
                    state.check_threads(stream)
            self._check_battery()

    def _dispatch(
        self, events: Sequence[tuple[Stream, Event]], streams: dict[Stream, LaunchState]
    ) -> list[CountedSample]:
        counted: list[CountedSample] = []
        places = {stream: place for place, stream in enumerate(streams)}
        tallies = [s.tally for s in streams.values() if s.tally and s.gives_samples and not s.launch.relay]
        for source, event in events:
            state = streams.get(source)
            if source is self.monitor.stream:
                if isinstance(event, Tick):
                    self.monitor.add(event)
                elif isinstance(event, Info) and event.key == "timer":
                    self.monitor.sampler = event.value
                elif isinstance(event, Exit):
                    raise LinkError(f"{self.target.address}: the sampler ended with status {event.status}")
            elif state is None or state.status is not None:
                continue
            elif not isinstance(event, Sample):
                state.note(event)
            else:
                state.last_result_ns = (event.start_ns or 0) + event.duration_ns
                # Streams that run together count only while all of them are under way.
                together = len(tallies) > 1
                if together and tallies[0].done:
                    continue
                all_warm = not together or all(tally.warm for tally in tallies)
                if state.tally and (phase := state.tally.add(event, all_warm)):
                    counted.append(CountedSample(places[source], phase, event))
        return counted

    def _check_timeouts(self, now_ns: int, launches: Sequence[LaunchState], finishing: bool) -> None:
        measure = self.settings.measure
        for state in launches:
            allowed_s = measure.timeout + (0 if state.gives_samples else measure.duration or 0)
            if state is not launches[0] and not state.gives_samples and not finishing:
                state.last_result_ns = now_ns  # it says nothing until the end
            if state.status is None and now_ns - state.last_result_ns > allowed_s * 1e9:
                state.stopped = f"the program gave no result within `measure.timeout` ({measure.timeout:g} s)"

    def _check_battery(self) -> None:
        self.monitor.keep_up()
        limit_c, battery_c = self.settings.conditions.abort_battery, self.monitor.hottest("battery")
        if limit_c is not None and battery_c is not None and battery_c >= limit_c:
            raise BatteryTooHotError(f"The battery reached {battery_c:.1f} C; the limit is {limit_c:g} C.")


def _still_running(launches: Sequence[LaunchState]) -> bool:
    has_failed = any(state.stopped or state.status for state in launches)
    return not has_failed and any(state.status is None for state in launches)


def _mark_early_ends(launches: Sequence[LaunchState]) -> None:
    """Streams besides the first are wanted for as long as it is."""
    if launches[0].tally and not launches[0].tally.done:
        for state in launches:
            if state.status == 0 and state.gives_samples and state.tally and not state.tally.done:
                state.ended_early = True


def _sample_memory(streams: dict[Stream, LaunchState]) -> None:
    """A runner reports its own."""
    for stream, state in streams.items():
        is_watched = not state.launch.streams and state.status is None
        if is_watched and (peak_mb := stream.peak_memory_mb()):
            state.memory_looks_mb.append(peak_mb)
