"""One HTML file that works offline. It has no script, and its pictures are inline SVG."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup

from hilbench.analysis.telemetry import Values
from hilbench.comparison.differences import circumstances
from hilbench.inputs.units import format_ms
from hilbench.report.digest import describe_expectation, digest, latencies
from hilbench.report.facts import facts_of
from hilbench.report.html import answers, distributions, over_time, prediction, sweeps
from hilbench.report.html.canvas import HALF, WIDE, styled
from hilbench.report.shapes import histogram, layer_table, plan_stretches
from hilbench.report.timeline import Round, rounds_of
from hilbench.results import labels as text
from hilbench.results.folder import Run
from hilbench.results.records import Answer, CaseResult
from hilbench.results.samples import read_samples

# A picture takes a tenth of a second or two, so a long sweep gets them only for the cases most worth a look.
CASES_DRAWN = 6
ANSWER_CHARTS = 12
LAYERS_LISTED = {True: 300, False: 5}  # by whether the case is drawn

_SPARK_BINS = 24


@dataclass(frozen=True)
class Picture:
    title: str
    svg: Markup
    is_wide: bool


def render(run: Run) -> str:
    told, order = digest(run), _by_interest(run.cases)
    drawn, compared = set(order[:CASES_DRAWN]), set(order[: distributions.MOST_ROWS])
    rows, side_by_side, rounds = [], [], {}
    for at, (case, label) in enumerate(zip(run.cases, told.labels, strict=True)):
        samples = read_samples(run, case)
        if at in drawn:
            rounds[at] = rounds_of(run, case, samples)
        for index, (stream, latency, per_s) in enumerate(latencies(case)):
            name, times_ms = text.with_stream(label, stream), samples.measured(index).latency_ms
            rows.append(
                {
                    "at": at,
                    "label": name,
                    "case": case,
                    "latency": latency,
                    "per_s": per_s,
                    "spark": _spark(times_ms),
                }
            )
            if at in compared and (latency.p50 or latency.mean):
                side_by_side.append(
                    distributions.Distribution(name, case.status == "suspect", latency, times_ms)
                )
    with styled():
        return _template().render(
            run=run,
            told=told,
            rows=rows,
            answers=list(_answers(run.manifest.answers)),
            pictures=list(_overview(run, side_by_side, len(rows))),
            cases=[_details(case, rounds.get(at)) for at, case in enumerate(run.cases)],
            undrawn=len(run.cases) - len(drawn),
            setup=_setup(run),
        )


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else text.printable(value),
    )
    environment.filters |= {
        "ms": format_ms,
        "interval": text.interval,
        "expectation": describe_expectation,
        "ticks": _ticks,
    }
    return environment.get_template("page.html", globals={"INTERVALS": text.INTERVALS})


def _ticks(sentence: str) -> Markup:
    """What stands between backticks, as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(Markup.escape(text.printable(sentence)))))


def _by_interest(cases: Sequence[CaseResult]) -> list[int]:
    """Suspect cases, then those that missed an expectation, then the others. Those without timings come last."""

    def rank(at: int) -> tuple[bool, ...]:
        case = cases[at]
        met = all(result.verdict == "met" for result in case.expectations)
        return case.latency_ms.source is None and not case.telemetry, case.status != "suspect", met

    return sorted(range(len(cases)), key=rank)


def _spark(times_ms: Values) -> str:
    """The outline of a histogram in a table's cell, as an SVG path."""
    if len(times_ms) < 2:
        return ""
    return (
        "M0 20"
        + "".join(f"V{20 - height:g}h4" for height in np.ceil(20 * histogram(times_ms, _SPARK_BINS)))
        + "V20z"
    )


def _answers(found: Sequence[Answer]) -> Iterator[dict[str, Any]]:
    room = ANSWER_CHARTS
    for answer in found:
        charts, room = answer.charts[:room], max(room - len(answer.charts), 0)
        wide = [
            len(charts) % 2 == 1 and chart is charts[0] and any(len(series.x) > 12 for series in chart.series)
            for chart in charts
        ]
        yield {
            "answer": answer,
            "pictures": [
                Picture(chart.title, answers.draw(chart, WIDE if is_wide else HALF), is_wide)
                for chart, is_wide in zip(charts, wide, strict=True)
            ],
            "left_out": len(answer.charts) - len(charts),
            "evidence": {name: _brief(value) for name, value in answer.evidence.items()},
        }


def _brief(value: object) -> str:
    rounded = json.loads(json.dumps(value), parse_float=lambda digits: float(f"{float(digits):.4g}"))
    return text.shortened(
        rounded if isinstance(rounded, str) else json.dumps(rounded, ensure_ascii=False), 600
    )


def _overview(run: Run, rows: Sequence[distributions.Distribution], total: int) -> Iterator[Picture]:
    halves = [Picture(f"Latency against {key}", svg, False) for key, svg in sweeps.curves(run.cases)]
    if scatter := prediction.against_measured(run.cases):
        labels = dict.fromkeys(case.prediction["label"] for case in run.cases if case.prediction)
        halves.append(Picture(f"Measured against predicted ({', '.join(labels)})", scatter, False))
    yield from halves
    if heat_map := sweeps.heat_map(run.cases, has_neighbour=len(halves) % 2 == 1):
        yield Picture("P50 in milliseconds", *heat_map)
    if len(rows) > 1:
        part = f" of {len(rows)} of the {total:,} cases" if len(rows) < total else ""
        yield Picture(f"Distributions{part}", distributions.draw(rows), True)


def _details(case: CaseResult, rounds: Sequence[Round] | None) -> dict[str, Any]:
    """`rounds` is None for a case that is not drawn."""
    is_drawn = rounds is not None
    headings, layers = layer_table(case)
    stretches = plan_stretches(case) if is_drawn else []
    return {
        "case": case,
        "facts": [(fact.name, f"{value} {fact.unit}") for fact, value in facts_of(case).items()],
        "over_time": over_time.draw(case, rounds) if rounds else None,
        "plan": prediction.timeline(stretches) if stretches else None,
        "headings": headings,
        "layers": layers[: LAYERS_LISTED[is_drawn]],
        "layer_count": len(layers),
    }


def _setup(run: Run) -> dict[str, dict[str, str]]:
    """For each device, the software and settings that all its cases share."""
    shared: dict[str, dict[str, str]] = {}
    for case in run.cases:
        own, label = circumstances(run, case), text.device_label(case.device)
        shared[label] = {
            name: value for name, value in shared.get(label, own).items() if own.get(name) == value
        }
    # Variables and arguments can hold secrets, and the page is made to be passed on.
    hidden = re.compile(r"device$|.*\.(env|args|run)\b")
    return {
        label: {name: value for name, value in facts.items() if value != "false" and not hidden.match(name)}
        for label, facts in shared.items()
    }
