"""Whether planted causes of slow calls are named on this machine, and what the counters cost.

Usage: python -m benchmarks.tail [chance | causes | cost] [REPEATS]

It needs two cores, and a quiet machine: other work is a true cause, and is named.
"""

import contextlib
import importlib
import io
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import numpy as np
from scipy import stats

import hilbench
from benchmarks.bars import missed, report
from benchmarks.model_file import packaged
from benchmarks.native_helpers import runner_command, starts_and_durations_ns
from hilbench.native import timer_argv
from hilbench.workloads.runner.loop import tensors, timing
from hilbench.workloads.runner.loop.engine import RunnerJob
from tests.rig.planted import CORE, faulting_command, rival
from tests.rig.sampler import host_sampler
from tests.rig.scenarios import command, write_scenario
from tests.tail.test_causes import quiet_tail
from tests.workloads import models

BAR_US, BAR_PCT = 10.0, 1.0
PAIRS_PER_REPEAT = 20
SEEDS = range(1000, 1400)
FACE_LANDMARK = "mediapipe/modules/face_landmark/face_landmark.tflite"
FACE_DETECTION = "mediapipe/modules/face_detection/face_detection_short_range.tflite"


def library():
    return packaged("litert-lm-api", "litert_lm/liblitert-lm.so")


@contextlib.contextmanager
def hopping(folder, every_s=0.02):
    """Moves the runner from core to core. It is the process whose program or script is in the device's folder."""
    done, cores = threading.Event(), sorted(os.sched_getaffinity(0))[-2:]

    def runner():
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                first_words = (process / "cmdline").read_text().split("\0")[:3]
                if any(word.startswith(str(folder)) and "runner" in Path(word).name for word in first_words):
                    return int(process.name)
        return None

    def hop():
        pid = None
        while not done.wait(every_s):
            cores.reverse()
            try:
                if pid := pid or runner():
                    os.sched_setaffinity(pid, cores[:1])
            except ProcessLookupError:
                pid = None

    thread = threading.Thread(target=hop)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def trials(folder):
    """Each is a name, the causes of which one must be named, a scenario's sections, and what runs beside it."""
    pinned, nothing = {"qos": {"cpus": [CORE]}}, contextlib.nullcontext
    model = {"runtime": "litert", "model": str(packaged("mediapipe", FACE_DETECTION)), "threads": 1}
    for name, workload in (("native", model | {"library": str(library())}), ("Python", model)):
        yield f"{name} runner, quiet", set(), {"workload": workload}, nothing
        yield (
            f"{name} runner, a rival",
            {"preempted"},
            {"workload": workload} | pinned,
            lambda: rival(0.004, 0.04),
        )
        yield (
            f"{name} runner, changes of core",
            {"changed-core"},
            {"workload": workload},
            lambda: hopping(folder),
        )
    steady = {"workload": command("exec dd if=/dev/zero of=/dev/null count=1 bs=4k 2>/dev/null")}
    yield "command, quiet", set(), steady, nothing
    yield "command, a rival", {"preempted"}, steady | pinned, lambda: rival(0.004, 0.04)
    yield "command, page faults", {"page-faults"}, {"workload": command(faulting_command(folder))}, nothing


def chance(_folder, _repeats):
    for memory in (0, 0.8, 0.95):
        named = sum(bool(quiet_tail(seed, memory).causes) for seed in SEEDS)
        figure = f"a cause in {named} of {len(SEEDS)}"
        report(f"made-up quiet runs, AR(1) {memory}", figure, "1%", named <= len(SEEDS) / 100)


def causes(folder, repeats):
    os.environ["HILBENCH_DEVICE_DIR"] = str(folder / "device")
    for number, (name, planted, sections, beside) in enumerate(trials(folder)):
        scenario = write_scenario(
            folder, conditions={"max_busy": "off"}, measure={"iterations": 1000}, **sections
        )
        tails = []
        for repeat in range(repeats):
            with beside():
                tails.append(hilbench.run(scenario, "local", folder / f"run{number}-{repeat}").cases[0].tail)
        named = [{cause.kind for cause in tail.causes} for tail in tails]
        right = sum(bool(kinds & planted) if planted else not kinds for kinds in named)
        said = "; ".join(
            ", ".join(sorted(kinds)) or tail.verdict for kinds, tail in zip(named, tails, strict=True)
        )
        report(name, f"right in {right} of {repeats} ({said})", "all", right == repeats)


@contextlib.contextmanager
def counting(is_on):
    os.environ["HILBENCH_COUNTERS"] = str(int(is_on))
    try:
        yield
    finally:
        del os.environ["HILBENCH_COUNTERS"]


def compare(name, records, pairs):
    """`records()` gives the output of one short run. Runs with and without counters take turns."""
    random, gaps_us, p50_ns = np.random.default_rng(0), {True: [], False: []}, {True: [], False: []}
    for is_on in np.concatenate([random.permutation([True, False]) for _ in range(pairs)]):
        with counting(is_on):
            starts_ns, durations_ns = starts_and_durations_ns(records())
        gaps_us[is_on].append(np.mean(np.diff(starts_ns) - durations_ns[:-1]) / 1e3)
        p50_ns[is_on].append(np.median(durations_ns))
    name = f"{name}, calls of {np.median(p50_ns[False]) / 1e3:.0f} us"
    added_us = np.median(np.subtract(gaps_us[True], gaps_us[False]))
    figure = f"{added_us:.1f} us added to {np.median(gaps_us[False]):.1f} us"
    report(f"{name}: between calls", figure, f"{BAR_US:g} us", added_us < BAR_US)
    changes_pct = 100 * (np.divide(p50_ns[True], p50_ns[False]) - 1)
    low, high = stats.bootstrap(
        [changes_pct], np.median, method="percentile", random_state=0
    ).confidence_interval
    figure = f"{np.median(changes_pct):+.2f}% (95%: {low:+.2f} to {high:+.2f})"
    report(f"{name}: change of P50", figure, f"{BAR_PCT:g}%", abs(np.median(changes_pct)) < BAR_PCT)


def output_of(argv, folder):
    """Through a file, so that no reader wakes beside the calls."""

    def records():
        with (folder / "records").open("w") as file:
            subprocess.run(argv, stdout=file, stderr=subprocess.DEVNULL, check=True)
        return (folder / "records").read_text()

    return records


def python_records(model, threads, calls):
    job = RunnerJob("litert", "time", str(model), str(model.parent), threads=threads)
    engine = importlib.import_module("hilbench.workloads.litert.python.engine").load(job)
    call = engine.bind(next(tensors.examples(engine.ports(), [], None, None))[1])

    def records():
        with contextlib.redirect_stdout(io.StringIO()) as output:
            timing.stream_samples(call, calls, "")
        return output.getvalue()

    return records


def cost(folder, repeats):
    pairs = PAIRS_PER_REPEAT * repeats
    tiny, trained = models.tflite_classifier(folder / "small.tflite"), packaged("mediapipe", FACE_LANDMARK)
    for model, threads, calls in ((tiny, 1, 20_000), (trained, 1, 200), (trained, 2, 200)):
        argv = [
            *runner_command(model, library(), folder),
            "--num_threads",
            str(threads),
            "--calls",
            str(calls),
        ]
        compare(f"native runner, threads {threads}", output_of(argv, folder), pairs)
        compare(f"Python runner, threads {threads}", python_records(model, threads, calls), pairs)
    compare(
        "launch timer", output_of(timer_argv(str(host_sampler()), ["sh", "-c", ":"], 100, ""), folder), pairs
    )


def main():
    repeats = next((int(word) for word in sys.argv[1:] if word.isdigit()), 3)
    parts = [part for part in (chance, causes, cost) if part.__name__ in sys.argv] or [chance, causes, cost]
    with tempfile.TemporaryDirectory() as folder:
        for part in parts:
            part(Path(folder), repeats)


if __name__ == "__main__":
    main()
    sys.exit(bool(missed))
