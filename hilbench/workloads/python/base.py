"""What the Python runtimes share: starting the runner, and reading its records."""

import dataclasses
import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar
from weakref import WeakKeyDictionary

from pydantic import BaseModel, Field, ValidationError

from hilbench.device.site import Launch, Site
from hilbench.results.records import Layer, Placement, Startup
from hilbench.scenario.workload import Workload
from hilbench.transport.base import Completed
from hilbench.workloads import libraries, model_files, reference
from hilbench.workloads.base import Execute, Outcome, Pace, Runtime, Tensors, Transcript, check_pass
from hilbench.workloads.runner.engine import Job, JobError

RUNNER = Path(__file__).parent.with_name("runner")
PROFILED_CALLS = 10
COMMON_KEYS = frozenset(
    {"model", "sha256", "inputs", "shape", "backend", "precision", "threads", "options"}
    | {"cache", "layers", "check", "files", "env"}
)

_ABSENT_MODULES = """import importlib.util, sys
print(*[name for name in sys.argv[1:] if not importlib.util.find_spec(name)], "python" * (sys.version_info < (3, 8)))
"""
_ASKING_LIMIT_S = 120  # a small board is slow to import a runtime
# Every case of a sweep asks the same.
_ANSWERS: WeakKeyDictionary[Site, dict[tuple[str, ...], Completed]] = WeakKeyDictionary()

Measure = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Whereabouts(BaseModel):
    """What the runner's engines tell of placement. Each fills in its own part."""

    requested: str | None = None
    active: list[str] = []
    operators: list[tuple[str, str]] = []  # unit and type
    partitions: int | None = None
    strict: bool = False
    device: str | None = None
    software: bool = False


class _Records(BaseModel):
    init_ms: Measure | None = None
    first_ms: Measure | None = None
    peak_memory_mb: Measure | None = None
    software: dict[str, str] = {}
    placement: Whereabouts | None = None
    layers: list[Layer] = []
    error: str | None = None


class PythonRuntime(Runtime):
    required = ("model",)
    modules: ClassVar[tuple[str, ...]]  # any one of them will do
    package: ClassVar[str]
    survey: ClassVar[str]  # a program that prints what the package offers, each as a line `offers: NAME`

    @abstractmethod
    def require(self, workload: Workload, offered: list[str]) -> None:
        """Raises JobError where the runner would, for want of something."""

    @abstractmethod
    def placement(self, workload: Workload, found: Whereabouts, output: str) -> Placement: ...

    def job_settings(self, workload: Workload, folder: str) -> dict[str, Any]:
        """Fields of the `Job` that are not the workload's own values. `folder` holds its `files`."""
        return {}

    def environment(self, workload: Workload, site: Site) -> dict[str, str]:
        return {}

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        yield from super().problems(workload)
        yield from reference.problems(workload)

    def paces(self, workload: Workload) -> bool:
        return True

    def missing(self, workload: Workload, site: Site) -> list[str]:
        absent = ["python"]
        if site.python:
            absent = _ask(workload, site, _ABSENT_MODULES, "numpy", *self.modules).stdout.split()
        if "python" in absent:
            return [f"Python 3.8 or later on the device, for {self.name}", *reference.missing(workload)]
        packages = ["numpy"] * ("numpy" in absent) + [self.package] * (set(self.modules) <= set(absent))
        lacking = [f"{package} on the device: {site.python} -m pip install {package}" for package in packages]
        return lacking + reference.missing(workload)

    def unavailable(self, workload: Workload, site: Site) -> list[str]:
        if site.python is None or workload.files:  # a dry run does not push the libraries among them
            return []
        done = _ask(workload, site, self.survey)
        if done.status:
            cause = done.stderr.strip().rpartition("\n")[2][-300:] or f"exit status {done.status}"
            return [f"a working {self.package} on the device: {cause}"]
        try:
            self.require(workload, re.findall(r"^offers: (.*?)\r?$", done.stdout, re.MULTILINE))
        except JobError as error:
            return [f"a backend on the device: {error}"]
        return []

    def launch(self, workload: Workload, pace: Pace, site: Site) -> Launch:
        launch = self._start(workload, site, task="time", calls=pace.calls, stop_file=pace.stop_file)
        return dataclasses.replace(launch, streams=True)

    def read(self, workload: Workload, pace: Pace, transcript: Transcript, site: Site) -> Outcome:
        return self._outcome(workload, transcript)

    def profile(self, workload: Workload, pace: Pace, site: Site, execute: Execute) -> Outcome:
        transcript = execute(self._start(workload, site, task="layers", calls=PROFILED_CALLS, cache=None))
        return check_pass(transcript, self._outcome(workload, transcript))

    def infer(
        self, workload: Workload, inputs: Sequence[Tensors], site: Site, execute: Execute
    ) -> list[Tensors]:
        from hilbench.workloads import tensor_files

        files = {f"{number:06}.npz": tensor_files.npz(arrays) for number, arrays in enumerate(inputs)}
        transcript = execute(
            self._start(workload, site, task="outputs", inputs=[tensor_files.place(site, files)])
        )
        check_pass(transcript, self._outcome(workload, transcript))
        return tensor_files.by_example(tensor_files.fetch(site, f"{site.scratch}/outputs.npz"))

    def _outcome(self, workload: Workload, transcript: Transcript) -> Outcome:
        try:
            records = _Records.model_validate(transcript.info)
        except ValidationError as error:
            return Outcome(failure=f"the runner's record '{error.errors()[0]['loc'][0]}' is damaged")
        found = records.placement
        return Outcome(
            startup=Startup(init=records.init_ms, first=records.first_ms),
            placement=self.placement(workload, found, transcript.output) if found else Placement(),
            layers=tuple(records.layers),
            peak_memory_mb=records.peak_memory_mb,
            software=records.software,
            failure=records.error and _with_logged_cause(records.error, transcript.output),
        )

    def _start(self, workload: Workload, site: Site, **task: Any) -> Launch:
        assert workload.model
        delegate = [workload.delegate] if workload.delegate else []
        folder = site.place([*model_files.with_weights(workload.model), *delegate, *workload.files])
        settings: dict[str, Any] = {
            **workload.model_dump(
                include={"accelerator", "precision", "threads", "batch", "shape", "options"}
            ),
            "engine": self.name,
            "model": f"{folder}/{workload.model.name}",
            "scratch": site.scratch,
            "backend": workload.backend or "cpu",
            "cache": f"{site.scratch}/cache" if workload.cache else None,
            "inputs": _first_input(workload, site),
        }
        job = Job(**settings | self.job_settings(workload, folder) | task)
        env = self.environment(workload, site) | libraries.environment(workload, folder)
        package = site.place([RUNNER])
        return Launch((str(site.python), "-B", "-m", RUNNER.name, job.as_json()), env, package)


def _ask(workload: Workload, site: Site, program: str, *arguments: str) -> Completed:
    """The workload's `env` counts, since it may say where the packages or their drivers are."""
    variables = (f"{name}={value}" for name, value in workload.env.items())
    argv = ("env", *variables, str(site.python), "-B", "-c", program, *arguments)
    answers = _ANSWERS.setdefault(site, {})
    if argv not in answers:
        answers[argv] = site.run(argv, _ASKING_LIMIT_S)
    return answers[argv]


def _with_logged_cause(error: str, output: str) -> str:
    """An exception from native code often has only a source position, and the cause is in the log."""
    logged = [line for line in output.split("\n") if line.startswith("ERROR: ") and line not in error]
    return " ".join([*error.split(), *logged[:1]])


def _first_input(workload: Workload, site: Site) -> list[str]:
    """Timing needs only one example, however many there are to check with."""
    for path in workload.inputs[:1]:
        file = min(path.glob("[!.]*"), default=path) if path.is_dir() else path
        return [f"{site.place([file])}/{file.name}"]
    return []
