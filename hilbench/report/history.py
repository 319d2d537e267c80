"""A history for the terminal: a line for each case, then the runs in which something happened."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from hilbench.comparison.history import CaseHistory, History, Point
from hilbench.inputs.units import format_ms
from hilbench.report.terminal import bars, grid, line, section, styled
from hilbench.results.labels import EMULATED, case_labels, percent, shortened, with_stream

TREND_RUNS = 20
CASES_IN_FULL = 2


def view(history: History) -> RenderableType:
    latest = [each.latest for each in history.cases]
    labels = map(with_stream, case_labels(latest), (each.stream for each in history.cases))
    table = grid("case", f"last {TREND_RUNS} runs", "runs", "first ms", "last ms", "changes", left=2)
    details: list[RenderableType] = []
    for label, each in zip(labels, history.cases, strict=True):
        times_ms = [_typical_ms(point) for point in each.points]
        ends = (format_ms(times_ms[0]), format_ms(times_ms[-1]))
        changed = sum(point.changed for point in each.points)
        trend = _trend(times_ms[-TREND_RUNS:], history.min_effect_pct)
        table.add_row(line(label), trend, str(len(times_ms)), *ends, str(changed))
        every_run = [_runs(each)] if len(history.cases) <= CASES_IN_FULL else []
        details += section(label, [*every_run, *_events(each)])
    warning = [line(EMULATED, "yellow")] if any(case.device.emulated for case in latest) else []
    closing = (
        f"A change is one of {history.min_effect_pct:g}% or more from the first valid run since the last."
    )
    return Group(*warning, table, *details, line(closing, "dim"))


def _typical_ms(point: Point) -> float | None:
    return point.time_ms("p50") or point.time_ms("mean")


def _trend(times_ms: Sequence[float | None], min_effect_pct: float) -> str:
    """The full height stands for four smallest effects at least, so that noise looks flat."""
    known = [time_ms for time_ms in times_ms if time_ms] or [1.0]
    low = min(known)
    span = max(max(known) - low, 4 * low * min_effect_pct / 100)
    return bars([(1 + 7 * (time_ms - low) / span) / 8 if time_ms else 0 for time_ms in times_ms])


def _runs(history: CaseHistory) -> RenderableType:
    table = grid("run", "date", "P50 ms", "P95 ms", "P99 ms", "", left=2)
    table.show_edge = False
    for point in history.points:
        times = (_typical_ms(point), point.time_ms("p95"), point.time_ms("p99"))
        table.add_row(
            line(shortened(point.run.path.name, 26)),
            line(point.run.manifest.created[:10]),
            *map(format_ms, times),
            styled(str(point.verdict) if point.changed else point.case.status),
        )
    return table


def _events(history: CaseHistory) -> Iterator[Text]:
    for point in history.points:
        name = line(f" in {point.run.path.name}")
        if point.case.status in ("suspect", "failed"):
            codes = dict.fromkeys(item.code for item in point.case.findings if item.severity != "note")
            yield Text.assemble(styled(point.case.status), name, line(f", not judged: {', '.join(codes)}"))
        elif point.changed and point.since:
            moved = ", ".join(
                f"{statistic.replace('p', 'P')} {percent(change.change_pct)}"
                for statistic, change in point.changes.items()
                if change.verdict == point.verdict
            )
            yield Text.assemble(
                styled(str(point.verdict)), name, line(f": {moved} since {point.since.path.name}")
            )
            yield from (line(f"  {difference}", "dim") for difference in point.differences)
