"""The time, memory and size of `hilbench report` on very long and very wide runs.

Usage: python -m benchmarks.report_scale
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from hilbench.report import FORMATS
from tests.report.synthetic import case, noisy, write_run

# As many columns as a phone's telemetry has.
COLUMNS = [
    *(
        f"{clock}.{node}_hz"
        for clock in ("cpu.little", "cpu.big", "cpu.prime", "gpu", "npu", "ddr")
        for node in ("freq", "min", "max", "cap")
    ),
    *(f"temp.{role}.zone{n}_c" for role in ("cpu", "gpu", "npu", "skin") for n in range(4)),
]
# A report's own peak: a child of this process would start from this one's.
MEASURER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
"""


def sweep(folder, cases, samples):
    made = (
        case(
            noisy(5 + n % 10, samples, n),
            params={"workload.threads": n % 10 + 1, "workload.batch": n // 10 + 1},
        )
        for n in range(cases)
    )
    return write_run(folder / f"{cases}x{samples}", *made, columns=COLUMNS).path


def measure(run, format_name):
    """Seconds, CPU seconds, peak MB and the file's MB, with compiled modules at hand as after an install."""
    output = run.parent / "report"
    environment = os.environ | {
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": str(run.parent / "compiled"),
    }
    command = [sys.executable, "-m", "hilbench", "report", run, "-f", format_name, "-o", output]
    start = time.perf_counter()
    used = subprocess.check_output([sys.executable, "-S", "-c", MEASURER, *command], env=environment)
    return time.perf_counter() - start, *map(float, used.split()), output.stat().st_size / 1e6


def main(folder):
    def judged(text, is_met):
        print(f"{text}: {'met' if is_met else 'MISSED'}", flush=True)
        return is_met

    small, met = sweep(folder, 2, 20), []
    for format_name in FORMATS:
        measure(small, format_name)
    print("1,000,000 samples: at most 5 s and 500 MB, and HTML under 10 MB")
    for cases in (1, 100):
        run = sweep(folder, cases, 1_000_000 // cases)
        for format_name in FORMATS:
            wall, cpu, peak, size = measure(run, format_name)
            text = f"  {cases:3} cases {format_name:9}{wall:5.1f} s{cpu:5.1f} s CPU{peak:5.0f} MB, file {size:5.2f} MB"
            met.append(judged(text, wall <= 5 and peak <= 500 and (format_name != "html" or size < 10)))
    print("1,000 cases against 100, of 700 samples each: about ten times the CPU time (at most 12)")
    runs = sweep(folder, 100, 700), sweep(folder, 1000, 700)
    for format_name in FORMATS:
        (_, few, _, _), (wall, many, _, size) = (measure(run, format_name) for run in runs)
        text = f"  {format_name:9}{few:5.1f} ->{many:5.1f} s CPU ({wall:.1f} s, {size:.2f} MB), {many / few:.1f} times"
        met.append(judged(text, many <= 12 * few))
    return not all(met)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
