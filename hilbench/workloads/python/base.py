"""What the Python runtimes share: starting the runner, and reading its records."""

import dataclasses
import json
from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from hilbench.device.site import Launch, Site
from hilbench.results.records import Layer, Placement, Startup
from hilbench.scenario.workload import Workload
from hilbench.workloads.base import Execute, Outcome, Pace, Runtime, Transcript
from hilbench.workloads.runner.engine import Job

RUNNER = Path(__file__).parent.with_name("runner")
PROFILED_CALLS = 10
COMMON_KEYS = frozenset(
    {"model", "sha256", "inputs", "shape", "backend", "precision", "threads", "options"}
    | {"cache", "layers", "check", "files", "env"}
)

_ABSENT_MODULES = "import sys, importlib.util as u; print(*[m for m in sys.argv[1:] if not u.find_spec(m)])"


class PythonRuntime(Runtime):
    required = ("model",)
    modules: ClassVar[tuple[str, ...]]  # any one of them will do
    package: ClassVar[str]

    @abstractmethod
    def placement(self, workload: Workload, transcript: Transcript) -> Placement: ...

    def options(self, workload: Workload) -> dict[str, str]:
        return workload.options

    def model_files(self, model: Path) -> list[Path]:
        return [model]

    def missing(self, workload: Workload, site: Site) -> list[str]:
        if site.python is None:
            return [f"Python 3.8 or later on the device, for the {self.name} runtime"]
        absent = site.run([site.python, "-c", _ABSENT_MODULES, "numpy", *self.modules]).stdout.split()
        packages = ["numpy"] * ("numpy" in absent) + [self.package] * (set(self.modules) <= set(absent))
        return [f"{package} on the device: {site.python} -m pip install {package}" for package in packages]

    def launch(self, workload: Workload, pace: Pace, site: Site) -> Launch:
        launch = self._start(workload, site, task="time", calls=pace.calls, stop_file=pace.stop_file)
        return dataclasses.replace(launch, streams=True)

    def read(self, workload: Workload, pace: Pace, transcript: Transcript, site: Site) -> Outcome:
        info = transcript.info
        return Outcome(
            startup=Startup(init=info.get("init_ms"), first=info.get("first_ms")),
            placement=self.placement(workload, transcript) if "placement" in info else Placement(),
            layers=tuple(Layer(**layer) for layer in info.get("layers", ())),
            peak_memory_mb=info.get("peak_memory_mb"),
            software=info.get("software", {}),
            failure=info.get("error"),
        )

    def profile(self, workload: Workload, pace: Pace, site: Site, execute: Execute) -> Outcome:
        transcript = execute(self._start(workload, site, task="layers", calls=PROFILED_CALLS, cache=None))
        return self.read(workload, pace, transcript, site)

    def _start(self, workload: Workload, site: Site, **task: Any) -> Launch:
        assert workload.model
        models = site.place([*self.model_files(workload.model), *workload.files])
        settings: dict[str, Any] = {
            "engine": self.name,
            "model": f"{models}/{workload.model.name}",
            "scratch": site.scratch,
            "backend": workload.backend or "cpu",
            "options": self.options(workload),
            "cache": f"{site.scratch}/cache" if workload.cache else None,
            "inputs": _placed(workload.inputs[:1], site),
            **workload.model_dump(include={"accelerator", "precision", "threads", "batch", "shape"}),
        }
        job = json.dumps(dataclasses.asdict(Job(**settings | task)))
        return Launch((str(site.python), "-B", "-m", RUNNER.name, job), workload.env, site.place([RUNNER]))


def _placed(files: Sequence[Path], site: Site) -> list[str]:
    folder = site.place(files) if files else ""
    return [f"{folder}/{file.name}" for file in files]
