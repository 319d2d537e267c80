"""MNN's `benchmark.out`. It runs every file in a folder, so the model is alone in its own."""

import dataclasses
import posixpath
import re
from collections.abc import Iterator
from typing import ClassVar

from hilbench.device.site import Site
from hilbench.inputs.names import unknown
from hilbench.results.findings import finding
from hilbench.results.records import Placement
from hilbench.scenario.workload import Workload
from hilbench.workloads.base import Outcome
from hilbench.workloads.logs import mnn
from hilbench.workloads.stock.base import COMMON_KEYS, Counts, Placed, StockProgram

FORWARD_TYPES = {"cpu": 0, "gpu": 3, "opencl": 3, "nnapi": 5, "opengl": 6, "vulkan": 7}
PRECISIONS = {"fp32": 1, "fp16": 2}
DEFAULT_THREADS = 4
# These take the number of threads for MNNGpuMode's bits, which choose the tuning and the kind of memory.
GPU_MODE_BACKENDS = ("gpu", "opencl", "vulkan")
WIDE_TUNING = "4"

_NO_FP16 = re.compile(r"The device supports?:? .*fp16: ?0")


class Mnn(StockProgram):
    name = "mnn"
    executable = "benchmark.out"
    origin = "MNN's source, built with -DMNN_BUILD_BENCHMARK=ON"
    formats = (".mnn",)
    keys = COMMON_KEYS | {"threads", "precision", "options", "launches", "args"}
    choices: ClassVar = {"backend": FORWARD_TYPES, "precision": PRECISIONS}

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        yield from super().problems(workload)
        if workload.model and workload.model.name.startswith("."):
            yield "model", "benchmark.out skips a file whose name starts with a dot"
        has_mode = workload.backend in GPU_MODE_BACKENDS
        if workload.threads and has_mode:
            yield "threads", "on a GPU MNN takes this number for its mode: use `options: {gpu_mode: N}`"
        for key, value in workload.options.items():
            if key != "gpu_mode":
                yield "options", unknown("option", key, ["gpu_mode"])
            elif not (has_mode and value.isdecimal()):
                yield "options", "gpu_mode is a number, for OpenCL or Vulkan"

    def arguments(self, workload: Workload, counts: Counts, placed: Placed) -> list[str]:
        mode = workload.options.get("gpu_mode", WIDE_TUNING)
        numbers = (
            counts.iterations,
            counts.warmup,
            FORWARD_TYPES[workload.backend or "cpu"],
            mode if workload.backend in GPU_MODE_BACKENDS else workload.threads or DEFAULT_THREADS,
            PRECISIONS[workload.precision or "fp16"],
        )
        return [posixpath.dirname(placed.model), *map(str, numbers)]

    def interpret(self, workload: Workload, counts: Counts, text: str, site: Site) -> Outcome:
        outcome = super().interpret(workload, counts, text, site)
        if workload.precision == "fp16" and workload.backend in (None, "cpu") and _NO_FP16.search(text):
            message = "MNN found no fp16 arithmetic in this CPU, so it computed in fp32."
            return dataclasses.replace(outcome, findings=(finding("not-applied", message),))
        return outcome

    def from_system_log(self, workload: Workload, log: str) -> Placement | None:
        return None if workload.backend in (None, "cpu") else mnn.placement(log, None)
