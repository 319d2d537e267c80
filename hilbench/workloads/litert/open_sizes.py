"""The dimensions that a .tflite file leaves open. Many libraries tell only the size that is stored for each.

They are read without the `litert` extra.
"""

import dataclasses
import mmap
import struct
from collections.abc import Sequence
from pathlib import Path

from hilbench.results.records import FedInputs
from hilbench.scenario.workload import Workload
from hilbench.workloads.runner.loop import example_files, tensors
from hilbench.workloads.runner.loop.engine import Port
from hilbench.workloads.runner.loop.flatbuffer import FlatTable

# The fields' numbers in TensorFlow Lite's schema.
_MODEL_SUBGRAPHS, _SUBGRAPH_TENSORS, _SUBGRAPH_INPUTS, _TENSOR_SHAPE_SIGNATURE = 2, 0, 1, 7


def for_sizing(ports: Sequence[Port], workload: Workload) -> list[Port]:
    """Opened if the workload has sizes for them. Otherwise the model runs at the stored ones."""
    files = example_files.input_files([str(path) for path in workload.inputs])
    has_sizes = (
        isinstance(workload.shape, dict)
        or any(isinstance(value, list) and len(value) > 1 for value in workload.values.values())
        or any(map(example_files.is_numpy, files))
    )
    return _as_declared(ports, workload.model) if workload.model and has_sizes else list(ports)


def with_stored_ones(fed: FedInputs, ports: Sequence[Port], workload: Workload) -> FedInputs:
    """Converters store 1 for an open size, and a model that is given no sizes may have run at that."""
    if not workload.model or workload.shape or workload.inputs or workload.values:
        return fed
    declared = tensors.declared(_as_declared(ports, workload.model))
    entries = []
    for entry, each in zip(fed.tensors, declared, strict=True):
        axes = [axis for axis, size in enumerate(each.shape) if size is None and entry.shape[axis] == 1]
        entries.append(entry.model_copy(update={"set_to_one": list(map(each.axis_label, axes))}))
    return fed.model_copy(update={"tensors": entries})


def _as_declared(ports: Sequence[Port], model: Path) -> list[Port]:
    """`ports` are the model's inputs, as the device's library describes them."""
    try:
        with model.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            signatures = _input_signatures(content)
        return [_opened(port, signature) for port, signature in zip(ports, signatures, strict=True)]
    except (struct.error, IndexError, ValueError):  # the library has read a file that this cannot
        return list(ports)


def _opened(port: Port, signature: Sequence[int]) -> Port:
    if len(signature) != len(port.shape):  # a tensor with no open size need have none
        return port
    shape = tuple(None if signed < 0 else size for size, signed in zip(port.shape, signature, strict=True))
    return dataclasses.replace(port, shape=shape)


def _input_signatures(content: mmap.mmap) -> list[tuple[int, ...]]:
    graph = FlatTable.root_of(content).tables(_MODEL_SUBGRAPHS)[0]
    every_tensor, inputs = graph.tables(_SUBGRAPH_TENSORS), graph.numbers(_SUBGRAPH_INPUTS, "i")
    return [every_tensor[index].numbers(_TENSOR_SHAPE_SIGNATURE, "i") for index in inputs]
