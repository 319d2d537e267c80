"""Calls that wait for their turn: on a schedule, or behind another stage of a pipeline."""

from __future__ import annotations

import argparse
import itertools
import math
import os
import random
import time
from collections.abc import Callable, Iterator, Sequence

from .counters import CallCounter
from .timing import FLUSH_EVERY_NS, now_ns, write_samples


def stream_in_turn(
    call: Callable[[], object],
    calls: int | None,
    stop_file: str,
    flags: Sequence[str],
    prepare: Callable[[], None] | None = None,
) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--rate", type=float)
    parser.add_argument("--poisson", type=int)
    parser.add_argument("--phase", type=float, default=0.0)
    parser.add_argument("--relay", nargs=3)
    asked = parser.parse_args(flags)
    # Both FIFOs are opened both ways, so that no stage waits for another to open or fails when it has ended.
    before, after = (os.open(path, os.O_RDWR) for path in asked.relay[:2]) if asked.relay else (None, None)
    free_slots = int(asked.relay[2]) if asked.relay else 0
    schedule = _arrivals(asked.rate, asked.poisson, asked.phase) if asked.rate else itertools.repeat(None)
    stamps: list[tuple[int | None, int, int]] = []
    flush_at = end_ns = 0
    counter = CallCounter(now_ns)

    def may_go_on() -> bool:
        nonlocal flush_at
        if now_ns() < flush_at:
            return True
        write_samples(stamps, counter)
        stamps.clear()
        counter.resume(0, end_ns)
        flush_at = now_ns() + FLUSH_EVERY_NS
        return not os.path.exists(stop_file)

    for index, due_ns in enumerate(itertools.islice(schedule, calls)):
        if prepare:
            prepare()
            counter.resume(len(stamps), end_ns)
        if not _wait_until(due_ns or 0, may_go_on, counter):
            break
        if before is not None and index >= free_slots:
            os.read(before, 1)
            counter.resume(len(stamps), end_ns)
        start_ns = now_ns()
        call()
        end_ns = now_ns()
        stamps.append((due_ns, start_ns, end_ns))
        if after is not None:
            os.write(after, b"\n")
        if due_ns or end_ns >= counter.read_at_ns or end_ns - start_ns > counter.slow_ns:
            counter.count(len(stamps), end_ns)
    write_samples(stamps, counter)
    counter.close()


def _arrivals(rate_hz: float, poisson_seed: int | None, phase_s: float) -> Iterator[int | None]:
    """They count from a multiple of the period, so that streams which run together share a grid."""
    period_ns, gaps = 1e9 / rate_hz, random.Random(poisson_seed)
    # In periods since boot. A period rounded to nanoseconds would move the grid by a millisecond a day.
    arrival: float = math.ceil(now_ns() / period_ns)
    while True:
        yield round(arrival * period_ns + phase_s * 1e9)
        arrival += 1 if poisson_seed is None else gaps.expovariate(1)


def _wait_until(due_ns: int, may_go_on: Callable[[], bool], counter: CallCounter) -> bool:
    """The housekeeping comes before each sleep, so that it does not make a call late."""
    while may_go_on():
        left_ns = due_ns - now_ns()
        if left_ns > 0:
            counter.discount_nap(due_ns)
            time.sleep(min(left_ns, FLUSH_EVERY_NS) / 1e9)
        if left_ns <= FLUSH_EVERY_NS:
            return True
    return False
