"""Runs over real adbd that are ended or disturbed at random. Run as root: python -m benchmarks.crashes [COUNT]"""

import contextlib
import random
import sys
import tempfile
from pathlib import Path

from benchmarks import bars
from tests.rig import isolation
from tests.rig.crashes import ENDINGS, MISHAPS, crash, disturb
from tests.rig.phone import Phone


@contextlib.contextmanager
def fresh_phone(chance):
    root = chance.choice(["adbd", "aosp", "magisk"])
    with contextlib.closing(Phone(root=root)) as phone, tempfile.TemporaryDirectory() as folder:
        yield phone, Path(folder), root


def endings(count, chance):
    times_s, changed = {ending: [] for ending in ENDINGS}, 0
    for number in range(count):
        ending = ENDINGS[number % len(ENDINGS)]
        with fresh_phone(chance) as (phone, folder, root):
            try:
                took_s, was_changed = crash(phone, folder, ending, chance.uniform(0, 3))
            except TimeoutError:
                print(f"run {number} ({ending}, {root}) was never put back: {phone.processes()}"[:2000])
                took_s, was_changed = float("inf"), True
        times_s[ending].append(took_s)
        changed += was_changed
    in_time = sum(took_s <= 3 for times in times_s.values() for took_s in times)
    slowest = ", ".join(f"{ending} {max(times, default=0):.2f} s" for ending, times in times_s.items())
    figure = f"{in_time} of {count}; {changed} had been changed when it came; slowest: {slowest}"
    bars.report("put back within 3 s with no process left", figure, "all", in_time == count)


def mishaps(count, chance):
    faults = []
    for number in range(count):
        mishap = MISHAPS[number % len(MISHAPS)]
        with fresh_phone(chance) as (phone, folder, root):
            faults.append(disturb(phone, folder, mishap, chance.uniform(0, 1), stall_s=chance.uniform(2, 10)))
        if faults[-1]:
            print(f"run {number} ({mishap}, {root}): {'; '.join(faults[-1])}")
    put_back, flawless = sum("not put back" not in each for each in faults), faults.count([])
    bars.report(
        "put back after a wipe, a stall, a full device or a kill",
        f"{put_back} of {count}",
        "all",
        put_back == count,
    )
    name = "finished, by `--resume` if need be, with no finished round repeated"
    bars.report(name, f"{flawless} of {count}", "all", flawless == count)


def main(count=100):
    """Half of the runs are ended, and half meet a mishap."""
    if reason := isolation.why_no_adbd():
        sys.exit(reason)
    chance = random.Random(0)
    endings(count // 2, chance)
    mishaps(count - count // 2, chance)
    sys.exit(bool(bars.missed))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
