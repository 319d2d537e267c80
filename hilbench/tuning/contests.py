"""The groups of settings that each get a winner, since a shorter input is faster without being better."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hilbench.comparison.choice import SIZE_KEYS, grouped_by, work_sizes
from hilbench.errors import InputError
from hilbench.inputs.names import unknown
from hilbench.measure.plan import CasePlan
from hilbench.results.records import CaseResult
from hilbench.scenario.load import VARIANT, Scenario
from hilbench.tuning.objective import Objective
from hilbench.tuning.search import Search
from hilbench.tuning.trials import Trials, call_counts, full_calls

BATCH = "batch"


@dataclass(frozen=True, eq=False)
class Contest:
    """A search among the settings that have the values of `per` in common."""

    per: dict[str, Any]
    trials: Trials
    search: Search

    @classmethod
    def among(
        cls,
        per: dict[str, Any],
        plans: Sequence[CasePlan],
        objective: Objective,
        warmup: int | None,
        seed: int,
    ) -> "Contest":
        settings = [plan.case.params for plan in plans]
        search = Search(settings, full_calls(plans[0], objective), seed, call_counts(plans[0]))
        return cls(per, Trials(plans, objective, warmup), search)

    @property
    def winner(self) -> CaseResult | None:
        return self.trials.latest[self.search.winner.index] if self.search.winner else None

    @property
    def loss(self) -> float:
        return self.search.winner.value if self.search.winner else float("inf")


@dataclass(frozen=True)
class Division:
    """What gets a winner for each of its values: the swept keys `per`, and every size but those in `across`."""

    per: Sequence[str]
    across: Sequence[str]

    @classmethod
    def of(cls, scenario: Scenario, per: Sequence[str], across: Sequence[str]) -> "Division":
        sizes = [name.lower().removeprefix("workload.") for name in across]
        if strange := [name for name in sizes if name not in SIZE_KEYS]:
            raise InputError(f"--across: {unknown('size', strange[0], SIZE_KEYS)}")
        keys = [*[VARIANT] * bool(scenario.header.variants), *scenario.header.sweep]
        return cls([_swept_key(name, keys) for name in per], sizes)

    def groups(self, plans: Sequence[CasePlan]) -> list[tuple[dict[str, Any], list[CasePlan]]]:
        workloads = [plan.streams[0].workload.model_dump(mode="json") for plan in plans]
        params = [plan.case.params for plan in plans]
        sizes = work_sizes(list(zip(workloads, params, strict=True)), self.across)
        # Where each would be alone, batches are still a choice by the item, and whole models by their accuracy.
        if len(grouped_by(sizes, plans)) == len(plans) and (
            all(list(own) == [BATCH] for own in sizes)
            or len({own["model"] for own in workloads}) == len(plans)
        ):
            sizes = [{} for _ in plans]
        last_words = {key.rpartition(".")[2] for key in self.per}
        keys = [
            {key: own[key] for key in self.per}
            | {name: size[name] for name in size if name not in last_words}
            for own, size in zip(params, sizes, strict=True)
        ]
        return grouped_by(keys, plans)


def _swept_key(name: str, keys: Sequence[str]) -> str:
    """A key may be called by its end, as `threads` for `workload.threads`."""
    exact = [key for key in keys if key.lower() == name.lower()]
    found = exact or [key for key in keys if key.lower().endswith(f".{name.lower()}")]
    if len(found) != 1:
        cause = f"'{name}' could be {' or '.join(found)}" if found else unknown("swept key", name, keys)
        raise InputError(f"--per: {cause}")
    return found[0]


def across_batches(contests: Sequence[Contest]) -> list[list[Contest]]:
    """Together, those that differ only in the batch, the best first. They can be compared by the item."""
    keys = [{key: value for key, value in each.per.items() if key != BATCH} for each in contests]
    return [sorted(alike, key=lambda each: each.loss) for _, alike in grouped_by(keys, contests)]
