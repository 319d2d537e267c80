"""One HTML file that works offline. It has no script, and its pictures are inline SVG."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup

from hilbench.comparison.differences import circumstances
from hilbench.inputs.units import format_ms
from hilbench.report import explanation, tokens
from hilbench.report.backends import ran_on
from hilbench.report.digest import describe_expectation, digest_run
from hilbench.report.facts import facts_of, standing
from hilbench.report.formats.html import answers, choice, distributions, over_time, overview, prediction
from hilbench.report.formats.html.canvas import page_style
from hilbench.report.interval_notes import sample_count
from hilbench.report.layers import layer_tables
from hilbench.report.shapes import histogram, plan_stretches
from hilbench.report.timeline import Round, rounds_of
from hilbench.results.figures import by_stream
from hilbench.results.folder import Run
from hilbench.results.labels import INTERVALS, device_label, interval, printable, with_stream
from hilbench.results.records import CaseResult, Latency
from hilbench.results.samples import Samples, read_samples
from hilbench.results.telemetry import Values
from hilbench.results.tokens import TokenTimes, read_tokens

# A picture takes a tenth of a second or two, so a long sweep gets them only for the cases most worth a look.
CASES_DRAWN = 6
LAYERS_LISTED, LAYERS_OF_UNDRAWN = 300, 5
OPERATORS_LISTED = 30

_SPARK_BINS = 24


@dataclass(frozen=True)
class PercentileRow:
    """Of the percentile table: one stream of the case `at`."""

    at: int
    label: str
    case: CaseResult
    latency: Latency
    per_s: float | None
    spark: str
    token: str = ""  # first or next, in the table of tokens


def render(run: Run) -> str:
    digest, order = digest_run(run), _by_interest(run)
    drawn, compared = set(order[:CASES_DRAWN]), set(order[: distributions.MOST_ROWS])
    rows: list[PercentileRow] = []
    side_by_side: list[distributions.Distribution] = []
    details = []
    with page_style():
        for at, (case, label) in enumerate(zip(run.cases, digest.labels, strict=True)):
            samples, generated = read_samples(run, case), read_tokens(run, case)
            rows += _percentile_rows(at, label, case, samples, generated)
            if at in compared:
                side_by_side += _distributions(label, case, samples, generated)
            details.append(_details(case, rounds_of(run, case, samples) if at in drawn else None, generated))
        streams = sum(len(case.streams) or 1 for case in run.cases)
        return _template().render(
            run=run,
            digest=digest,
            rows=[row for row in rows if not row.token],
            token_rows=[row for row in rows if row.token],
            trade_offs=choice.pictures(digest.choice),
            experiments=answers.exhibits(run.manifest.answers),
            pictures=list(overview.pictures(run.cases, side_by_side, streams)),
            cases=details,
            undrawn=len(run.cases) - len(drawn),
            explanations=[explanation.in_words(each, OPERATORS_LISTED) for each in explanation.reported(run)],
            setup=_setup(run),
        )


def _percentile_rows(
    at: int, label: str, case: CaseResult, samples: Samples, generated: Mapping[int, TokenTimes]
) -> Iterator[PercentileRow]:
    for index, name, token_rows in tokens.streams_of(case, label):
        for token, latency, per_s in token_rows:
            spark = _spark(getattr(generated[index], token).latency_ms) if index in generated else ""
            yield PercentileRow(at, name, case, latency, per_s, spark, token)
    for index, (stream, own) in enumerate(by_stream(case)):
        if not own.tokens:
            name, spark = with_stream(label, stream), _spark(samples.measured(index).latency_ms)
            yield PercentileRow(at, name, case, own.latency_ms, own.throughput_per_s, spark)


def _distributions(
    label: str, case: CaseResult, samples: Samples, generated: Mapping[int, TokenTimes]
) -> Iterator[distributions.Distribution]:
    """Of each stream's calls or, where it generates, of its next tokens."""
    for index, (stream, own) in enumerate(by_stream(case)):
        name, latency, times_ms = (
            with_stream(label, stream),
            own.latency_ms,
            samples.measured(index).latency_ms,
        )
        if own.tokens and own.tokens.next_ms.n and index in generated:
            name, latency, times_ms = (
                f"{name}, next token",
                own.tokens.next_ms,
                generated[index].next.latency_ms,
            )
        if latency.typical:
            yield distributions.Distribution(name, case.status == "suspect", latency, times_ms)


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
    )
    environment.filters |= {
        "ms": format_ms,
        "interval": interval,
        "sample_count": sample_count,
        "expectation": describe_expectation,
        "standing": standing,
        "ran_on": ran_on,
        "ticks": _ticks,
    }
    return environment.get_template("page.html", globals={"INTERVALS": INTERVALS})


def _ticks(sentence: str) -> Markup:
    """What stands between backticks, as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(Markup.escape(printable(sentence)))))


def _by_interest(run: Run) -> list[int]:
    """The places of the cases, beginning with those most worth a look. Those with nothing to draw come last."""
    blamed = {
        case_id for answer in run.manifest.answers if answer.passed is False for case_id in answer.cases
    }

    def interest(at: int) -> tuple[bool, ...]:
        case = run.cases[at]
        return (
            bool(case.latency_ms.source or case.telemetry),
            case.id in blamed,
            case.status == "suspect",
            any(result.verdict != "met" for result in case.expectations),
            any("spans" in item.evidence for item in case.findings),
        )

    return sorted(range(len(run.cases)), key=interest, reverse=True)


def _spark(times_ms: Values) -> str:
    """The outline of a histogram in a table's cell, as an SVG path."""
    if len(times_ms) < 2:
        return ""
    return (
        "M0 20"
        + "".join(f"V{20 - height:g}h4" for height in np.ceil(20 * histogram(times_ms, _SPARK_BINS)))
        + "V20z"
    )


def _details(
    case: CaseResult, rounds: Sequence[Round] | None, generated: Mapping[int, TokenTimes]
) -> dict[str, Any]:
    """`rounds` is None for a case that is not drawn."""
    is_drawn = rounds is not None
    stretches = plan_stretches(case) if is_drawn else []
    return {
        "case": case,
        "facts": [(fact.name, f"{value} {fact.unit}") for fact, value in facts_of(case).items()],
        "over_time": over_time.draw(case, rounds, generated) if rounds and case.status != "skipped" else None,
        "plan": prediction.timeline(stretches) if stretches else None,
        "layer_tables": layer_tables(case)[: None if is_drawn else 1],
        "layers_listed": LAYERS_LISTED if is_drawn else LAYERS_OF_UNDRAWN,
    }


def _setup(run: Run) -> dict[str, dict[str, str]]:
    """For each device, the software and settings that all its cases share."""
    shared: dict[str, dict[str, str]] = {}
    for case in run.cases:
        own, label = circumstances(run, case), device_label(case.device)
        shared[label] = {
            name: value for name, value in shared.get(label, own).items() if own.get(name) == value
        }
    # Variables and arguments can hold secrets, and the page is made to be passed on.
    hidden = re.compile(r"device$|.*\.(env|args|run)\b")
    return {
        label: {name: value for name, value in facts.items() if value != "false" and not hidden.match(name)}
        for label, facts in shared.items()
    }
