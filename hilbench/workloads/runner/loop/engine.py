"""What the runner is asked to do, and what it needs of each runtime."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hilbench.inputs.shapes import AnyShape


class JobError(Exception):
    """The job cannot be done, for a reason that the user can act on."""


@dataclass(frozen=True)
class RunnerJob:
    engine: str  # the package whose module `engine` has `load(job)`, and may have an untimed `preload(job)`
    task: str  # time, layers, outputs or reference
    model: str
    scratch: str
    backend: str = "cpu"
    accelerator: str | None = None
    delegate: str | None = None
    precision: str | None = None
    threads: int | None = None
    batch: int | None = None
    shape: AnyShape | None = None
    options: dict[str, str] = field(default_factory=dict)
    cache: str | None = None
    inputs: list[str] = field(default_factory=list)
    values: dict[str, Any] = field(default_factory=dict)
    state: dict[str, str] = field(default_factory=dict)
    cycle: bool = False
    vocabularies: dict[str, int] = field(default_factory=dict)
    boundary: bool = False
    channels_last: bool = False
    calls: int | None = None
    stop_file: str = ""
    generation: dict[str, Any] | None = None  # for an engine that generates tokens, in its own terms

    def as_json(self) -> str:
        return json.dumps(asdict(self))


@dataclass(frozen=True)
class Port:
    """An input or output of a model. A dimension that the model leaves open is None."""

    name: str
    shape: tuple[int | None, ...]
    dtype: str
    scale: float = 0.0  # of a quantised tensor
    zero_point: int = 0
    channels_last: bool = False
    axes: tuple[str | None, ...] = ()  # the names of the dimensions, where the format has them


class RunnerEngine(ABC):
    """A loaded model. Constructing it is what counts as load time; importing its module does not."""

    version: str

    @abstractmethod
    def __init__(self, job: RunnerJob) -> None: ...

    @abstractmethod
    def ports(self) -> list[Port]: ...

    @abstractmethod
    def bind(self, inputs: Sequence[NDArray[Any]]) -> Callable[[], object]:
        """The call that runs one inference on `inputs`, with all else done beforehand."""

    @abstractmethod
    def infer(self, inputs: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        """The outputs as real values, dequantised where the model says how."""

    @abstractmethod
    def profile(self, inputs: Sequence[NDArray[Any]], calls: int) -> list[dict[str, Any]]:
        """The name, op, unit and time_ms of each layer, in the order in which they run."""

    def outputs(self, returned: Any) -> dict[str, NDArray[Any]]:
        """The real values of the last call's outputs, by name and in order. `returned` is that call's result."""
        raise JobError("this runtime cannot feed outputs back as `state`")

    def shape_to_apply(self, job: RunnerJob) -> AnyShape | None:
        """The job's, unless `ports` has applied it already."""
        return job.shape

    def threads(self) -> int | None:
        """How many the runtime uses on the CPU."""
        return None

    def placement(self) -> dict[str, Any]:
        """What the runtime tells of where the model runs: the fields of the host's `Assignment`."""
        return {}
