"""Load the model, then time it, profile it or save its outputs."""

from __future__ import annotations

import importlib
import json
import os
import platform
import sys
from typing import TYPE_CHECKING

import numpy as np

from . import tensors
from .engine import Engine, Job, JobError
from .timing import elapsed_ms, hello, info, now_ns, stream_samples

if TYPE_CHECKING:
    from .tensors import Tensors


def main(job: Job) -> None:
    module = importlib.import_module(f".{job.engine}", __package__)
    started_ns = now_ns()
    engine: Engine = module.load(job)
    info("init_ms", elapsed_ms(started_ns))
    info("software", {job.engine: engine.version, "python": platform.python_version()})
    info("placement", engine.placement())
    {"time": time_calls, "layers": profile_layers, "outputs": save_outputs}[job.task](engine, job)


def time_calls(engine: Engine, job: Job) -> None:
    call = engine.bind(_first_input(engine, job))
    started_ns = now_ns()
    call()
    info("first_ms", elapsed_ms(started_ns))
    stream_samples(call, job.calls, job.stop_file)
    info("peak_memory_mb", _peak_memory_mb())


def profile_layers(engine: Engine, job: Job) -> None:
    info("layers", engine.profile(_first_input(engine, job), job.calls or 1))


def save_outputs(engine: Engine, job: Job) -> None:
    """`inputs-N.npz` and `outputs-N.npz` for each example, whose names go into an `info` record."""
    examples = list(tensors.examples(engine.ports, job))
    ordinary = len(examples)
    if job.boundary:
        examples += tensors.boundary_examples(engine.ports, examples[0][1])
    for number, (_, inputs) in enumerate(examples):
        np.savez(os.path.join(job.scratch, f"inputs-{number}.npz"), *inputs)
        np.savez(os.path.join(job.scratch, f"outputs-{number}.npz"), *engine.infer(_stored(engine, inputs)))
    info("examples", {"names": [name for name, _ in examples], "ordinary": ordinary})


def _first_input(engine: Engine, job: Job) -> Tensors:
    _, inputs = next(tensors.examples(engine.ports, job))
    return _stored(engine, inputs)


def _stored(engine: Engine, inputs: Tensors) -> Tensors:
    return [tensors.stored(port, inputs[index]) for index, port in enumerate(engine.ports)]


def _peak_memory_mb() -> float | None:
    # getrusage would count the peak of the process that forked this one.
    try:
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) / 1024 for line in status if line.startswith("VmHWM:"))
    except (OSError, StopIteration):
        return None


if __name__ == "__main__":
    hello()
    try:
        main(Job(**json.loads(sys.argv[1])))
    except Exception as error:
        cause = str(error) if isinstance(error, JobError) else f"{type(error).__name__}: {error}"
        info("error", cause)
        sys.exit(cause)
