"""`runtime: executorch`."""

from collections.abc import Iterator

from hilbench.device.site import Site
from hilbench.scenario.workload import Workload
from hilbench.workloads.base import Runtime
from hilbench.workloads.delegating import DelegatingRuntime
from hilbench.workloads.executorch import llm_log
from hilbench.workloads.executorch.executor_runner import ExecutorRunner
from hilbench.workloads.executorch.package import ExecuTorchPackage


class ExecuTorch(DelegatingRuntime):
    """The `executor_runner` that the workload names as its `program`, or else the device's Python package."""

    python, stock = ExecuTorchPackage(), ExecutorRunner()
    name, formats, choices = python.name, python.formats, python.choices
    keys = python.keys | stock.keys
    read_log = staticmethod(llm_log.read)

    def _for(self, workload: Workload) -> Runtime:
        return self.stock if workload.program else self.python

    def _on(self, site: Site, workload: Workload) -> Runtime:
        return self._for(workload)

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        return self._for(workload).problems(workload)

    def paces(self, workload: Workload) -> bool:
        return self._for(workload).paces(workload)

    def keeps_to_a_duration(self, workload: Workload) -> bool:
        return self._for(workload).keeps_to_a_duration(workload)

    def missing(self, workload: Workload, site: Site) -> list[str]:
        if site.python is None and not workload.program:
            return [f"executor_runner: name it as `program`, or with --program. It is in {self.stock.origin}"]
        return super().missing(workload, site)
