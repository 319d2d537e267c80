"""What the reports say of a case that generates: its tokens' figures stand where another's calls do."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from rich.console import RenderableType

from hilbench.inputs.units import format_ms
from hilbench.report import markup
from hilbench.report.facts import standing
from hilbench.report.interval_notes import with_intervals
from hilbench.report.terminal import grid, line, spaced, stacked
from hilbench.results.figures import PERCENTILES, by_stream
from hilbench.results.labels import with_stream
from hilbench.results.records import CaseResult, Latency

NOTE = "Prefill gives the first token, and its rate counts the prompt's tokens. Decode gives each next one."

_HEADINGS = ("token", "n", *(figure.heading for figure in PERCENTILES))


class TokenRow(NamedTuple):
    """The first or the next tokens of one stream."""

    token: str
    latency: Latency
    per_s: float | None


def streams_of(case: CaseResult, label: str) -> Iterator[tuple[int, str, list[TokenRow]]]:
    """Those that generate: each one's place, its label and its rows."""
    for place, (name, own) in enumerate(by_stream(case)):
        if tokens := own.tokens:
            rows = [
                TokenRow("first", tokens.first_ms, tokens.prefill_per_s),
                TokenRow("next", tokens.next_ms, tokens.decode_per_s),
            ]
            yield place, with_stream(label, name), [row for row in rows if row.latency.n]


def has_plain_calls(case: CaseResult) -> bool:
    return not all(own.tokens for _, own in by_stream(case))


def terminal_table(
    cases: Sequence[CaseResult], heading: str, labels: Mapping[int, str]
) -> Iterator[RenderableType]:
    """Nothing, if none of the cases with these places generates."""
    # The mean stands in where a program gives no percentiles.
    has_mean = any(own.next_ms.source == "program" for at in labels if (own := cases[at].tokens))
    table = grid(heading, "status", *_HEADINGS, *["mean ms"] * has_mean, "tokens/s", left=3)
    table.columns[1].no_wrap = table.columns[2].no_wrap = True
    for at, label in labels.items():
        for _, name, rows in streams_of(cases[at], label):
            cells = [
                (
                    token,
                    str(times.n),
                    *map(format_ms, (times.p50, times.p95, times.p99, *[times.mean] * has_mean, per_s)),
                )
                for token, times, per_s in rows
            ]
            status = stacked(standing(cases[at]))
            table.add_row(line(name), status, *map("\n".join, zip(*cells, strict=True)))
    if table.rows:
        yield spaced(table)


def markdown_table(cases: Sequence[CaseResult], labels: Mapping[int, str]) -> str:
    table: list[list[object]] = [
        [
            *(name, ", ".join(standing(cases[at])), token, times.n),
            *with_intervals(times),
            *map(format_ms, (times.mean, per_s)),
        ]
        for at, label in labels.items()
        for _, name, rows in streams_of(cases[at], label)
        for token, times, per_s in rows
    ]
    return markup.table(["case", "status", *_HEADINGS, "mean ms", "tokens/s"], table, left=3)
