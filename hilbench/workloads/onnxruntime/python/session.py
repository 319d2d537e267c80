"""A model in ONNX Runtime, where a call is one `Run`."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hilbench.workloads.runner.loop.engine import JobError, Port, RunnerEngine, RunnerJob

from . import providers
from .library import default_thread_count, offered, ort, plugin_devices
from .trace import layers_in_trace, short_name

if TYPE_CHECKING:
    from numpy.typing import NDArray

DTYPES = {"float": "float32", "double": "float64"}


class Session(RunnerEngine):
    version = ort.__version__

    def __init__(self, job: RunnerJob) -> None:
        self._threads = job.threads
        self._provider = providers.choose(offered(job.backend, job.accelerator), job.backend, job.accelerator)
        setup = providers.session_setup(self._provider, job.backend, job.precision, job.threads, job.options)
        settings = ort.SessionOptions()
        settings.intra_op_num_threads = job.threads or 0
        settings.enable_profiling = job.task == "layers"
        settings.profile_file_prefix = os.path.join(job.scratch, "profile")
        for key, value in setup.session_keys.items():
            settings.add_session_config_entry(key, value)
        for name, size in setup.dimensions.items():
            settings.add_free_dimension_override_by_name(name, size)
        model = self._cached(job.model, job.cache, settings) if job.cache else job.model
        if devices := plugin_devices(self._provider, job.backend):
            settings.add_provider_for_devices(devices[:1], setup.provider_options)
            self._session = ort.InferenceSession(model, settings)
        else:
            built_in = (f"{self._provider}ExecutionProvider", setup.provider_options)
            self._session = ort.InferenceSession(model, settings, providers=[built_in])
        # Otherwise a provider's error in mid-run moves the session to the CPU, and the run goes on.
        self._session.disable_fallback()

    def _cached(self, model: str, cache: str, settings: Any) -> str:
        """The model as it was compiled last time, or else `model`, with settings that will save it so."""
        compiled = os.path.join(cache, "compiled.onnx")
        if os.path.exists(compiled):
            settings.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
            return compiled
        os.makedirs(cache, exist_ok=True)
        if self._provider in providers.SAVING_A_CONTEXT:
            settings.add_session_config_entry("ep.context_enable", "1")
            settings.add_session_config_entry("ep.context_file_path", compiled)
        else:
            settings.optimized_model_filepath = compiled
            # Otherwise it refers to the original's external weights, as if they were beside it.
            settings.add_session_config_entry(
                "session.optimized_model_external_initializers_file_name", "compiled.data"
            )
        return model

    def ports(self) -> list[Port]:
        return [port_of(item) for item in self._session.get_inputs()]

    def bind(self, inputs: Sequence[NDArray[Any]]) -> Callable[[], Any]:
        feed = {port.name: inputs[index] for index, port in enumerate(self.ports())}
        return functools.partial(self._session.run, [item.name for item in self._session.get_outputs()], feed)

    def infer(self, inputs: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        return [output for output in self.bind(inputs)() if isinstance(output, np.ndarray)]

    def outputs(self, returned: Any) -> dict[str, NDArray[Any]]:
        names = [item.name for item in self._session.get_outputs()]
        return {names[at]: output for at, output in enumerate(returned) if isinstance(output, np.ndarray)}

    def profile(self, inputs: Sequence[NDArray[Any]], calls: int) -> list[dict[str, Any]]:
        call = self.bind(inputs)
        for _ in range(calls + 1):
            call()
        with open(self._session.end_profiling(), encoding="utf-8") as trace:
            return layers_in_trace(json.load(trace))

    def threads(self) -> int | None:
        return self._threads or default_thread_count()

    def placement(self) -> dict[str, Any]:
        active = [short_name(name) for name in self._session.get_providers()]
        found: dict[str, Any] = {"requested": self._provider, "active": active}
        if hasattr(self._session, "get_provider_graph_assignment_info"):
            parts = [
                (short_name(part.ep_name), part)
                for part in self._session.get_provider_graph_assignment_info()
            ]
            found["operators"] = [[unit, node.op_type] for unit, part in parts for node in part.get_nodes()]
            found["partitions"] = sum(unit == self._provider for unit, _ in parts)
        return found


def port_of(item: Any) -> Port:
    if not item.type.startswith("tensor(") or item.type == "tensor(string)":
        raise JobError(f"input '{item.name}' is a {item.type}; only tensors of numbers can be fed")
    dtype = item.type[len("tensor(") : -1]
    shape = tuple(size if isinstance(size, int) and size > 0 else None for size in item.shape)
    axes = tuple(size if isinstance(size, str) else None for size in item.shape)
    return Port(item.name, shape, DTYPES.get(dtype, dtype), axes=axes)
