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
from collections.abc import Iterator, Mapping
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
from hilbench.workloads import metric, model_files, runtime_named
from hilbench.workloads.base import PassError, Tensors
from hilbench.workloads.runner.bundle import bundle
from hilbench.workloads.runner.loop.engine import JobError, RunnerJob

if TYPE_CHECKING:
    from hilbench.workloads.runner.either import EitherRunner
    from hilbench.workloads.runner.python import PythonRunner

TIME_LIMIT_S = 1800

_KINDS = ("ordinary", "boundary")


@dataclass(frozen=True)
class Reference:
    """The user's or random examples come first, then the boundary ones."""

    ordinary: list[str]
    boundary: list[str]
    inputs: list[Tensors]
    outputs: list[Tensors]
    repeats: list[Tensors]  # the first example's outputs, computed again
    masks: list[Tensors]  # for each example, where it has real tokens. Empty for a model without a mask.
    token_axes: list[int | None]  # of each output, where an example has padding
    labels: list[int] | None


def problems(workload: Workload) -> Iterator[tuple[str, str]]:
    if not (workload.check and workload.model):
        return
    from hilbench.workloads import sentences

    model = workload.check.reference or workload.model
    runnable = [suffix for suffix, each in formats.FORMATS.items() if each.extra]
    if model.suffix.lower() not in runnable or not model.is_file():
        yield "check", f"`check.reference` has to name the fp32 model as a {', '.join(runnable)} file"
    elif workload.check.reference and formats.stored_precision(model) in ("int8", "fp16"):
        yield "check", f"the reference {model.name} is not an fp32 model"
    for param in {model, workload.model}:
        if param.suffix.lower() == ".param" and formats.with_weights(param) == [param]:
            yield "check", f"there is no {param.stem}.bin beside {param.name}, so its weights are zeros"
    if workload.check.labels and not (workload.check.inputs or workload.inputs):
        yield "check", "`labels` need the `inputs` that they belong to"
    if workload.check.metric:
        yield from (("check", cause) for cause in metric.problems(workload.check.metric))
    elif workload.check.min_score is not None:
        yield "check", "`min_score` is a limit on a `metric`, and there is none"
    yield from sentences.problems(workload)
    try:
        labels(workload)
    except InputError as error:
        yield "check", str(error)


def missing(workload: Workload) -> list[str]:
    if not (workload.check and workload.model):
        return []
    from hilbench.workloads import sentences

    model = workload.check.reference or workload.model
    extra = str(formats.FORMATS[model.suffix.lower()].extra)
    lacking = model_files.absent_extra(_runner(model).modules[0], extra, "for the reference")
    return lacking + sentences.missing(workload)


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
    with tempfile.TemporaryDirectory() as folder:
        try:
            files, sequences = _example_files(workload, Path(folder))
        except (InputError, JobError) as error:
            raise PassError(str(error)) from error
        return _computed(workload.model_copy(update={"inputs": files}), sequences)


def _example_files(workload: Workload, folder: Path) -> tuple[list[Path], dict[str, str]]:
    """Each sequence of tokens gets a file in `folder`. The second result has what to call those files."""
    import numpy as np

    from hilbench.workloads import sentences

    assert workload.check
    files: list[Path] = []
    names = {}
    for path in workload.check.inputs:
        sequences = sentences.one_by_one(path, workload)
        for name, arrays in sequences.items():
            files.append(folder / f"sequence-{len(files):06}.npz")
            names[files[-1].name] = name
            np.savez(files[-1], **arrays)  # type: ignore[arg-type]
        files += [] if sequences else [path]
    return files or list(workload.inputs), names


def _computed(workload: Workload, sequences: Mapping[str, str]) -> Reference:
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
    try:
        archive = io.BytesIO(_run(job)) if job.inputs else _cached(job, runner.modules[0])
    except PassError as error:
        cause = re.sub(r"sequence-\d+\.npz", lambda file: sequences.get(file[0], file[0]), str(error))
        raise PassError(cause) from error
    with zipfile.ZipFile(archive) as saved:
        info = json.loads(saved.read("info.json"))
        inputs, outputs, repeats, masks = (
            by_example(saved.read(f"{part}.npz")) for part in ("inputs", "outputs", "repeats", "masks")
        )
    if not outputs:
        raise PassError("the model has no output that is a tensor of numbers")
    ordinary, boundary = ([sequences.get(name, name) for name in info["examples"][kind]] for kind in _KINDS)
    classes = labels(workload)
    if classes and sequences:  # each was repeated to fill the batch
        classes = [label for label in classes for _ in inputs[0][0]]
    return Reference(ordinary, boundary, inputs, outputs, repeats, masks, info["token_axes"], classes)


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
