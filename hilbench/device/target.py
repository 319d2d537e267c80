"""The one seam between measuring and a device. A shell target and the emulated target implement it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from hilbench.device.site import Launch, Site
from hilbench.device.steps import Read, Result, Step
from hilbench.protocol import Event

Layer = Literal["run", "held"]
Nodes = Mapping[str, str | None]  # None where a node exists but cannot be read


@dataclass(frozen=True)
class Access:
    """Who hilbench is on the device."""

    root: str | None  # the route that gave root
    workload_uid: int
    boot_id: str
    over_network: bool = False
    toybox: bool = False
    root_by_restart: bool = False
    su_waits: bool = False  # it gave no answer, so hilbench went on without root

    @property
    def can_be_root(self) -> bool:
        """For planning. Whatever needs root connects in a way that gets it."""
        return bool(self.root) or self.root_by_restart


class Stream(Protocol):
    """A program that the guard owns. It waits for `go`, so that QoS can be set on `pid` first."""

    @property
    def pid(self) -> int: ...

    def go(self) -> None: ...

    def finish(self) -> None:
        """Ask a runner to stop after its current call."""

    def kill(self) -> None:
        """End it and all that it started."""

    def peak_memory_mb(self) -> float | None:
        """The high-water mark of its processes that are alive now."""


class Target(Site, Protocol):
    @property
    def address(self) -> str: ...

    @property
    def emulated(self) -> bool: ...

    @property
    def access(self) -> Access: ...

    @property
    def stop_file(self) -> str:
        """The file that `Stream.finish` creates."""

    def scan(self, patterns: Sequence[str]) -> Nodes:
        """Every node that matches a pattern, in one round trip."""

    def apply(self, steps: Sequence[Step]) -> list[Result]:
        """Carry out every step, whether or not earlier ones failed, in one round trip."""

    def acquire(self, holder: str, wait_s: float) -> None:
        """Take the lease and end any workload of a dead guard, or raise DeviceBusyError."""

    def load_record(self, layer: Layer) -> str: ...

    def store_record(self, layer: Layer, text: str) -> None:
        """Replace an undo record atomically. The guard applies the run layer if the host goes away."""

    def clear_scratch(self) -> None: ...

    def transient_files(self) -> AbstractContextManager[None]:
        """What is first placed within it is deleted from the device at its end."""

    def start(self, launch: Launch, calls: int | None) -> Stream:
        """`calls` bounds a launch that is repeated."""

    def start_sampler(self, paths: Sequence[str], whole: Sequence[str], rate_hz: float) -> Stream:
        """A stream of ticks with the first line of each path, or all lines of those in `whole`."""

    def events(self, timeout_s: float) -> list[tuple[Stream, Event]]:
        """What the streams have produced; empty if nothing came in time."""

    def set_ambient(self, celsius: float) -> bool:
        """False unless the device can change its own surroundings, as an emulated one can."""

    def use_helper(self, program: Path | None) -> bool:
        """Sample and time launches with this native program, or with the shell. False if it does not run."""

    def now_ns(self) -> int:
        """Time since the device booted."""

    def sleep(self, seconds: float) -> None: ...

    def close(self) -> None:
        """End the workloads, apply the run layer's record and give up the lease."""


def matching(pattern: str, paths: Iterable[str]) -> list[str]:
    """As `Target.scan` takes a pattern: only `*` is special, and it stays within one name."""
    return sorted(filter(re.compile("[^/]*".join(map(re.escape, pattern.split("*")))).fullmatch, paths))


def read(target: Target, paths: Sequence[str]) -> Nodes:
    results = target.apply([Read(path) for path in paths])
    return {path: result.value for path, result in zip(paths, results, strict=True)}
