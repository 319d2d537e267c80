"""Inputs on their way to the native runner, and outputs on their way back."""

import shutil
import tempfile
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hilbench import formats
from hilbench.device.site import Site
from hilbench.results.records import FedInputs
from hilbench.scenario.workload import Workload
from hilbench.workloads import tensor_files
from hilbench.workloads.base import PassError, Tensors
from hilbench.workloads.errands import remembered
from hilbench.workloads.generating import asked_lengths
from hilbench.workloads.runner import tensor_stream
from hilbench.workloads.runner.loop import tensors
from hilbench.workloads.runner.loop.engine import JobError, Port
from hilbench.workloads.runner.loop.tensors import InputSettings
from hilbench.workloads.runner.records import DTYPES, TensorInfo

_INPUT_KEYS = {"model", "inputs", "shape", "batch", "values", "state", "cycle"}


@dataclass(frozen=True)
class TimedInputs:
    """What a case is timed on."""

    file: Path  # on the host, for the native runner
    shapes: list[list[tuple[int, ...]]]  # of each example
    account: FedInputs
    flags: tuple[str, ...]  # those with which the native runner goes from one call to the next


def settings_of(workload: Workload) -> InputSettings:
    paths = [str(path) for path in workload.inputs]
    return InputSettings(
        paths, workload.shape, workload.batch, workload.values, workload.state, workload.cycle
    )


def vocabularies(workload: Workload) -> dict[str, int]:
    """Reading them takes the whole model, so it is left where files bring the tokens, and for a large decoder."""
    if not workload.model or workload.inputs or asked_lengths(workload):
        return {}
    return formats.vocabularies(workload.model)


def feed(workload: Workload, ports: Sequence[Port], settings: InputSettings, site: Site) -> TimedInputs:
    """Made once for all the launches and cases that it suits."""
    question = ("feed", *ports, workload.model_dump_json(include=_INPUT_KEYS))
    try:
        return remembered(site, question, lambda: _feed(workload, ports, settings))
    except (JobError, ValueError) as error:
        raise PassError(str(error)) from error


def _feed(workload: Workload, ports: Sequence[Port], settings: InputSettings) -> TimedInputs:
    if not settings.vocabularies and any("int" in port.dtype and not port.scale for port in ports):
        settings = replace(settings, vocabularies=vocabularies(workload))
    timed = tensors.timed_examples(ports, settings)
    content = packed([example.inputs for example in timed], ports)
    flags = ["--cycle", "true"] if len(timed) > 1 else []
    for index, output in tensors.states_of(ports, settings.state).items():
        port = ports[index]
        kind = next(number for number, dtype in DTYPES.items() if dtype == port.dtype)
        flags += ["--state", f"{index} {kind} {port.scale!r} {port.zero_point} {output}"]
    shapes = [[array.shape for array in example.inputs] for example in timed]
    file = Path(tempfile.mkdtemp(prefix="hilbench-"), "inputs")
    inputs = TimedInputs(file, shapes, FedInputs.model_validate(tensors.account_of(timed)), tuple(flags))
    weakref.finalize(inputs, shutil.rmtree, file.parent, ignore_errors=True)
    file.write_bytes(content)
    return inputs


def packed(examples: Sequence[Tensors], ports: Sequence[Port]) -> bytes:
    """In the model's own types."""
    if unfit := next((example for example in examples if len(example) != len(ports)), None):
        raise PassError(f"the model takes {len(ports)} inputs, and the reference {len(unfit)}")
    return tensor_stream.packed(array for example in examples for array in tensors.stored(ports, example))


def place(examples: Sequence[Tensors], ports: Sequence[Port], site: Site) -> str:
    """The device's path of a file with `examples`."""
    return f"{tensor_files.place(site, {'inputs': packed(examples, ports)})}/inputs"


def fetch(path: str, count: int, ports: Sequence[Port], site: Site) -> list[Tensors]:
    """The real values of `count` inferences."""
    try:
        arrays = iter(
            tensor_stream.unpacked(tensor_files.fetch(site, path), [port.dtype for port in ports] * count)
        )
    except ValueError as error:
        raise PassError(f"the runner's outputs are damaged: {error}") from error
    return [[tensors.real(port, next(arrays)) for port in ports] for _ in range(count)]


def port_of(tensor: TensorInfo) -> Port:
    if tensor.type not in DTYPES:
        raise PassError(f"tensor '{tensor.name}' does not hold numbers of a usual size")
    dtype = DTYPES[tensor.type]
    shape = tuple(size if size > 0 else None for size in tensor.shape)
    scale = tensor.scale if "int" in dtype else 0.0
    return Port(
        tensor.name, shape, dtype, scale, tensor.zero_point, axes=tuple(name or None for name in tensor.axes)
    )
