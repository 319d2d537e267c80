"""Everything about a run that is not in its scenario."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from hilbench.device.target import Target
from hilbench.measure.progress import Observer


@dataclass(frozen=True)
class RunOptions:
    devices: tuple[str, ...] = ()
    output: Path | None = None
    profile: str | None = None
    best_effort: bool = False
    resume: bool = False
    share: bool = False  # identical devices divide the cases between them
    shard: tuple[int, int] | None = None  # I of N, counted from 1
    wait_s: float = 0.0
    reconnect_s: float = 20.0
    observer: Observer = field(default_factory=Observer)
    connect: Callable[[str], Target] | None = None  # for targets of your own, in place of the addresses'
    accept_licenses: bool = False  # download proprietary libraries without asking
