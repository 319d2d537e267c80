"""A runtime that has both runners. Each case gets the one that suits it and the device."""

from collections.abc import Iterator
from typing import ClassVar

from hilbench.device.site import Site
from hilbench.errors import InputError
from hilbench.libraries.archives import is_aar
from hilbench.libraries.artifacts import Artifact
from hilbench.libraries.platforms import Platform
from hilbench.scenario.workload import Workload
from hilbench.workloads.delegating import DelegatingRuntime
from hilbench.workloads.runner.base import Runner
from hilbench.workloads.runner.native import NativeRunner
from hilbench.workloads.runner.python import PythonRunner

_NATIVE_ONLY = ("library", "runner", "versions")


class EitherRunner(DelegatingRuntime):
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
            return self.native if site.android or not all(map(is_aar, workload.library)) else self.python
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

    def missing(self, workload: Workload, site: Site) -> list[str]:
        runner = self._on(site, workload)
        other = "a .so file as `library`" if runner is self.python else f"{self.python.package} on the device"
        refusals = [(key, cause) for key, cause in runner.problems(workload) if key not in _NATIVE_ONLY]
        lacking = [f"{other}. Without it, `{key}`: {cause}" for key, cause in refusals]
        return lacking or runner.missing(workload, site)
