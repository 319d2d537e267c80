"""What `hilbench run MODEL` adds to the runtime's own work. Run as root: python -m benchmarks.model_file

The libraries come from the cache, which `hilbench fetch litert onnxruntime -d local` fills. ncnn's engine is measured
where HILBENCH_NCNN_LIBRARY names a libncnn.so.
"""

import contextlib
import importlib.metadata
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import hilbench
from benchmarks import bars
from benchmarks.device_speed import HILBENCH
from hilbench.native import build
from hilbench.results.samples import read_samples
from tests.rig import isolation
from tests.rig.phone import Phone
from tests.rig.scenarios import write_scenario
from tests.workloads import models

CALLS, REPEATS = 120_000, 5  # as many calls as bare_loop.c makes
BAR_US, BAR_S = 5.0, 3.0


def packaged(package, path):
    return Path(importlib.metadata.distribution(package).locate_file(path))


def engines(folder):
    """Each with its source, its name in bare_loop.c, and a model of one operator."""
    tflite = {"runtime": "litert", "model": str(models.tflite_doubler(folder / "one.tflite"))}
    classic = tflite | {"library": str(packaged("litert-lm-api", "litert_lm/liblitert-lm.so"))}
    yield "LiteRT's interpreter", "interpreter.c", "INTERPRETER_API", classic
    compiled = tflite | {"library": str(packaged("ai-edge-litert", "ai_edge_litert/libLiteRt.so"))}
    yield "LiteRT's CompiledModel", "compiled_model.c", "COMPILED_MODEL_API", compiled
    library = next(packaged("onnxruntime", "onnxruntime/capi").glob("libonnxruntime.so*"))
    onnx = {"runtime": "onnxruntime", "model": str(models.onnx_doubler(folder / "one.onnx", [1, 48]))}
    yield "ONNX Runtime", "ort_session.c", "ORT_API", onnx | {"library": str(library)}
    if library := os.environ.get("HILBENCH_NCNN_LIBRARY"):
        (folder / "one.param").write_text("7767517\n2 2\nInput x 0 1 x 0=48\nReLU relu 1 1 x y\n")
        yield "ncnn", "net.c", "NCNN_API", {"runtime": "ncnn", "model": "one.param", "library": library}


def runner_with_a_bare_loop(program, engine_source, api):
    others = [file for file in build.RUNNER.files("*.c") if file.name != engine_source]
    flags = [*build.FLAGS, *build.RUNNER.include_flags, f'-DENGINE_SOURCE="{engine_source}"', f"-D{api}"]
    linking = ["-Wl,--wrap=time_calls", *build.RUNNER.libraries]
    build.run_tool("cc", *flags, Path(__file__).with_name("bare_loop.c"), *others, "-o", program, *linking)
    return program


def engine_overhead(folder):
    for name, source, api, workload in engines(folder):
        runner = runner_with_a_bare_loop(folder / f"{api}-runner", source, api)
        workload |= {"threads": 1, "runner": str(runner)}
        scenario = write_scenario(folder, workload=workload, measure={"warmup": 0, "iterations": CALLS})
        run = hilbench.run(scenario, "local", folder / api)
        output = (run.case_folder(run.cases[0]) / "output.txt").read_text()
        bare_us, runner_us = np.array(re.findall(r"^turn (.+) (.+)$", output, re.M), float).T / 1e3
        added_us = np.median(runner_us - bare_us)
        figure = f"{added_us:.1f} us added to a bare call of {np.median(bare_us):.1f} us"
        bars.report(name, figure, f"{BAR_US:g} us", added_us < BAR_US)


def own_share(phone, model, folder):
    """The whole command, less the time in which the device loaded the model and ran it."""

    def pushed():
        files = phone.path("data/local/tmp").glob("*/files/**/*")
        return {file: file.stat().st_mtime_ns for file in files if file.is_file()}

    def once(number):
        output = folder / f"{model.stem}{number}"
        began = time.monotonic()
        command = [HILBENCH, "run", model, "-d", phone.address, "--backend", "cpu", "-o", output]
        subprocess.run(command, capture_output=True, check=True)
        whole_s, run = time.monotonic() - began, hilbench.load_run(output)
        (case,) = run.cases
        calls_s = read_samples(run, case).duration_ns.sum() / 1e9
        return whole_s, calls_s + (case.startup_ms.init + case.startup_ms.first) / 1e3

    once(0)
    before = pushed()
    times_s = [once(number + 1) for number in range(REPEATS)]
    own_s = statistics.median(whole_s - model_s for whole_s, model_s in times_s)
    model_s = statistics.median(model_s for _, model_s in times_s)
    figure = f"{own_s:.1f} s, or {own_s / model_s:.2f} times the model's own {model_s:.1f} s"
    bars.report(f"{model.name}: hilbench's share", figure, f"{BAR_S:g} s", own_s < BAR_S)
    again = pushed().items() - before.items()
    figure = f"{len(again)} of {len(before)} files"
    bars.report(f"{model.name}: pushed by later runs", figure, "none", bool(before) and not again)


def main():
    if reason := isolation.why_no_adbd():
        sys.exit(reason)
    with tempfile.TemporaryDirectory() as name:
        engine_overhead(Path(name))
        with contextlib.closing(Phone("unrooted", root=None, real_cpus=True)) as phone:
            for model in (
                packaged("mediapipe", "mediapipe/modules/face_landmark/face_landmark.tflite"),
                packaged("onnx", "onnx/backend/test/data/light/light_squeezenet.onnx"),
            ):
                own_share(phone, model, Path(name))
    sys.exit(bool(bars.missed))


if __name__ == "__main__":
    main()
