"""The figures of a measured case that a search goes by."""

import math
from enum import StrEnum

from hilbench.results.records import CaseResult
from hilbench.scenario.expect import Expect

SHORTEST_ENERGY_S = 0.5  # a rail's counter is read ten times a second

# A short trial can miss these by chance. Any other bound is missed for good.
_NOISY = (
    "p50",
    "p95",
    "p99",
    "mean",
    "min",
    "max",
    "init",
    "first",
    "cold_start",
    "throughput",
    "energy",
    "temperature",
)


class Objective(StrEnum):
    P50 = "p50"
    P95 = "p95"
    P99 = "p99"
    MEAN = "mean"
    ENERGY = "energy"

    @property
    def label(self) -> str:
        return self.value.upper() if self.value.startswith("p") else self.value

    @property
    def unit(self) -> str:
        return "mJ" if self is Objective.ENERGY else "ms"

    def of(self, case: CaseResult) -> float | None:
        """For one item of a batch, so that batch sizes can be compared."""
        if self is Objective.ENERGY:
            return energy_mj(case)
        value: float | None = getattr(case.latency_per_item_ms or case.latency_ms, self.value)
        return value


def batch_of(case: CaseResult) -> int:
    return int(case.settings.get("workload", {}).get("batch", 1))


def energy_mj(case: CaseResult) -> float | None:
    energy, timed_s = case.energy, (case.latency_ms.n or 0) * (case.latency_ms.mean or 0) / 1e3
    if not (energy and energy.reliable and energy.per_inference_mj):
        return None
    return energy.per_inference_mj / batch_of(case) if case.pacing or timed_s >= SHORTEST_ENERGY_S else None


def missed(case: CaseResult, for_good: bool = False) -> list[str]:
    return [
        f"{result.metric} {result.bound}"
        for result in case.expectations
        if result.verdict == "missed" and not (for_good and _is_noisy(result.metric))
    ]


def excess(case: CaseResult, expect: Expect) -> float:
    """The logarithm of how far the worst noisy bound is overstepped, and -1 where none is near."""
    bounds, worst = expect.bounds(), -1.0
    for result in case.expectations:
        bound = bounds[result.metric]
        if _is_noisy(result.metric) and isinstance(result.value, float) and result.value > 0:
            over = math.log(result.value / max(bound.limit, 1e-12))
            worst = max(worst, {"<": over, ">": -over, "=": abs(over)}[bound.relation[0]])
    return worst


def _is_noisy(metric: str) -> bool:
    return metric in _NOISY or metric.startswith("metrics.")
