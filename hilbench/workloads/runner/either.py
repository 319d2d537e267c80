"""A runtime that has both runners. Each case gets the one that suits it and the device."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from hilbench.device.site import Launch, Site
from hilbench.errors import InputError
from hilbench.libraries.archives import is_archive
from hilbench.libraries.artifacts import Artifact
from hilbench.libraries.platforms import Platform
from hilbench.results.records import Placement
from hilbench.scenario.workload import Workload
from hilbench.workloads.base import Execute, Outcome, Pace, Runtime, Tensors, Transcript
from hilbench.workloads.runner.base import Runner
from hilbench.workloads.runner.native import NativeRunner
from hilbench.workloads.runner.python import PythonRunner

_NATIVE_ONLY = ("library", "runner", "versions")


class EitherRunner(Runtime):
    python: ClassVar[PythonRunner]
    native: ClassVar[NativeRunner]

    def __init_subclass__(cls) -> None:
        cls.name, cls.formats = cls.python.name, cls.python.formats
        cls.keys = cls.python.keys | cls.native.keys
        both = cls.python.choices.keys() & cls.native.choices.keys()
        cls.choices = {key: {*cls.python.choices[key], *cls.native.choices[key]} for key in both}

    def _on(self, site: Site, workload: Workload) -> Runner:
        """The device's Python package if it has one that will do, and the scenario asks for no library."""
        if site.python is None:
            return self.native
        if workload.library:  # an .aar is only for Android, so a scenario that names one serves the host too
            return self.native if site.android or not all(map(is_archive, workload.library)) else self.python
        if workload.runner or workload.versions or any(self.python.problems(workload)):
            return self.native
        if self.python.absent_packages(workload, site) and self._is_published(workload, site):
            return self.native
        return self.python

    def _is_published(self, workload: Workload, site: Site) -> bool:
        try:
            return bool(self.native.artifacts(workload.model_copy(update={"backend": None}), site))
        except InputError:
            return False

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        if any(getattr(workload, key) for key in _NATIVE_ONLY):
            return self.native.problems(workload)
        return self.python.problems(workload) if any(self.native.problems(workload)) else iter(())

    def paces(self, workload: Workload) -> bool:
        return True

    def published(self, workload: Workload, platform: Platform) -> list[Artifact]:
        return self.native.published(workload, platform)

    def artifacts(self, workload: Workload, site: Site) -> list[Artifact]:
        return self._on(site, workload).artifacts(workload, site)

    def missing(self, workload: Workload, site: Site) -> list[str]:
        runner = self._on(site, workload)
        other = "a .so file as `library`" if runner is self.python else f"{self.python.package} on the device"
        refusals = [(key, cause) for key, cause in runner.problems(workload) if key not in _NATIVE_ONLY]
        lacking = [f"{other}. Without it, `{key}`: {cause}" for key, cause in refusals]
        return lacking or runner.missing(workload, site)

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
