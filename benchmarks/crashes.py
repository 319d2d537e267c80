"""Runs over real adbd that end at random moments. Run as root: python -m benchmarks.crashes [COUNT]"""

import contextlib
import random
import sys
import tempfile
from pathlib import Path

from benchmarks import bars
from tests.rig import isolation
from tests.rig.crashes import ENDINGS, crash
from tests.rig.phone import Phone


def main(count=100):
    if reason := isolation.why_no_adbd():
        sys.exit(reason)
    chance, times_s, changed = random.Random(0), {ending: [] for ending in ENDINGS}, 0
    for number in range(count):
        ending, root = ENDINGS[number % 3], chance.choice(["adbd", "aosp", "magisk"])
        with contextlib.closing(Phone(root=root)) as phone, tempfile.TemporaryDirectory() as folder:
            try:
                took_s, was_changed = crash(phone, Path(folder), ending, chance.uniform(0, 3))
            except TimeoutError:
                print(f"run {number} ({ending}, {root}) was never put back: {phone.processes()}"[:2000])
                took_s, was_changed = float("inf"), True
        times_s[ending].append(took_s)
        changed += was_changed
    in_time = sum(took_s <= 3 for times in times_s.values() for took_s in times)
    slowest = ", ".join(f"{ending} {max(times):.2f} s" for ending, times in times_s.items())
    figure = f"{in_time} of {count}; {changed} had been changed when it came; slowest: {slowest}"
    bars.report("put back within 3 s with no process left", figure, "all", in_time == count)
    sys.exit(bool(bars.missed))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
