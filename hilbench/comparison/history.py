"""Each case across many runs, and the runs in which it changed."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from hilbench.comparison.change import (
    MIN_EFFECT_PCT,
    FigureChange,
    Verdict,
    changes,
    check_min_effect,
    could_differ,
    overall,
)
from hilbench.comparison.differences import Difference, circumstances, differences
from hilbench.comparison.estimates import Side, read_sides, side_of
from hilbench.comparison.matching import match, params_key
from hilbench.comparison.verdicts import can_regress
from hilbench.results.figures import Figure, by_stream, figure_named, observed
from hilbench.results.folder import Run
from hilbench.results.records import FORMAT, CaseResult
from hilbench.results.samples import was_measured


@dataclass(eq=False)
class Point:
    """One stream of a case in one run. Most runs change nothing, so intervals are found only when asked for."""

    run: Run
    whole: CaseResult
    stream: str | None
    case: CaseResult  # with the stream's figures
    before: "Point | None" = field(default=None, repr=False)  # the valid one, if this one can be judged
    since: "Point | None" = field(default=None, repr=False)  # what `changes` count from
    min_effect_pct: float = MIN_EFFECT_PCT
    among: int = 1  # comparisons that share the risk
    changed: bool = False

    @cached_property
    def summary(self) -> Side:
        return side_of(self.case)

    @cached_property
    def side(self) -> Side:
        return read_sides(self.run, self.whole)[self.stream]

    @cached_property
    def circumstances(self) -> dict[str, str]:
        return circumstances(self.run, self.case)

    @cached_property
    def changes(self) -> dict[str, FigureChange]:
        return changes(self.since.side, self.side, self.min_effect_pct, self.among) if self.since else {}

    @property
    def differences(self) -> list[Difference]:
        return differences(self.before.circumstances, self.circumstances) if self.before else []

    @property
    def verdict(self) -> Verdict | None:
        return overall(self.changes) if self.since else None

    def differs_from(self, earlier: "Point", among: int) -> bool:
        return could_differ(earlier.summary, self.summary, self.min_effect_pct) and overall(
            changes(earlier.side, self.side, self.min_effect_pct, among)
        ) in ("better", "worse")

    def value(self, figure: str) -> float | None:
        estimate = self.summary.estimates.get(figure)
        return estimate.value if estimate else None

    def as_json(self) -> dict[str, Any]:
        return {
            "folder": str(self.run.path),
            "created": self.run.manifest.created,
            "status": self.case.status,
            "latency_ms": {name: self.value(name) for name in ("p50", "p95", "p99", "mean")},
            "figures": observed(self.case),
            "since": self.since and str(self.since.run.path),
            "verdict": self.verdict,
            "changes": {name: change.as_json() for name, change in self.changes.items()},
            "differences": [asdict(difference) for difference in self.differences],
        }


@dataclass(frozen=True)
class CaseSeries:
    stream: str | None
    points: Sequence[Point]

    @property
    def latest(self) -> CaseResult:
        return self.points[-1].case

    @property
    def figure(self) -> Figure:
        """The one to follow: the first that any run has of the next token, P50, the mean and the runtime's own."""
        known = dict.fromkeys(name for point in self.points for name in point.summary.estimates)
        return figure_named(
            next((name for name in ("next_token_p50", "p50", "mean", *known) if name in known), "p50")
        )


@dataclass(frozen=True)
class History:
    cases: Sequence[CaseSeries]
    min_effect_pct: float

    def as_json(self) -> dict[str, Any]:
        cases = [
            each.latest.model_dump(mode="json", include={"name", "params", "device"})
            | {"stream": each.stream, "runs": [point.as_json() for point in each.points]}
            for each in self.cases
        ]
        return {"format": FORMAT, "min_effect_pct": self.min_effect_pct, "cases": cases}


def without_layers(run: Run) -> Run:
    """A history has no use for them, and they are most of a case's memory."""

    def reduced(case: CaseResult) -> CaseResult:
        prediction = case.prediction and {**case.prediction, "layers": []}
        return case.model_copy(update={"layers": [], "prediction": prediction})

    return replace(run, cases=list(map(reduced, run.cases)))


def history_of(runs: Sequence[Run], min_effect_pct: float = MIN_EFFECT_PCT) -> History:
    """`runs` come oldest first. Cases are matched, and each run is judged, as `compare` would."""
    check_min_effect(min_effect_pct)
    series: dict[tuple[int, str | None], list[Point]] = defaultdict(list)
    for run, case, number in _numbered(runs):
        for stream, own in by_stream(case):
            series[number, stream].append(Point(run, case, stream, own, min_effect_pct=min_effect_pct))
    # `compare` divides its risk among the cases of one pair of runs.
    pairs = Counter(
        point.run.path
        for points in series.values()
        for before, point in itertools.pairwise(points)
        if was_measured(before.case) and was_measured(point.case)
    )
    for points in series.values():
        _judge(points, pairs)
    return History([CaseSeries(stream, points) for (_, stream), points in series.items()], min_effect_pct)


def _numbered(runs: Sequence[Run]) -> Iterator[tuple[Run, CaseResult, int]]:
    """Each case with the number of its history, which is that of the earlier case that it matches."""
    latest: dict[Hashable, dict[int, CaseResult]] = defaultdict(dict)
    fresh = itertools.count()
    for run in runs:
        alike = defaultdict(list)
        for case in run.cases:
            alike[case.name, params_key(case)].append(case)
        numbers: dict[str, int] = {}
        for key, cases in alike.items():
            earlier = {id(case): number for number, case in latest[key].items()}
            numbers |= {new.id: earlier[id(old)] for old, new in match(list(latest[key].values()), cases)}
            for case in cases:
                latest[key][numbers.setdefault(case.id, next(fresh))] = case
        yield from ((run, case, numbers[case.id]) for case in run.cases)


def _judge(points: Sequence[Point], pairs: Counter[Path]) -> None:
    """Against the valid run before. If that shows no change, against the first since the last change.

    The second look finds a slow creep. It is taken so often that the whole history shares its risk.
    """
    before: Point | None = None
    level: Point | None = None
    in_all = pairs.total() or 1
    for point in points:
        if before and level and can_regress(before.case, point.case):
            point.before, point.since, point.among = before, before, pairs[point.run.path] or 1
            point.changed = point.differs_from(before, point.among)
            if not point.changed and level is not before and point.differs_from(level, in_all):
                point.since, point.among, point.changed = level, in_all, True
        if point.case.status == "valid":
            if level is None or point.changed or not _can_be_judged(level.summary):
                level = point
            before = point


def _can_be_judged(side: Side) -> bool:
    return any(None not in estimate.bounds for estimate in side.estimates.values())
