"""What the reports say of a case that generates: its tokens' figures stand where another's calls do."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from rich.console import RenderableType
from rich.text import Text

from hilbench.inputs.units import format_ms
from hilbench.report.facts import standing
from hilbench.report.terminal import grid, line, spaced, styled
from hilbench.results.figures import by_stream
from hilbench.results.folder import Run
from hilbench.results.labels import with_stream
from hilbench.results.records import CaseResult, Latency

HEADINGS = ("token", "n", "P50 ms", "P95 ms", "P99 ms", "tokens/s")
NOTE = (
    "The first token waits for the prompt, and its tokens/s is the prefill rate. "
    "The next token's is the decode rate."
)


class TokenRow(NamedTuple):
    """The first or the next tokens of one stream."""

    stream: int
    label: str
    token: str
    latency: Latency
    per_s: float | None


def rows_of(case: CaseResult, label: str) -> Iterator[TokenRow]:
    for stream, (name, own) in enumerate(by_stream(case)):
        if tokens := own.tokens:
            yield TokenRow(stream, with_stream(label, name), "first", tokens.first_ms, tokens.prefill_per_s)
            if tokens.next_ms.n:
                yield TokenRow(stream, with_stream(label, name), "next", tokens.next_ms, tokens.decode_per_s)


def has_plain_calls(case: CaseResult) -> bool:
    return not all(own.tokens for _, own in by_stream(case))


def terminal_table(run: Run, heading: str, labels: Mapping[int, str]) -> Iterator[RenderableType]:
    """Nothing, if none of these cases generates."""
    table = grid(heading, "status", *HEADINGS, left=3)
    table.columns[1].no_wrap = table.columns[2].no_wrap = True
    for at, label in labels.items():
        for row in rows_of(run.cases[at], label):
            status, latency = Text("\n").join(map(styled, standing(run.cases[at]))), row.latency
            table.add_row(
                *((line(row.label), status) if row.token == "first" else ("", "")),
                row.token,
                str(latency.n),
                *map(format_ms, (latency.p50, latency.p95, latency.p99, row.per_s)),
            )
    if table.rows:
        yield spaced(table)
