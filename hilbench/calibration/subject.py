"""What is calibrated: one runtime on one backend, and the scenario that a probe of it stands for."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hilbench.calibration.probes import VERSION
from hilbench.calibration.writers import WRITERS
from hilbench.errors import InputError
from hilbench.formats import FORMATS
from hilbench.inputs.document import Document
from hilbench.inputs.names import unknown
from hilbench.scenario.keys import split_key
from hilbench.scenario.load import Scenario, scenario_from
from hilbench.vocabulary import UNITS, Unit, unit_of

SUFFIXES = {FORMATS[suffix].runtime: suffix for suffix in WRITERS}
_OPTIONS = ("runtime", "backend", "threads")
# With any of these, something else would be timed than the probe that the fit is told of.
_OWN_KEYS = (
    *("measure", "streams", "load"),
    *(f"workload.{key}" for key in ("model", "precision", "batch", "shape", "inputs", "layers", "launches")),
)


@dataclass(frozen=True)
class Subject:
    """`settings` are further scenario keys, such as `lock.gpu` or `qos.cpus`."""

    runtime: str
    backend: str = "cpu"
    threads: int | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.runtime not in SUFFIXES:
            raise InputError(f"--runtime: {unknown('runtime to calibrate', self.runtime, SUFFIXES)}")
        if not unit_of(self.backend):
            raise InputError(f"--backend: {unknown('backend of one unit', self.backend, UNITS)}")
        for key in self.settings:
            path = split_key(key)
            if path[0] == "workload" and path[-1] in _OPTIONS and len(path) == 2:
                raise InputError(f"--set {key}: use --{path[-1]}")
            if path == ("workload",) or path[0] in _OWN_KEYS or ".".join(path[:2]) in _OWN_KEYS:
                raise InputError(f"--set: calibration chooses `{key}` itself, for each probe")

    @property
    def unit(self) -> Unit:
        return unit_of(self.backend) or "cpu"

    @property
    def suffix(self) -> str:
        return SUFFIXES[self.runtime]

    @property
    def fingerprint(self) -> str:
        said = [VERSION, self.runtime, self.backend, self.threads, dict(self.settings)]
        return hashlib.sha256(json.dumps(said, sort_keys=True, default=str).encode()).hexdigest()

    def scenario(self, model: Path) -> Scenario:
        workload = {"runtime": self.runtime, "model": str(model), "backend": self.backend}
        data = {
            "name": f"calibrate-{self.runtime}-{self.backend}",
            "workload": workload | {"threads": self.threads},
            # A probe runs for a tenth of a second, and its clocks must be seen in that time.
            "measure": {"sample_rate": 50},
        }
        scenario = scenario_from(Document(data, "the command line", Path.cwd()))
        for key, value in self.settings.items():
            scenario = scenario.with_overrides({key: value}, "--lock" if key.startswith("lock.") else "--set")
        return scenario
