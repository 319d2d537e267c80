"""What a search optimises, and how near a case came to the bounds under `expect`."""

import math
from dataclasses import dataclass

from hilbench.errors import InputError
from hilbench.inputs.names import unknown
from hilbench.results.figures import ENERGY, FIGURES, METRICS, POWER, Figure, figure_named
from hilbench.results.records import CaseResult
from hilbench.scenario.expect import FALLBACK, Expect

SHORTEST_ENERGY_S = 0.5  # a rail's counter is read ten times a second
_TINY = 1e-9  # in place of zero, which has no logarithm


@dataclass(frozen=True)
class Objective:
    figure: Figure

    @classmethod
    def named(cls, name: str) -> "Objective":
        figure = figure_named(name.lower())
        if figure.better is None:
            known = [each.name.removeprefix(METRICS) for each in FIGURES.values() if each.better]
            raise InputError(f"--for: {unknown('figure', name, known)}")
        return cls(figure)

    def of(self, case: CaseResult) -> float | None:
        """For one item of a batch, so that batch sizes can be compared."""
        timed_s = (case.latency_ms.n or 0) * (case.latency_ms.mean or 0) / 1e3
        if needs_power(self.figure) and not case.pacing and timed_s < SHORTEST_ENERGY_S:
            return None
        value = self.figure.of(case)
        return value / case.batch if value and self.figure.per_call else value

    def loss(self, value: float) -> float:
        """What the search minimises. Applied to a loss, it gives the figure back."""
        return 1 / max(value, _TINY) if self.figure.better == "higher" else max(value, _TINY)


def needs_power(figure: Figure) -> bool:
    return figure.quantity in (ENERGY, POWER) and not figure.name.startswith(METRICS)


def missed(case: CaseResult, for_good: bool = False) -> list[str]:
    """A short trial can miss a noisy figure's bound by chance. Any other is missed for good."""
    return [
        f"{result.metric} {result.bound}"
        for result in case.expectations
        if result.verdict == "missed" and not (for_good and _is_noisy(result.metric))
    ]


def violation(case: CaseResult, expect: Expect) -> float:
    """The logarithm of how far the worst noisy bound is overstepped, and -1 where none is near."""
    bounds, worst = expect.bounds(), -1.0
    for result in case.expectations:
        bound = bounds[result.metric]
        if _is_noisy(result.metric) and isinstance(result.value, float) and result.value > 0:
            over = math.log(result.value / max(bound.limit, 1e-12))
            worst = max(worst, {"<": over, ">": -over, "=": abs(over)}[bound.relation[0]])
    return worst


def _is_noisy(name: str) -> bool:
    return name != FALLBACK and figure_named(name).noisy
