"""One name for several ways to run a model."""

from abc import abstractmethod
from collections.abc import Sequence

from hilbench.device.site import Launch, Site
from hilbench.libraries.artifacts import Artifact
from hilbench.results.records import Placement
from hilbench.scenario.workload import Workload
from hilbench.workloads.base import Execute, Outcome, Pace, Runtime, Tensors, Transcript


class DelegatingRuntime(Runtime):
    """It passes on whatever concerns a device. A subclass answers what is asked before there is one."""

    @abstractmethod
    def _on(self, site: Site, workload: Workload) -> Runtime:
        """The one that does this case."""

    def artifacts(self, workload: Workload, site: Site) -> list[Artifact]:
        return self._on(site, workload).artifacts(workload, site)

    def missing(self, workload: Workload, site: Site) -> list[str]:
        return self._on(site, workload).missing(workload, site)

    def unavailable(self, workload: Workload, site: Site) -> list[str]:
        return self._on(site, workload).unavailable(workload, site)

    def prepare(self, workload: Workload, site: Site) -> None:
        self._on(site, workload).prepare(workload, site)

    def launch(self, workload: Workload, pace: Pace, site: Site) -> Launch:
        return self._on(site, workload).launch(workload, pace, site)

    def read(self, workload: Workload, pace: Pace, transcript: Transcript, site: Site) -> Outcome:
        return self._on(site, workload).read(workload, pace, transcript, site)

    def locate(self, workload: Workload, pace: Pace, site: Site, execute: Execute) -> Placement | None:
        return self._on(site, workload).locate(workload, pace, site, execute)

    def profile(self, workload: Workload, pace: Pace, site: Site, execute: Execute) -> Outcome:
        return self._on(site, workload).profile(workload, pace, site, execute)

    def infer(
        self, workload: Workload, inputs: Sequence[Tensors], site: Site, execute: Execute
    ) -> list[Tensors]:
        return self._on(site, workload).infer(workload, inputs, site, execute)
