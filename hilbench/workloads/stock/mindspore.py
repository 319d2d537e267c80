"""MindSpore Lite's `benchmark`, which reaches a Kirin NPU through HiAI."""

from collections.abc import Iterator
from typing import ClassVar

from hilbench.device.site import Site
from hilbench.results.records import Placement
from hilbench.scenario.workload import Workload
from hilbench.workloads.base import Execute, Outcome, Pace
from hilbench.workloads.logs import mindspore
from hilbench.workloads.stock.base import COMMON_KEYS, Counts, Placed, StockProgram

DEVICES = {"cpu": "CPU", "gpu": "GPU", "npu": "NPU", "nnrt": "NNRT"}


class MindSpore(StockProgram):
    name = "mindspore"
    executable = "benchmark"
    origin = "MindSpore Lite's release archive, under tools/benchmark/"
    formats = (".ms",)
    keys = COMMON_KEYS | {"threads", "precision", "shape", "batch", "layers", "launches", "args"}
    choices: ClassVar = {"backend": DEVICES, "precision": ("fp32", "fp16")}

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        yield from super().problems(workload)
        if workload.batch and len(workload.shape or ()) != 3:
            yield "batch", "the program takes a batch only as part of a shape: give `shape` as WxHxC too"

    def arguments(self, workload: Workload, counts: Counts, placed: Placed) -> list[str]:
        shape = workload.shape
        if shape and len(shape) == 3:
            shape = (workload.batch or 1, shape[1], shape[0], shape[2])
        flags = {
            "modelFile": placed.model,
            "device": DEVICES[workload.backend or "cpu"],
            "loopCount": counts.iterations,
            "warmUpLoopCount": counts.warmup,
            "numThreads": workload.threads,
            "enableFp16": workload.precision and str(workload.precision == "fp16").lower(),
            "inputShapes": shape and ",".join(map(str, shape)),
            "cpuBindMode": 0,  # `qos.cpus` chooses the cores
        }
        overridden = {argument.lstrip("-").partition("=")[0] for argument in workload.args}
        return [
            f"--{key}={value}" for key, value in flags.items() if value is not None and key not in overridden
        ]

    def from_system_log(self, workload: Workload, log: str) -> Placement | None:
        return None if workload.backend in (None, "cpu") else mindspore.placement(log, None)

    def profile(self, workload: Workload, pace: Pace, site: Site, execute: Execute) -> Outcome:
        return self.run_pass(workload, Counts(3, 10), site, execute, "--timeProfiling=true")
