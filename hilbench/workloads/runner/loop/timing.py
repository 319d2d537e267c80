"""The timed loop, and the records that it prints."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import statistics
import sys
import time
from collections.abc import Callable, Sequence

from .counters import CallCounter

FLUSH_EVERY_NS = 50_000_000

# Boot time is the timeline of the telemetry. Where there is no such clock there is no telemetry either.
if hasattr(time, "CLOCK_BOOTTIME"):
    now_ns: Callable[[], int] = functools.partial(time.clock_gettime_ns, time.CLOCK_BOOTTIME)
    RESOLUTION_S = time.clock_getres(time.CLOCK_BOOTTIME)
else:
    now_ns = time.perf_counter_ns
    RESOLUTION_S = time.get_clock_info("perf_counter").resolution


# Those not yet printed, each as its prompt's length and then the times of its tokens.
_generations: list[list[int]] = []


def begin_generation(prompt_tokens: int) -> None:
    """A call that generates says so first, and then tells of each token as soon as it is known."""
    _generations.append([prompt_tokens])


def token_ready() -> None:
    _generations[-1].append(now_ns())


def hello() -> None:
    _write(f"@hb hello 1 python-runner {RESOLUTION_S:.9f}\n@hb anchor 0 0\n")


def info(key: str, value: object) -> None:
    _write(f"@hb info {key} {json.dumps(value)}\n")


def elapsed_ms(since_ns: int) -> float:
    return (now_ns() - since_ns) / 1e6


def median_ms(call: Callable[[], object], calls: int) -> float:
    """Of `calls` calls, after one that is not counted."""
    times_ms = []
    for _ in range(calls + 1):
        started_ns = now_ns()
        call()
        times_ms.append(elapsed_ms(started_ns))
    return statistics.median(times_ms[1:])


def stream_samples(
    call: Callable[[], object], calls: int | None, stop_file: str, prepare: Callable[[], None] | None = None
) -> None:
    """Time `calls` calls, or go on until `stop_file` appears. Nothing but the call is between the stamps."""
    clock = now_ns
    left = sys.maxsize if calls is None else calls
    with contextlib.closing(CallCounter(clock)) as counter:
        while left and not os.path.exists(stop_file):
            stamps: list[tuple[None, int, int]] = []
            counter.resume(0, 0)
            end = clock()
            flush_at = end + FLUSH_EVERY_NS
            while left and end < flush_at:
                if prepare:
                    prepare()
                    counter.resume(len(stamps), end)
                start = clock()
                call()
                end = clock()
                stamps.append((None, start, end))
                if end >= counter.read_at_ns or end - start > counter.slow_ns:
                    counter.count(len(stamps), end)
                left -= 1
            counter.count(len(stamps), end)
            write_samples(stamps, counter)


def write_samples(stamps: Sequence[tuple[int | None, int, int]], counter: CallCounter) -> None:
    """Each is when the call was due, if it was paced, and when it started and ended."""
    lines = [
        f"@hb sample {_seconds(due) if due else '-'} {_seconds(start)} {_seconds(end)}\n"
        for due, start, end in stamps
    ]
    for place, record in counter.take_records().items():
        lines[place] = record + lines[place]
    if lines and _generations:
        # Any before these came from calls that are no samples.
        lines = [
            f"@hb tokens {prompt_tokens} {' '.join(map(_seconds, ready))}\n{line}"
            for (prompt_tokens, *ready), line in zip(_generations[-len(lines) :], lines)  # noqa: B905
        ]
        _generations.clear()
    _write("".join(lines))


def _seconds(time_ns: int) -> str:
    digits = str(time_ns).zfill(10)
    return f"{digits[:-9]}.{digits[-9:]}"


def _write(text: str) -> None:
    sys.stdout.write(text)
    sys.stdout.flush()
