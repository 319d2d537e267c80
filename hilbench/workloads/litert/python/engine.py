"""LiteRT: its Interpreter, or its CompiledModel for what only that can do."""

from __future__ import annotations

import dataclasses
import functools
import importlib
import inspect
import os
import sys
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hilbench.workloads.runner.loop import tensors
from hilbench.workloads.runner.loop.engine import JobError, Port, RunnerEngine, RunnerJob
from hilbench.workloads.runner.loop.timing import median_ms

from . import units

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hilbench.inputs.shapes import AnyShape

try:
    import ai_edge_litert.interpreter as tflite
except ImportError:
    import tflite_runtime.interpreter as tflite

HOST_MEMORY = 1  # a type of buffer


def preload(job: RunnerJob) -> Any:
    """The module of CompiledModel, if the job needs it. Importing it takes a second."""
    if not units.needs_compiled_model(job.backend, job.precision, job.cache, job.delegate):
        return None
    try:
        return importlib.import_module("ai_edge_litert.compiled_model")
    except ImportError as error:
        raise JobError(units.NO_COMPILED_MODEL) from error


def load(job: RunnerJob) -> TfliteEngine:
    compiled_model = preload(job)
    return Compiled(job, compiled_model) if compiled_model else Interpreted(job)


class TfliteEngine(RunnerEngine):
    version = getattr(sys.modules[tflite.__package__], "__version__", "unknown")
    _job: RunnerJob
    _interpreter: Any

    def ports(self) -> list[Port]:
        return input_ports(self._interpreter, self._job.shape, self._job.batch)

    def threads(self) -> int:
        return self._job.threads or 1

    @abstractmethod
    def _resize(self, shapes: Sequence[tuple[int, ...]]) -> None: ...

    def _resize_as_asked(self) -> None:
        """It counts as part of loading. Inputs from files bring their own shapes."""
        job = self._job
        if (job.shape or job.batch) and not (job.inputs or job.values):
            self._resize(tensors.shapes(self.ports(), job.shape, job.batch))

    @abstractmethod
    def _stored_outputs(self) -> list[NDArray[Any]]: ...

    def _real_outputs(self) -> list[NDArray[Any]]:
        details = self._interpreter.get_output_details()
        return [
            tensors.real(port_of(details[index]), output)
            for index, output in enumerate(self._stored_outputs())
        ]

    def infer(self, inputs: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        self.bind(inputs)()
        return self._real_outputs()

    def outputs(self, returned: Any) -> dict[str, NDArray[Any]]:
        details = self._interpreter.get_output_details()
        return {details[index]["name"]: output for index, output in enumerate(self._real_outputs())}

    def profile(self, inputs: Sequence[NDArray[Any]], calls: int) -> list[dict[str, Any]]:
        """The Python package has no profiler, so each operator is timed as a model of its own."""
        if tflite.__package__ != "ai_edge_litert":
            raise JobError(units.NO_LITERT_PROFILE)
        slices = importlib.import_module(".slices", __package__)
        alone = dataclasses.replace(
            self._job, model=os.path.join(self._job.scratch, "operator.tflite"), shape=None, batch=None
        )
        if self._job.backend == "gpu" and not self._job.delegate:  # an operator that it leaves is timed too
            alone = dataclasses.replace(alone, options={"cpu_fallback": "true", **alone.options})
        layers = []
        for piece in slices.operators(self._job.model, inputs):
            layers.append({"name": piece.name, "op": piece.op})
            if piece.model is None:
                continue
            with open(alone.model, "wb") as file:
                file.write(piece.model)
            engine = load(alone)
            layers[-1]["time_ms"] = median_ms(engine.bind(piece.inputs), calls)
            layers[-1]["unit"] = engine.unit()
            os.remove(alone.model)  # not overwritten, since the engine has it mapped
        return layers

    @abstractmethod
    def unit(self) -> str | None:
        """What runs the last operator."""


class Interpreted(TfliteEngine):
    def __init__(self, job: RunnerJob) -> None:
        self._job = job
        resolvers = tflite.OpResolverType
        delegates = [tflite.load_delegate(job.delegate, job.options)] if job.delegate else None
        self._interpreter = tflite.Interpreter(
            model_path=job.model,
            num_threads=self.threads(),
            experimental_delegates=delegates,
            experimental_op_resolver_type=(
                resolvers.BUILTIN_WITHOUT_DEFAULT_DELEGATES if job.backend == "builtin" else resolvers.AUTO
            ),
        )
        # XNNPACK adds its nodes on allocation, so any that are there by now are the external delegate's.
        self._external_until = len(self._interpreter._get_ops_details()) if job.delegate else 0
        self._resize_as_asked()
        self._interpreter.allocate_tensors()

    def _resize(self, shapes: Sequence[tuple[int, ...]]) -> None:
        for index, details in enumerate(self._interpreter.get_input_details()):
            if tuple(details["shape"]) != shapes[index]:
                self._interpreter.resize_tensor_input(details["index"], shapes[index])

    def bind(self, inputs: Sequence[NDArray[Any]]) -> Callable[[], object]:
        self._resize([array.shape for array in inputs])
        self._interpreter.allocate_tensors()
        for index, details in enumerate(self._interpreter.get_input_details()):
            self._interpreter.set_tensor(details["index"], inputs[index])
        invoke: Callable[[], object] = self._interpreter.invoke
        return invoke

    def _stored_outputs(self) -> list[NDArray[Any]]:
        outputs = self._interpreter.get_output_details()
        return [self._interpreter.get_tensor(details["index"]) for details in outputs]

    def placement(self) -> dict[str, Any]:
        """A delegate's node stands for the operators between its outputs and its inputs."""
        nodes = self._interpreter._get_ops_details()
        operators = [node for node in nodes if node["op_name"] != "DELEGATE"]
        producers = {int(tensor): node for node in operators for tensor in node["outputs"]}
        owners: dict[int, str] = {}
        kernels = [node for node in nodes if node["op_name"] == "DELEGATE"]
        for kernel in kernels:
            owner = "EXTERNAL" if kernel["index"] < self._external_until else "XNNPACK"
            inputs, pending = set(map(int, kernel["inputs"])), list(map(int, kernel["outputs"]))
            while pending:
                tensor = pending.pop()
                node = None if tensor in inputs else producers.get(tensor)
                if node and node["index"] not in owners:
                    owners[node["index"]] = owner
                    pending += map(int, node["inputs"])
        # Operators that only unpack weights run once, at load.
        computed = {details["index"] for details in self._interpreter.get_input_details()}
        placed = []
        for node in operators:
            if computed.intersection(map(int, node["inputs"])):
                computed.update(map(int, node["outputs"]))
                placed.append([owners.get(node["index"], "CPU"), node["op_name"]])
        return {
            "operators": placed,
            "partitions": sum(kernel["index"] < self._external_until for kernel in kernels),
        }

    def unit(self) -> str | None:
        operators = self.placement()["operators"]
        return operators[-1][0] if operators else None


class Compiled(TfliteEngine):
    """Given the CPU too, LiteRT hides a fallback and still calls the model fully accelerated.

    So the CPU may help a GPU that shows itself by holding an input or an output. Otherwise an accelerator has to
    take the whole model. The option `cpu_fallback` overrides both.
    """

    def __init__(self, job: RunnerJob, compiled_model: Any) -> None:
        self._job, self._api = job, compiled_model
        self._unit = job.backend.upper() if job.backend in ("gpu", "npu") else "XNNPACK"
        allowed = job.options.get("cpu_fallback")
        self._strict = allowed != "true" and (allowed is not None or self._unit != "GPU")
        self._compile(job)
        if not (self._strict or allowed or self._holds_a_buffer()):
            self._strict = True
            self._compile(job)
        self._shapes: dict[int, tuple[int, ...]] = {}  # of the inputs that have been resized
        self._buffers: tuple[Any, ...] = ()  # the inputs and the outputs
        self._resize_as_asked()

    def _compile(self, job: RunnerJob) -> None:
        environment = None
        if job.cache:
            os.makedirs(job.cache, exist_ok=True)
            if job.backend == "npu":
                create = self._api.Environment.create
                if "compiler_cache_dir" not in inspect.signature(create).parameters:
                    raise JobError(units.NO_COMPILER_CACHE)
                environment = create(compiler_cache_dir=job.cache)
        self._model = self._api.CompiledModel.from_file(
            job.model, environment=environment, options=self._options(job)
        )
        # Asked now: between a resize and the next buffers, LiteRT would answer with the old sizes, and keep them.
        sides = ("inputs", "outputs") if self._unit != "XNNPACK" else ()
        self._held = {side: self._on_accelerator(side) for side in sides}

    def _on_accelerator(self, side: str) -> dict[int, int]:
        """The size of each of the `inputs` or `outputs` that is not in the CPU's memory, by its position."""
        model = self._model
        ask = (
            model.get_input_buffer_requirements if side == "inputs" else model.get_output_buffer_requirements
        )
        needs = map(ask, range(len(model.get_signature_by_index(0)[side])))
        return {
            position: each["buffer_size"]
            for position, each in enumerate(needs)
            if each["supported_types"][0] != HOST_MEMORY
        }

    def _holds_a_buffer(self) -> bool:
        return any(self._held.values())

    def _resize(self, shapes: Sequence[tuple[int, ...]]) -> None:
        for index, details in enumerate(self._interpreter.get_input_details()):
            if self._shapes.get(index, tuple(details["shape"])) != shapes[index]:
                self._model.resize_input_tensor(self._inputs[index], list(shapes[index]), strict=False)
                self._shapes[index], self._buffers = shapes[index], ()

    def _options(self, job: RunnerJob) -> Any:
        kinds = self._api.HardwareAccelerator
        unit = getattr(kinds, self._unit, kinds.CPU)
        options = self._api.Options(unit if self._strict else unit | kinds.CPU)
        options.cpu_options.num_threads = self.threads()
        if self._unit == "GPU":
            options.gpu_options.enforce_f32 = job.precision == "fp32"
        elif self._unit == "XNNPACK":
            if job.precision == "fp16":
                options.cpu_options.xnnpack_flags = units.XNNPACK_FP16
            if job.cache:
                options.cpu_options.xnnpack_weight_cache_path = os.path.join(job.cache, "weights")
        if "htp_performance_mode" in job.options:
            qualcomm = options.qualcomm_options
            qualcomm.htp_performance_mode = qualcomm.HTP_PERFORMANCE_MODE(
                int(job.options["htp_performance_mode"])
            )
        return options

    @functools.cached_property
    def _interpreter(self) -> Any:
        """Never run: only it tells how the inputs and outputs are quantised."""
        return tflite.Interpreter(model_path=self._job.model)

    @functools.cached_property
    def _inputs(self) -> list[int]:
        return self._positions(
            "inputs", self._model.get_input_tensor_details, self._interpreter.get_input_details
        )

    def _positions(self, side: str, by_name: Callable[[str], Any], in_order: Callable[[], Any]) -> list[int]:
        """Where each of the graph's tensors is in the signature, which has an order of its own."""
        signature = self._model.get_signature_by_index(0)
        details = by_name(signature["key"])
        tensors_in_signature = [details[name]["index"] for name in signature[side]]
        return [tensors_in_signature.index(tensor["index"]) for tensor in in_order()]

    def bind(self, inputs: Sequence[NDArray[Any]]) -> Callable[[], object]:
        self._resize([array.shape for array in inputs])
        # New buffers would be paged in during the call, so the next example gets the same ones.
        self._buffers = self._buffers or (
            self._model.create_input_buffers(0),
            self._model.create_output_buffers(0),
        )
        for index, position in enumerate(self._inputs):
            self._buffers[0][position].write(inputs[index])
        run = functools.partial(self._model.run_by_index, 0, *self._buffers)
        sizes = self._held["outputs"] if self._unit == "GPU" else {}
        if not sizes:
            return run
        # A GPU may still be at work when the call returns; reading an output waits for it.
        smallest = self._buffers[1][min(sizes, key=sizes.__getitem__)]
        wait = functools.partial(smallest.read, 1, np.dtype(smallest.get_tensor_details()["dtype"]).type)
        return lambda: (run(), wait())

    def _stored_outputs(self) -> list[NDArray[Any]]:
        outputs = []
        by_name, in_order = self._model.get_output_tensor_details, self._interpreter.get_output_details
        for position in self._positions("outputs", by_name, in_order):
            buffer = self._buffers[1][position]
            details = buffer.get_tensor_details()
            values = buffer.read(int(np.prod(details["shape"])), np.dtype(details["dtype"]).type)
            outputs.append(np.reshape(values, details["shape"]))
        return outputs

    def placement(self) -> dict[str, Any]:
        active = [self._unit] if self._holds_a_buffer() else []
        return {"requested": self._unit, "whole": self._strict or None, "active": active}

    def unit(self) -> str | None:
        if self._strict or self._holds_a_buffer():
            return self._unit
        return "CPU" if self._unit == "GPU" else None  # an NPU may work in the CPU's memory


def input_ports(interpreter: Any, shape: AnyShape | None, batch: int | None) -> list[Port]:
    return tensors.opened([port_of(details) for details in interpreter.get_input_details()], shape, batch)


def port_of(details: dict[str, Any]) -> Port:
    shape = tuple(int(size) if size > 0 else None for size in details["shape_signature"])
    scale, zero_point = details["quantization"]
    return Port(
        details["name"], shape, np.dtype(details["dtype"]).name, scale, zero_point, channels_last=True
    )
