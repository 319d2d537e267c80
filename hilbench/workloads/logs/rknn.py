"""Rockchip's `rknn_benchmark`."""

import re

from hilbench.results.records import Placement, Startup
from hilbench.workloads.base import Outcome
from hilbench.workloads.logs.lines import NUMBER, first, runs
from hilbench.workloads.logs.reading import Reading, failure_in, stated

_VERSION = r"rknn_api/rknnrt version: (\S+)"
_NOT_LOADED = r"rknn_init fail"  # comes before the version
_SAMPLE = re.compile(rf"\d: Elapse Time = ({NUMBER}) ?ms")
# Most of these end the program with status 0.
_FAILURES = r"rknn run error|rknn_\w+ (fail|error)!|input missing!|npy shape match failed|load image failed"


def read(text: str) -> list[Reading]:
    if not first(f"{_SAMPLE.pattern}|{_NOT_LOADED}", text) and not first(_VERSION, text):
        return []
    start = _VERSION if first(_VERSION, text) else r"^Warmup \.\.\."
    return [_reading(part) for part in runs(text, f"{start}|{_NOT_LOADED}")]


def _reading(text: str) -> Reading:
    warming, mark, timed = text.partition("Begin perf")
    if not mark and "Warmup" not in text:
        warming, timed = "", text
    warmup_ms = [float(time_ms) for time_ms in _SAMPLE.findall(warming)]
    outcome = Outcome(
        samples_ms=tuple(float(time_ms) for time_ms in _SAMPLE.findall(timed)),
        warmup=len(warmup_ms) or None,
        startup=Startup(first=warmup_ms[0] if warmup_ms and "Warmup" in warming else None),
        # The runtime runs what the NPU lacks on the CPU, and this program does not show it.
        placement=Placement(delegate="RKNPU"),
        software=stated(rknnrt=first(_VERSION, text), rknpu_driver=first(r"driver version: (\S+)", text)),
        failure=failure_in(text, _FAILURES),
    )
    return Reading(None, outcome)
