"""Each case across many runs, and the runs in which it changed."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from hilbench.comparison.change import MIN_EFFECT_PCT, Change, Verdict, changes, check_min_effect, overall
from hilbench.comparison.differences import Difference, circumstances, differences
from hilbench.comparison.estimates import Side, read_sides
from hilbench.comparison.matching import on_such_a_device, on_this_device
from hilbench.results.folder import Run
from hilbench.results.records import CaseResult

FORMAT = 1


@dataclass(frozen=True)
class Point:
    """`changes` count from the run `since`, and `differences` from the valid run before this one."""

    run: Run
    case: CaseResult
    side: Side
    since: Run | None = None
    changes: dict[str, Change] = field(default_factory=dict)
    differences: Sequence[Difference] = ()

    @property
    def verdict(self) -> Verdict | None:
        return overall(self.changes) if self.since else None

    @property
    def changed(self) -> bool:
        return self.verdict in ("better", "worse")

    def time_ms(self, statistic: str) -> float | None:
        estimate = self.side.estimates.get(statistic)
        return estimate.value_ms if estimate else None

    def as_json(self) -> dict[str, Any]:
        return {
            "folder": str(self.run.path),
            "created": self.run.manifest.created,
            "status": self.case.status,
            "latency_ms": {name: self.time_ms(name) for name in ("p50", "p95", "p99", "mean")},
            "since": self.since and str(self.since.path),
            "verdict": self.verdict,
            "changes": {name: asdict(change) for name, change in self.changes.items()},
            "differences": [asdict(difference) for difference in self.differences],
        }


@dataclass(frozen=True)
class CaseHistory:
    stream: str | None
    points: Sequence[Point]

    @property
    def latest(self) -> CaseResult:
        return self.points[-1].case


@dataclass(frozen=True)
class History:
    cases: Sequence[CaseHistory]
    min_effect_pct: float

    def as_json(self) -> dict[str, Any]:
        cases = [
            each.latest.model_dump(mode="json", include={"name", "params", "device"})
            | {"stream": each.stream, "runs": [point.as_json() for point in each.points]}
            for each in self.cases
        ]
        return {"format": FORMAT, "min_effect_pct": self.min_effect_pct, "cases": cases}


def history_of(runs: Sequence[Run], min_effect_pct: float = MIN_EFFECT_PCT) -> History:
    """`runs` come oldest first. Identical phones share a history, unless some run has them side by side."""
    check_min_effect(min_effect_pct)
    side_by_side = {
        kind for run in runs for kind, count in Counter(map(on_such_a_device, run.cases)).items() if count > 1
    }
    series: dict[tuple[Hashable, str | None], list[Point]] = defaultdict(list)
    for run in runs:
        for case in run.cases:
            key = on_this_device(case) if on_such_a_device(case) in side_by_side else on_such_a_device(case)
            for stream, side in read_sides(run, case).items():
                series[key, stream].append(Point(run, case, side))
    among = sum(len(points) - 1 for points in series.values())
    return History(
        [
            CaseHistory(stream, list(_judged(points, min_effect_pct, among)))
            for (_, stream), points in series.items()
        ],
        min_effect_pct,
    )


def _judged(points: Sequence[Point], min_effect_pct: float, among: int) -> Iterator[Point]:
    """Each valid run is set against the first since the last change, so that a slow creep shows too."""
    level: Point | None = None
    before: dict[str, str] = {}
    for point in points:
        if point.case.status == "valid":
            now = circumstances(point.run, point.case)
            if level:
                found = changes(level.side, point.side, min_effect_pct, among)
                point = Point(point.run, point.case, point.side, level.run, found, differences(before, now))
            before = now
            if level is None or point.changed or not _can_be_judged(level.side):
                level = point
        yield point


def _can_be_judged(side: Side) -> bool:
    return any(None not in estimate.bounds_ms for estimate in side.estimates.values())
