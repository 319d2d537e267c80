"""What is wrong with a workload's model file, as far as the host can tell."""

import importlib.util
from collections.abc import Iterator, Sequence

from hilbench import formats
from hilbench.errors import install_command
from hilbench.inputs.digests import digest_of
from hilbench.scenario.workload import Workload
from hilbench.vocabulary import is_cpu

_TABLE_HINT = (
    ". A table of layers runs only on an emulated device. `hilbench example` writes real model files"
)


def problems(workload: Workload, runtime: str, suffixes: Sequence[str]) -> Iterator[tuple[str, str]]:
    model = workload.model
    if model is None:
        if workload.sha256:
            yield "sha256", "there is no `model` to check"
        return
    if not model.is_file():
        yield "model", f"{model} is not a file"
        return
    if suffixes and (known := formats.format_of(model)) and model.suffix.lower() not in suffixes:
        hint = _TABLE_HINT if known.module == "table" else ""
        yield "model", f"{runtime} loads {' and '.join(suffixes)} files, not {model.suffix}{hint}"
        return
    if workload.sha256 and (digest := digest_of(model)) != workload.sha256:
        yield "sha256", f"{model} is another file: its SHA-256 is {digest}"
    if not (workload.precision or workload.check):
        return
    stored = formats.stored_precision(model)
    if workload.precision == "int8" and stored in ("fp32", "fp16"):
        yield "precision", f"{model.name} is not quantised. int8 is another file: pair them under `variants`"
    # An accelerator may unpack quantised weights and compute in floating point.
    if workload.precision not in (None, "int8") and stored == "int8" and is_cpu(workload.backend):
        yield "precision", f"{model.name} is quantised, so it cannot run as {workload.precision}"
    check = workload.check
    if check and not (check.reference or check.optional) and stored in ("int8", "fp16"):
        yield "check", f"{model.name} is {stored}: name its fp32 original as `check.reference`"


def absent_extra(module: str, extra: str, purpose: str) -> list[str]:
    if importlib.util.find_spec(module):
        return []
    return [f"the '{extra}' extra on this machine, {purpose}: {install_command(extra)}"]
