"""Five minutes of calibration on one thread of this machine, then real networks that were never probes.

The networks are measured before and after the calibration, which shows how well a measurement repeats.
Usage: python -m benchmarks.calibration [RUNTIME...]. It downloads MiniLM, and changes no clock.
"""

import importlib.util
import json
import math
import os
import statistics
import sys
import tempfile
from pathlib import Path

from huggingface_hub import hf_hub_download

import hilbench
from benchmarks.bars import missed, report
from hilbench.analysis.prediction import with_prediction
from hilbench.calibration.calibrate import calibrate
from hilbench.calibration.subject import Subject
from hilbench.measure.session import RunOptions
from hilbench.model.compute import load_compute

BUDGET_S = 300
SECONDS_FOR_A_NETWORK = 1.5


def files_of(package, pattern):
    return sorted(Path(importlib.util.find_spec(package).submodule_search_locations[0]).glob(pattern))


def networks(runtime):
    """A variant of the scenario for each."""
    if runtime == "litert":
        return {path.stem: {"model": str(path)} for path in files_of("mediapipe", "modules/*/*.tflite")}
    light = {path.stem: {"model": str(path)} for path in files_of("onnx", "backend/test/data/light/*.onnx")}
    return light | {
        name: {"model": hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}"), "shape": [1, 128]}
        for name, file in (("minilm", "model.onnx"), ("minilm_int8", "model_quantized.onnx"))
    }


def measured(runtime, folder):
    scenario = {
        "workload": {"runtime": runtime, "backend": "cpu", "threads": 1},
        "measure": {"warmup": 2, "duration": f"{SECONDS_FOR_A_NETWORK}s", "rounds": 2},
        "variants": {name: {"workload": workload} for name, workload in networks(runtime).items()},
    }
    folder.with_suffix(".yaml").write_text(json.dumps(scenario))
    cases = hilbench.run(folder.with_suffix(".yaml"), "local", folder).cases
    for case in cases:
        if case.status == "failed":
            print(f"       {case.params['variant']} does not run: {case.findings[0].message[:100]}")
    return {case.params["variant"]: case for case in cases if case.status != "failed"}


def check(runtime, before, after, compute):
    errors, repeats, held = [], [], []
    print(f"{runtime:36}{'before':>9}{'after':>9}{'predicted':>10}{'error':>7}  interval")
    for name, case in after.items():
        first_ms, second_ms = before[name].latency_ms.p50, case.latency_ms.p50
        prediction, measured_ms = with_prediction(case, compute).prediction, math.sqrt(first_ms * second_ms)
        low, high = prediction["interval_ms"]
        errors.append(abs(error := prediction["latency_ms"] / measured_ms - 1))
        repeats.append(abs(second_ms / first_ms - 1))
        held += [low <= each <= high for each in (first_ms, second_ms)]
        print(
            f"{name:36}{first_ms:9.2f}{second_ms:9.2f}{prediction['latency_ms']:10.2f}{error:+7.0%}  "
            f"{low:.3g} to {high:.3g}, {prediction['label']}"
        )
    print(
        f"       two measurements differ by {statistics.median(repeats):.1%}, and {max(repeats):.0%} at most"
    )
    median, close = statistics.median(errors), sum(error <= 0.1 for error in errors)
    report(f"{runtime}, median error", f"{median:.1%}", "10%", median <= 0.1)
    report(f"{runtime}, largest error", f"{max(errors):.0%}", "35%", max(errors) <= 0.35)
    report(
        f"{runtime}, within 10%", f"{close} of {len(errors)}", "90% is the aim", close >= 0.9 * len(errors)
    )
    report(f"{runtime}, in the interval", f"{sum(held)} of {len(held)}", "80%", statistics.mean(held) >= 0.8)


def main(runtimes, folder):
    os.environ["HILBENCH_PROFILES"] = str(folder)
    for runtime in runtimes:
        before, profile = measured(runtime, folder / f"{runtime}-before"), folder / f"{runtime}-profile.yaml"
        options = RunOptions(("local",), folder / f"{runtime}-probes")
        probes = calibrate(Subject(runtime, threads=1), profile, options, BUDGET_S).found.costs.timings
        print(f"       {len(probes)} probes")
        check(runtime, before, measured(runtime, folder / f"{runtime}-after"), load_compute(profile))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1:] or ["onnxruntime", "litert"], Path(scratch))
    sys.exit(bool(missed))
