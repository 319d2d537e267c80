"""One model's result in a log, and the pieces that several formats build it from."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from hilbench.results.records import Latency, Layer
from hilbench.workloads.base import Outcome

# What the shell and the C library say of a program that died.
CRASH = (
    r"^(?:.*: line \d+: +\d+ )?(?:Segmentation fault|Aborted|Illegal instruction|Bus error|Killed)\b"
    r"|CANNOT LINK EXECUTABLE|error while loading shared libraries|^terminate called"
)


@dataclass(frozen=True)
class Reading:
    """`settings` are those that the log itself states."""

    model: str | None
    outcome: Outcome
    settings: dict[str, Any] = field(default_factory=dict)


def stated(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def own_figures(n: int | None, **times_ms: float | None) -> Latency:
    """A program's figures. What it does not give stays null."""
    known: dict[str, Any] = {key: round(value, 9) for key, value in stated(**times_ms).items()}
    return Latency(n=n, source="program", **known)


def failure_in(text: str, pattern: str) -> str | None:
    """The first few lines that tell of a failure."""
    search = re.compile(f"{pattern}|{CRASH}").search
    lines = dict.fromkeys(line.strip()[:300] for line in text.split("\n") if search(line))
    return " ".join(list(lines)[:3]) or None


def averaged(rows: Iterable[Layer]) -> tuple[Layer, ...]:
    """One row for each layer, from a log that repeats them for every inference."""
    repeats: dict[tuple[str, str | None], list[Layer]] = {}
    for row in rows:
        repeats.setdefault((row.name, row.op), []).append(row)
    layers = []
    for same in repeats.values():
        times_ms = [row.time_ms for row in same if row.time_ms is not None]
        cycles = [row.cycles for row in same if row.cycles is not None]
        means = {
            "time_ms": fmean(times_ms) if times_ms else None,
            "cycles": round(fmean(cycles)) if cycles else None,
        }
        layers.append(same[0].model_copy(update=means))
    return tuple(layers)
