"""ONNX Runtime."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import onnxruntime as ort

from hilbench.workloads.runner.loop.engine import JobError, Port, RunnerEngine, RunnerJob

from .trace import layers_in_trace, short_name
from .units import ort_provider

if TYPE_CHECKING:
    from numpy.typing import NDArray

QNN_OPTIONS = {"htp_performance_mode", "qnn_context_priority", "enable_htp_fp16_precision"}
DTYPES = {"float": "float32", "double": "float64"}


class Session(RunnerEngine):
    version = ort.__version__

    def __init__(self, job: RunnerJob) -> None:
        self._provider = ort_provider(ort.get_available_providers(), job.backend, job.accelerator)
        settings = ort.SessionOptions()
        settings.intra_op_num_threads = job.threads or 0
        settings.enable_profiling = job.task == "layers"
        settings.profile_file_prefix = os.path.join(job.scratch, "profile")
        settings.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        options = {key: value for key, value in job.options.items() if "." not in key}
        for key in job.options.keys() - options.keys():
            settings.add_session_config_entry(key, job.options[key])
        if self._provider != "QNN" and (foreign := QNN_OPTIONS & options.keys()):
            raise JobError(
                f"only the QNN provider has {', '.join(sorted(foreign))}; this is {self._provider}"
            )
        if self._provider == "QNN" and "backend_type" not in options:
            options.setdefault("backend_path", "libQnnGpu.so" if job.backend == "gpu" else "libQnnHtp.so")
        if self._provider == "CPU" and options:
            raise JobError(f"the CPU provider takes no options, and {', '.join(options)} is no session key")
        model = self._cached(job.model, job.cache, settings) if job.cache else job.model
        self._session = ort.InferenceSession(
            model, settings, providers=[(f"{self._provider}ExecutionProvider", options)]
        )
        # Otherwise a provider's error in mid-run moves the session to the CPU, and the run goes on.
        self._session.disable_fallback()

    def _cached(self, model: str, cache: str, settings: Any) -> str:
        """The model as it was compiled last time, or else `model`, with settings that will save it so."""
        compiled = os.path.join(cache, "compiled.onnx")
        if os.path.exists(compiled):
            settings.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
            return compiled
        os.makedirs(cache, exist_ok=True)
        if self._provider in ("QNN", "VitisAI", "OpenVINO"):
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
        return [_port(item) for item in self._session.get_inputs()]

    def bind(self, inputs: Sequence[NDArray[Any]]) -> Callable[[], Any]:
        feed = {port.name: inputs[index] for index, port in enumerate(self.ports())}
        return functools.partial(self._session.run, [item.name for item in self._session.get_outputs()], feed)

    def infer(self, inputs: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        return [output for output in self.bind(inputs)() if isinstance(output, np.ndarray)]

    def profile(self, inputs: Sequence[NDArray[Any]], calls: int) -> list[dict[str, Any]]:
        call = self.bind(inputs)
        for _ in range(calls + 1):
            call()
        with open(self._session.end_profiling(), encoding="utf-8") as trace:
            return layers_in_trace(json.load(trace))

    def placement(self) -> dict[str, Any]:
        active = [short_name(name) for name in self._session.get_providers()]
        found: dict[str, Any] = {"requested": self._provider, "active": active}
        if hasattr(self._session, "get_provider_graph_assignment_info"):
            parts = [
                (short_name(part.ep_name), part)
                for part in self._session.get_provider_graph_assignment_info()
            ]
            found["operators"] = [[unit, node.op_type] for unit, part in parts for node in part.get_nodes()]
            # A provider that does not compile has each node as a part of its own.
            sizes = [len(part.get_nodes()) for unit, part in parts if unit == self._provider]
            found["partitions"] = len(sizes) if max(sizes, default=0) > 1 else None
        return found


load = Session


def _port(item: Any) -> Port:
    if not item.type.startswith("tensor(") or item.type == "tensor(string)":
        raise JobError(f"input '{item.name}' is a {item.type}; only tensors of numbers can be fed")
    dtype = item.type[len("tensor(") : -1]
    shape = tuple(size if isinstance(size, int) and size > 0 else None for size in item.shape)
    axes = tuple(size if isinstance(size, str) else None for size in item.shape)
    return Port(item.name, shape, DTYPES.get(dtype, dtype), axes=axes)
