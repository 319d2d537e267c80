"""The memory of a whole run whose program prints ten million times: python -m benchmarks.parsed_samples [COUNT]"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import bars
from tests.rig.scenarios import command, write_scenario

PATTERN = r"^([0-9.]+)$"
# What a script would do, and it keeps no table, output or verdict.
PLAIN = (
    "import re, sys; text = open('times').read();"
    f"print(len(sorted(float(each) for each in re.findall({PATTERN!r}, text, re.M))))"
)


def peak_mb(argv, folder):
    """And the seconds that it took, and what it printed."""
    began = time.perf_counter()
    with subprocess.Popen([sys.executable, *argv], cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, printed
    return usage.ru_maxrss / 1024, time.perf_counter() - began, printed


def main(count=10_000_000):
    with tempfile.TemporaryDirectory() as folder:
        chance = np.random.default_rng(0)
        with Path(folder, "times").open("w") as file:
            for _ in range(100):
                file.writelines(f"{time_ms:.3f}\n" for time_ms in chance.lognormal(1, 0.3, count // 100))
        workload = command("cat times", samples={"pattern": PATTERN})
        scenario = write_scenario(folder, workload=workload, measure={"timeout": "30min"})
        plain_mb, plain_s, _ = peak_mb(["-c", PLAIN], folder)
        own_mb, own_s, printed = peak_mb(["-m", "hilbench", "run", scenario, "-d", "local", "--json"], folder)
    assert f'"n": {count},' in printed
    figure = (
        f"{own_mb:.0f} MB in {own_s:.0f} s, {own_mb / plain_mb:.2f} times the {plain_mb:.0f} MB "
        f"({plain_s:.0f} s) of `re.findall` and a sorted list"
    )
    bars.report(f"peak memory for {count:,} parsed samples", figure, "under 1 GB", own_mb * 2**20 < 1e9)
    sys.exit(bool(bars.missed))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
