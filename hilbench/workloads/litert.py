"""`runtime: litert`: the Python package or the native runner, whichever suits the workload and the device."""

from collections.abc import Iterator, Sequence

from hilbench.device.site import Launch, Site
from hilbench.results.records import Placement
from hilbench.scenario.workload import Workload
from hilbench.workloads.base import Execute, Outcome, Pace, Runtime, Tensors, Transcript
from hilbench.workloads.litert_c.archives import is_archive
from hilbench.workloads.litert_c.runtime import NativeLiteRt
from hilbench.workloads.python.litert import LiteRt


class AnyLiteRt(Runtime):
    name = "litert"
    keys = LiteRt.keys | NativeLiteRt.keys

    def __init__(self) -> None:
        self._python, self._native = LiteRt(), NativeLiteRt()

    def _on(self, site: Site, workload: Workload) -> Runtime:
        """An .aar is only for Android, so a scenario that names one serves the host too."""
        usable = site.android or not all(map(is_archive, workload.library))
        return self._native if site.python is None or (workload.library and usable) else self._python

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        return (self._native if workload.library or workload.runner else self._python).problems(workload)

    def paces(self, workload: Workload) -> bool:
        return True

    def missing(self, workload: Workload, site: Site) -> list[str]:
        runtime = self._on(site, workload)
        if runtime is self._python and workload.library:
            problems = [each for each in runtime.problems(workload) if each[0] not in ("library", "runner")]
            if problems:
                return [f"a .so file as `library`. Without one, `{key}`: {cause}" for key, cause in problems]
        return runtime.missing(workload, site)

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
