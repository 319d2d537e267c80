"""hilbench's P50 beside that of another program which times the same work, on `local`.

    python -m benchmarks.peers [command] [model]

The two take turns in random order, so that the machine's drift hits both alike. `command` needs hyperfine. The peer
of `model` is `litert-benchmark`, which LiteRT's own package has, and both sides use that package's library.
"""

import json
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import hilbench
from benchmarks import bars
from benchmarks.model_file import packaged
from tests.rig.scenarios import command, write_scenario


def hilbench_ms(folder, workload, warmup, calls):
    folder = Path(tempfile.mkdtemp(dir=folder))
    measure = {"warmup": warmup, "iterations": calls}
    scenario = write_scenario(folder, workload=workload, measure=measure, conditions={"max_busy": "off"})
    (case,) = hilbench.run(scenario, "local", folder / "run").cases
    return case.latency_ms.p50


def compare(what, ours, theirs, turns, bar):
    """By the median of the turns' ratios, with its 95% bootstrap interval."""
    chance = random.Random(0)
    times_ms = [{side: side() for side in chance.sample([ours, theirs], 2)} for _ in range(turns)]
    ratios = [turn[ours] / turn[theirs] for turn in times_ms]
    resampled = [statistics.median(chance.choices(ratios, k=turns)) for _ in range(2000)]
    low, *_, high = statistics.quantiles(resampled, n=40)
    ours_ms, theirs_ms = (statistics.median(turn[side] for turn in times_ms) for side in (ours, theirs))
    ratio = statistics.median(ratios)
    figure = f"{ratio:.3f} (95%: {low:.3f} to {high:.3f}); {ours_ms:.3f} against {theirs_ms:.3f} ms"
    bars.report(what, figure, f"within {bar:.0%}", abs(ratio - 1) <= bar)


def against_hyperfine(folder, program="/bin/true", warmup=50, calls=500):
    if not shutil.which("hyperfine"):
        sys.exit("hyperfine is not installed")

    def hyperfine_ms():
        counts, result = ["--warmup", str(warmup), "--runs", str(calls)], folder / "hyperfine.json"
        argv = ["hyperfine", "-N", *counts, "--export-json", result, program]
        subprocess.run(argv, capture_output=True, check=True)
        return json.loads(result.read_text())["results"][0]["median"] * 1e3

    def ours_ms():
        return hilbench_ms(folder, command(program), warmup, calls)

    compare(f"{program} against hyperfine -N", ours_ms, hyperfine_ms, turns=21, bar=0.10)


def against_litert(folder, warmup=5, calls=30):
    model = packaged("mediapipe", "mediapipe/modules/hand_landmark/hand_landmark_full.tflite")

    def litert_ms():
        result = folder / "litert.json"
        flags = {
            "model": model,
            "num_threads": 1,
            "warmup_runs": warmup,
            "num_runs": calls,
            "result_json": result,
        }
        argv = [Path(sys.executable).with_name("litert-benchmark"), *(f"--{k}={v}" for k, v in flags.items())]
        subprocess.run(argv, capture_output=True, check=True)
        return json.loads(result.read_text())["latency"]["median_ms"]

    library = str(packaged("ai-edge-litert", "ai_edge_litert/libLiteRt.so"))
    for runner, keys in {"native": {"library": library}, "Python": {}}.items():
        workload = {"runtime": "litert", "model": str(model), "threads": 1, **keys}
        compare(
            f"{model.name}, the {runner} runner against litert-benchmark",
            lambda workload=workload: hilbench_ms(folder, workload, warmup, calls),
            litert_ms,
            turns=11,
            bar=0.02,
        )


if __name__ == "__main__":
    parts = {"command": against_hyperfine, "model": against_litert}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
    sys.exit(bool(bars.missed))
