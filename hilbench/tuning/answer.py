"""A search's outcome as a sentence, its evidence and the trade-off front."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

from hilbench.comparison.choice import pareto_front, quality_of, telling_apart
from hilbench.experiments.common import about, label
from hilbench.results.figures import FIGURES, LATENCY
from hilbench.results.records import Answer, CaseResult, Chart, Series
from hilbench.tuning.contests import Contest
from hilbench.tuning.objective import Objective
from hilbench.tuning.search import Candidate
from hilbench.tuning.trials import Trials

Point = tuple[float, float, Candidate]  # what it costs besides, and its loss

# What a setting may trade for the objective. The first that was observed throughout, and varies, is charted.
_COSTS: dict[str, Callable[[CaseResult], float | None]] = {
    "energy (mJ)": Objective.named("energy").of,
    "largest output error": FIGURES["max_error"].of,
    "time per call (ms)": lambda case: case.latency_ms.typical,
    "peak memory (MB)": FIGURES["memory"].of,
    "start-up (ms)": FIGURES["init"].of,
}


def answer(contest: Contest, peak_share: float | None, cut_short: bool, rivals: Sequence[Contest]) -> Answer:
    """`rivals` are the contests of all its batch sizes, the best first. One winner among them is enough."""
    search, trials, group = contest.search, contest.trials, label(contest.per)
    objective, winner, ranking = trials.objective, search.winner, search.ranking()
    cost, points = _trade_off(ranking, trials)
    front = pareto_front(points, lambda point: point[:2])

    def row(candidate: Candidate) -> dict[str, Any]:
        return {
            "params": dict(trials.plans[candidate.index].case.params),
            "value": objective.loss(candidate.value) if candidate.trials else None,
            "last_value": objective.of(trials.latest[candidate.index]),
            "quality": quality_of(trials.first[candidate.index]),
            "calls": candidate.calls,
            "within_expect": bool(
                candidate.confirmed or (candidate.violation <= 0 and not candidate.rejection)
            ),
            "rejected": candidate.rejection,
        }

    evidence = {
        "per": contest.per,
        "objective": objective.figure.name,
        "per_item": objective.figure.per_call and any(case.batch > 1 for case in trials.first.values()),
        "unit": objective.figure.quantity.symbol,
        "winner": winner and row(winner) | {"value": objective.of(trials.latest[winner.index])},
        "settled": search.settled,
        "untried": sum(candidate.is_untried for candidate in search.candidates),
        "share_of_peak_flops": peak_share,
        "device_s": round(search.spent_s, 3),
        "estimated_sweep_s": round(search.sweep_s, 3),
        "front_cost": cost,
        "front": [row(candidate) | {"cost": x} for x, _, candidate in front],
        "settings": [row(s) for s in (*ranking, *(s for s in search.candidates if s.rejection))],
    }
    y_label = f"{objective.figure.label} ({objective.figure.quantity.symbol})".removesuffix(" ()")
    by_rank = [
        (float(rank), s.value, s) for rank, s in enumerate(sorted(ranking, key=lambda s: s.log_mean), 1)
    ]

    def series(name: str, points: Sequence[Point], style: Literal["line", "points"] = "points") -> Series:
        x, y = [x for x, _, _ in points], [objective.loss(loss) for _, loss, _ in points]
        return Series(name=name, x=x, y=list(y), style=style)

    charts = [
        Chart(title=about(group, title), x_label=x_label, y_label=y_label, series=lines)
        for title, x_label, lines in (
            ("Trade-off", cost or "", [series("settings", points), series("front", front, "line")]),
            ("Settings", "rank", [series("settings", by_rank)]),
        )
        if lines[0].x
    ]
    sentences = list(_sentences(contest, peak_share, cut_short))
    if winner and rivals[0] is contest and len(rivals) > 1:
        sentences.insert(1, "No other batch size does better.")
    return Answer(
        experiment="tune",
        sentence=about(group, " ".join(sentences)),
        passed=True if winner else False if ranking and not (cut_short or rivals[0].winner) else None,
        cases=[trials.latest[candidate.index].id for candidate in ranking if candidate.confirmed],
        evidence=evidence,
        charts=charts,
    )


def _trade_off(ranking: Sequence[Candidate], trials: Trials) -> tuple[str | None, list[Point]]:
    cases = [trials.first[candidate.index] for candidate in ranking]
    # The objective is not worth a chart against itself.
    is_time = trials.objective.figure in LATENCY and len({case.batch for case in cases}) == 1
    own = [trials.objective.of(case) for case in cases]
    for name, read in _COSTS.items():
        costs = [cost for case in cases if (cost := read(case)) is not None]
        is_redundant = costs == own or (is_time and name == "time per call (ms)")
        if not is_redundant and len(costs) == len(cases) and len(set(costs)) > 1:
            return name, [(cost, s.value, s) for cost, s in zip(costs, ranking, strict=True)]
    return None, []


def _sentences(contest: Contest, peak_share: float | None, cut_short: bool) -> Iterator[str]:
    search, trials = contest.search, contest.trials
    objective, winner, ranking = trials.objective, search.winner, search.ranking()
    params = [plan.case.params for plan in trials.plans]
    names = telling_apart(params) if contest.per else params

    def value_of(candidate: Candidate) -> float:
        return (candidate.confirmed and objective.of(trials.latest[candidate.index])) or objective.loss(
            candidate.value
        )

    def named(candidate: Candidate) -> str:
        case, value = trials.latest[candidate.index], value_of(candidate)
        per_item = " per item" if case.batch > 1 and objective.figure.per_call else ""
        figure = f"{objective.figure.label} {objective.figure.with_unit(f'{value:.4g}')}{per_item}"
        return f"{label(names[candidate.index])} ({figure})"

    if winner:
        peak = f", at {peak_share:.0%} of peak FLOPS" if peak_share else ""
        among = f"Best of {len(params)} settings" if len(params) > 1 else "The only setting"
        yield f"{among}: {named(winner)}, confirmed afresh{peak}."
        for other in (other for other in ranking if other.confirmed and other is not winner):
            tied = objective.loss(value_of(other)) <= objective.loss(value_of(winner))
            yield f"{'Tied with it, within the noise' if tied else 'Next'}: {named(other)}."
        if not search.settled:
            yield "Others are within the noise of it."
    elif cut_short:
        yield f"Cut short after {len(trials.first)} of {len(search.candidates)} settings."
        yield from (f"Best so far, unconfirmed: {named(candidate)}." for candidate in ranking[:1])
    elif ranking:
        yield f"No setting is within `expect`. Nearest: {named(ranking[0])}."
    else:
        yield "No setting can be used."
    if not cut_short and (untried := sum(candidate.is_untried for candidate in search.candidates)):
        yield f"Launches are costly here, so {untried} settings that were unlikely to win were not tried."
    reasons = [candidate.rejection for candidate in search.candidates if candidate.rejection]
    if reasons:
        kinds = Counter(reason.partition(":")[0].replace("missed", "missed `expect`") for reason in reasons)
        yield f"Left out: {', '.join(f'{count} {kind}' for kind, count in kinds.items())}."
    if winner and search.sweep_s and not contest.per:
        share = search.spent_s / search.sweep_s
        sweep = f"a sweep of {search.counts.sweep} calls each"
        yield f"It took {search.spent_s:.1f} s on the device, about {share:.0%} of {sweep}."
