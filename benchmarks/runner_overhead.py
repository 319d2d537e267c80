"""What the Python runner adds to each inference, against a bare loop over the same runtime.

Both loops run in one process on one loaded model, in turns, so that the machine's drift hits both alike. The
runner's time is its whole loop's: stamps, formatting, and writing to a pipe that another process reads.

    python -m benchmarks.runner_overhead
"""

import contextlib
import importlib
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import onnx

from benchmarks.bars import missed, report
from hilbench.workloads.runner.loop import tensors, timing
from hilbench.workloads.runner.loop.engine import RunnerJob
from tests.workloads import models

BAR_SHARE, BAR_US = 0.01, 20.0
TURN_S, TURNS = 0.05, 60


def bare_call(engine_name, inputs, engine):
    """One inference as the runtime's own documentation would write it, on the engine's loaded model."""
    if engine_name == "onnxruntime":
        feed = {engine.ports()[0].name: inputs[0]}
        return lambda: engine._session.run(None, feed)
    if engine_name == "litert":
        return engine._interpreter.invoke
    import ncnn

    tensor = ncnn.Mat(inputs[0][0]).clone()

    def call():
        extractor = engine._net.create_extractor()
        extractor.input("x", tensor)
        extractor.extract("y")

    return call


def each_us(loop, calls):
    began_ns = time.perf_counter_ns()
    loop(calls)
    return (time.perf_counter_ns() - began_ns) / calls / 1e3


def measure(engine_name, model, pipe):
    job = RunnerJob(engine_name, "time", str(model), str(model.parent), threads=1)
    engine = importlib.import_module(f"hilbench.workloads.{engine_name}.python.engine").load(job)
    _, inputs = next(tensors.examples(engine.ports(), [], None, None))
    bound, bare = engine.bind(inputs), bare_call(engine_name, inputs, engine)

    def bare_loop(calls):
        for _ in range(calls):
            bare()

    def runner_loop(calls):
        with contextlib.redirect_stdout(pipe):
            timing.stream_samples(bound, calls, str(model.with_name("stop")))

    bare_loop(3)
    calls = max(round(TURN_S * 1e6 / each_us(bare_loop, 10)), 1)
    turns = [
        {loop: each_us(loop, calls) for loop in (bare_loop, runner_loop)[:: 1 if turn % 2 else -1]}
        for turn in range(TURNS)
    ]
    bare_us = statistics.median(turn[bare_loop] for turn in turns)
    return bare_us, statistics.median(turn[runner_loop] - turn[bare_loop] for turn in turns)


def main():
    reader = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True)
    with tempfile.TemporaryDirectory() as folder, reader:
        cases = [
            ("onnxruntime", models.onnx_classifier(Path(folder, "small.onnx"))),
            ("onnxruntime", Path(onnx.__file__).parent / "backend/test/data/light/light_squeezenet.onnx"),
            ("litert", models.tflite_classifier(Path(folder, "small.tflite"))),
            ("ncnn", models.ncnn_classifier(Path(folder, "small.param"))),
        ]
        for engine_name, model in cases:
            bare_us, added_us = measure(engine_name, model, reader.stdin)
            bar_us = max(BAR_US, BAR_SHARE * bare_us)
            figure = f"{added_us:.1f} us added to {bare_us:.1f} us"
            report(f"{engine_name}, {model.stem}", figure, f"{bar_us:.1f} us", added_us < bar_us)


if __name__ == "__main__":
    main()
    sys.exit(bool(missed))
