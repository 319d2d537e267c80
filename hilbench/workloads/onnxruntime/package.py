"""ONNX Runtime's Python package."""

from collections.abc import Iterator
from typing import Any

from hilbench.results.records import Placement
from hilbench.scenario.workload import Workload
from hilbench.vocabulary import is_cpu
from hilbench.workloads import placing
from hilbench.workloads.onnxruntime import options
from hilbench.workloads.onnxruntime.python import units
from hilbench.workloads.runner.base import COMMON_KEYS
from hilbench.workloads.runner.python import PythonRunner
from hilbench.workloads.runner.records import Assignment, Records


class OnnxRuntimePackage(PythonRunner):
    name = "onnxruntime"
    engine = "hilbench.workloads.onnxruntime.python"
    modules = ("onnxruntime",)
    package = "onnxruntime"
    formats = (".onnx", ".ort")
    keys = COMMON_KEYS | {"batch", "accelerator", "performance_profile", "priority"}
    choices = options.CHOICES | {"backend": ("cpu", "xnnpack", "gpu", "npu")}
    survey = "import onnxruntime\nfor name in onnxruntime.get_available_providers(): print('offers:', name)"

    def require(self, workload: Workload, offered: list[str]) -> None:
        units.ort_provider(offered, workload.backend or "cpu", workload.accelerator)

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        yield from super().problems(workload)
        yield from options.problems(workload)

    def job_settings(self, workload: Workload, folder: str) -> dict[str, Any]:
        return {"options": options.provider_options(workload)}

    def placement(self, workload: Workload, records: Records, output: str) -> Placement:
        found = records.placement or Assignment()
        if found.requested and is_cpu(found.requested) and workload.backend not in ("gpu", "npu"):
            return placing.listed(None, found.operators)
        if found.requested not in found.active:
            return placing.fell_back(found.requested, f"the session has only {', '.join(found.active)}")
        return placing.listed(found.requested, found.operators, partitions=found.partitions)
