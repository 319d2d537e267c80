"""ncnn, on the CPU or through Vulkan. Its tensors have no batch axis; here they get one of size 1."""

from __future__ import annotations

import os
import statistics
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import ncnn
import numpy as np

from hilbench.workloads.runner.loop import tensors
from hilbench.workloads.runner.loop.engine import JobError, Port, RunnerEngine, RunnerJob
from hilbench.workloads.runner.loop.timing import elapsed_ms, now_ns

from .units import NO_NCNN_FP16, vulkan_device

if TYPE_CHECKING:
    from numpy.typing import NDArray

SOFTWARE_DEVICE = 3  # GpuInfo.type()
INPUT_SIZE_KEYS = ("2", "11", "1", "0")  # channels, depth, height, width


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
            number = {"true": "1", "false": "0"}.get(value.lower(), value)
            if not number.lstrip("-").isdigit():
                raise JobError(f"the option '{key}' takes true, false or a whole number, not '{value}'")
            setattr(settings, key, type(getattr(settings, key))(int(number)))

    def ports(self) -> list[Port]:
        """An input whose sizes the file leaves out takes `shape`, or the rank of its example, or is an image."""
        with open(self._job.model, encoding="utf-8") as param:
            lines = {words[4]: words[5:] for words in map(str.split, param) if words[:1] == ["Input"]}
        names = self._net.input_names()
        ranks = tensors.ranks([Port(name, (), "") for name in names], self._job.inputs) or [4] * len(names)
        # Embed reads its input's bits as integers, and ncnn has no type to say so.
        ids = {blob for layer in self._net.layers() if layer.type == "Embed" for blob in layer.bottoms}
        ports = []
        for index, blob in enumerate(self._net.input_indexes()):
            sizes = dict(word.split("=") for word in lines.get(names[index], ()))
            own = [int(sizes[key]) for key in INPUT_SIZE_KEYS if int(sizes.get(key, 0)) > 0]
            shape: tuple[int | None, ...] = (1, *own) if own else (1, None, None, None)[: ranks[index]]
            if self._job.shape and (index == 0 or not (own or self._job.inputs)):
                shape = tuple(self._job.shape)
            ports.append(Port(names[index], shape, "int32" if blob in ids else "float32"))
        return ports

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
        return [np.array(output)[np.newaxis] for output in self.bind(inputs)()]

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

    def placement(self) -> dict[str, Any]:
        found: dict[str, Any] = {"operators": [[self._unit(layer), layer.type] for layer in self._layers()]}
        if self._gpu is not None:
            device = ncnn.get_gpu_info(self._gpu)
            found.update(device=device.device_name(), software=device.type() == SOFTWARE_DEVICE)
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
