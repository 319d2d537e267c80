"""Reading, locking and sampling through real adbd on plain files, and start-up.

Run as root: python -m benchmarks.device_speed [PATH_TO_WA]
PATH_TO_WA is Workload Automation's `wa`, from an environment of its own (pip install wlauto).
Its devlib also needs `aapt` on the PATH.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import bars
from hilbench.addresses import connector
from hilbench.device.hardware import discover
from hilbench.device.lease import connected, take_lease
from hilbench.device.locking import lock_changes, plan_locks
from hilbench.device.target import read
from hilbench.protocol import Tick
from hilbench.scenario.locks import LockRequest
from tests.rig import isolation
from tests.rig.phone import Phone
from tests.rig.scenarios import emulated

HILBENCH = str(Path(sys.executable).with_name("hilbench"))


def plain_tree(folder: Path) -> list[str]:
    """The reference SoC's /sys as ordinary files. Returns the numeric nodes."""
    tree, paths = emulated().tree, []
    for path in (path for path in tree.nodes if path.startswith("/sys/")):
        try:
            text = tree.read(path)
        except OSError:  # a dead sensor, or a node of a governor that is not in use
            continue
        file = folder / path.removeprefix("/sys/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{text}\n")
        paths += [path] * (path.endswith(("_freq", "/temp", "pwrlevel", "_state")))
    return paths


_DEVLIB_READS = """
import sys, time
from devlib.utils.android import adb_shell
serial, *paths = sys.argv[1:]
adb_shell(serial, "true")
began = time.perf_counter()
assert all(adb_shell(serial, f"cat {path}").strip() for path in paths)
print(time.perf_counter() - began)
"""


def reading(phone, target, paths, wa):
    ours = bars.median_s(lambda: read(target, paths), 100)
    theirs = bars.median_s(lambda: [phone.adb("shell", "cat", path) for path in paths], 5)
    figure = (
        f"{theirs / ours:.0f} times faster than one cat each ({ours * 1e3:.1f} against {theirs * 1e3:.0f} ms)"
    )
    if wa:
        argv = [Path(wa).with_name("python"), "-c", _DEVLIB_READS, phone.serial, *paths]
        devlib_s = float(subprocess.check_output(argv, env=os.environ | phone.env))
        figure += f", and {devlib_s / ours:.0f} times than devlib ({devlib_s * 1e3:.0f} ms)"
    bars.report(f"reading {len(paths)} nodes", figure, "50 times", theirs / ours >= 50)


def locking(target):
    clocks, ledger = discover(target).clocks, take_lease(target).run

    def lock(level):
        requests = {name: LockRequest(min=level, max=level) for name in ("cpu", "gpu", "ddr")}
        changes = lock_changes(plan_locks(requests, clocks, True, None).locks, clocks)
        assert len(changes) == 5
        assert not ledger.apply(change for group in changes.values() for change in group)

    lock("min")
    ledger.revert()
    before = target.guard.round_trips
    lock("max")
    trips = target.guard.round_trips - before
    ledger.revert()
    bars.report("locking three clusters, GPU and DDR", f"{trips} round trips", "3", trips <= 3)


def sampling(phone, target, paths, seconds=20):
    stream = target.start_sampler(paths, [], 10)
    stream.go()
    time.sleep(1)  # the processes that only start it have ended by then
    pids = [pid for pid, argv in phone.processes().items() if "hilbench-sampler" in argv]

    def cpu_s():
        return sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for pid in pids) / 1e9

    def newest_pid():
        return int(phone.adb("shell", "echo $$"))

    first_pid, began_cpu_s, began, ticks = newest_pid(), cpu_s(), time.monotonic(), 0
    while time.monotonic() - began < seconds:
        ticks += sum(isinstance(event, Tick) for _, event in target.events(0.5))
    share = (cpu_s() - began_cpu_s) / (time.monotonic() - began)
    # Each of the two questions takes a shell and one of adbd's threads.
    started = newest_pid() - first_pid
    stream.kill()
    figure = f"{share:.2%} of a core; {started} process ids used in {ticks} sweeps, the count's own included"
    bars.report(
        f"sampling {len(paths)} nodes at 10 Hz",
        figure,
        "1.5%, none per sweep",
        share <= 0.015 and started < 10,
    )


def start_up(wa, folder):
    def helped(program):
        env = os.environ | {"WA_USER_DIRECTORY": str(folder / "wa")}
        return bars.median_s(
            lambda: subprocess.run([program, "--help"], capture_output=True, check=True, env=env), 9
        )

    ours, theirs = helped(HILBENCH), helped(wa)
    bars.report(
        "--help",
        f"{ours / theirs:.2f} of wa's ({ours:.2f} against {theirs:.2f} s)",
        "0.3",
        ours / theirs <= 0.3,
    )


def main():
    if reason := isolation.why_no_adbd():
        sys.exit(reason)
    wa = sys.argv[1] if sys.argv[1:] else shutil.which("wa")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        paths = plain_tree(folder / "sys")
        phone = Phone(plain_sys=folder / "sys")
        try:
            with connected(connector(phone.address)) as target:
                reading(phone, target, paths[:60], wa)
                locking(target)
                sampling(phone, target, paths[:60:2])
        finally:
            phone.close()
        if wa:
            start_up(wa, folder)
        else:
            print("skipped --help and devlib: name Workload Automation's `wa`, or put it on the PATH")
    sys.exit(bool(bars.missed))


if __name__ == "__main__":
    main()
