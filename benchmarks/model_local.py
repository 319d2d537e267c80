"""The model's error on this machine's CPU, for the nine architectures that come with the `onnx` package.

Usage: python -m benchmarks.model_local. Measures with ONNX Runtime on one thread, and changes no clock.
"""

import json
import statistics
import tempfile
from dataclasses import replace
from pathlib import Path

import onnx

from hilbench.analysis.fit_sources import read_run
from hilbench.measure.run import run
from hilbench.model.fitting.fit import fit

GRAPHS = sorted((Path(onnx.__file__).parent / "backend/test/data/light").glob("*.onnx"))


def measure(folder):
    scenario = {
        "workload": {"runtime": "onnxruntime", "backend": "cpu", "threads": 1, "layers": True},
        "measure": {"warmup": 3, "iterations": 20},
        "sweep": {"workload.model": list(map(str, GRAPHS))},
    }
    (folder / "light.yaml").write_text(json.dumps(scenario))
    read = read_run(run(folder / "light.yaml", "local", folder / "run").path)
    if read.skipped:
        raise SystemExit("\n".join(read.skipped))
    return read.usable


def main():
    with tempfile.TemporaryDirectory() as folder:
        measurements = measure(Path(folder))
    totals = fit([replace(item, layers=()) for item in measurements]).checks
    profiled = fit(measurements).checks
    print(f"{'left out':24}{'P50 ms':>8}{'totals':>8}{'layers':>8}")
    for total, layered in zip(totals, profiled, strict=True):
        item = total.measurement
        print(f"{item.graph.name:24}{item.latency_ms:8.1f}{total.error:+8.0%}{layered.error:+8.0%}")
    medians = (statistics.median(abs(check.error) for check in checks) for checks in (totals, profiled))
    print(f"{'median error':32}" + "".join(f"{median:8.1%}" for median in medians))


if __name__ == "__main__":
    main()
