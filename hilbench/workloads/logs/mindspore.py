"""MindSpore Lite's `benchmark`."""

import re

from hilbench.results.records import Layer, Placement, Startup
from hilbench.workloads import placing
from hilbench.workloads.base import Outcome
from hilbench.workloads.logs.lines import COUNT, NUMBER, base_name, count, first, lines_with, number, runs
from hilbench.workloads.logs.reading import Reading, failure_in, own_figures, stated

_SIGNS = r"MinRunTime = |kernel cost ?:|^opName\s+avg\(ms\)|^WarmUpLoopCount = |Run Benchmark .* Failed"
_RESULT = re.compile(
    rf"MinRunTime = ({NUMBER}) ms, MaxRun[Tt]ime = ({NUMBER}) ms, AvgRunTime = ({NUMBER}) ms"
)
_OPERATOR = re.compile(
    rf"^[ \t]*(\S+)[ \t]+({NUMBER})[ \t]+{NUMBER}[ \t]+{COUNT}[ \t]+{NUMBER}$", re.MULTILINE
)
_NO_DEVICE = r"Checking that npu is unsupported|device NOT SUPPORT NPU"
_FAILURES = r"Run Benchmark .* Failed|Benchmark init Error|Inference error|Read model file failed"


def read(text: str) -> list[Reading]:
    if not first(_SIGNS, text):
        return []
    start = next((line for line in ("ModelPath = ", "PrepareTime = ") if line in text), "MinRunTime = ")
    return [_reading(part) for part in runs(text, start)]


def placement(text: str, device: str | None) -> Placement:
    """The tool puts the CPU behind any other device, and logs at most that the device is unusable."""
    if device == "CPU":
        return Placement(fallback="none")
    evidence = lines_with(_NO_DEVICE, text)
    return placing.fell_back(device, *evidence) if evidence else Placement(delegate=device)


def _reading(text: str) -> Reading:
    loops = count(rf"^LoopCount = ({COUNT})", text)
    profiled_ms = number(rf"total time ?: +({NUMBER}) ms", text)
    reported = own_figures(loops, mean=profiled_ms) if profiled_ms else None
    if result := _RESULT.search(text):
        reported = own_figures(loops, min=float(result[1]), max=float(result[2]), mean=float(result[3]))
    by_name = re.split(r"^[ \t]*opType\s", text.partition("opName")[2], flags=re.MULTILINE)[0]
    device = first(r"^DeviceType = (\w+)", text)
    outcome = Outcome(
        reported=reported,
        warmup=count(rf"^WarmUpLoopCount = ({COUNT})", text),
        startup=Startup(init=number(rf"PrepareTime = ({NUMBER}) ms", text)),
        placement=placement(text, device),
        layers=tuple(
            Layer(name=name, time_ms=float(time_ms)) for name, time_ms in _OPERATOR.findall(by_name)
        ),
        metrics=stated(kernel_ms=number(rf"kernel cost ?: +({NUMBER}) ms", text)),
        failure=failure_in(text, _FAILURES),
    )
    model = first(r"Model = (.+?), [Nn]umThreads", text) or first(r"^ModelPath = (.+)", text)
    return Reading(
        base_name(model), outcome, stated(threads=count(rf"[Nn]umThreads = ({COUNT})", text), device=device)
    )
