"""Load the model, then do the job's task with it."""

from __future__ import annotations

import dataclasses
import importlib
import json
import os
import platform
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from . import padding, tensors
from .engine import JobError, Port, RunnerEngine, RunnerJob
from .feeding import Feeder, in_sequence
from .pacing import stream_in_turn
from .timing import elapsed_ms, hello, info, now_ns, stream_samples

if TYPE_CHECKING:
    from .tensors import Tensors


def main(job: RunnerJob) -> None:
    module = importlib.import_module(f"{job.engine}.engine")
    if hasattr(module, "preload"):
        module.preload(job)
    started_ns = now_ns()
    engine: RunnerEngine = module.load(job)
    info("init_ms", elapsed_ms(started_ns))
    info("version", engine.version)
    info("python", platform.python_version())
    info("threads", engine.threads())
    info("placement", engine.placement())
    tasks = {
        "time": time_calls,
        "layers": profile_layers,
        "outputs": save_outputs,
        "reference": save_reference,
    }
    tasks[job.task](engine, job)


def time_calls(engine: RunnerEngine, job: RunnerJob) -> None:
    timed = tensors.timed_examples(engine.ports(), _input_settings(engine, job))
    info("fed", tensors.account_of(timed))
    feeder = Feeder(engine, [example.inputs for example in timed], job.state)
    started_ns = now_ns()
    feeder.call()
    info("first_ms", elapsed_ms(started_ns))
    if sys.argv[2:]:
        stream_in_turn(feeder.call, job.calls, job.stop_file, sys.argv[2:], feeder.prepare)
    else:
        stream_samples(feeder.call, job.calls, job.stop_file, feeder.prepare)
    info("peak_memory_mb", _peak_memory_mb())


def profile_layers(engine: RunnerEngine, job: RunnerJob) -> None:
    info("layers", engine.profile(_first_input(engine, job), job.calls or 1))


def save_outputs(engine: RunnerEngine, job: RunnerJob) -> None:
    ports = engine.ports()
    examples = tensors.examples(ports, job.inputs, None, None)
    _save(job, "outputs", [engine.infer(tensors.stored(ports, inputs)) for _, inputs in examples])


def save_reference(engine: RunnerEngine, job: RunnerJob) -> None:
    """Choose the inputs for another model to be checked on, and save them with this one's outputs."""
    ports = engine.ports()
    theirs = [_channels_last(port) for port in ports] if job.channels_last else ports
    examples = [each[:2] for each in tensors.all_examples(theirs, _input_settings(engine, job))]
    if job.state and not job.channels_last:
        examples = list(in_sequence(engine, examples, job.state))
    boundary = list(tensors.boundary_examples(theirs, examples[0][1])) if job.boundary else []

    def infer(inputs: Tensors) -> Tensors:
        ours = [
            np.moveaxis(array, 3, 1) if job.channels_last and array.ndim == 4 else array for array in inputs
        ]
        return engine.infer(tensors.stored(ports, ours))

    outputs = [infer(inputs) for _, inputs in examples + boundary]
    _save(job, "inputs", [_real(theirs, inputs) for _, inputs in examples + boundary])
    _save(job, "outputs", outputs)
    # Whole numbers that are drawn at random may well come out the same once.
    repeats = 8 if any(output.dtype.kind != "f" for output in outputs[0]) else 1
    _save(job, "repeats", [infer(examples[0][1]) for _ in range(repeats)])
    _save(job, "masks", [padding.real_tokens(theirs, inputs) for _, inputs in examples + boundary])
    info("token_axes", padding.token_axes(theirs, [inputs for _, inputs in examples], infer))
    info("examples", {"ordinary": [name for name, _ in examples], "boundary": [name for name, _ in boundary]})


def _real(ports: list[Port], inputs: Tensors) -> Tensors:
    return [tensors.real(ports[index], array) for index, array in enumerate(tensors.stored(ports, inputs))]


def _channels_last(port: Port) -> Port:
    shape = tuple(port.shape[axis] for axis in (0, 2, 3, 1)) if len(port.shape) == 4 else port.shape
    return dataclasses.replace(port, shape=shape, channels_last=True)


def _save(job: RunnerJob, name: str, examples: list[Tensors]) -> None:
    """`NAME.npz`, whose keys are `EXAMPLE_TENSOR`."""
    arrays: dict[str, Any] = {
        f"{number}_{index}": array for number, each in enumerate(examples) for index, array in enumerate(each)
    }
    np.savez(os.path.join(job.scratch, f"{name}.npz"), **arrays)


def _first_input(engine: RunnerEngine, job: RunnerJob) -> Tensors:
    ports = engine.ports()
    return tensors.stored(ports, next(tensors.all_examples(ports, _input_settings(engine, job))).inputs)


def _input_settings(engine: RunnerEngine, job: RunnerJob) -> tensors.InputSettings:
    return tensors.InputSettings(
        job.inputs, engine.shape_to_apply(job), job.batch, job.values, job.state, job.cycle, job.vocabularies
    )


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
        main(RunnerJob(**json.loads(sys.argv[1])))
    except Exception as error:
        cause = str(error) if isinstance(error, JobError) else f"{type(error).__name__}: {error}"
        info("error", cause)
        sys.exit(cause)
