"""A timed probe: what identifies it, and what its case says in the scheduler model's terms."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from hilbench.calibration.network import Network
from hilbench.calibration.operators import planted
from hilbench.calibration.probes import FAMILIES, drawn
from hilbench.calibration.subject import Subject
from hilbench.calibration.writers import graph_of
from hilbench.calibration.writers.base import costed_as
from hilbench.model.fitting.measurement import Measurement
from hilbench.results.records import CaseResult


@dataclass(frozen=True)
class TimedProbe:
    """`precision` is one that the writers know, and `clock` the level at which the unit is locked.

    One with a `planted` operator, which falls back, is of no family.
    """

    probe: str  # its family
    seed: int
    precision: str = "fp32"
    clock: str | None = None
    planted: str | None = None

    @classmethod
    def named_by(cls, params: Mapping[str, Any]) -> "TimedProbe | None":
        return cls(**params) if "seed" in params else None

    @property
    def params(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value is not None}

    @cached_property
    def net(self) -> Network:
        return planted(self.planted, self.seed) if self.planted else drawn(self.probe, self.seed)

    @property
    def is_network(self) -> bool:
        return not self.planted and FAMILIES[self.probe].is_network

    def unmeasured(self, subject: Subject, threads: int | None) -> Measurement:
        """Raises ValueError or Unwritable if there is no such probe."""
        return Measurement(
            network=f"{self.probe}-{self.seed}{subject.suffix}",
            graph=graph_of(self.net, subject.suffix, self.precision),
            unit=subject.unit,
            latency_ms=0.0,
            precision=costed_as(self.precision),
            threads=threads,
        )


def as_measured(unmeasured: Measurement, case: CaseResult) -> Measurement:
    return replace(
        unmeasured,
        latency_ms=case.latency_ms.typical or 0.0,
        clock_share=case.conditions.get("clock_share"),
        emulated=case.device.emulated,
        without_fallback=case.placement.fallback != "unknown",
    )
