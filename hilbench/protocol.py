"""The line protocol that every runner and sampler speaks, and the events it becomes on the host.

A line is `@hb KIND FIELDS`; anything else on the stream is the program's own output. Times are decimal
seconds on the producer's clock, which `anchor` ties to the device's boot time.

    @hb hello 1 PRODUCER RESOLUTION_S
    @hb anchor OWN_TIME BOOT_TIME
    @hb tokens PROMPT_TOKENS TIME...    of the next sample: when each token that it generated was ready
    @hb counters CALLS COUNT...         of the next sample: the fields of `Counters`, with `-` for one unobserved
    @hb sample SCHEDULED START END      SCHEDULED is `-` unless arrivals are paced
    @hb info KEY JSON
    @hb tick TIME<tab>VALUE<tab>...     one value per sampled node
    @hb exit STATUS                     the program has ended; on a device only its launcher may say so

`device/shell/framing.py` decides whose lines are read as records.
"""

import json
from dataclasses import dataclass
from typing import Any, NamedTuple

from hilbench.errors import DeviceError

VERSION = 1
PREFIX = "@hb "
HELLO = f"{PREFIX}hello {VERSION} "


@dataclass(frozen=True, slots=True)
class Generation:
    """What a decoder did in one call."""

    prompt_tokens: int  # that it read, so without any that a cache served
    ready_ns: tuple[int, ...]


class Counters(NamedTuple):
    """What the kernel counted during a call. docs/tail.md says of which threads."""

    counted_calls: int  # several may share a reading, which comes with the last of them
    cpu_ns: int | None
    wait_ns: int | None  # for a CPU
    preemptions: int | None
    sleeps: int | None
    minor_faults: int | None
    major_faults: int | None
    core: int | None
    threads: int | None
    allowed_cores: int | None


@dataclass(slots=True)  # a frozen one takes three times as long to make, and a case may have millions
class Sample:
    """One timed call. Times are nanoseconds since the device booted."""

    start_ns: int | None
    duration_ns: int
    scheduled_ns: int | None = None
    generation: Generation | None = None
    counters: Counters | None = None


@dataclass(frozen=True, slots=True)
class Info:
    key: str
    value: Any


@dataclass(frozen=True, slots=True)
class Tick:
    time_ns: int
    values: list[str]


@dataclass(frozen=True, slots=True)
class Output:
    text: str


@dataclass(frozen=True, slots=True)
class Exit:
    status: int


Event = Sample | Info | Tick | Output | Exit


class Decoder:
    """Turns one producer's lines into events on the device's timeline."""

    def __init__(self) -> None:
        self._offset_ns = 0
        self._generation: Generation | None = None
        self._counters: Counters | None = None

    def decode(self, line: str) -> list[Event]:
        # A program that ends without a newline leaves its last words in front of the next record.
        output, prefix, record = line.partition(PREFIX)
        if not prefix:
            return [Output(line)]
        try:
            events = self._record(*record.split(" ", 1))
        except (ValueError, TypeError, RecursionError):
            return [Output(line)]
        return [Output(output), *events] if output else events

    def _record(self, kind: str, fields: str) -> list[Event]:
        match kind:
            case "sample":
                scheduled, start, end = fields.split()
                start_ns = self._boot_ns(start)
                scheduled_ns = None if scheduled == "-" else self._boot_ns(scheduled)
                generation, self._generation = self._generation, None
                counters, self._counters = self._counters, None
                return [Sample(start_ns, self._boot_ns(end) - start_ns, scheduled_ns, generation, counters)]
            case "counters":
                self._counters = _counters(fields.split())
                return []
            case "tokens":
                prompt_tokens, *times = fields.split()
                self._generation = Generation(int(prompt_tokens), tuple(map(self._boot_ns, times)))
                return []
            case "tick":
                time, *values = fields.split("\t")
                return [Tick(self._boot_ns(time), values)]
            case "info":
                key, value = fields.split(" ", 1)
                return [Info(key, json.loads(value))]
            case "exit":
                return [Exit(int(fields))]
            case "anchor":
                own, boot = fields.split()
                self._offset_ns = to_ns(boot) - to_ns(own)
                return []
            case "hello":
                version, producer, resolution = fields.split()
                if int(version) != VERSION:
                    raise DeviceError(f"{producer} speaks protocol {version}; this hilbench needs {VERSION}")
                return [Info("timer", {"name": producer, "resolution_ns": to_ns(resolution)})]
        raise ValueError(kind)

    def _boot_ns(self, seconds: str) -> int:
        return to_ns(seconds) + self._offset_ns


def _counters(words: list[str]) -> Counters:
    """A later producer may give more fields. sched_getcpu gives -1 where it fails."""
    counts: list[Any] = [None if word[0] == "-" else int(word) for word in words[: len(Counters._fields)]]
    counters = Counters(*counts)
    if not counters.counted_calls or max(map(len, words)) > 18:
        raise ValueError(words)
    return counters


def info_in(output: str) -> dict[str, Any]:
    """The `info` records in all that a program printed."""
    events = (event for line in output.split("\n") for event in Decoder().decode(line))
    return {event.key: event.value for event in events if isinstance(event, Info)}


def to_ns(seconds: str) -> int:
    """Exact, where a float would lose the microseconds of a wall-clock time."""
    # bash writes $EPOCHREALTIME with the locale's decimal mark.
    whole, _, fraction = seconds.replace(",", ".").partition(".")
    if len(whole) > 10:
        raise ValueError(f"{seconds} is no time")
    return int(whole + fraction[:9].ljust(9, "0"))
