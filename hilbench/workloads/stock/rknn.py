"""Rockchip's `rknn_benchmark`."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from hilbench.device.site import Site
from hilbench.results.records import Placement, Startup
from hilbench.scenario.workload import Workload
from hilbench.workloads.base import Execute, Outcome, Tensors, check_pass
from hilbench.workloads.logs import lines
from hilbench.workloads.logs.lines import NUMBER, first, runs
from hilbench.workloads.logs.reading import Reading, failure_in, stated
from hilbench.workloads.stock import user_inputs
from hilbench.workloads.stock.base import COMMON_KEYS, Counts, Placed, StockProgram, after_warmup

if TYPE_CHECKING:
    from numpy.typing import NDArray

CORE_MASKS = {"auto": 0, "0": 1, "1": 2, "2": 4, "0,1": 3, "all": 7}
OWN_WARMUP = 5
INPUTS_AT = 2  # in argv
INPUT_TYPES = ("int8", "uint8", "int64", "float16", "float32")

_VERSION = r"rknn_api/rknnrt version: (\S+)"
_NOT_LOADED = r"rknn_init fail"  # comes before the version
_SAMPLE = re.compile(rf"\d ?:\s?Elapse Time\s?=\s?({NUMBER})\s?ms")
# Most of these end the program with status 0.
_FAILURES = r"rknn run error|rknn_\w+ (fail|error)!|input missing!|npy shape match failed|load image failed"


class RknnBenchmark(StockProgram):
    name = executable = "rknn_benchmark"
    origin = "rknn-toolkit2, under rknpu2/examples/"
    formats = (".rknn",)
    keys = COMMON_KEYS | {"accelerator", "inputs", "check"}
    choices: ClassVar = {"backend": ("npu",), "accelerator": CORE_MASKS}
    usual_backend = "npu"

    @staticmethod
    def read_log(text: str) -> list[Reading]:
        if not first(f"{_SAMPLE.pattern}|{_NOT_LOADED}", text) and not first(_VERSION, text):
            return []
        start = _VERSION if first(_VERSION, text) else r"^[ \t]*Warmup ?\.\.\."
        return [_reading(part) for part in runs(text, f"{start}|{_NOT_LOADED}")]

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        yield from super().problems(workload)
        yield from user_inputs.problems(workload)

    def arguments(self, workload: Workload, counts: Counts, placed: Placed) -> list[str]:
        inputs = _input_files(user_inputs.first_example(workload), placed.site)
        loops = _extra_warmup(counts) + counts.iterations
        return [placed.model, inputs, str(loops), str(CORE_MASKS[workload.accelerator or "auto"])]

    def interpret(self, workload: Workload, counts: Counts, text: str, site: Site) -> Outcome:
        return after_warmup(super().interpret(workload, counts, text, site), _extra_warmup(counts))

    def infer(
        self, workload: Workload, inputs: Sequence[Tensors], site: Site, execute: Execute
    ) -> list[Tensors]:
        from hilbench.workloads.tensor_files import fetch, loaded

        counts, outputs = Counts(0, 1), list[Tensors]()
        launch = self.start(workload, counts, site)
        for example in inputs:
            argv = list(launch.argv)
            argv[INPUTS_AT] = _input_files(example, site)
            transcript = execute(dataclasses.replace(launch, argv=tuple(argv)))
            check_pass(transcript, self.interpret(workload, counts, lines.plain(transcript.output), site))
            saved = range(transcript.output.count("Save output to"))
            files = [fetch(site, f"{site.scratch}/rt_output{index}.npy") for index in saved]
            outputs.append([array for file in files for array in loaded(file).values()])
        return outputs


def _extra_warmup(counts: Counts) -> int:
    return max(counts.warmup - OWN_WARMUP, 0)


def _input_files(example: Tensors | str | None, site: Site) -> str:
    """Nothing means zeros. Any file but an .npy is read as an image."""
    if example is None:
        return ""
    from hilbench.workloads.tensor_files import npy, place

    if isinstance(example, str):
        files = {"image": Path(example).read_bytes()}
    else:
        files = {f"{index}.npy": npy(_readable(array)) for index, array in enumerate(example)}
    folder = place(site, files)
    return "#".join(f"{folder}/{name}" for name in files)


def _readable(array: "NDArray[Any]") -> "NDArray[Any]":
    """The program takes any other type for bytes, and any order for C's."""
    return array.astype(array.dtype.name if array.dtype.name in INPUT_TYPES else "float32", order="C")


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
