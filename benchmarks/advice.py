"""Real faults planted on this machine: is the first advice the right one, and does following it help?

The advice's lines are merged into the scenario as they stand. The scenario is then run without and with them, in
turn. MiniLM is downloaded from Hugging Face. Usage: python -m benchmarks.advice [PAIRS]
"""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import onnx
import requests
import yaml
from onnxruntime.transformers.float16 import convert_float_to_float16

import hilbench
from benchmarks.bars import missed, report
from benchmarks.model_file import packaged

MINILM = "https://huggingface.co/Xenova/all-MiniLM-L6-v2/resolve/main/onnx/model.onnx"
CORE = min(os.sched_getaffinity(0))
BRIEF = {"measure": {"warmup": 3, "iterations": 30}, "conditions": {"max_busy": "off"}}


def minilm_in_fp16(folder):
    """Beside the fp32 file, as Optimum exports them."""
    response = requests.get(MINILM, timeout=300)
    response.raise_for_status()
    (folder / "minilm.onnx").write_bytes(response.content)
    halved = convert_float_to_float16(onnx.load(folder / "minilm.onnx"), keep_io_types=True)
    onnx.save(halved, folder / "minilm_fp16.onnx")
    return str(folder / "minilm_fp16.onnx")


@contextlib.contextmanager
def busy_core():
    with subprocess.Popen(["taskset", "-c", str(CORE), "sh", "-c", "while :; do :; done"]) as rival:
        try:
            yield
        finally:
            rival.kill()


def faults(folder):
    """Each with the code of the right advice, its scenario, and what runs beside it."""
    squeezenet = str(packaged("onnx", "onnx/backend/test/data/light/light_squeezenet.onnx"))
    face = str(packaged("mediapipe", "mediapipe/modules/face_landmark/face_landmark.tflite"))
    ort = {"runtime": "onnxruntime", "model": squeezenet, "threads": 1}
    litert = {"runtime": "litert", "model": face, "threads": 1}
    pinned, alone = {"qos": {"cpus": [CORE]}}, contextlib.nullcontext
    unoptimised = {"options": {"optimization.disable_specified_optimizers": "NchwcTransformer"}}
    fp16 = {"model": minilm_in_fp16(folder), "shape": "1x64", "layers": True}
    yield "eight threads on one core", "fewer-threads", {"workload": ort | {"threads": 8}} | pinned, alone
    yield "pinned to a busy core", "rival", {"workload": ort} | pinned, busy_core
    yield "fp16 on a CPU without fp16 kernels", "fp32", {"workload": ort | fp16}, alone
    yield "XNNPACK off", "xnnpack", {"workload": litert | {"backend": "builtin"}}, alone
    yield "a graph optimiser off", "switch-on", {"workload": ort | unoptimised}, alone
    yield "calls arrive too fast", "lower-rate", {"workload": litert, "load": {"rate": 2000}}, alone


def measured(scenario, folder):
    path = Path(tempfile.mkdtemp(dir=folder)) / "scenario.yaml"
    path.write_text(yaml.safe_dump(scenario))
    return hilbench.run(path, "local", path.with_name("run"))


def advice_for(run):
    command = [sys.executable, "-m", "hilbench", "explain", run.path, "--json"]
    [case] = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["cases"]
    return case["advice"]


def with_lines(scenario, lines):
    return scenario | {name: scenario.get(name, {}) | keys for name, keys in yaml.safe_load(lines).items()}


def try_fault(name, right_code, before, pairs, folder):
    advice = advice_for(measured(before, folder))
    code = advice[0]["code"] if advice else "none"
    report(f"{name}, first advice", code, right_code, code == right_code)
    if code != right_code:
        return
    sides, gains = {"before": before, "after": with_lines(before, advice[0]["lines"])}, []
    for pair in range(pairs):
        runs = {side: measured(sides[side], folder) for side in sorted(sides, reverse=pair % 2)}
        before_ms, after_ms = (getattr(runs[side].cases[0].latency_ms, advice[0]["figure"]) for side in sides)
        gains.append(1 - after_ms / before_ms)
    predicted = "nothing" if advice[0]["gain"] is None else f"{advice[0]['gain']:.0%}"
    figure = f"{statistics.median(gains):.0%} ({min(gains):.0%} to {max(gains):.0%}), predicted {predicted}"
    report(f"{name}, gain in {advice[0]['figure']}", figure, f"faster in all {pairs} pairs", min(gains) > 0)
    left = [each["code"] for each in advice_for(runs["after"])]
    report(f"{name}, advice afterwards", ", ".join(left) or "none", "not the same", right_code not in left)


def main(pairs, folder):
    for name, right_code, scenario, surroundings in list(faults(folder)):
        with surroundings():
            try_fault(name, right_code, scenario | BRIEF, pairs, folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(int(sys.argv[1]) if len(sys.argv) > 1 else 3, Path(scratch))
    sys.exit(bool(missed))
