"""Inputs on their way to the native runner, and outputs on their way back."""

import math
import shutil
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path

from hilbench.device.site import Site
from hilbench.inputs.units import GivenShape
from hilbench.workloads import tensor_files
from hilbench.workloads.base import PassError, Tensors
from hilbench.workloads.runner import tensor_stream
from hilbench.workloads.runner.loop import tensors
from hilbench.workloads.runner.loop.engine import JobError, Port
from hilbench.workloads.runner.records import DTYPES, TensorInfo

MAX_VALUES = 1 << 27  # the shapes come from the device, and the host makes the values


def first(
    ports: Sequence[Port], files: Sequence[Path], shape: GivenShape | None, batch: int | None
) -> Tensors:
    """The example that the Python runner would time with."""
    try:
        if not files and sum(map(math.prod, tensors.shapes(ports, shape, batch))) > MAX_VALUES:
            raise JobError(f"the model's inputs would have more than {MAX_VALUES:,} values")
        return next(tensors.examples(ports, list(map(str, files)), shape, batch))[1]
    except (JobError, ValueError) as error:
        raise PassError(str(error)) from error


def packed(examples: Sequence[Tensors], ports: Sequence[Port]) -> bytes:
    """In the model's own types."""
    if unfit := next((example for example in examples if len(example) != len(ports)), None):
        raise PassError(f"the model takes {len(ports)} inputs, and the reference {len(unfit)}")
    return tensor_stream.packed(array for example in examples for array in tensors.stored(ports, example))


def place(examples: Sequence[Tensors], ports: Sequence[Port], site: Site) -> str:
    """The device's path of a file with `examples`."""
    return f"{tensor_files.place(site, {'inputs': packed(examples, ports)})}/inputs"


def kept(examples: Sequence[Tensors], ports: Sequence[Port], site: Site) -> Path:
    """A file on the host with `examples`, which lasts as long as `site`."""
    file = Path(tempfile.mkdtemp(prefix="hilbench-"), "inputs")
    weakref.finalize(site, shutil.rmtree, file.parent, ignore_errors=True)
    file.write_bytes(packed(examples, ports))
    return file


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
