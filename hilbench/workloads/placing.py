"""Placement from counts of operators, and from several sources together."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from hilbench.results.records import Placement
from hilbench.vocabulary import FALLBACKS, Fallback, is_cpu


def counted(delegate: str, operators: Mapping[str, int], **more: Any) -> Placement:
    """The verdict on an accelerator, from the number of operators that each unit ran."""
    counts = {unit: count for unit, count in operators.items() if count > 0}
    if not counts:
        return Placement(delegate=delegate, **more)
    share = sum(count for unit, count in counts.items() if not is_cpu(unit)) / sum(counts.values())
    fallback: Fallback = "none" if share == 1 else "partial" if share else "full"
    return Placement(fallback=fallback, delegate=delegate, delegated_share=share, operators=counts, **more)


def listed(delegate: str | None, operators: Iterable[tuple[str, str]], **more: Any) -> Placement:
    """The same from each operator's unit and type. With no `delegate`, the CPU is what was asked for."""
    pairs = list(operators)
    counts = Counter(unit for unit, _ in pairs)
    if delegate is None:
        return Placement(fallback="none", operators=counts, **more)
    placement = counted(delegate, counts, **more)
    left = list(dict.fromkeys(op for unit, op in pairs if is_cpu(unit)))
    return (
        placement.model_copy(update={"unsupported": left}) if placement.fallback == "partial" else placement
    )


def fell_back(delegate: str | None, *evidence: str, **more: Any) -> Placement:
    return Placement(fallback="full", delegate=delegate, delegated_share=0.0, evidence=list(evidence), **more)


def combined(one: Placement, other: Placement) -> Placement:
    """The graver of two accounts of one run, with what the other adds to it."""
    grave, mild = sorted((one, other), key=lambda item: FALLBACKS.index(item.fallback), reverse=True)
    added: dict[str, Any] = {
        key: list(dict.fromkeys([*getattr(grave, key), *getattr(mild, key)]))
        for key in ("unsupported", "unused_delegates", "accelerators", "evidence")
    }
    added["delegate"] = one.delegate or other.delegate
    if grave.fallback == mild.fallback:
        for key in ("delegated_share", "partitions", "operators"):
            added[key] = getattr(mild, key) if getattr(grave, key) in (None, {}) else getattr(grave, key)
    return grave.model_copy(update=added)
