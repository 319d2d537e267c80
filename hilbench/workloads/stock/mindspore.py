"""MindSpore Lite's `benchmark`, which reaches a Kirin NPU through HiAI."""

import re
from collections.abc import Iterator
from typing import ClassVar

from hilbench.device.site import Site
from hilbench.results.records import Layer, Placement, Startup
from hilbench.scenario.workload import Workload
from hilbench.vocabulary import is_cpu
from hilbench.workloads import placing
from hilbench.workloads.base import Execute, Outcome, Pace
from hilbench.workloads.logs.lines import COUNT, NUMBER, base_name, count, first, lines_with, number, runs
from hilbench.workloads.logs.reading import Reading, failure_in, own_figures, stated
from hilbench.workloads.stock.base import COMMON_KEYS, Counts, Placed, StockProgram, long_flags

DEVICES = {"cpu": "CPU", "gpu": "GPU", "npu": "NPU", "nnrt": "NNRT"}

_MS = rf" ?[=:]\s?({NUMBER}) ?ms"
_SIGNS = (
    r"MinRunTime ?=|kernel cost ?:|^[ \t]*(opName\s+avg\(ms\)|WarmUpLoopCount ?=)|Run Benchmark .* Failed"
)
_RESULT = re.compile(rf"MinRunTime{_MS}, ?MaxRun[Tt]ime{_MS}, ?AvgRunTime{_MS}")
_OPERATOR = re.compile(
    rf"^[ \t]*(\S+)[ \t]+({NUMBER})[ \t]+{NUMBER}[ \t]+{COUNT}[ \t]+{NUMBER}$", re.MULTILINE
)
_NO_DEVICE = r"Checking that npu is unsupported|device NOT SUPPORT NPU"
_UNKNOWN_DEVICE = r"Device type ?: ?\w+ is not supported"
_FAILURES = (
    rf"Run Benchmark .* Failed|Benchmark init Error|Inference error|Read model file failed|{_UNKNOWN_DEVICE}"
)


class MindSpore(StockProgram):
    name = "mindspore"
    executable = "benchmark"
    origin = "MindSpore Lite's release archive, under tools/benchmark/"
    usual_threads = 2
    formats = (".ms",)
    keys = COMMON_KEYS | {"threads", "precision", "shape", "batch", "layers", "launches", "args"}
    choices: ClassVar = {"backend": DEVICES, "precision": ("fp32", "fp16")}

    @staticmethod
    def read_log(text: str) -> list[Reading]:
        if not first(_SIGNS, text):
            return []
        start = next((key for key in ("ModelPath ?=", "PrepareTime ?=") if first(key, text)), "MinRunTime ?=")
        return [_reading(part) for part in runs(text, start)]

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        yield from super().problems(workload)
        if isinstance(workload.shape, dict):
            yield "shape", "the program takes sizes by place, not by name: write them as 1x32"
        elif workload.batch and len(workload.shape or ()) != 3:
            yield "batch", "the program takes a batch only as part of a shape: give `shape` as WxHxC too"

    def arguments(self, workload: Workload, counts: Counts, placed: Placed) -> list[str]:
        shape = workload.shape
        if isinstance(shape, tuple) and len(shape) == 3:
            shape = (workload.batch or 1, shape[1], shape[0], shape[2])
        flags = {
            "modelFile": placed.model,
            "device": DEVICES[workload.backend or "cpu"],
            "loopCount": counts.iterations,
            "warmUpLoopCount": counts.warmup,
            "numThreads": workload.threads,
            "enableFp16": workload.precision and workload.precision == "fp16",
            "inputShapes": shape and ",".join(map(str, shape)),
            "cpuBindMode": 0,  # `qos.cpus` chooses the cores
        }
        return long_flags(flags, overridden_by=workload.args)

    def interpret(self, workload: Workload, counts: Counts, text: str, site: Site) -> Outcome:
        if workload.backend == "nnrt" and first(_UNKNOWN_DEVICE, text):
            return Outcome(
                failure="this `benchmark` has no NNRT, which upstream MindSpore lacks: "
                "use a build for HarmonyOS, or `backend: npu` for a Kirin"
            )
        return super().interpret(workload, counts, text, site)

    def from_system_log(self, workload: Workload, log: str) -> Placement | None:
        return None if is_cpu(workload.backend) else _placement(log, None)

    def profile(self, workload: Workload, pace: Pace, site: Site, execute: Execute) -> Outcome:
        return self.run_pass(workload, Counts(3, 10), site, execute, "--timeProfiling=true")


def _placement(text: str, device: str | None) -> Placement:
    """The tool puts the CPU behind any other device, and logs at most that the device is unusable."""
    if device == "CPU":
        return Placement(fallback="none")
    evidence = lines_with(_NO_DEVICE, text)
    return placing.fell_back(device, *evidence) if evidence else Placement(delegate=device)


def _reading(text: str) -> Reading:
    loops = count(rf"\bLoopCount ?= ?({COUNT})", text)
    profiled_ms = number(rf"total time{_MS}", text)
    reported = own_figures(loops, mean=profiled_ms) if profiled_ms else None
    if result := _RESULT.search(text):
        reported = own_figures(loops, min=float(result[1]), max=float(result[2]), mean=float(result[3]))
    by_name = re.split(r"^[ \t]*opType\s", text.partition("opName")[2], flags=re.MULTILINE)[0]
    device = first(r"\bDeviceType ?= ?(\w+)", text)
    outcome = Outcome(
        reported=reported,
        warmup=count(rf"\bWarmUpLoopCount ?= ?({COUNT})", text),
        startup=Startup(init=number(rf"PrepareTime{_MS}", text)),
        placement=_placement(text, device),
        layers=tuple(
            Layer(name=name, time_ms=float(time_ms)) for name, time_ms in _OPERATOR.findall(by_name)
        ),
        metrics=stated(kernel_ms=number(rf"kernel cost{_MS}", text)),
        failure=failure_in(text, _FAILURES),
    )
    model = first(r"Model ?= ?(.+?), ?[Nn]umThreads", text) or first(r"\bModelPath ?= ?(.+)", text)
    return Reading(
        base_name(model), outcome, stated(threads=count(rf"[Nn]umThreads ?= ?({COUNT})", text), device=device)
    )
