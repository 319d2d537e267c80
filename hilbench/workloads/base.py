"""What a runtime is given, and what it hands back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from hilbench.device.site import Launch, Site
from hilbench.errors import HilbenchError
from hilbench.inputs.names import unknown
from hilbench.libraries.artifacts import Artifact, UnpublishedError
from hilbench.libraries.platforms import Platform
from hilbench.results.records import FedInputs, Finding, Latency, Layer, Placement, Startup, Tokens
from hilbench.scenario.workload import Workload
from hilbench.workloads import model_files

if TYPE_CHECKING:
    from numpy.typing import NDArray

Tensors = Sequence["NDArray[Any]"]  # all inputs, or all outputs, of one inference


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
    source: Literal["samples", "launches"] = "samples"  # of `samples_ms`
    warmup: int | None = None  # the calls that came before the timed ones, where the program tells
    threads: int | None = None  # that the runtime used on the CPU
    inputs: FedInputs | None = None
    reported_tokens: Tokens | None = None  # a decoder's own figures, where it gives no token's time


Execute = Callable[[Launch], Transcript]


class PassError(HilbenchError):
    """A launch other than the timed one failed."""


class Runtime(ABC):
    """Builds a program's command line and reads what it prints."""

    name: ClassVar[str]
    keys: ClassVar[frozenset[str]]  # the workload keys that it honours; any other is refused
    required: ClassVar[tuple[str, ...]] = ()
    choices: ClassVar[Mapping[str, Collection[str]]] = {}  # the values that it has for some of its keys
    formats: ClassVar[tuple[str, ...]] = ()  # the suffixes of the model files that it loads
    accompanies: ClassVar[bool] = False  # it runs until the stop file appears, so it can be a later stream

    def paces(self, workload: Workload) -> bool:
        """Whether its launch gives samples as they come, and so can be paced, chained or overlapped."""
        return False

    def keeps_to_a_duration(self, workload: Workload) -> bool:
        """Whether it can go on for as long as it is told, and not only for a number of runs."""
        return True

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        """(key, cause) for everything in `workload` that this runtime cannot do."""
        for key in self.required:
            if getattr(workload, key) is None:
                yield key, f"the {self.name} runtime needs this key"
        for key in sorted(asked_keys(workload) - self.keys):
            yield (
                key,
                f"the {self.name} runtime has no such setting. It takes: {', '.join(sorted(self.keys))}",
            )
        for key, values in self.choices.items():
            if (value := getattr(workload, key)) is not None and value not in values:
                yield key, unknown(f"{self.name} {key.replace('_', ' ')}", value, values)
        if "model" in self.keys:
            yield from model_files.problems(workload, self.name, self.formats)

    def overruled_qos(self, workload: Workload) -> Mapping[str, str]:
        """The keys under `qos` that its program would undo, each with the reason."""
        return {}

    def published(self, workload: Workload, platform: Platform) -> list[Artifact]:
        """The downloads that `workload` needs on such a device. Raises UnpublishedError if there are none."""
        raise UnpublishedError(f"{self.name}'s libraries for {platform}, as `library`: none are published")

    def artifacts(self, workload: Workload, site: Site) -> list[Artifact]:
        """Those that this case takes from the cache, which are none if the user or the device has the runtime."""
        return []

    def missing(self, workload: Workload, site: Site) -> list[str]:
        """Everything that the host or the device lacks for `workload`. Changes nothing on the device."""
        return []

    def unavailable(self, workload: Workload, site: Site) -> list[str]:
        """What would fail this case alone, such as an absent backend. A dry run lists it; a sweep goes on."""
        return []

    @abstractmethod
    def launch(self, workload: Workload, pace: Pace, site: Site) -> Launch:
        """Put the files in place and say what to start."""

    @abstractmethod
    def read(self, workload: Workload, pace: Pace, transcript: Transcript, site: Site) -> Outcome:
        """Interpret a finished launch. Called whatever its exit status, also after a time-out."""

    def prepare(self, workload: Workload, site: Site) -> None:  # noqa: B027
        """Get the device ready for the timed launch, as by clearing its log."""

    def locate(self, workload: Workload, pace: Pace, site: Site, execute: Execute) -> Placement | None:
        """Where the model runs, if finding that out takes a launch of its own. `read` then leaves it unknown."""
        return None

    def profile(self, workload: Workload, pace: Pace, site: Site, execute: Execute) -> Outcome:
        """For the key `layers`: a launch of its own that gives the layers, and perhaps their placement."""
        raise NotImplementedError

    def infer(
        self, workload: Workload, inputs: Sequence[Tensors], site: Site, execute: Execute
    ) -> list[Tensors]:
        """For the key `check`: the model's outputs for each of `inputs`, as real values."""
        raise NotImplementedError


def check_pass(transcript: Transcript, outcome: Outcome) -> Outcome:
    """`outcome`, unless its launch failed."""
    if outcome.failure or transcript.status:
        last_words = " ".join(transcript.output.strip().split("\n")[-3:])[-400:]
        raise PassError(outcome.failure or f"exit status {transcript.status}. {last_words}")
    return outcome


def asked_keys(workload: Workload) -> set[str]:
    """The keys that ask for something. `cache: false` does not, so a sweep can hold it for any runtime."""
    return {
        key
        for key in workload.model_fields_set - {"runtime", "optional", "audio_duration"}
        if getattr(workload, key) not in (None, False)
    }
