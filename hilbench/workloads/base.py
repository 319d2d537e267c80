"""What a runtime is given, and what it hands back."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from hilbench.device.site import Launch, Site
from hilbench.results.records import Finding, Latency, Layer, Placement, Startup
from hilbench.scenario.workload import Workload


@dataclass(frozen=True)
class Pace:
    """How long to go on. A count of None is left to the host, which watches the samples arrive.

    A runner that streams samples makes `calls` of them, or goes on until `stop_file` appears. It need not
    know the warm-up from the rest. A stock program takes the counts as flags, or its runtime's defaults.
    """

    warmup: int | None
    iterations: int | None
    duration_s: float | None
    stop_file: str

    @property
    def calls(self) -> int | None:
        if self.warmup is None or self.iterations is None:
            return None
        return self.warmup + self.iterations


@dataclass(frozen=True)
class Transcript:
    """A finished launch: its stdout and stderr together, its `info` records and its exit status."""

    output: str
    info: Mapping[str, Any]
    status: int


@dataclass(frozen=True)
class Outcome:
    """What a launch showed besides streamed samples. What it did not show stays None or empty."""

    samples_ms: tuple[float, ...] = ()  # parsed from its output, without the warm-up
    reported: Latency | None = None  # the program's own figures, where it gives no samples
    startup: Startup = field(default_factory=Startup)
    placement: Placement = field(default_factory=Placement)
    layers: tuple[Layer, ...] = ()
    peak_memory_mb: float | None = None
    metrics: Mapping[str, float] = field(default_factory=dict)
    software: Mapping[str, Any] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    failure: str | None = None
    unmeasured: str | None = None  # why a launch that did not fail has no timings


class Runtime(ABC):
    """Builds a program's command line and reads what it prints."""

    name: ClassVar[str]
    keys: ClassVar[frozenset[str]]  # the workload keys that it honours; any other is refused
    required: ClassVar[tuple[str, ...]] = ()

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        """(key, cause) for everything in `workload` that this runtime cannot do."""
        for key in self.required:
            if getattr(workload, key) is None:
                yield key, f"the {self.name} runtime needs this key"
        for key in sorted(workload.model_fields_set - self.keys - {"runtime"}):
            yield (
                key,
                f"the {self.name} runtime has no such setting. It takes: {', '.join(sorted(self.keys))}",
            )

    def missing(self, workload: Workload, site: Site) -> list[str]:
        """Everything that the host or the device lacks for `workload`. Changes nothing on the device."""
        return []

    @abstractmethod
    def launch(self, workload: Workload, pace: Pace, site: Site) -> Launch:
        """Put the files in place and say what to start."""

    @abstractmethod
    def read(self, workload: Workload, pace: Pace, transcript: Transcript, site: Site) -> Outcome:
        """Interpret a finished launch. Called whatever its exit status, also after a time-out."""
