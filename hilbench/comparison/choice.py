"""Choosing among settings: which of them do the same work, and which are on the front of a trade-off."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeVar

from hilbench.inputs.shapes import spelt
from hilbench.results.figures import FIGURES
from hilbench.results.records import CaseResult

# The keys that say how much work a call is. A smaller value is faster, and no better for it.
SIZE_KEYS = ("shape", "batch", "prompt_tokens", "generated_tokens", "audio_duration", "inputs")

# How good a case's outputs are. The first of these that most cases have is set against their speed.
QUALITY = tuple(FIGURES[name] for name in ("score", "accuracy", "cosine", "max_error"))

T = TypeVar("T")


def quality_of(case: CaseResult) -> dict[str, float]:
    return {figure.name: value for figure in QUALITY if (value := figure.of(case)) is not None}


def work_sizes(
    settings: Sequence[tuple[Mapping[str, Any], Mapping[str, Any]]], across: Collection[str] = ()
) -> list[dict[str, Any]]:
    """For each stored workload with its case's params, the sizes in which the cases differ, but for `across`."""
    sizes = [_sizes(workload, params, across) for workload, params in settings]
    layouts: dict[str, str] = {}
    for own in sizes:  # an image is the same work with its channels first or last
        if len(axes := str(own.get("shape")).split("x")) > 2:
            own["shape"] = layouts.setdefault(str(sorted(axes)), own["shape"])
    # A model that fixes its shape needs none, and so says nothing against another's.
    names = dict.fromkeys(name for own in sizes for name in own)
    varying = [name for name in names if len({str(own[name]) for own in sizes if name in own}) > 1]
    return [{name: own[name] for name in varying if own.get(name) is not None} for own in sizes]


def _sizes(workload: Mapping[str, Any], params: Mapping[str, Any], across: Collection[str]) -> dict[str, Any]:
    """Variants may each have the same examples in a file of their own, so `inputs` count only if swept."""
    swept = {key.lower(): value for key, value in params.items()}
    given = {**workload, "batch": workload.get("batch") or 1, "inputs": swept.get("workload.inputs")}
    sizes = {key: given.get(key) for key in SIZE_KEYS if key not in across}
    shape = sizes.pop("shape", None) or {}
    named = shape if isinstance(shape, Mapping) else {"shape": shape}
    return {name: spelt(size) if isinstance(size, list) else size for name, size in named.items()} | sizes


def grouped_by(keys: Sequence[Mapping[str, Any]], items: Sequence[T]) -> list[tuple[dict[str, Any], list[T]]]:
    """In the order in which the groups first occur. A key's values may be lists."""
    groups: dict[str, tuple[dict[str, Any], list[T]]] = {}
    for key, item in zip(keys, items, strict=True):
        groups.setdefault(repr(key), (dict(key), []))[1].append(item)
    return list(groups.values())


def telling_apart(params: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Each without the keys on which all agree. A lone one keeps them."""
    varying = {key for own in params for key in own if len({repr(each.get(key)) for each in params}) > 1}
    return [{key: value for key, value in own.items() if key in varying or not varying} for own in params]


def pareto_front(items: Sequence[T], losses: Callable[[T], tuple[float, float]]) -> list[T]:
    """Those that no other matches on one loss and beats on the other, in the order of the first loss."""
    front: list[T] = []
    for item in sorted(items, key=losses):
        if not front or losses(item)[1] < losses(front[-1])[1]:
            front.append(item)
    return front
