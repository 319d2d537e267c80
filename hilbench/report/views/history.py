"""A history for the terminal: a line for each case, then the runs in which something happened."""

from collections.abc import Iterator, Mapping, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from hilbench.comparison.change import movements
from hilbench.comparison.history import CaseSeries, History
from hilbench.inputs.units import format_ms
from hilbench.report.naming import labels_by_device
from hilbench.report.terminal import bars, grid, line, section, spaced, styled
from hilbench.results.labels import EMULATED, case_labels, shortened, why_unmeasured, with_stream

TREND_RUNS = 20
CASES_IN_FULL = 2
LISTED_RUNS = 100  # of such a case. Its changes are listed however long ago they were.


def view(history: History, left_out: Sequence[str] = ()) -> RenderableType:
    latest = [each.latest for each in history.cases]
    tables = [_table(history, heading, labels) for heading, labels in labels_by_device(latest).items()]
    details: list[RenderableType] = []
    for label, each in zip(case_labels(latest), history.cases, strict=True):
        every_run = [_runs(each)] if len(history.cases) <= CASES_IN_FULL else []
        details += section(with_stream(label, each.stream), [*every_run, *_events(each)])
    warning = [line(EMULATED, "yellow")] if any(case.device.emulated for case in latest) else []
    closing = (
        f"A change is one of {history.min_effect_pct:g}% or more from the valid run before, or from the first "
        "since the last change."
    )
    details += section("Left out", map(line, left_out))
    return Group(*warning, Text(), *tables, *details, line(closing, "dim"))


def _table(history: History, heading: str, labels: Mapping[int, str]) -> RenderableType:
    table = grid(heading, f"last {TREND_RUNS} runs", "runs", "first", "last", "changes", left=2)
    for at, label in labels.items():
        each = history.cases[at]
        values = _values(each)
        table.add_row(
            line(with_stream(label, each.stream)),
            _trend(values[-TREND_RUNS:], history.min_effect_pct),
            str(len(values)),
            *("-" if value is None else each.figure.spelt(value) for value in (values[0], values[-1])),
            str(sum(point.changed for point in each.points)),
        )
    return spaced(table)


def _values(history: CaseSeries) -> list[float | None]:
    """The mean stands in where a run has no P50."""
    name = history.figure.name
    return [point.value(name) or (point.value("mean") if name == "p50" else None) for point in history.points]


def _trend(values: Sequence[float | None], min_effect_pct: float) -> str:
    """The full height stands for four smallest effects at least, so that noise looks flat."""
    known = [value for value in values if value] or [1.0]
    low = min(known)
    span = max(max(known) - low, 4 * low * min_effect_pct / 100)
    return bars([(1 + 7 * (value - low) / span) / 8 if value else 0 for value in values])


def _runs(history: CaseSeries) -> RenderableType:
    table = grid("run", "date", history.figure.heading, "P95 ms", "P99 ms", "", left=2)
    tails = [
        history.figure.name.replace("p50", name) if "p50" in history.figure.name else name
        for name in ("p95", "p99")
    ]
    if len(history.points) > LISTED_RUNS:
        table.caption = f"The last {LISTED_RUNS} runs. --json has them all."
    for point, value in zip(history.points[-LISTED_RUNS:], _values(history)[-LISTED_RUNS:], strict=True):
        is_news = point.changed or (point.verdict == "not-enough-data" and point.case.status == "valid")
        table.add_row(
            line(shortened(point.run.path.name, 26)),
            line(point.run.manifest.created[:10]),
            *map(format_ms, (value, *map(point.value, tails))),
            styled(str(point.verdict).replace("-", " ") if is_news else point.case.status),
        )
    return table


def _events(history: CaseSeries) -> Iterator[Text]:
    for at, point in enumerate(history.points):
        name = line(f" in {point.run.path.name}")
        if point.changed and point.since:
            moved = f": {', '.join(movements(point.changes))} since {point.since.run.path.name}"
            yield Text.assemble(styled(str(point.verdict)), name, line(moved))
            yield from (line(f"  {difference}", "dim") for difference in point.differences)
        if point.case.status in ("suspect", "failed"):
            codes = dict.fromkeys(item.code for item in point.case.findings if item.severity != "note")
            why = f"{'' if point.since else ', not judged'}: {', '.join(codes)}"
            yield Text.assemble(styled(point.case.status), name, line(why))
        # A backend that was never there is no news, and one that has gone is news once.
        if point.case.status == "skipped" and at and history.points[at - 1].case.status != "skipped":
            yield Text.assemble(styled("skipped"), name, line(f": {why_unmeasured(point.case)}"))
