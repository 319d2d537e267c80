"""LiteRT or TensorFlow Lite through its C API."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import ClassVar

from hilbench.device.site import Site
from hilbench.libraries.artifacts import Artifact
from hilbench.libraries.platforms import Platform
from hilbench.results.records import Layer, Placement
from hilbench.scenario.workload import Workload
from hilbench.vocabulary import PRECISIONS, is_cpu
from hilbench.workloads import placing
from hilbench.workloads.base import Execute, Pace
from hilbench.workloads.litert import delegate_log, options, published, steps
from hilbench.workloads.logs import lines
from hilbench.workloads.qnn import options as qualcomm
from hilbench.workloads.runner.base import PROFILED_CALLS
from hilbench.workloads.runner.loop import tensors
from hilbench.workloads.runner.loop.engine import Port
from hilbench.workloads.runner.native import NATIVE_KEYS, Flags, NativeRunner
from hilbench.workloads.runner.records import Records


class NativeLiteRt(NativeRunner):
    name = "litert"
    formats = (".tflite",)
    keys = NATIVE_KEYS | {"batch", "accelerator", "delegate", "performance_profile"}
    choices: ClassVar = {
        "backend": options.BACKENDS,
        "precision": PRECISIONS,
        "performance_profile": options.NNAPI_PREFERENCES.keys() | qualcomm.PERFORMANCE_PROFILES,
    }

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        if general := list(super().problems(workload)):
            yield from general
            return
        for key, cause in options.for_interpreter(workload, "", "").refusals(workload).items():
            yield key, cause.replace("benchmark_model", "the native runner")

    def published(self, workload: Workload, platform: Platform) -> list[Artifact]:
        return published.libraries(workload, platform)

    def flags(self, workload: Workload, site: Site, folder: str) -> Flags:
        return options.for_interpreter(workload, folder, site.scratch).values.items()

    def ports(self, workload: Workload, described: list[Port]) -> list[Port]:
        ports = [dataclasses.replace(port, channels_last=True) for port in described]
        return tensors.opened(ports, workload.shape, workload.batch)

    def failure(self, workload: Workload, records: Records, output: str) -> str | None:
        if workload.backend == "builtin" and "XNNPACK delegate" in output and not records.error:
            return "this library applies XNNPACK by itself, so it cannot measure `backend: builtin`"
        return super().failure(workload, records, output)

    def placement(self, workload: Workload, records: Records, output: str) -> Placement:
        logged = delegate_log.placement(lines.plain(output), created=records.delegate)
        if is_cpu(workload.backend):
            return Placement(
                fallback="none",
                delegate=records.delegate,
                operators=logged.operators,
                evidence=logged.evidence,
            )
        if workload.accelerator == "nnapi-reference":
            return placing.fell_back(records.delegate, "nnapi-reference is the CPU")
        return logged.model_copy(update={"delegate": records.delegate})

    def locate(self, workload: Workload, pace: Pace, site: Site, execute: Execute) -> Placement | None:
        """Only on Android does the library log what a delegate took. Elsewhere its steps are watched."""
        if is_cpu(workload.backend):
            return None
        flags = (*self.input_flags(workload, site), "--calls", "1", "--use_xnnpack", "false")
        transcript = execute(self.start("steps", workload, site, *flags))
        records = Records.of(transcript.info)
        logged = self.placement(workload, records, transcript.output)
        if transcript.status or not records.delegate or logged.fallback != "unknown":
            return None
        return placing.combined(steps.placement(records.steps, records.delegate), logged)

    def layers(self, workload: Workload, records: Records, site: Site) -> Sequence[Layer]:
        return steps.layers(records.steps, PROFILED_CALLS, records.delegate)
