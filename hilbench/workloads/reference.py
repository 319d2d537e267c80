"""The outputs to check a model against: the fp32 original's, on this machine's CPU."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from hilbench import formats
from hilbench.errors import InputError
from hilbench.inputs.text import read_text
from hilbench.protocol import info_in
from hilbench.scenario.workload import Workload
from hilbench.workloads import model_files, runtime_named
from hilbench.workloads.base import PassError, Tensors
from hilbench.workloads.runner.bundle import bundle
from hilbench.workloads.runner.loop.engine import RunnerJob

if TYPE_CHECKING:
    from hilbench.workloads.runner.either import EitherRunner
    from hilbench.workloads.runner.python import PythonRunner

TIME_LIMIT_S = 1800


@dataclass(frozen=True)
class Reference:
    """The user's or random examples come first, then the boundary ones."""

    ordinary: list[str]
    boundary: list[str]
    inputs: list[Tensors]
    outputs: list[Tensors]


def problems(workload: Workload) -> Iterator[tuple[str, str]]:
    if not (workload.check and workload.model):
        return
    model = workload.check.reference or workload.model
    runnable = [suffix for suffix, each in formats.FORMATS.items() if each.extra]
    if model.suffix.lower() not in runnable or not model.is_file():
        yield "check", f"`check.reference` has to name the fp32 model as a {', '.join(runnable)} file"
    elif workload.check.reference and formats.stored_precision(model) in ("int8", "fp16"):
        yield "check", f"the reference {model.name} is not an fp32 model"
    for param in {model, workload.model}:
        if param.suffix.lower() == ".param" and formats.with_weights(param) == [param]:
            yield "check", f"there is no {param.stem}.bin beside {param.name}, so its weights are zeros"
    if workload.check.labels and not workload.inputs:
        yield "check", "`labels` need the `inputs` that they belong to"
    try:
        labels(workload)
    except InputError as error:
        yield "check", str(error)


def missing(workload: Workload) -> list[str]:
    if not (workload.check and workload.model):
        return []
    model = workload.check.reference or workload.model
    extra = str(formats.FORMATS[model.suffix.lower()].extra)
    return model_files.absent_extra(_runner(model).modules[0], extra, "for the reference")


def labels(workload: Workload) -> list[int] | None:
    """One class number on each line, alone or after the example's name."""
    if not (workload.check and workload.check.labels):
        return None
    classes = []
    for number, line in enumerate(read_text(workload.check.labels).split("\n"), 1):
        if match := re.search(r"(?:^|[\s,;])(\d{1,9})\s*$", line):
            classes.append(int(match[1]))
        elif line.strip():
            raise InputError(f"{workload.check.labels}:{number}: the line does not end in a class number")
    return classes


def compute(workload: Workload) -> Reference:
    """In a process of its own, so that a runtime that crashes fails only this case."""
    from hilbench.workloads.tensor_files import by_example

    assert workload.check and workload.model
    model = workload.check.reference or workload.model
    runner = _runner(model)
    plain = Workload(runtime=runner.name, model=model, precision="fp32", batch=workload.batch)
    with tempfile.TemporaryDirectory() as scratch:
        job = runner.job(
            plain.model_copy(update={"shape": workload.shape}),
            str(model.absolute().parent),
            scratch,
            task="reference",
            inputs=[str(path.absolute()) for path in workload.inputs],
            boundary=workload.check.boundary,
            channels_last=workload.check.channels_last,
        )
        info = _run(job)
        if workload.check.optional and not info["repeatable"]:
            raise PassError("the model gives other outputs each time")
        names = info["examples"]
        inputs, outputs = (
            by_example(Path(scratch, f"{side}.npz").read_bytes()) for side in ("inputs", "outputs")
        )
    if not outputs:
        raise PassError("the model has no output that is a tensor of numbers")
    return Reference(names["ordinary"], names["boundary"], inputs, outputs)


def _runner(model: Path) -> "PythonRunner":
    """That of a format which has an extra."""
    return cast("EitherRunner", runtime_named(formats.FORMATS[model.suffix.lower()].runtime)).python


def _run(job: RunnerJob) -> dict[str, Any]:
    try:
        done = subprocess.run(
            [sys.executable, bundle(job.engine), job.as_json()],
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TIME_LIMIT_S,
        )
    except subprocess.TimeoutExpired as error:
        raise PassError(f"the reference took more than {TIME_LIMIT_S} s") from error
    info = info_in(done.stdout)
    if done.returncode:
        cause = info.get("error") or f"exit status {done.returncode}. {done.stderr.strip()[-400:]}"
        raise PassError(f"the reference did not run: {cause}")
    return info
