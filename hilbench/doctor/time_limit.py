"""A limit on any piece of work, whatever it waits for. It ends the work as Ctrl-C would."""

import signal
import sys
from collections.abc import Callable
from typing import NoReturn, TypeVar

AGAIN_AFTER_S = 1.0  # work that tidies up over a silent link hangs once more

T = TypeVar("T")


class OutOfTime(BaseException):
    """Like KeyboardInterrupt, it passes every handler of errors."""


def within(limit_s: float, work: Callable[[], T]) -> T:
    """Only in the main thread. Windows has no such timer, so there the work's own timeouts are all."""
    if limit_s <= 0:
        raise OutOfTime
    if sys.platform == "win32":
        return work()
    earlier_handler = signal.signal(signal.SIGALRM, _time_is_up)
    try:
        try:
            signal.setitimer(signal.ITIMER_REAL, limit_s, AGAIN_AFTER_S)
            return work()
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)  # the signal may have come just before the first call
        signal.signal(signal.SIGALRM, earlier_handler)


def _time_is_up(*_: object) -> NoReturn:
    raise OutOfTime
