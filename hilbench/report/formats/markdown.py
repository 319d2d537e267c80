"""Markdown for a pull request or a job summary."""

from collections.abc import Iterator

from hilbench.inputs.units import format_ms
from hilbench.report import choice, explanation, markup, tail, tokens
from hilbench.report.digest import Digest, digest_run
from hilbench.report.facts import standing
from hilbench.report.interval_notes import with_intervals
from hilbench.results.figures import by_stream
from hilbench.results.folder import Run
from hilbench.results.labels import INTERVALS, with_stream

MOST_ROWS = 150  # GitHub takes 65,536 characters in a comment


def render(run: Run) -> str:
    digest = digest_run(run)
    shown = _shown(run)
    left_out = len(run.cases) - len(shown)
    figures = [[digest.labels[at], *(values[at] for values in digest.varying.values())] for at in shown]
    answers = [
        f"**{markup.escaped(answer.experiment)}{' failed' if answer.passed is False else ''}**: "
        + markup.escaped(answer.sentence)
        for answer in run.manifest.answers
    ]
    headings = ["case", "status", "n", "P50 ms", "P95 ms", "P99 ms", "mean ms", "max ms", "per s"]
    return markup.document(
        f"## {markup.escaped(digest.title)}",
        f"**{digest.headline.word.capitalize()}.** {digest.headline.outcome} {digest.headline.verified}".rstrip(),
        *(f"> {markup.prose(caution)}" for caution in digest.cautions),
        *answers,
        *map(markup.escaped, digest.best_backends),
        choice.markdown_section(digest.choice),
        tokens.markdown_table(run.cases, {at: digest.labels[at] for at in shown}),
        markup.table(headings, list(_percentiles(run, digest, shown)), left=2),
        f"{left_out} more cases are in the HTML, CSV and JSON reports." if left_out else "",
        markup.section(tail.TITLE, digest.tail),
        explanation.markdown_section(run),
        _findings(digest),
        "<details><summary>Conditions and other figures</summary>",
        f"Every case: {markup.escaped(', '.join(digest.shared))}." if digest.shared else "",
        markup.table(["case", *(fact.heading for fact in digest.varying)], figures) if digest.varying else "",
        "</details>",
        markup.prose(" ".join([INTERVALS, *digest.latency_notes, *digest.fact_notes])),
    )


def _shown(run: Run) -> list[int]:
    """Where there are too many cases, those that are in order give way."""
    in_order = [
        case.status in ("valid", "skipped") and all(result.verdict == "met" for result in case.expectations)
        for case in run.cases
    ]
    return sorted(sorted(range(len(run.cases)), key=in_order.__getitem__)[:MOST_ROWS])


def _percentiles(run: Run, digest: Digest, shown: list[int]) -> Iterator[list[object]]:
    for at in shown:
        case = run.cases[at]
        status = ", ".join(standing(case))
        for stream, own in by_stream(case):
            if own.tokens:
                continue
            latency = own.latency_ms
            percentiles = with_intervals(latency)
            others = map(format_ms, (latency.mean, latency.max, own.throughput_per_s))
            yield [with_stream(digest.labels[at], stream), status, latency.n or "-", *percentiles, *others]


def _findings(digest: Digest) -> str:
    lines = []
    for remark in digest.remarks:
        weight = "" if remark.weight == remark.code else f" ({remark.weight})"
        lines.append(f"- **{markup.escaped(remark.code)}**{weight} {markup.prose(remark.advice)}".rstrip())
        lines += [f"  - {markup.escaped(text)}" for text in remark.lines(digest.labels)]
    return "\n".join(["### Findings\n", *lines]) if lines else ""
