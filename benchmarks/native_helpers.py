"""What the native sampler and the native runner cost on this machine.

Usage: python -m benchmarks.native_helpers [MODEL.tflite [LIBRARY.so]]

The defaults come from the packages mediapipe 0.10.21 and litert-lm-api.
"""

import importlib.metadata
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import stats

from benchmarks.bars import missed, report
from hilbench.native import runner_for, sampler_argv
from hilbench.protocol import Decoder, Info, Sample, Tick
from hilbench.scenario.settings import Measure
from hilbench.workloads.runner import examples
from hilbench.workloads.runner.loop import tensors
from hilbench.workloads.runner.records import Records
from tests.rig.sampler import host_sampler

NODES, RATE_HZ, SAMPLING_S = 60, 100, 10
PAIRS, BLOCK_S = 240, 0.3


def decoded(output, kind):
    decoder = Decoder()
    return [
        event for line in output.splitlines() for event in decoder.decode(line) if isinstance(event, kind)
    ]


def boot_ns():
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME)


def sampler_command(rate_hz):
    """/proc/stat, which every case samples, and real sysfs nodes."""
    sysfs = sorted(Path("/sys/devices/system/cpu").glob("cpu*/cache/index*/*"))
    paths = ["/proc/stat", *(str(path) for path in sysfs if path.is_file() and path.name != "uevent")]
    if len(paths) < 10:
        sys.exit("this machine's sysfs shows no CPU caches, which are the nodes to sample")
    program = host_sampler()
    return sampler_argv(str(program), (paths * NODES)[:NODES], [], rate_hz)


def sampler_cost():
    with subprocess.Popen(sampler_command(RATE_HZ), stdout=subprocess.PIPE, text=True) as sampler:
        started_s, lines = time.monotonic(), []
        while time.monotonic() - started_s < SAMPLING_S:
            lines.append(sampler.stdout.readline())
        sampler.kill()
        usage = os.wait4(sampler.pid, 0)[2]
    cpu_pct = 100 * (usage.ru_utime + usage.ru_stime) / (time.monotonic() - started_s)
    report(f"sampler: CPU for {NODES} nodes at {RATE_HZ} Hz", f"{cpu_pct:.2f}% of a core", "3%", cpu_pct <= 3)

    times_ns = np.array([tick.time_ns for tick in decoded("".join(lines), Tick)])
    deadlines, late_ns = np.divmod(times_ns - times_ns[0], 10**9 // RATE_HZ)
    drift_us = (np.median(late_ns[-RATE_HZ:]) - np.median(late_ns[:RATE_HZ])) / 1e3
    report(
        "sampler: lateness, last second less the first", f"{drift_us:+.0f} us", "100 us", abs(drift_us) < 100
    )
    due = deadlines[-1] + 1
    report(
        "sampler: ticks of those that were due",
        f"{len(times_ns)} of {due}",
        "99%",
        len(times_ns) >= 0.99 * due,
    )


def runner_command(model, library, folder):
    def command(task):
        return [runner_for(library), task, "--library", library, "--graph", model]

    described = subprocess.run(command("describe"), capture_output=True, text=True, check=True).stdout
    inputs = Records.of({info.key: info.value for info in decoded(described, Info)}).inputs
    ports = list(map(examples.port_of, inputs))
    example = next(tensors.examples(ports, (), None, None))[1]
    (folder / "inputs").write_bytes(examples.packed([example], ports))
    return [*command("time"), "--inputs", folder / "inputs"]


def starts_and_durations_ns(output):
    return np.array([(sample.start_ns, sample.duration_ns) for sample in decoded(output, Sample)]).T


def runner_overhead(command):
    """All the time that is not an inference: from the end of one to the start of the next, reports included."""
    output = subprocess.run([*command, "--calls", "2000"], capture_output=True, text=True, check=True).stdout
    starts_ns, durations_ns = starts_and_durations_ns(output)
    gaps_us = (np.diff(starts_ns) - durations_ns[:-1]) / 1e3
    print(f"model: P50 {np.median(durations_ns) / 1e6:.3f} ms")
    # Two readings of the clock with nothing between them are as far apart as a sample is too long.
    for what, figure_us in (
        ("in a sample, at most", np.median(gaps_us)),
        ("between samples, mean", gaps_us.mean()),
    ):
        report(f"runner: time added {what}", f"{figure_us:.2f} us", "5 us", figure_us < 5)


def disturbance(command, folder):
    """One run of the model, with the sampler stopped and continued in turns. They share a core: the worst case."""
    rate_hz, blocks, random = Measure().sample_rate, [], np.random.default_rng(0)
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    with (
        (folder / "samples").open("w") as samples,
        subprocess.Popen(
            [*command, "--stop-file", folder / "stop"], stdout=samples, stderr=subprocess.DEVNULL
        ),
        subprocess.Popen(sampler_command(rate_hz), stdout=subprocess.DEVNULL) as sampler,
    ):
        try:
            time.sleep(1)
            for sampling in np.concatenate([random.permutation([True, False]) for _ in range(PAIRS)]):
                sampler.send_signal(signal.SIGCONT if sampling else signal.SIGSTOP)
                began_ns = boot_ns()
                time.sleep(BLOCK_S)
                blocks.append((sampling, began_ns, boot_ns()))
        finally:
            sampler.kill()
            (folder / "stop").touch()
    starts_ns, durations_ns = starts_and_durations_ns((folder / "samples").read_text())
    medians = {True: [], False: []}
    for sampling, began_ns, ended_ns in blocks:
        medians[sampling].append(np.median(durations_ns[(began_ns <= starts_ns) & (starts_ns < ended_ns)]))
    changes_pct = 100 * (np.divide(medians[True], medians[False]) - 1)
    low, high = stats.bootstrap(
        [changes_pct], np.median, method="percentile", random_state=0
    ).confidence_interval
    figure = f"{np.median(changes_pct):+.2f}% (95%: {low:+.2f} to {high:+.2f})"
    report(f"sampling at {rate_hz:g} Hz: change of the model's P50", figure, "1%", max(-low, high) < 1)


def main():
    defaults = [
        ("mediapipe", "mediapipe/modules/face_landmark/face_landmark.tflite"),
        ("litert-lm-api", "litert_lm/liblitert-lm.so"),
    ][len(sys.argv) - 1 :]
    found = [importlib.metadata.distribution(package).locate_file(path) for package, path in defaults]
    model, library = (Path(path).absolute() for path in [*sys.argv[1:], *found])
    sampler_cost()
    with tempfile.TemporaryDirectory() as folder:
        command = runner_command(model, library, Path(folder))
        runner_overhead(command)
        disturbance(command, Path(folder))


if __name__ == "__main__":
    main()
    sys.exit(bool(missed))
