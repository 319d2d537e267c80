"""One HTML file that works offline. It has no script, and its pictures are inline SVG."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup

from hilbench.comparison.differences import circumstances
from hilbench.inputs.units import format_ms
from hilbench.report import explanation, tokens
from hilbench.report.backends import ran_on
from hilbench.report.digest import describe_expectation, digest
from hilbench.report.facts import facts_of, standing
from hilbench.report.formats.html import answers, choice, distributions, over_time, overview, prediction
from hilbench.report.formats.html.canvas import styled
from hilbench.report.interval_notes import sample_count
from hilbench.report.layers import layer_tables
from hilbench.report.shapes import histogram, plan_stretches
from hilbench.report.timeline import Round, rounds_of
from hilbench.results.figures import by_stream
from hilbench.results.folder import Run
from hilbench.results.labels import INTERVALS, device_label, interval, printable, with_stream
from hilbench.results.records import CaseResult, Latency
from hilbench.results.samples import read_samples
from hilbench.results.telemetry import Values
from hilbench.results.tokens import TokenTimes, read_tokens

# A picture takes a tenth of a second or two, so a long sweep gets them only for the cases most worth a look.
CASES_DRAWN = 6
LAYERS_LISTED = {True: 300, False: 5}  # by whether the case is drawn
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
    told, order = digest(run), _by_interest(run)
    drawn, compared = set(order[:CASES_DRAWN]), set(order[: distributions.MOST_ROWS])
    rows, token_rows, side_by_side, details = [], [], [], []
    for at, (case, label) in enumerate(zip(run.cases, told.labels, strict=True)):
        samples, generated = read_samples(run, case), read_tokens(run, case)
        details.append(
            (case, rounds_of(run, case, samples) if at in drawn else None, generated if at in drawn else {})
        )
        for index, name, own_rows in tokens.streams_of(case, label):
            for token, latency, per_s in own_rows:
                spark = _spark(getattr(generated[index], token).latency_ms) if generated else ""
                token_rows.append(PercentileRow(at, name, case, latency, per_s, spark, token))
        for index, (stream, own) in enumerate(by_stream(case)):
            latency, per_s = own.latency_ms, own.throughput_per_s
            name, times_ms = with_stream(label, stream), samples.measured(index).latency_ms
            if not own.tokens:
                rows.append(PercentileRow(at, name, case, latency, per_s, _spark(times_ms)))
            elif index in generated and own.tokens.next_ms.n:
                name, latency, times_ms = (
                    f"{name}, next token",
                    own.tokens.next_ms,
                    generated[index].next.latency_ms,
                )
            if at in compared and latency.typical:
                side_by_side.append(
                    distributions.Distribution(name, case.status == "suspect", latency, times_ms)
                )
    with styled():
        return _template().render(
            run=run,
            told=told,
            rows=rows,
            token_rows=token_rows,
            trade_offs=choice.pictures(told.choice),
            experiments=answers.exhibits(run.manifest.answers),
            pictures=list(
                overview.pictures(run.cases, side_by_side, sum(len(case.streams) or 1 for case in run.cases))
            ),
            cases=[_details(*each) for each in details],
            undrawn=len(run.cases) - len(drawn),
            accounts=[explanation.account(each, OPERATORS_LISTED) for each in explanation.reported(run)],
            setup=_setup(run),
        )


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
        "layers_listed": LAYERS_LISTED[is_drawn],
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
