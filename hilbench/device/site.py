"""A device as a place to run programs: the part of a target that runtimes see."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from hilbench.inputs.units import GivenShape
from hilbench.transport.base import Completed


@dataclass(frozen=True)
class Inference:
    """What an emulated SoC needs to cost a workload in place of running it."""

    model: Path
    backend: str = "cpu"
    precision: str = "fp32"
    threads: int | None = None
    batch: int = 1
    shape: GivenShape | None = None
    scheduler: object = None  # the scheduler model's options
    cache: bool = False
    calls: int | None = None
    priority: int = 500  # 0 is the highest
    tokens: tuple[int, int] | None = None  # in the prompt and the answer, where a call is a decoder's request
    prompt_cache: bool = False


@dataclass(frozen=True)
class Arrivals:
    """Call k is due at `phase_s + k / rate_hz`, or after random gaps, counted from a multiple of the period.

    A late call starts at once, and none is dropped.
    """

    rate_hz: float
    poisson_seed: int | None = None
    phase_s: float = 0.0

    def flags(self) -> list[str]:
        poisson = [] if self.poisson_seed is None else ["--poisson", str(self.poisson_seed)]
        return ["--rate", repr(self.rate_hz), *poisson, "--phase", f"{self.phase_s:.9f}"]


@dataclass(frozen=True)
class Relay:
    """A stage of a pipeline. Each call waits for the stage before; the first waits for the last to free a slot."""

    stage: int
    stages: int
    slots: int  # items in flight


@dataclass(frozen=True)
class Launch:
    """A program to start. Every word is quoted for the device's shell by the target."""

    argv: tuple[str, ...]
    env: Mapping[str, str] = field(default_factory=dict)
    cwd: str | None = None
    repeat: bool = False  # start it over and over, and time each start as a sample
    streams: bool = False  # it prints `sample` records itself
    inference: Inference | None = None
    # Set by the caller, not by the runtime. A runner that `streams` gets them as flags after `argv`.
    arrivals: Arrivals | None = None
    relay: Relay | None = None


class Site(Protocol):
    @property
    def android(self) -> bool: ...

    @property
    def python(self) -> str | None:
        """The device's Python 3; on `local`, hilbench's own."""

    @property
    def scratch(self) -> str:
        """A folder that workloads can write to. It is emptied before every case."""

    def place(self, files: Sequence[Path]) -> str:
        """A device folder that holds `files` (or folders) under their own names, executable.

        Each is pushed only if the device's copy has another SHA-256.
        """

    def fetch(self, path: str) -> bytes | None:
        """A file's content, or None if it is not there."""

    def run(self, argv: Sequence[str], timeout_s: float = 30.0) -> Completed:
        """Run a command to its end, as the user that workloads run as."""
