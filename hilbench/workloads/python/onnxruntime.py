"""ONNX Runtime's Python package."""

from collections.abc import Iterator
from typing import Any

from hilbench.results.records import Placement
from hilbench.scenario.workload import Workload
from hilbench.workloads import onnx_providers, placing
from hilbench.workloads.python.base import COMMON_KEYS, PythonRuntime, Whereabouts
from hilbench.workloads.runner import units


class OnnxRuntime(PythonRuntime):
    name = "onnxruntime"
    modules = ("onnxruntime",)
    package = "onnxruntime"
    formats = (".onnx", ".ort")
    keys = COMMON_KEYS | {"batch", "accelerator", "performance_profile", "priority"}
    choices = onnx_providers.CHOICES | {"backend": ("cpu", "xnnpack", "gpu", "npu")}
    survey = "import onnxruntime\nfor name in onnxruntime.get_available_providers(): print('offers:', name)"

    def require(self, workload: Workload, offered: list[str]) -> None:
        units.ort_provider(offered, workload.backend or "cpu", workload.accelerator)

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        yield from super().problems(workload)
        yield from onnx_providers.problems(workload)

    def job_settings(self, workload: Workload, folder: str) -> dict[str, Any]:
        return {"options": onnx_providers.options(workload)}

    def placement(self, workload: Workload, found: Whereabouts, output: str) -> Placement:
        if placing.is_cpu(found.requested) and workload.backend not in ("gpu", "npu"):
            return placing.listed(None, found.operators)
        if found.requested not in found.active:
            return placing.fell_back(found.requested, f"the session has only {', '.join(found.active)}")
        return placing.listed(found.requested, found.operators, partitions=found.partitions)
