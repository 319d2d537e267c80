"""The time and memory of `hilbench report` on very long and very wide runs, and of `history` over many.

Usage: python -m benchmarks.report_scale [report] [history]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import hilbench
from benchmarks.bars import missed, report
from hilbench.report import FORMATS
from hilbench.results.labels import counted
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
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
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


def nights(folder, template, cases, count):
    """Runs with all that the first `cases` of a real run store, and fresh samples that step up twice."""
    for night in range(count):
        made = (
            case(
                noisy(own.latency_ms.p50 * 1.1 ** (3 * night // count), own.latency_ms.n, [night, at]),
                **{name: value for name, value in own if name != "latency_ms"},
            )
            for at, own in enumerate(template.cases[:cases])
        )
        write_run(folder / str(night), *made, devices=template.manifest.devices)
    return folder


def timed(folder, *arguments):
    """A command's seconds, CPU seconds and peak MB, with compiled modules at hand as after an install."""
    environment = os.environ | {
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": str(folder / "compiled"),
    }
    command = [sys.executable, "-m", "hilbench", *arguments]
    start = time.perf_counter()
    used = subprocess.check_output([sys.executable, "-S", "-c", MEASURER, *command], env=environment)
    return time.perf_counter() - start, *map(float, used.split())


def measure(run, format_name):
    """What `timed` gives, and the file's MB."""
    output = run.parent / "report"
    return *timed(run.parent, "report", run, "-f", format_name, "-o", output), output.stat().st_size / 1e6


def reports(folder):
    small = sweep(folder, 2, 20)
    for format_name in FORMATS:
        measure(small, format_name)  # compiles the modules
    for cases in (1, 100):
        run = sweep(folder, cases, 1_000_000 // cases)
        for format_name in FORMATS:
            wall, cpu, peak, size = measure(run, format_name)
            report(
                f"{format_name}, 1,000,000 samples in {cases} cases",
                f"{wall:.1f} s ({cpu:.1f} s CPU), {peak:.0f} MB, file {size:.2f} MB",
                "5 s, 500 MB, HTML under 10 MB",
                wall <= 5 and peak <= 500 and (format_name != "html" or size < 10),
            )
    runs = sweep(folder, 100, 700), sweep(folder, 1000, 700)
    for format_name in FORMATS:
        (_, few, _, _), (_, many, _, size) = (measure(run, format_name) for run in runs)
        report(
            f"{format_name}, 1,000 cases against 100",
            f"{many:.1f} against {few:.1f} s CPU, {many / few:.1f} times; file {size:.2f} MB",
            "about ten times, at most 12",
            many <= 12 * few,
        )


def history(folder):
    quickstart = hilbench.run("quickstart", output=folder / "quickstart")
    for cases in (1, len(quickstart.cases)):
        runs = nights(folder / f"{cases}-cases", quickstart, cases, 1000)
        timed(folder, "history", runs / "0", runs / "1")  # compiles the modules
        for options in ([], ["--json"]):
            wall, cpu, peak = timed(folder, "history", runs, *options)
            report(
                " ".join(["history", *options, f"over 1,000 runs of {counted(cases, 'case')}"]),
                f"{wall:.1f} s ({cpu:.1f} s CPU), {peak:.0f} MB",
                "5 s",
                wall <= 5,
            )


if __name__ == "__main__":
    parts = {"report": reports, "history": history}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
    sys.exit(bool(missed))
