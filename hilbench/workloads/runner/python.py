"""A runtime's Python package on the device, driven by the program in `loop/`."""

import dataclasses
import re
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from hilbench import formats
from hilbench.device.site import Launch, Site
from hilbench.scenario.workload import Workload
from hilbench.transport.base import Completed
from hilbench.workloads import reference, search_paths, tensor_files
from hilbench.workloads.base import Execute, Outcome, Pace, Tensors
from hilbench.workloads.errands import place_file, run_once, with_env
from hilbench.workloads.runner import examples
from hilbench.workloads.runner.base import PROFILED_CALLS, QUERY_TIME_LIMIT_S, Runner
from hilbench.workloads.runner.bundle import bundle
from hilbench.workloads.runner.loop.engine import JobError, RunnerJob
from hilbench.workloads.runner.records import Records

_ABSENT_MODULES = """import importlib.util, sys
print(*[name for name in sys.argv[1:] if not importlib.util.find_spec(name)], "python" * (sys.version_info < (3, 8)))
"""


class PythonRunner(Runner):
    engine: ClassVar[str]  # the package that goes to the device, whose module `engine` has `load(job)`
    modules: ClassVar[tuple[str, ...]]  # any one of them will do
    package: ClassVar[str]
    survey: ClassVar[str]  # a program that prints what the package offers, each as a line `offers: NAME`

    @abstractmethod
    def require(self, workload: Workload, offered: list[str]) -> None:
        """Raises JobError where the runner would, for want of something."""

    def job_settings(self, workload: Workload, folder: str) -> dict[str, Any]:
        """Fields of the `RunnerJob` that are not the workload's own values. `folder` holds its `files`."""
        return {}

    def software(self, workload: Workload, records: Records, site: Site) -> dict[str, Any]:
        return {self.name: records.version, "python": records.python}

    def absent_packages(self, workload: Workload, site: Site) -> list[str]:
        absent = ["python"]
        if site.python:
            absent = _ask(workload, site, _ABSENT_MODULES, "numpy", *self.modules).stdout.split()
        if "python" in absent:
            return [f"Python 3.8 or later on the device, for {self.name}"]
        packages = ["numpy"] * ("numpy" in absent) + [self.package] * (set(self.modules) <= set(absent))
        return [f"{package} on the device: {site.python} -m pip install {package}" for package in packages]

    def missing(self, workload: Workload, site: Site) -> list[str]:
        return self.absent_packages(workload, site) + reference.missing(workload)

    def offered(self, workload: Workload, site: Site) -> list[str]:
        """What `survey` prints on the device."""
        return re.findall(r"^offers: (.*?)\r?$", _ask(workload, site, self.survey).stdout, re.MULTILINE)

    def unavailable(self, workload: Workload, site: Site) -> list[str]:
        if site.python is None or workload.files:  # a dry run does not push the libraries among them
            return []
        done = _ask(workload, site, self.survey)
        if done.status:
            cause = done.stderr.strip().rpartition("\n")[2][-300:] or f"exit status {done.status}"
            return [f"a working {self.package} on the device: {cause}"]
        try:
            self.require(workload, self.offered(workload, site))
        except JobError as error:
            return [f"a backend on the device: {error}"]
        return []

    def launch(self, workload: Workload, pace: Pace, site: Site) -> Launch:
        launch = self._start(workload, site, task="time", calls=pace.calls, stop_file=pace.stop_file)
        return dataclasses.replace(launch, streams=True)

    def profile(self, workload: Workload, pace: Pace, site: Site, execute: Execute) -> Outcome:
        transcript = execute(self._start(workload, site, task="layers", calls=PROFILED_CALLS, cache=None))
        return Outcome(layers=tuple(self.records(workload, transcript).layers))

    def infer(
        self, workload: Workload, inputs: Sequence[Tensors], site: Site, execute: Execute
    ) -> list[Tensors]:
        files = {f"{number:06}.npz": tensor_files.npz(arrays) for number, arrays in enumerate(inputs)}
        launch = self._start(workload, site, task="outputs", inputs=[tensor_files.place(site, files)])
        self.records(workload, execute(launch))
        return tensor_files.by_example(tensor_files.fetch(site, f"{site.scratch}/outputs.npz"))

    def job(self, workload: Workload, folder: str, scratch: str, **task: Any) -> RunnerJob:
        """For a model that is in `folder`, with the workload's `files`."""
        assert workload.model
        settings: dict[str, Any] = {
            **workload.model_dump(
                include={
                    "accelerator",
                    "precision",
                    "threads",
                    "batch",
                    "shape",
                    "options",
                    "values",
                    "state",
                    "cycle",
                }
            ),
            "engine": self.engine,
            "model": f"{folder}/{workload.model.name}",
            "scratch": scratch,
            "backend": workload.backend or "cpu",
            "cache": f"{scratch}/cache" if workload.cache else None,
            "vocabularies": examples.vocabularies(workload),
        }
        return RunnerJob(**settings | self.job_settings(workload, folder) | task)

    def _start(self, workload: Workload, site: Site, **task: Any) -> Launch:
        assert workload.model
        delegate = [workload.delegate] if workload.delegate else []
        folder = site.place([*formats.with_weights(workload.model), *delegate, *workload.files])
        job = self.job(workload, folder, site.scratch, **{"inputs": _timed_inputs(workload, site), **task})
        env = self.environment(workload, site) | search_paths.environment(workload, folder)
        argv = (str(site.python), "-B", place_file(site, bundle(self.engine)), job.as_json())
        return Launch(argv, env, site.scratch)


def _ask(workload: Workload, site: Site, program: str, *arguments: str) -> Completed:
    """The workload's `env` counts, since it may say where the packages or their drivers are."""
    argv = with_env(workload.env, str(site.python), "-B", "-c", program, *arguments)
    return run_once(site, argv, QUERY_TIME_LIMIT_S)


def _timed_inputs(workload: Workload, site: Site) -> list[str]:
    """Without `cycle` timing needs only one example, however many there are to check with."""
    if workload.cycle:
        return [place_file(site, path) for path in workload.inputs]
    for path in workload.inputs[:1]:
        file = min(path.glob("[!.]*"), default=path) if path.is_dir() else path
        return [place_file(site, file)]
    return []
