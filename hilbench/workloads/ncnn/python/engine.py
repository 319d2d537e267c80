"""ncnn, on the CPU or through Vulkan. Its tensors have no batch axis; here they get one of size 1."""

from __future__ import annotations

import os
import statistics
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import ncnn
import numpy as np

from hilbench.workloads.runner.loop.engine import JobError, Port, RunnerEngine, RunnerJob
from hilbench.workloads.runner.loop.timing import elapsed_ms, now_ns

from .inputs import ports
from .units import NO_NCNN_FP16, option_value, vulkan_device

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Net(RunnerEngine):
    version = ncnn.__version__

    def __init__(self, job: RunnerJob) -> None:
        self._job = job
        self._net = ncnn.Net()
        self._gpu = None if job.backend == "cpu" else _gpu_index(job.accelerator)
        self._configure(self._net.opt)
        if self._gpu is not None:
            self._net.set_vulkan_device(self._gpu)
        weights = os.path.splitext(job.model)[0] + ".bin"
        _succeeded(self._net.load_param(job.model), "reading the .param file")
        source = weights if os.path.exists(weights) else ncnn.DataReaderFromEmpty()
        _succeeded(self._net.load_model(source), "loading the weights")

    def _configure(self, settings: Any) -> None:
        job = self._job
        settings.use_vulkan_compute = self._gpu is not None
        settings.num_threads = job.threads or settings.num_threads
        if job.precision == "fp16" and self._gpu is None and not ncnn.cpu_support_arm_asimdhp():
            raise JobError(NO_NCNN_FP16)
        if job.precision in ("fp32", "bf16"):
            settings.use_fp16_packed = settings.use_fp16_storage = settings.use_fp16_arithmetic = False
        settings.use_bf16_storage = job.precision == "bf16"
        for key, value in job.options.items():
            if not isinstance(getattr(settings, key, None), int):
                raise JobError(f"there is no flag or number '{key}' in ncnn's Option")
            setattr(settings, key, type(getattr(settings, key))(option_value(key, value)))

    def ports(self) -> list[Port]:
        return ports(self._job.model, self._net.input_names(), self._job.shape, self._job.inputs)

    def shape_to_apply(self, job: RunnerJob) -> None:
        return None

    def _extractors(self, inputs: Sequence[NDArray[Any]]) -> Callable[[], Any]:
        # A Mat only borrows an array's memory, and in-place layers would write to a borrowed one.
        feed = [
            (name, ncnn.Mat(inputs[index][0]).clone()) for index, name in enumerate(self._net.input_names())
        ]

        def fed() -> Any:
            extractor = self._net.create_extractor()
            for name, tensor in feed:
                extractor.input(name, tensor)
            return extractor

        return fed

    def bind(self, inputs: Sequence[NDArray[Any]]) -> Callable[[], list[Any]]:
        fed, names = self._extractors(inputs), self._net.output_names()

        def call() -> list[Any]:
            extractor, outputs = fed(), []
            for name in names:
                outputs.append(ncnn.Mat())
                _succeeded(extractor.extract(name, outputs[-1]), "the inference")
            return outputs

        return call

    def infer(self, inputs: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        return list(self.outputs(self.bind(inputs)()).values())

    def outputs(self, returned: Any) -> dict[str, NDArray[Any]]:
        nothing = np.zeros(0, np.float32)  # as from a detector that found nothing
        names = self._net.output_names()
        return {
            names[index]: (nothing if mat.empty() else np.array(mat))[np.newaxis]
            for index, mat in enumerate(returned)
        }

    def profile(self, inputs: Sequence[NDArray[Any]], calls: int) -> list[dict[str, Any]]:
        """An extractor computes only what it lacks, so asking for each layer's output in turn times it."""
        fed, layers = self._extractors(inputs), self._layers()
        times_ms: list[list[float]] = [[] for _ in layers]
        for _ in range(calls + 1):
            extractor = fed()
            extractor.set_light_mode(False)
            for index, layer in enumerate(layers):
                top, output = layer.tops[0], ncnn.Mat()
                started_ns = now_ns()
                status = extractor.extract(top, output, 1)  # 1: as it is, without unpacking
                times_ms[index].append(elapsed_ms(started_ns))
                _succeeded(status, f"layer {layer.name}")
            extractor.clear()
        return [
            {
                "name": layer.name,
                "op": layer.type,
                "unit": self._unit(layer),
                "time_ms": statistics.median(times_ms[index][1:]),
            }
            for index, layer in enumerate(layers)
        ]

    def threads(self) -> int:
        return int(self._net.opt.num_threads)

    def placement(self) -> dict[str, Any]:
        found: dict[str, Any] = {"operators": [[self._unit(layer), layer.type] for layer in self._layers()]}
        if self._gpu is not None:
            found["device"] = ncnn.get_gpu_info(self._gpu).device_name()
        return found

    def _layers(self) -> list[Any]:
        return [layer for layer in self._net.layers() if layer.type != "Input" and layer.tops]

    def _unit(self, layer: Any) -> str:
        return "Vulkan" if self._net.opt.use_vulkan_compute and layer.support_vulkan else "CPU"


load = Net


def _gpu_index(wanted: str | None) -> int:
    count = ncnn.get_gpu_count() if hasattr(ncnn, "get_gpu_count") else 0
    names = [ncnn.get_gpu_info(index).device_name() for index in range(count)]
    index = vulkan_device(names, wanted)
    return int(ncnn.get_default_gpu_index()) if index is None else index


def _succeeded(status: int, what: str) -> None:
    if status:
        raise JobError(f"{what} failed with ncnn's status {status}")
