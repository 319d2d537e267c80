"""The time that hilbench itself takes: for a further case, for emulating, and for a dry run.

    python -m benchmarks.lab_time [cases] [emulating] [dry_run]

`cases` goes through real adbd, and needs root.
"""

import compileall
import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import hilbench
from benchmarks import bars
from benchmarks.device_speed import plain_tree
from hilbench.errors import ExitCode
from tests.rig import isolation
from tests.rig.phone import Phone
from tests.rig.scenarios import command, emulated, model, write_scenario

FURTHER_CASES, TURNS = 30, 3


def command_s(folder, *arguments):
    began = time.perf_counter()
    done = subprocess.run([sys.executable, "-m", "hilbench", *arguments], cwd=folder, capture_output=True)
    if done.returncode not in (ExitCode.OK, ExitCode.INCONCLUSIVE):  # noise may make a case suspect
        sys.exit(done.stderr.decode())
    return time.perf_counter() - began


def in_turns(*actions):
    """The median of what each gives, after one turn that is not counted."""
    turns = [[action() for action in actions] for _ in range(TURNS + 1)]
    return map(statistics.median, zip(*turns[1:], strict=True))


def cases(folder):
    """With the default conditions. On Android, each case also asks about the battery, the heat and the screen."""
    if reason := isolation.why_no_adbd():
        sys.exit(reason)
    sections = {"workload": command("true"), "measure": {"warmup": 0, "iterations": 5}}
    one = write_scenario(folder, "one", **sections)
    many = write_scenario(folder, "many", **sections, sweep={"params.n": {"from": 0, "to": FURTHER_CASES}})

    def measure(kind, phone):
        with contextlib.closing(phone):
            one_s, many_s, shell_s = in_turns(
                lambda: command_s(folder, "run", one, "-d", phone.address),
                lambda: command_s(folder, "run", many, "-d", phone.address),
                lambda: bars.median_s(lambda: phone.adb("shell", "true"), 10),
            )
        each_s = (many_s - one_s) / FURTHER_CASES
        figure = (
            f"{each_s:.3f} s, or {each_s / shell_s:.0f} times `adb shell true`; the first takes {one_s:.2f} s"
        )
        bars.report(f"a further trivial case, {kind}", figure, "0.1 s", each_s <= 0.1)

    plain_tree(folder / "sys")
    measure("plain files and no Android", Phone(emulated(properties={}), plain_sys=folder / "sys"))
    measure("emulated nodes and services", Phone())


def emulating(folder):
    def lasting(duration):
        sections = {"workload": model(), "lock": {"gpu": "366MHz", "ddr": "max"}}
        scenario = write_scenario(folder, duration, **sections, measure={"duration": duration})
        return lambda: command_s(folder, "run", scenario, "-d", "emu:reference")

    long_s, short_s = in_turns(lasting("10min"), lasting("10s"))
    figure = f"{long_s:.2f} s, {long_s / short_s:.1f} times as long as ten seconds ({short_s:.2f} s)"
    bars.report("ten emulated minutes", figure, "3 s", long_s <= 3)


def dry_run(folder):
    """Four keys of ten values each. Every case has locks and a workload of its own."""
    shares = [f"{share}%" for share in range(10, 101, 10)]
    axes = {"lock.gpu": shares, "lock.cpu": shares}
    axes |= {f"workload.{key}": list(range(1, 11)) for key in ("threads", "batch")}

    def sweeping(name, values):
        sweep = {key: axis[:values] for key, axis in axes.items()}
        scenario = write_scenario(folder, name, workload=model(), lock={"ddr": "max"}, sweep=sweep)
        return lambda: command_s(folder, "run", scenario, "-d", "emu:reference", "--dry-run")

    many_s, one_s = in_turns(sweeping("many", 10), sweeping("one", 1))
    figure = f"{many_s:.2f} s, {many_s / one_s:.1f} times as long as one case ({one_s:.2f} s)"
    bars.report("a dry run of 10,000 cases", figure, "5 s", many_s <= 5)


if __name__ == "__main__":
    compileall.compile_dir(Path(hilbench.__file__).parent, quiet=1)  # as an installation is
    parts = {part.__name__: part for part in (cases, emulating, dry_run)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
    sys.exit(bool(bars.missed))
