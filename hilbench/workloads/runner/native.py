"""A runtime's C library on the device, driven by the native runner."""

import dataclasses
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from hilbench import native
from hilbench.device.site import Launch, Site
from hilbench.errors import InputError
from hilbench.libraries import downloads, elf
from hilbench.libraries.artifacts import Artifact, UnpublishedError
from hilbench.results.records import FedInputs, Layer
from hilbench.scenario.workload import Workload
from hilbench.vocabulary import is_cpu
from hilbench.workloads import reference, search_paths
from hilbench.workloads.base import Execute, Outcome, Pace, PassError, Tensors
from hilbench.workloads.errands import place_file, place_model, remembered
from hilbench.workloads.platform import platform_of
from hilbench.workloads.runner import examples
from hilbench.workloads.runner.base import COMMON_KEYS, PROFILED_CALLS, Runner, query
from hilbench.workloads.runner.loop.engine import JobError, Port
from hilbench.workloads.runner.loop.tensors import InputSettings
from hilbench.workloads.runner.records import Records
from hilbench.workloads.runner.toolkit import Toolkit, named_libraries, toolkit_for

NATIVE_KEYS = COMMON_KEYS | {"library", "runner", "versions"}

Flags = Iterable[tuple[str, object]]


class NativeRunner(Runner):
    """A subclass also lists its libraries, in `published`."""

    @abstractmethod
    def flags(self, workload: Workload, site: Site, folder: str) -> Flags:
        """`engine`, and the engine's own settings. `folder` holds the libraries and the workload's `files`."""

    @abstractmethod
    def layers(self, workload: Workload, records: Records, site: Site) -> Sequence[Layer]:
        """From a `steps` launch of `PROFILED_CALLS` calls after the first."""

    def loaded(self, libraries: Sequence[Path]) -> list[Path]:
        """Those that the runner opens, in order. The others are there for the runtime to find."""
        return [path for path in libraries if not elf.is_for_hexagon(path)]

    def ports(self, workload: Workload, described: list[Port]) -> list[Port]:
        """The inputs as `shape` and `batch` may set them."""
        return described

    def input_settings(self, workload: Workload) -> InputSettings:
        return examples.settings_of(workload)

    def feed(self, workload: Workload, site: Site) -> examples.TimedInputs | None:
        """None for an engine that takes no tensors."""
        return examples.feed(workload, self.model_inputs(workload, site), self.input_settings(workload), site)

    def fed(self, workload: Workload, records: Records, site: Site) -> FedInputs | None:
        feed = self.feed(workload, site) if records.init_ms is not None else None
        return feed.account if feed else None

    def software(self, workload: Workload, records: Records, site: Site) -> dict[str, Any]:
        libraries = self.toolkit(workload, site).provenance()
        return {self.name: records.version, "runner": "native", "libraries": libraries}

    def artifacts(self, workload: Workload, site: Site) -> list[Artifact]:
        return [] if workload.library else self.published(workload, platform_of(site))

    def missing(self, workload: Workload, site: Site) -> list[str]:
        lacking = []
        try:
            libraries = named_libraries(workload, site)
            if libraries and not workload.runner:
                native.runner_for(self.loaded(libraries)[0])
            elif not workload.runner:
                native.runner_on(platform_of(site))
            self.artifacts(workload, site)
        except UnpublishedError as error:
            lacking = [str(error)] if is_cpu(workload.backend) else []
        except InputError as error:
            lacking = [str(error)]
        return lacking + reference.missing(workload)

    def unavailable(self, workload: Workload, site: Site) -> list[str]:
        try:
            self.artifacts(workload, site)
        except UnpublishedError as error:
            return [f"a backend on the device: {error}"]
        return []

    def prepare(self, workload: Workload, site: Site) -> None:
        """A library, a model or an input that is no good fails here, as this case alone."""
        super().prepare(workload, site)
        try:
            self.input_flags(workload, site)
        except (UnpublishedError, downloads.DownloadError) as error:
            raise PassError(str(error)) from error

    def launch(self, workload: Workload, pace: Pace, site: Site) -> Launch:
        feed = self.feed(workload, site)
        flags = (
            *self.input_flags(workload, site),
            *(feed.flags if feed else ()),
            *native.loop_flags(pace.calls, pace.stop_file),
        )
        return dataclasses.replace(self.start("time", workload, site, *flags), streams=True)

    def profile(self, workload: Workload, pace: Pace, site: Site, execute: Execute) -> Outcome:
        flags = (*self.input_flags(workload, site), "--calls", str(PROFILED_CALLS))
        records = self.records(workload, execute(self.start("steps", workload, site, *flags)))
        return Outcome(layers=tuple(self.layers(workload, records, site)))

    def infer(
        self, workload: Workload, inputs: Sequence[Tensors], site: Site, execute: Execute
    ) -> list[Tensors]:
        path = f"{site.scratch}/outputs"
        placed = examples.place(inputs, self.model_inputs(workload, site), site)
        launch = self.start("outputs", workload, site, "--inputs", placed, "--outputs", path)
        outputs = self.records(workload, execute(launch)).outputs
        return examples.fetch(path, len(inputs), list(map(examples.port_of, outputs)), site)

    def input_flags(self, workload: Workload, site: Site) -> tuple[str, str]:
        self.toolkit(workload, site)  # so that `prepare` meets a download that fails
        feed = self.feed(workload, site)
        return "--inputs", place_file(site, feed.file) if feed else "/dev/null"

    def toolkit(self, workload: Workload, site: Site) -> Toolkit:
        artifacts = self.artifacts(workload, site)
        question = ("toolkit", workload.library, workload.runner, *artifacts)
        return remembered(site, question, lambda: toolkit_for(workload, artifacts, site))

    def start(self, task: str, workload: Workload, site: Site, *more: str) -> Launch:
        assert workload.model
        toolkit = self.toolkit(workload, site)
        # Each in a folder of its own, so that another model does not push the libraries again.
        runner = place_file(site, toolkit.runner)
        model = place_model(site, workload.model)
        folder = site.place([*toolkit.libraries, *filter(None, [workload.delegate]), *workload.files])
        settings = [
            *(("library", f"{folder}/{path.name}") for path in self.loaded(toolkit.libraries)),
            ("graph", model),
            ("num_threads", workload.threads),
            *self.flags(workload, site, folder),
        ]
        flags = [
            word for name, value in settings if value is not None for word in (f"--{name}", _spelt(value))
        ]
        env = self.environment(workload, site) | search_paths.with_folder(workload, folder)
        return Launch((runner, task, *flags, *more), env)

    def model_inputs(self, workload: Workload, site: Site) -> list[Port]:
        """The device's library reads the model, so the host needs none."""
        launch = self.start("describe", workload, site)
        records = remembered(
            site, launch.argv, lambda: self.records(workload, query(site, launch.argv, launch.env))
        )
        try:
            return self.ports(workload, list(map(examples.port_of, records.inputs)))
        except JobError as error:
            raise PassError(str(error)) from error


def _spelt(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
