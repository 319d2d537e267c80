"""A search's outcome as a sentence, its evidence and the trade-off front."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from hilbench.experiments.common import label
from hilbench.results.records import Answer, CaseResult, Chart, Series
from hilbench.tuning.figures import Objective, batch_of, energy_mj
from hilbench.tuning.search import SWEEP_CALLS, Search, Standing
from hilbench.tuning.trials import Trials

Point = tuple[float, float, Standing]  # what it costs besides, and the objective

# What a setting may trade for the objective. The first that was observed throughout, and varies, is charted.
_COSTS: dict[str, Callable[[CaseResult], float | None]] = {
    "energy (mJ)": energy_mj,
    "largest output error": lambda case: case.accuracy.max_error if case.accuracy else None,
    "time per call (ms)": lambda case: case.latency_ms.p50 or case.latency_ms.mean,
    "peak memory (MB)": lambda case: case.peak_memory_mb,
    "start-up (ms)": lambda case: case.startup_ms.init,
}


def answer(search: Search, trials: Trials, peak_share: float | None, cut_short: bool) -> Answer:
    objective, winner, ranking = trials.objective, search.winner, search.ranking()
    cost, points = _trade_off(ranking, trials)
    front = pareto_front(points)

    def row(standing: Standing) -> dict[str, Any]:
        return {
            "params": dict(trials.plans[standing.index].case.params),
            "value": standing.value if standing.trials else None,
            "calls": standing.calls,
            "within_expect": bool(standing.confirmed or (standing.excess <= 0 and not standing.rejection)),
            "rejected": standing.rejection,
        }

    evidence = {
        "objective": objective.value,
        "unit": objective.unit,
        "winner": winner and row(winner) | {"value": objective.of(trials.latest[winner.index])},
        "settled": search.settled,
        "untried": sum(standing.is_untried for standing in search.standings),
        "share_of_peak_flops": peak_share,
        "device_s": round(search.spent_s, 3),
        "estimated_sweep_s": round(search.sweep_s, 3),
        "front_cost": cost,
        "front": [row(standing) | {"cost": x} for x, _, standing in front],
        "settings": [row(s) for s in (*ranking, *(s for s in search.standings if s.rejection))],
    }
    y_label = f"{objective.label} ({objective.unit})"
    by_rank = [(float(rank), s.value, s) for rank, s in enumerate(sorted(ranking, key=lambda s: s.level), 1)]
    charts = [
        Chart(title=title, x_label=x_label, y_label=y_label, series=series)
        for title, x_label, series in (
            (
                "Trade-off",
                cost or "",
                [_series("settings", points, "points"), _series("front", front, "line")],
            ),
            ("Settings", "rank", [_series("settings", by_rank, "points")]),
        )
        if series[0].x
    ]
    return Answer(
        experiment="tune",
        sentence=" ".join(_sentences(search, trials, peak_share, cut_short)),
        passed=True if winner else False if ranking and not cut_short else None,
        cases=[trials.latest[standing.index].id for standing in ranking if standing.confirmed],
        evidence=evidence,
        charts=charts,
    )


def pareto_front(points: Sequence[Point]) -> list[Point]:
    """Those that no other matches on one axis and beats on the other, cheapest first."""
    front: list[Point] = []
    for point in sorted(points, key=lambda point: point[:2]):
        if not front or point[1] < front[-1][1]:
            front.append(point)
    return front


def _trade_off(ranking: Sequence[Standing], trials: Trials) -> tuple[str | None, list[Point]]:
    cases = [trials.first[standing.index] for standing in ranking]
    for_energy, batches = trials.objective is Objective.ENERGY, {batch_of(case) for case in cases}
    # Neither is worth a chart against itself.
    redundant = "energy (mJ)" if for_energy else "time per call (ms)" if len(batches) == 1 else None
    for name, read in _COSTS.items():
        costs = [cost for case in cases if (cost := read(case)) is not None]
        if name != redundant and len(costs) == len(cases) and len(set(costs)) > 1:
            return name, [(cost, s.value, s) for cost, s in zip(costs, ranking, strict=True)]
    return None, []


def _series(name: str, points: Sequence[Point], style: Any) -> Series:
    return Series(name=name, x=[x for x, _, _ in points], y=[y for _, y, _ in points], style=style)


def _sentences(search: Search, trials: Trials, peak_share: float | None, cut_short: bool) -> Iterator[str]:
    objective, winner, ranking = trials.objective, search.winner, search.ranking()

    def value_of(standing: Standing) -> float:
        return (standing.confirmed and objective.of(trials.latest[standing.index])) or standing.value

    def named(standing: Standing) -> str:
        case, value = trials.latest[standing.index], value_of(standing)
        per_item = " per item" if batch_of(case) > 1 else ""
        return f"{label(case.params)} ({objective.label} {value:.4g} {objective.unit}{per_item})"

    if winner:
        peak = f", at {peak_share:.0%} of peak FLOPS" if peak_share else ""
        yield f"Best of {len(search.standings)} settings: {named(winner)}, confirmed afresh{peak}."
        for other in (other for other in ranking if other.confirmed and other is not winner):
            tied = value_of(other) <= value_of(winner)
            yield f"{'Tied with it, within the noise' if tied else 'Next'}: {named(other)}."
        if not search.settled:
            yield "Others are within the noise of it."
    elif cut_short:
        yield f"Cut short after {len(trials.first)} of {len(search.standings)} settings."
        yield from (f"Best so far, unconfirmed: {named(standing)}." for standing in ranking[:1])
    elif ranking:
        yield f"No setting is within `expect`. Nearest: {named(ranking[0])}."
    else:
        yield "No setting can be used."
    if not cut_short and (untried := sum(standing.is_untried for standing in search.standings)):
        yield f"Launches are costly here, so {untried} settings that were unlikely to win were not tried."
    reasons = [standing.rejection for standing in search.standings if standing.rejection]
    if reasons:
        kinds = Counter(reason.partition(":")[0].replace("missed", "missed `expect`") for reason in reasons)
        yield f"Left out: {', '.join(f'{count} {kind}' for kind, count in kinds.items())}."
    if winner and search.sweep_s:
        share = search.spent_s / search.sweep_s
        yield f"It took {search.spent_s:.1f} s on the device, about {share:.0%} of a sweep of {SWEEP_CALLS} calls each."
