"""Causes of slow calls, planted on this machine."""

import contextlib
import os
import subprocess
import sys

import numpy as np

from hilbench.analysis.readings import Readings, readings_of
from hilbench.analysis.timings import Timings
from hilbench.measure.counters import CounterLog
from hilbench.results.telemetry import Telemetry

CORE = max(os.sched_getaffinity(0))

_RIVAL = """
import os, sys, time
busy_s, idle_s = map(float, sys.argv[1:])
parent = os.getppid()
print(flush=True)
while os.getppid() == parent:
    until = time.monotonic() + busy_s
    while time.monotonic() < until:
        pass
    if idle_s:
        time.sleep(idle_s)
"""


@contextlib.contextmanager
def rival(busy_s=0.1, idle_s=0.0):
    """Another process that works on CORE. A kernel may share a core out by sessions, so it has its own."""
    argv = [sys.executable, "-S", "-c", _RIVAL, str(busy_s), str(idle_s)]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, start_new_session=True) as process:
        try:
            os.sched_setaffinity(process.pid, [CORE])
            process.stdout.readline()
            yield
        finally:
            process.kill()


def readings_from(samples, telemetry=None, clocks=()):
    """As a case of one round has them."""
    log = CounterLog()
    for each in samples:
        log.add(each.counters)
    rows = [
        (each.scheduled_ns or each.start_ns, each.start_ns, each.start_ns + each.duration_ns)
        for each in samples
    ]
    telemetry = telemetry or Telemetry(np.empty(0), {})
    return Readings(readings_of(Timings(*np.array(rows).T), log.counted(), telemetry, clocks))


def faulting_command(folder, every=10):
    """A shell command that fills 32 MB in some of its launches, and 4 kB in the others."""
    count = folder / "count"
    count.write_text("0\n")
    return (
        f"read n <{count}; echo $((n + 1)) >{count}; "
        f"exec dd if=/dev/zero of=/dev/null count=1 bs=$((n % {every} ? 4 : 32768))k 2>/dev/null"
    )
