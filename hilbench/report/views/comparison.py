"""A comparison for the terminal, a pull request or CI."""

import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from hilbench.comparison.change import RISK, FigureChange
from hilbench.comparison.verdicts import CaseComparison, Comparison
from hilbench.report import markup
from hilbench.report.formats.junit import OUTCOMES, JunitTest, suite
from hilbench.report.naming import labels_by_device, once_each
from hilbench.report.terminal import as_text, grid, line, section, spaced, styled
from hilbench.report.views import pairs
from hilbench.results.folder import Run
from hilbench.results.labels import EMULATED, case_labels, counted, listed, percent, with_stream
from hilbench.results.records import CaseResult

CASES_IN_FULL = 8  # beyond this many, a tail gets a row only if it moved


def view(comparison: Comparison) -> RenderableType:
    tables = labels_by_device(comparison.subjects)
    return Group(
        line(comparison.title, "bold"),
        *([line(EMULATED, "yellow")] if comparison.emulated else []),
        Text(),
        *(_table(comparison, heading, labels) for heading, labels in tables.items() if labels),
        *section(pairs.HEADING, map(line, pairs.drawn(comparison))),
        *(part for title, lines in _sections(comparison) for part in section(title, map(line, lines))),
        Text.assemble(styled(comparison.verdict), f": {_outcome(comparison)}"),
    )


def _table(comparison: Comparison, heading: str, labels: Mapping[int, str]) -> RenderableType:
    table = grid(heading, "verdict", "", "before", "after", "change", "interval", left=3)
    table.columns[1].max_width = len("not enough")
    in_full = len(comparison.cases) <= CASES_IN_FULL
    for at, label in labels.items():
        case = comparison.cases[at]
        rows = [
            [Text(change.figure.label), *_figures(change)]
            for index, change in enumerate(case.changes.values())
            if in_full or index == 0 or change.verdict in ("better", "worse")
        ]
        cells = [map(styled, case.verdict_words), *zip(*rows, strict=True)]
        table.add_row(Text(with_stream(label, case.stream)), *map(Text("\n").join, cells))
    return spaced(table)


def as_markdown(comparison: Comparison) -> str:
    def cell(change: FigureChange | None) -> str:
        return f"{percent(change.change_pct)} ({_interval(change)})" if change else "-"

    rows, generates = [], any("first_token_p50" in case.changes for case in comparison.cases)
    for label, case in comparison.labelled:
        typical = next(iter(case.changes.values()), None)
        values = _values(typical) if typical else ["-", "-"]
        tails = [
            cell(case.changes.get(name) or case.changes.get(f"next_token_{name}")) for name in ("p95", "p99")
        ]
        tails += [cell(case.changes.get("first_token_p50"))] * generates
        of_what = f" in {typical.figure.label}" if typical and typical.figure.name != "p50" else ""
        rows.append([label, ", ".join(case.verdict_words), *values, cell(typical) + of_what, *tails])
    headings = ["case", "verdict", "before", "after", "P50 change", "P95 change", "P99 change"]
    headings += ["first token's change"] * generates
    return markup.document(
        f"## {markup.escaped(comparison.title)}",
        f"**{comparison.verdict.capitalize()}**: {markup.escaped(_outcome(comparison))}",
        f"> {EMULATED}" if comparison.emulated else "",
        markup.table(headings, rows, left=2),
        pairs.as_markdown(comparison),
        *(markup.section(title, lines) for title, lines in _sections(comparison)),
    )


def as_junit(comparison: Comparison) -> str:
    tests = []
    for label, case in comparison.labelled:
        details = [
            f"{change.figure.label} {percent(change.change_pct)} ({_interval(change)})"
            for change in case.changes.values()
        ]
        outcome = (
            "skipped" if case.verdict == "skipped" else OUTCOMES.get(case.exit_code(comparison.allow_suspect))
        )
        message = f"{', '.join(case.verdict_words)}: {'; '.join([*_doubts(case), *details])}"
        output = [*details, *map(str, case.differences)]
        tests.append(JunitTest(label, case.candidate.name, outcome, message, output))
    if comparison.exit_code and not any(test.outcome in OUTCOMES.values() for test in tests):
        tests.append(
            JunitTest("comparison", comparison.candidate.manifest.name, "error", " ".join(comparison.notes))
        )
    return suite(comparison.title, comparison.candidate.manifest.created, comparison.emulated, tests)


FORMATS: dict[str, Callable[[Comparison], str]] = {
    "table": lambda comparison: as_text(view(comparison)),
    "json": lambda comparison: json.dumps(comparison.as_json(), indent=2) + "\n",
    "md": as_markdown,
    "junit": as_junit,
}


def _outcome(comparison: Comparison) -> str:
    limit_pct = comparison.max_regression_pct
    limit = f"slowdowns up to {limit_pct:g}% tolerated, " if limit_pct else ""
    return (
        f"{comparison.tally}. Smallest effect {comparison.min_effect_pct:g}%, {limit}"
        f"{1 - RISK:.0%} confidence over {counted(len(comparison.cases), 'case')}."
    )


def _doubts(case: CaseComparison) -> list[str]:
    doubts = [f"the {side} is suspect ({', '.join(codes)})." for side, codes in case.doubts.items()]
    return [*doubts, *filter(None, [case.reason])]


def _sections(comparison: Comparison) -> Iterator[tuple[str, list[str]]]:
    labelled = comparison.labelled
    differences = ((label, str(each)) for label, case in labelled for each in case.differences)
    yield "What differs", once_each(differences, len(labelled))
    yield (
        "Doubts",
        once_each(((label, text) for label, case in labelled for text in _doubts(case)), len(labelled)),
    )
    alone = {
        "baseline": _named(comparison.only_in_baseline, comparison.baseline),
        "candidate": _named(comparison.only_in_candidate, comparison.candidate),
    }
    yield "Not compared", [f"only in the {side}: {names}" for side, names in alone.items() if names]
    yield "Notes", [*comparison.notes, *_ways_out(comparison)]


def _ways_out(comparison: Comparison) -> Iterator[str]:
    ends = [case.ruled_out_pct for case in comparison.cases if case.is_undecided]
    if ends and None not in ends:
        limit_pct = math.ceil(max(comparison.min_effect_pct, *filter(None, ends), 0))
        yield f"`--max-regression {limit_pct}%` would accept what is ruled out so far."
    if any(case.remedy for case in comparison.cases):
        yield "On a device that drifts, `hilbench ab` decides sooner: it measures both sides in turn."


def _named(cases: Sequence[CaseResult], run: Run) -> str:
    """As among all the run's cases, so that a device that is gone is named."""
    labels = dict(zip((case.id for case in run.cases), case_labels(run.cases), strict=True))
    return listed([labels[case.id] for case in cases], 10)


def _figures(change: FigureChange) -> list[Text]:
    style = {"worse": "red", "better": "green", "not-enough-data": "dim"}.get(change.verdict, "")
    return [
        *map(Text, _values(change)),
        Text(percent(change.change_pct), style),
        Text(_interval(change), style),
    ]


def _values(change: FigureChange) -> list[str]:
    return [change.figure.spelt(value) for value in (change.baseline, change.candidate)]


def _interval(change: FigureChange) -> str:
    low, high = map(percent, change.interval_pct)
    return "too few" if low == high == "?" else f"{low.rstrip('%')}..{high}"
