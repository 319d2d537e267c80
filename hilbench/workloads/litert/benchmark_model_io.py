"""Tensors as `benchmark_model` reads and writes them: raw, in the model's own types."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
from ai_edge_litert import interpreter as tflite

from hilbench.device.site import Site
from hilbench.results.records import FedInputs, Finding
from hilbench.scenario.workload import Workload
from hilbench.workloads import input_findings, tensor_files
from hilbench.workloads.base import PassError, Tensors
from hilbench.workloads.litert.python.engine import input_ports, port_of
from hilbench.workloads.runner import examples
from hilbench.workloads.runner.loop import tensors
from hilbench.workloads.runner.loop.engine import JobError


def first_example(workload: Workload) -> Tensors:
    return _timed(workload)[0].inputs


def findings(workload: Workload, executable: str) -> Iterator[Finding]:
    if workload.inputs or workload.values:
        yield from input_findings.of_fed(FedInputs(**tensors.account_of(_timed(workload))).tensors)
        return
    ones: list[str] = []
    with contextlib.suppress(JobError):  # the device's library may be newer than this machine's
        ports = input_ports(_interpreter(workload), workload.shape, workload.batch)
        ones = tensors.open_sizes(ports, workload.shape, workload.batch)
    yield input_findings.of_program(executable, ones)


def _timed(workload: Workload) -> list[tensors.Example]:
    ports = input_ports(_interpreter(workload), workload.shape, workload.batch)
    settings = dataclasses.replace(
        examples.settings_of(workload), vocabularies=examples.vocabularies(workload)
    )
    return tensors.timed_examples(ports, settings)


def input_flags(workload: Workload, example: Tensors, site: Site | None) -> dict[str, object]:
    """The shapes of `example` and, given a `site` to put them on, its values."""
    ports = input_ports(_interpreter(workload), None, None)
    if len(example) != len(ports):
        raise PassError(f"the model takes {len(ports)} inputs, and the reference {len(example)}")
    flags: dict[str, object] = {
        "input_layer": ",".join(port.name for port in ports),
        "input_layer_shape": ":".join(",".join(map(str, array.shape)) for array in example),
    }
    if site:
        files = {
            f"{index}.raw": array.tobytes() for index, array in enumerate(tensors.stored(ports, example))
        }
        folder = tensor_files.place(site, files)
        flags["input_layer_value_files"] = ",".join(
            f"{port.name.replace(':', '::')}:{folder}/{name}" for port, name in zip(ports, files, strict=True)
        )
    return flags


def outputs(workload: Workload, example: Tensors, content: bytes) -> Tensors:
    """`content` is every output, one after the other."""
    interpreter = _interpreter(workload)
    try:
        for details, array in zip(interpreter.get_input_details(), example, strict=True):
            if tuple(details["shape"]) != array.shape:
                interpreter.resize_tensor_input(details["index"], array.shape)
                interpreter.allocate_tensors()
    except (RuntimeError, ValueError) as error:
        raise PassError(f"the shapes of the outputs cannot be worked out: {error}") from error
    described = interpreter.get_output_details()
    layout = np.dtype([("", details["dtype"], tuple(details["shape"])) for details in described])
    if len(content) != layout.itemsize:
        raise PassError(f"the program wrote {len(content)} bytes of outputs; the model has {layout.itemsize}")
    arrays = np.frombuffer(content, layout)[0]
    return [
        tensors.real(port_of(details), np.array(arrays[index])) for index, details in enumerate(described)
    ]


def _interpreter(workload: Workload) -> Any:
    plain = tflite.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    try:
        return tflite.Interpreter(model_path=str(workload.model), experimental_op_resolver_type=plain)
    except ValueError as error:
        raise JobError(f"{workload.model} cannot be read: {error}") from error
