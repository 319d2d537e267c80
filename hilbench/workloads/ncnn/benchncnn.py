"""ncnn's `benchncnn`. It reads only the .param file, and has no switch for the precision or the warm-up."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import ClassVar

from hilbench.device.site import Site
from hilbench.errors import InputError
from hilbench.formats.graph.builder import GraphError
from hilbench.formats.ncnn import sizes_by_input
from hilbench.inputs.names import unknown
from hilbench.inputs.shapes import ncnn_shape
from hilbench.results.findings import finding
from hilbench.scenario.workload import Workload
from hilbench.vocabulary import unit_of
from hilbench.workloads.base import Execute, Outcome, Pace, PassError
from hilbench.workloads.logs.lines import plain
from hilbench.workloads.ncnn import log
from hilbench.workloads.stock.base import COMMON_KEYS, Counts, Placed, StockProgram, last_of

CLUSTERS = ("all", "little", "big")
# For each of CLUSTERS ncnn sets its own affinity, over that of `qos.cpus`. Any other number it only complains of.
KEEP_AFFINITY = -1


class BenchNcnn(StockProgram):
    name = executable = "benchncnn"
    origin = "ncnn's source, under benchmark/"
    read_log = staticmethod(log.read)
    usual_threads = 4
    formats = (".param",)
    required = ("model", "shape")
    keys = COMMON_KEYS | {"shape", "threads", "accelerator", "options", "layers", "launches", "args"}
    choices: ClassVar = {"backend": ("cpu", "gpu", "vulkan")}

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        yield from super().problems(workload)
        if workload.accelerator and not (workload.accelerator.isdecimal() and _on_gpu(workload)):
            yield "accelerator", "benchncnn takes the number of a Vulkan device, with `backend: gpu`"
        try:
            if any(len(sizes) > 4 for sizes in _input_sizes(workload)):
                yield "shape", "ncnn's tensors have up to four dimensions"
        except (GraphError, InputError) as error:
            yield "shape", str(error)
        for key, value in workload.options.items():
            if key != "powersave":
                yield "options", unknown("option", key, ["powersave"])
            elif value not in CLUSTERS:
                yield "options", unknown("powersave", value, CLUSTERS)

    def overruled_qos(self, workload: Workload) -> Mapping[str, str]:
        if (powersave := workload.options.get("powersave", "all")) == "all":
            return {}
        return {
            "cpus": f"with `powersave: {powersave}` ncnn chooses the cores itself. Give only one of the two"
        }

    def arguments(self, workload: Workload, counts: Counts, placed: Placed) -> list[str]:
        shapes = [f"[{','.join(map(str, sizes))}]" for sizes in _input_sizes(workload)]
        powersave = workload.options.get("powersave", "all")
        return [
            str(counts.iterations),
            str(workload.threads or self.usual_threads),
            str(KEEP_AFFINITY if powersave == "all" else CLUSTERS.index(powersave)),
            (workload.accelerator or "0") if _on_gpu(workload) else "-1",
            "0",  # cooling down is hilbench's job
            f"param={placed.model}",
            f"shape={','.join(shapes)}",
        ]

    def interpret(self, workload: Workload, counts: Counts, text: str, site: Site) -> Outcome:
        readings = log.read(text, workload.backend)
        names = [reading.model for reading in readings if reading.model]
        if workload.model and any(not name.endswith(plain(workload.model.name)) for name in names):
            return Outcome(
                failure="this benchncnn ignores `param=` and ran its own models: use 20230816 or later"
            )
        outcome = dataclasses.replace(last_of(readings), warmup=10 if _on_gpu(workload) else 8)
        if workload.is_optional and any(each.code == "simulated" for each in outcome.findings):
            (simulator,) = outcome.placement.accelerators
            return Outcome(failure=f"there is only {simulator}, which computes on the CPU")
        if not outcome.layers:
            return outcome
        message = "This build of benchncnn prints each layer's time inside its timed loop, which slows it."
        return dataclasses.replace(outcome, findings=(*outcome.findings, finding("unverified", message)))

    def profile(self, workload: Workload, pace: Pace, site: Site, execute: Execute) -> Outcome:
        outcome = self.run_pass(workload, Counts(0, 4), site, execute)
        if not outcome.layers:
            raise PassError("benchncnn prints layer times only when built with -DNCNN_BENCHMARK=ON")
        return outcome


def _input_sizes(workload: Workload) -> list[tuple[int, ...]]:
    """Innermost first, for each input in the file's order."""
    if not isinstance(workload.shape, dict):
        return [tuple(ncnn_shape(workload.shape or ())[:0:-1])]
    by_input = sizes_by_input(workload.model, workload.shape) if workload.model else {}
    if unsized := [name for name, sizes in by_input.items() if not sizes]:
        raise GraphError(f"input '{unsized[0]}' has no size: give it one too")
    return list(by_input.values())


def _on_gpu(workload: Workload) -> bool:
    return unit_of(workload.backend) == "gpu"
