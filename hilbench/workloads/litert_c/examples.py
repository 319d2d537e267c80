"""Inputs on their way to the runner, and outputs on their way back."""

import math
from collections.abc import Sequence

from hilbench.device.site import Site
from hilbench.scenario.workload import Workload
from hilbench.workloads import tensor_files
from hilbench.workloads.base import PassError, Tensors
from hilbench.workloads.litert_c import tensor_stream
from hilbench.workloads.litert_c.records import DTYPES, TensorInfo
from hilbench.workloads.runner import tensors
from hilbench.workloads.runner.engine import JobError, Port

MAX_VALUES = 1 << 27  # the shapes come from the device, and the host makes the values


def first(workload: Workload, inputs: Sequence[TensorInfo]) -> Tensors:
    """The example that the Python runner would time with."""
    ports = tensors.opened([_port(each) for each in inputs], workload.shape, workload.batch)
    paths = [str(path) for path in workload.inputs]
    try:
        if (
            not paths
            and sum(map(math.prod, tensors.shapes(ports, workload.shape, workload.batch))) > MAX_VALUES
        ):
            raise JobError(f"the model's inputs would have more than {MAX_VALUES:,} values")
        return next(tensors.examples(ports, paths, workload.shape, workload.batch))[1]
    except (JobError, ValueError) as error:
        raise PassError(str(error)) from error


def packed(examples: Sequence[Tensors], inputs: Sequence[TensorInfo]) -> bytes:
    """In the model's own types."""
    ports = [_port(each) for each in inputs]
    if unfit := next((example for example in examples if len(example) != len(ports)), None):
        raise PassError(f"the model takes {len(ports)} inputs, and the reference {len(unfit)}")
    return tensor_stream.packed(array for example in examples for array in tensors.stored(ports, example))


def place(examples: Sequence[Tensors], inputs: Sequence[TensorInfo], site: Site) -> str:
    """The device's path of a file with `examples`."""
    return f"{tensor_files.place(site, {'inputs': packed(examples, inputs)})}/inputs"


def fetch(path: str, count: int, outputs: Sequence[TensorInfo], site: Site) -> list[Tensors]:
    """The real values of `count` inferences."""
    ports = [_port(each) for each in outputs]
    try:
        arrays = iter(
            tensor_stream.unpacked(tensor_files.fetch(site, path), [port.dtype for port in ports] * count)
        )
    except ValueError as error:
        raise PassError(f"the runner's outputs are damaged: {error}") from error
    return [[tensors.real(port, next(arrays)) for port in ports] for _ in range(count)]


def _port(tensor: TensorInfo) -> Port:
    if tensor.type not in DTYPES:
        raise PassError(
            f"tensor '{tensor.name}' does not hold numbers of a usual size: its TfLiteType is {tensor.type}"
        )
    dtype = DTYPES[tensor.type]
    shape = tuple(size if size > 0 else None for size in tensor.shape)
    scale = tensor.scale if "int" in dtype else 0.0
    return Port(tensor.name, shape, dtype, scale, tensor.zero_point, channels_last=True)
