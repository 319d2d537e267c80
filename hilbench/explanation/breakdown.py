"""Where the time of one call goes, by the layers that were measured."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from hilbench.explanation.operators import Conversion, conversion_of, is_copy_between_units, operator_of
from hilbench.inputs.units import format_ms
from hilbench.results.labels import listed
from hilbench.results.records import CaseResult, Layer
from hilbench.vocabulary import is_cpu

OverheadKind = Literal["fallback", "hand-off", Conversion]

NEGLIGIBLE = 0.005  # a share that would be shown as 0%
MOST_BEHIND = 5
# A layer is behind the model if it takes this many times its prediction, and loses this share of all layers' time.
BEHIND_RATIO, BEHIND_SHARE = 1.25, 0.01


@dataclass(frozen=True)
class OperatorTime:
    """`share` is of all layers together. Where a profile has only cycles, it goes by those."""

    op: str
    count: int
    time_ms: float | None
    share: float
    units: Sequence[str]
    cycles: int | None = None


@dataclass(frozen=True)
class Overhead:
    """Time that does not go to the network's own work on the unit that was asked for."""

    kind: OverheadKind
    time_ms: float
    share: float  # of the layers and the hand-offs together
    operators: Sequence[OperatorTime]

    @property
    def spelt(self) -> str:
        return f"{format_ms(self.time_ms)} ms ({format_share(self.share)})"

    @property
    def names(self) -> str:
        return listed([f"{each.op} x{each.count}" for each in self.operators])


@dataclass(frozen=True)
class LayerBehind:
    """Where all layers sum to more than the latency, `measured_ms` is scaled down to fit it."""

    name: str
    op: str
    measured_ms: float
    predicted_ms: float
    lost_ms: float


@dataclass(frozen=True)
class Breakdown:
    """`layers_ms` includes the hand-offs that the profile shows. It is None where there are no times."""

    latency_ms: float | None
    layers_ms: float | None
    operators: Sequence[OperatorTime]
    overheads: Sequence[Overhead]
    behind_model: Sequence[LayerBehind]

    @property
    def unaccounted_ms(self) -> float | None:
        """Negative where the layers sum to more than the latency."""
        return None if self.latency_ms is None or self.layers_ms is None else self.latency_ms - self.layers_ms

    @property
    def unaccounted_share(self) -> float | None:
        return (
            self.unaccounted_ms / self.latency_ms
            if self.latency_ms and self.unaccounted_ms is not None
            else None
        )

    def share_of_latency(self, time_ms: float) -> float:
        """Of some layers. A profiler slows what it watches, so no more than their share of all is believed."""
        whole_ms = max(self.latency_ms or 0.0, self.layers_ms or 0.0)
        return time_ms / whole_ms if whole_ms else 0.0

    def overhead(self, kind: OverheadKind) -> Overhead | None:
        return next((each for each in self.overheads if each.kind == kind), None)


def format_share(share: float) -> str:
    return "<1%" if 0 < share < NEGLIGIBLE else f"{share:.0%}"


def together(operators: Sequence[OperatorTime]) -> OperatorTime:
    """The last row of a table that has no room for them."""
    return OperatorTime(
        f"{len(operators)} more",
        sum(each.count for each in operators),
        sum(each.time_ms or 0.0 for each in operators),
        sum(each.share for each in operators),
        (),
        sum(each.cycles or 0 for each in operators),
    )


def typical_ms(case: CaseResult) -> float | None:
    """The typical time of what the layers were measured for: a call without its wait in a queue, or a token."""
    if case.tokens and not case.streams and case.tokens.next_ms.typical:
        return case.tokens.next_ms.typical
    return case.service_ms.typical


def breakdown_of(case: CaseResult) -> Breakdown:
    layers = case.layers
    is_timed = any(layer.time_ms for layer in layers)
    total = sum(_weight(layer, is_timed) for layer in layers)
    transfers_ms = sum(map(_transfer_ms, layers))
    return Breakdown(
        latency_ms=typical_ms(case),
        layers_ms=total + transfers_ms if is_timed else None,
        operators=_by_operator(layers, total, is_timed) if total else [],
        overheads=_overheads(case, total, transfers_ms) if is_timed else [],
        behind_model=_behind_model(case, total),
    )


def _weight(layer: Layer, is_timed: bool) -> float:
    return max((layer.time_ms if is_timed else layer.cycles) or 0, 0)


def _transfer_ms(layer: Layer) -> float:
    """Beside its own time. A layer that only copies has the same time in both fields."""
    return 0.0 if is_copy_between_units(layer.op or "") else max(layer.transfer_ms or 0.0, 0.0)


def _by_operator(layers: Iterable[Layer], total: float, is_timed: bool) -> list[OperatorTime]:
    groups: dict[str, list[Layer]] = defaultdict(list)
    for layer in layers:
        groups[operator_of(layer)].append(layer)
    operators = []
    for op, own in groups.items():
        weight = sum(_weight(layer, is_timed) for layer in own)
        units = list(dict.fromkeys(layer.unit for layer in own if layer.unit))
        cycles = sum(layer.cycles or 0 for layer in own) or None
        share = min(weight / total, 1.0)
        operators.append(OperatorTime(op, len(own), weight if is_timed else None, share, units, cycles))
    return sorted(operators, key=lambda each: -each.share)


def _overheads(case: CaseResult, total_ms: float, transfers_ms: float) -> list[Overhead]:
    """No layer counts twice: a cast that fell back is a fallback."""
    groups: dict[OverheadKind, list[Layer]] = defaultdict(list, {"hand-off": []})
    fallback_units = _fallback_units(case)
    for layer in case.layers:
        if is_copy_between_units(layer.op or ""):
            groups["hand-off"].append(layer)
        elif layer.unit in fallback_units:
            groups["fallback"].append(layer)
        elif conversion := conversion_of(layer.op or ""):
            groups[conversion].append(layer)
    overheads = []
    for kind, layers in groups.items():
        time_ms = sum(_weight(layer, True) for layer in layers) + transfers_ms * (kind == "hand-off")
        operators = _by_operator(layers, total_ms, True)
        overheads.append(Overhead(kind, time_ms, time_ms / (total_ms + transfers_ms), operators))
    return sorted((each for each in overheads if each.time_ms), key=lambda each: -each.time_ms)


def _fallback_units(case: CaseResult) -> set[str]:
    """The CPU where an accelerator was asked for, or else the plain kernels that run what XNNPACK leaves."""
    units = {layer.unit for layer in case.layers if layer.unit}
    if case.placement.fallback in ("partial", "full"):
        return set(filter(is_cpu, units))
    return units & {"CPU"} if "xnnpack" in map(str.lower, units) else set()


def _behind_model(case: CaseResult, total_ms: float) -> list[LayerBehind]:
    """Only layers that were measured: one that the runtime fused away is behind nothing."""
    if not (case.prediction and total_ms):
        return []
    scale = min((typical_ms(case) or total_ms) / total_ms, 1.0)
    behind = [
        LayerBehind(
            row["name"], row["op"], measured_ms, row["predicted_ms"], measured_ms - row["predicted_ms"]
        )
        for row in case.prediction["layers"]
        if (measured_ms := scale * (row["measured_ms"] or 0.0)) > BEHIND_RATIO * row["predicted_ms"]
    ]
    behind.sort(key=lambda each: -each.lost_ms)
    return [each for each in behind[:MOST_BEHIND] if each.lost_ms >= BEHIND_SHARE * scale * total_ms]
