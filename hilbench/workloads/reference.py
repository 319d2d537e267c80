"""The outputs to check a model against: the fp32 original's, on this machine's CPU."""

import hashlib
import importlib.util
import io
import json
import re
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

from hilbench import formats
from hilbench.errors import InputError
from hilbench.inputs.digests import digest_of
from hilbench.inputs.text import read_text
from hilbench.libraries.cache import cache_folder, creating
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
    job = runner.job(
        plain.model_copy(
            update={key: getattr(workload, key) for key in ("shape", "values", "state", "inputs")}
        ),
        str(model.absolute().parent),
        "",
        task="reference",
        inputs=[str(path.absolute()) for path in workload.inputs],
        boundary=workload.check.boundary,
        channels_last=workload.check.channels_last,
    )
    # The user's own examples may be large or private, so they stay out of the cache.
    with zipfile.ZipFile(io.BytesIO(_run(job)) if job.inputs else _cached(job, runner.modules[0])) as saved:
        info = json.loads(saved.read("info.json"))
        inputs, outputs = (by_example(saved.read(f"{side}.npz")) for side in ("inputs", "outputs"))
    if workload.check.optional and not info["repeatable"]:
        raise PassError("the model gives other outputs each time")
    names = info["examples"]
    if not outputs:
        raise PassError("the model has no output that is a tensor of numbers")
    return Reference(names["ordinary"], names["boundary"], inputs, outputs)


def _runner(model: Path) -> "PythonRunner":
    """That of a format which has an extra."""
    return cast("EitherRunner", runtime_named(formats.FORMATS[model.suffix.lower()].runtime)).python


def _cached(job: RunnerJob, runtime_module: str) -> Path:
    """Each backend, and each later run, is checked against the same outputs."""
    model, installed = Path(job.model), importlib.util.find_spec(runtime_module)
    causes = (
        job.as_json(),
        [
            digest_of(path)
            for path in (model, *formats.weight_files(model), bundle(job.engine))
            if path.is_file()
        ],
        installed and installed.origin and Path(installed.origin).stat().st_mtime_ns,
    )
    path = cache_folder() / "references" / f"{hashlib.sha256(repr(causes).encode()).hexdigest()}.zip"
    if not zipfile.is_zipfile(path):
        content = _run(job)
        with creating(path) as draft:
            draft.write_bytes(content)
    return path


def _run(job: RunnerJob) -> bytes:
    """A zip file of what the runner saved, with its `info` records."""
    content = io.BytesIO()
    with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(content, "w") as saved:
        try:
            done = subprocess.run(
                [sys.executable, bundle(job.engine), replace(job, scratch=scratch).as_json()],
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
        saved.writestr("info.json", json.dumps(info))
        for path in Path(scratch).glob("*.npz"):
            saved.write(path, path.name)
    return content.getvalue()
