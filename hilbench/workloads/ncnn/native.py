"""ncnn through its C API."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import median

from hilbench import formats
from hilbench.device.site import Site
from hilbench.libraries.artifacts import Artifact, all_overridden
from hilbench.libraries.platforms import Platform
from hilbench.results.records import Layer
from hilbench.scenario.workload import Workload
from hilbench.vocabulary import is_cpu
from hilbench.workloads.ncnn import published
from hilbench.workloads.ncnn.base import NcnnRunner, chosen_gpu
from hilbench.workloads.ncnn.python import inputs, units
from hilbench.workloads.runner.loop.engine import Port
from hilbench.workloads.runner.loop.tensors import InputSettings
from hilbench.workloads.runner.native import NATIVE_KEYS, Flags, NativeRunner
from hilbench.workloads.runner.records import Assignment, Records

# The C API's other setters take pointers.
_SETTABLE = re.compile(r"use_[a-z0-9_]{1,60}|num_threads")


class NativeNcnn(NcnnRunner, NativeRunner):
    keys = NATIVE_KEYS | {"accelerator"}

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        yield from super().problems(workload)
        for key in workload.options:
            if not _SETTABLE.fullmatch(key):
                yield (
                    "options",
                    f"ncnn's C API cannot set '{key}', only `num_threads` and flags that begin with `use_`",
                )

    def published(self, workload: Workload, platform: Platform) -> list[Artifact]:
        return all_overridden([published.library(platform)], workload.versions)

    def flags(self, workload: Workload, site: Site, folder: str) -> Flags:
        assert workload.model
        yield "engine", "ncnn"
        files = formats.with_weights(workload.model)
        for weights in files[1:]:
            yield "weights", f"{site.place(files)}/{weights.name}"
        if not is_cpu(workload.backend):
            yield "gpu", chosen_gpu(workload, site) if workload.accelerator else "default"
        if workload.cache:
            yield "pipeline_cache", f"{site.scratch}/pipelines"
        yield "precision", workload.precision
        for key, text in workload.options.items():
            yield "option", f"{key}={units.option_value(key, text)}"

    def ports(self, workload: Workload, described: list[Port]) -> list[Port]:
        names, files = [port.name for port in described], list(map(str, workload.inputs))
        return inputs.ports(str(workload.model), names, workload.shape, files)

    def input_settings(self, workload: Workload) -> InputSettings:
        """`ports` has applied the shape."""
        return dataclasses.replace(super().input_settings(workload), shape=None)

    def layers(self, workload: Workload, records: Records, site: Site) -> Sequence[Layer]:
        """A step is named after its layer, and numbered as the placement lists the layers."""
        times_ms = defaultdict(list)
        for step in records.steps:
            times_ms[step.node, step.operator].append(step.time_ms)
        operators = (records.placement or Assignment()).operators
        return [
            Layer(name=name, op=op, unit=unit, time_ms=median(times))
            for ((_, name), times), (unit, op) in zip(times_ms.items(), operators, strict=False)
        ]
