"""One measured latency, and the conditions that the model needs to predict it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hilbench.formats.graph import Graph
from hilbench.model.measured import TimedLayer
from hilbench.scenario.scheduler import Options
from hilbench.vocabulary import Unit


@dataclass(frozen=True)
class Measurement:
    """Cross-validation leaves out together all the measurements that share a `network`.

    A language model gives two, each with its `phase`: the pass over the prompt, and the pass for one token.
    `without_fallback` is whether the runtime itself said that every layer ran on the unit.
    """

    network: str
    graph: Graph
    unit: Unit
    latency_ms: float
    precision: str = "fp32"
    threads: int | None = None
    clock_share: Mapping[str, float] | None = None
    options: Options | None = None
    layers: Sequence[TimedLayer] = ()
    soc: str | None = None
    emulated: bool = False
    phase: str | None = None
    without_fallback: bool = False

    @property
    def conditions(self) -> dict[str, Any]:
        """The keywords for `predict`."""
        return {
            "policy": self.unit,
            "precision": self.precision,
            "threads": self.threads,
            "clock_share": self.clock_share,
            "options": self.options,
        }


@dataclass(frozen=True)
class Measurements:
    """What a file or folder gave, and why the rest of it was left out."""

    usable: Sequence[Measurement]
    skipped: Sequence[str] = ()
