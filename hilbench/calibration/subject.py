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
from hilbench.scenario.load import Scenario, scenario_from
from hilbench.vocabulary import UNITS, Unit, unit_of

SUFFIXES = {FORMATS[suffix].runtime: suffix for suffix in WRITERS}
_OWN_KEYS = ("workload.model", "workload.runtime", "workload.precision", "measure.", "streams", "load")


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
        if taken := [key for key in self.settings if key.lower().startswith(_OWN_KEYS)]:
            raise InputError(f"--set: calibration chooses `{taken[0]}` itself, for each probe")

    @property
    def unit(self) -> Unit:
        return unit_of(self.backend) or "cpu"

    @property
    def suffix(self) -> str:
        return SUFFIXES[self.runtime]

    @property
    def fingerprint(self) -> str:
        said = [VERSION, self.runtime, self.backend, self.threads, dict(self.settings)]
        return hashlib.sha256(json.dumps(said, sort_keys=True).encode()).hexdigest()

    def scenario(self, model: Path) -> Scenario:
        workload = {"runtime": self.runtime, "model": str(model), "backend": self.backend}
        data = {
            "name": f"calibrate-{self.runtime}-{self.backend}",
            "workload": workload | {"threads": self.threads},
            # A probe runs for a tenth of a second, and its clocks must be seen in that time.
            "measure": {"sample_rate": 50},
        }
        scenario = scenario_from(Document(data, "the command line", Path.cwd()))
        return scenario.with_overrides(self.settings, "--set")
