"""What the kernel counts around a call, read between calls.

It does what native/c/common/counters.c does, which gives the reasons.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import sys
from collections.abc import Callable

READ_EVERY_NS = 200_000  # for each thread at work, so that short calls share a reading
BUDGET_NS, MOST_SHARING = 5_000, 8
PAUSE_NS = 20_000
LONGEST_SURVEY_GAP_NS = 1_000_000_000
MOST_THREADS = 256
IDLE_BELOW = 20  # a thread is idle if the busiest has worked this many times as long
TASKS = "/proc/self/task"

_RECORD = "@hb counters" + " %s" * 10 + "\n"


class WatchedThread:
    __slots__ = ("cpu_ns", "file", "surveyed_cpu_ns", "wait_ns")

    def __init__(self, name: str) -> None:
        self.cpu_ns = self.wait_ns = self.surveyed_cpu_ns = 0
        try:
            self.file = os.open(f"{TASKS}/{name}/schedstat", os.O_RDONLY)
        except OSError:
            self.file = -1

    def read(self) -> bool:
        """False once it has ended, and where the kernel keeps no such figures."""
        try:
            cpu_ns, wait_ns, runs = os.pread(self.file, 72, 0).split()
        except (OSError, ValueError):
            return False
        self.cpu_ns, self.wait_ns = int(cpu_ns), int(wait_ns)
        return runs != b"0"

    def close(self) -> None:
        with contextlib.suppress(OSError):
            os.close(self.file)


class CallCounter:
    """The loop calls `count` after a call that ends at `read_at_ns` or later, or lasts over `slow_ns`.

    It compares them itself, because even a method call is dear once a model has emptied the caches. A batch is the
    calls that are not yet printed.
    """

    def __init__(self, clock: Callable[[], int]) -> None:
        self._is_on = sys.platform in ("linux", "android") and os.environ.get("HILBENCH_COUNTERS") != "0"
        self.read_at_ns = self.slow_ns = 0 if self._is_on else 1 << 63
        self._threads: dict[str, WatchedThread] = {}
        self._readings: list[tuple[int, tuple[object, ...]]] = []
        if not self._is_on:
            return
        import resource
        import threading

        self._clock, self._getrusage, self._this_thread = clock, resource.getrusage, resource.RUSAGE_THREAD
        self._core = ctypes.PyDLL(None).sched_getcpu  # unlike CDLL, it keeps the GIL
        self._own_name = str(threading.get_native_id())
        self._caller: WatchedThread | None = None
        self._workers: list[WatchedThread] = []
        self._usage = self._getrusage(self._this_thread)
        self._allowed_cores = self._survey_at_ns = self._survey_gap_ns = 0
        self._counted_until_ns = self._counted_calls = self._active_at_ns = self._naps = 0
        self._typical_ns = 0
        self._last_core = self._core()

    def close(self) -> None:
        for thread in self._threads.values():
            thread.close()

    def resume(self, calls: int, last_end_ns: int) -> None:
        """Leaves a pause since the last call uncounted. The batch has `calls` calls so far."""
        if not self._is_on:
            return
        time_ns = self._clock()
        if calls and time_ns - max(last_end_ns, self._active_at_ns) < PAUSE_NS:
            return
        if time_ns >= self._survey_at_ns:
            self._survey_threads(time_ns)
        self._read(calls, self._clock())
        self._readings.pop()
        self.read_at_ns = 0

    def discount_nap(self, until_ns: int) -> None:
        if self._is_on:
            self._naps += 1
            self._counted_until_ns = until_ns

    def count(self, calls: int, end_ns: int) -> None:
        """Reads for the calls since the last reading, and sets when the next is due."""
        if not self._is_on or calls == self._counted_calls:
            return
        call_ns = (end_ns - self._counted_until_ns) // (calls - self._counted_calls)
        # A running median. The first call is often slow, so it may fall fast, and is used from the next reading on.
        typical_ns = min(self._typical_ns, 2 * call_ns)
        step_ns = typical_ns // 16 + 1
        self._typical_ns = (
            typical_ns + (step_ns if call_ns > typical_ns else -step_ns) if typical_ns else call_ns
        )
        self._read(calls, end_ns)
        least_ns = READ_EVERY_NS * (1 + len(self._workers))
        skipped = min((self._active_at_ns - end_ns) // BUDGET_NS, MOST_SHARING - 1)
        self.read_at_ns = end_ns + max(least_ns, skipped * typical_ns + typical_ns // 2)
        self.slow_ns = max(least_ns, typical_ns + typical_ns // 6)

    def _read(self, calls: int, time_ns: int) -> None:
        last = self._usage
        usage = self._usage = self._getrusage(self._this_thread)
        preemptions, left_core = usage[15] - last[15], usage[14] - last[14]  # ru_nivcsw, ru_nvcsw
        sleeps = left_core and max(left_core - self._naps, 0)
        if preemptions or left_core:
            self._last_core = self._core()
        caller, threads = self._caller, 1
        timed: tuple[object, ...] = ("-", "-", "-")
        if caller:
            cpu_before_ns, wait_ns = caller.cpu_ns, caller.wait_ns
            if preemptions or left_core:
                caller.read()
            wait_ns = caller.wait_ns - wait_ns
            cpu_ns = caller.cpu_ns - cpu_before_ns if sleeps else time_ns - self._counted_until_ns - wait_ns
            if cpu_ns < 0:
                cpu_ns = 0
            caller.cpu_ns = cpu_before_ns + cpu_ns
            for worker in self._workers:
                cpu_before_ns, wait_before_ns = worker.cpu_ns, worker.wait_ns
                threads += worker.read()
                cpu_ns += worker.cpu_ns - cpu_before_ns
                if worker.wait_ns - wait_before_ns > wait_ns:
                    wait_ns = worker.wait_ns - wait_before_ns
            timed = (cpu_ns, wait_ns, threads)
        fields = (
            calls - self._counted_calls,
            timed[0],
            timed[1],
            preemptions,
            sleeps,
            usage[6] - last[6],  # ru_minflt
            usage[7] - last[7],  # ru_majflt
            self._last_core,
            timed[2],
            self._allowed_cores,
        )
        self._readings.append((calls - 1, fields))
        self._counted_until_ns, self._counted_calls, self._naps = time_ns, calls, 0
        self._active_at_ns = self._clock()

    def take_records(self) -> dict[int, str]:
        """By the place in the batch of the call that each comes before."""
        records = {place: _RECORD % fields for place, fields in self._readings}
        self._readings.clear()
        return records

    def _survey_threads(self, time_ns: int) -> None:
        """Finds the threads that have worked since the last survey. Only those are read after each call."""
        with contextlib.suppress(OSError):
            for name in set(os.listdir(TASKS)[:MOST_THREADS]) - set(self._threads):
                self._threads[name] = WatchedThread(name)
        used_ns = {}
        for name, thread in list(self._threads.items()):
            if thread.read():
                used_ns[thread] = thread.cpu_ns - thread.surveyed_cpu_ns
                thread.surveyed_cpu_ns = thread.cpu_ns
            else:
                self._threads.pop(name).close()
        idle_ns = max(used_ns.values(), default=0) / IDLE_BELOW if self._survey_gap_ns else -1
        self._caller = self._threads.get(self._own_name)
        self._workers = [each for each in used_ns if each is not self._caller and used_ns[each] > idle_ns]
        self._allowed_cores = len(os.sched_getaffinity(0))
        self._survey_gap_ns = (
            min(4 * self._survey_gap_ns, LONGEST_SURVEY_GAP_NS) or LONGEST_SURVEY_GAP_NS // 16
        )
        self._survey_at_ns = time_ns + self._survey_gap_ns
