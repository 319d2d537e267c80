"""Sixteen phones against one, and a sweep that is killed again and again. Run as root: python -m benchmarks.lab"""

import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import bars
from benchmarks.device_speed import HILBENCH, plain_tree
from tests.rig import isolation
from tests.rig.crashes import kill_and_resume
from tests.rig.phone import Phone
from tests.rig.scenarios import command, write_scenario

PHONES = 16
CASES, KILLS = 100, 30


def main():
    if reason := isolation.why_no_adbd():
        sys.exit(reason)
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        plain_tree(folder / "sys")
        phones = [
            stack.enter_context(contextlib.closing(Phone(plain_sys=folder / "sys"))) for _ in range(PHONES)
        ]
        # Plain files do not follow a lock, so that finding is allowed.
        scenario = write_scenario(
            folder,
            workload=command("sleep 0.5"),
            sweep={"lock.gpu": ["min", "max"]},
            measure={"warmup": 0, "iterations": 30},
            allow="lock-not-held",
        )

        def seconds(count):
            began = time.monotonic()
            devices = [f"-d{phone.address}" for phone in phones[:count]]
            subprocess.run([HILBENCH, "run", scenario, *devices], cwd=folder, capture_output=True, check=True)
            return time.monotonic() - began

        one_s, all_s = seconds(1), seconds(PHONES)
    figure = f"{all_s / one_s:.2f} times one ({all_s:.1f} against {one_s:.1f} s)"
    bars.report(f"{PHONES} devices", figure, "1.25", all_s / one_s <= 1.25)
    with tempfile.TemporaryDirectory() as name:
        numbers, redone = kill_and_resume(Path(name), CASES, KILLS)
    figure = f"{len(set(numbers))} distinct of {len(numbers)} cases, {'some' if redone else 'none'} redone"
    bars.report(
        f"{KILLS} kills and resumes", figure, "each once", numbers == list(range(1, CASES + 1)) and not redone
    )
    sys.exit(bool(bars.missed))


if __name__ == "__main__":
    main()
