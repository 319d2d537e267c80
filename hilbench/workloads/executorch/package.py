"""ExecuTorch's Python package."""

from collections.abc import Iterator
from typing import Any

from hilbench.device.site import Site
from hilbench.results.records import Placement
from hilbench.scenario.workload import Workload
from hilbench.workloads.executorch import log, model
from hilbench.workloads.runner.base import COMMON_KEYS
from hilbench.workloads.runner.loop.engine import JobError
from hilbench.workloads.runner.python import PythonRunner
from hilbench.workloads.runner.records import Records

_SURVEY = """import os
os.environ.setdefault("EXECUTORCH_PYBINDINGS_TENSOR_OUTPUT", "executorch")
from executorch.runtime import Runtime
for name in Runtime.get().backend_registry.registered_backend_names: print("offers:", name)
"""


class ExecuTorchPackage(PythonRunner):
    name = package = "executorch"
    engine = "hilbench.workloads.executorch.python"
    modules = ("executorch",)
    formats = (".pte",)
    keys = COMMON_KEYS - {"precision", "cache", "layers"} | {"batch"}
    choices = model.CHOICES
    survey = _SURVEY
    complaint = log.LOADING_ERRORS

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        yield from super().problems(workload)
        yield from model.problems(workload)

    def require(self, workload: Workload, offered: list[str]) -> None:
        if absent := sorted(set(model.method_of(workload).delegates) - set(offered)):
            raise JobError(
                f"this build of ExecuTorch has no {', '.join(absent)}. It has: {', '.join(offered)}"
            )

    def job_settings(self, workload: Workload, folder: str) -> dict[str, Any]:
        data = model.data_file(workload)
        return {"options": workload.options | ({"data_path": f"{folder}/{data.name}"} if data else {})}

    def failure(self, workload: Workload, records: Records, output: str) -> str | None:
        return log.advised(super().failure(workload, records, output))

    def placement(self, workload: Workload, records: Records, output: str) -> Placement:
        return model.placement(workload)

    def simulator(self, workload: Workload, site: Site) -> str | None:
        return model.simulator(workload, site)
