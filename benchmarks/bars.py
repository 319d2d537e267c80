"""Printing a figure beside its bar."""

import statistics
import time
from collections.abc import Callable

missed: list[str] = []


def report(what: str, figure: str, bar: str, met: bool) -> None:
    print(f"{'met   ' if met else 'MISSED'} {what}: {figure} (bar: {bar})", flush=True)
    if not met:
        missed.append(what)


def median_s(action: Callable[[], object], repeats: int) -> float:
    """After one call that is not counted."""
    times = []
    for _ in range(repeats + 1):
        began = time.perf_counter()
        action()
        times.append(time.perf_counter() - began)
    return statistics.median(times[1:])
