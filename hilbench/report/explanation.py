"""Where the time goes and what to change, in the words that the terminal, Markdown and the page share."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.console import RenderableType

from hilbench.explanation.advice.base import Advice, Basis
from hilbench.explanation.against import Contrast, OperatorChange
from hilbench.explanation.breakdown import NEGLIGIBLE, Breakdown, OverheadKind, format_share, together
from hilbench.explanation.explain import Explanation, explain
from hilbench.explanation.trial import scenario_lines
from hilbench.inputs.units import format_ms
from hilbench.report import markup
from hilbench.report.terminal import line, section
from hilbench.results.folder import Run
from hilbench.results.labels import counted, one_line, printable, shortened
from hilbench.results.records import CaseResult
from hilbench.results.samples import was_measured

TITLE = "Where the time goes"
OPERATORS_SHOWN = 12
CASES_REPORTED = 6
SMALL_SHARE = 0.02

_OVERHEADS: dict[OverheadKind, str] = {
    "fallback": "fallbacks",
    "hand-off": "hand-offs",
    "cast": "casts",
    "quantisation": "quantising and dequantising",
    "layout": "layout changes",
}
_GAINS: dict[Basis, str] = {
    "measured": "{}, as measured",
    "estimated": "about {}",
    "bound": "up to {}",
    "typical": "about {}, to judge by other networks",
    "model": "{}, by the calibrated model",
}


@dataclass(frozen=True)
class TextTable:
    """The first `left` columns are text. `shares` gives each row a bar, where there is room for one."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    left: int = 1
    shares: Sequence[float] = ()
    title: str = ""


@dataclass(frozen=True)
class AdviceText:
    change: str
    evidence: str
    gain: str
    needs: str
    lines: str


@dataclass(frozen=True)
class ExplanationText:
    """One case. `time` goes above the operators, and `losses` below them."""

    case: CaseResult
    label: str
    time: str
    operators: TextTable | None
    losses: Sequence[str]
    behind: TextTable | None
    notes: Sequence[str]
    advice: Sequence[AdviceText]


def in_words(explanation: Explanation, most: int = OPERATORS_SHOWN) -> ExplanationText:
    case, breakdown, against = explanation.case, explanation.breakdown, explanation.against
    return ExplanationText(
        case,
        explanation.label,
        one_line(" ".join([*_time(case, breakdown), *_time_against(breakdown, against)])),
        _changes(against, most) if against and against.operators else _operators(breakdown, most),
        list(map(one_line, [*_overheads(breakdown), *_fusions(against)])),
        _behind(case, breakdown),
        list(map(one_line, explanation.notes)),
        [_advice(each, case) for each in explanation.advice],
    )


def reported(run: Run, most_cases: int = CASES_REPORTED) -> list[Explanation]:
    """For a report: the cases most worth a look, if they have more to tell than the rest of it does."""
    measured = [case for case in run.cases if was_measured(case)]
    ranked = sorted(
        measured,
        key=lambda case: (bool(case.layers), case.status == "suspect", case.latency_ms.typical or 0.0),
        reverse=True,
    )
    chosen = {case.id for case in ranked[:most_cases]}
    explanations = explain(run, [case for case in measured if case.id in chosen])
    return [each for each in explanations if each.breakdown.operators or _new_advice(each)]


def _new_advice(explanation: Explanation) -> list[Advice]:
    """Without advice that repeats a finding, points to another row, or changes what is being swept."""
    swept = {key.lower() for key in explanation.case.params} - {"workload.threads"}
    return [
        each
        for each in explanation.advice
        if each.code not in ("as-other-case", "quiet-device") and (each.needs or each.settings.keys() - swept)
    ]


def terminal_section(run: Run, most_cases: int) -> list[RenderableType]:
    """In brief: each case's slowest operators and its first advice."""
    lines = []
    for each in reported(run, most_cases):
        sentences = [f"{each.label}:"] if len(run.cases) > 1 else []
        if slowest := [
            f"{shortened(op.op, 40)} {format_share(op.share)}" for op in each.breakdown.operators[:3]
        ]:
            sentences.append(f"{', '.join(slowest)}.")
        if (rest := each.breakdown.unaccounted_share or 0.0) >= SMALL_SHARE:
            sentences.append(f"No layer accounts for {format_share(rest)} of the latency.")
        if new := _new_advice(each):
            advice = _advice(new[0], each.case)
            sentences += [advice.change, advice.gain]
        lines.append(line(" ".join(sentences)))
    return section(f"{TITLE} (`hilbench explain RUN` tells more)", lines)


def markdown_section(run: Run) -> str:
    blocks = []
    for worded in map(in_words, reported(run)):
        blocks += [f"#### {markup.escaped(worded.label)}", markup.escaped(worded.time)]
        blocks += _in_markdown(worded.operators)
        blocks.append("\n".join(f"- {markup.escaped(text)}" for text in worded.losses))
        blocks += [*_in_markdown(worded.behind), *map(markup.prose, worded.notes)]
        for number, advice in enumerate(worded.advice, 1):
            words = markup.prose(f"{advice.evidence} {advice.gain} {advice.needs}")
            # Indented code, since nothing in it can end the block as a fence could.
            lines = textwrap.indent(advice.lines, " " * 4)
            blocks += [f"**Advice {number}: {markup.prose(advice.change)}** {words}", lines]
    return "\n\n".join([f"### {TITLE}", *filter(None, blocks)]) if blocks else ""


def _in_markdown(table: TextTable | None) -> list[str]:
    return (
        [markup.escaped(table.title), markup.table(table.headings, table.rows, table.left)] if table else []
    )


def _time(case: CaseResult, breakdown: Breakdown) -> Iterator[str]:
    if breakdown.latency_ms is not None:
        step = "A token after the first" if case.tokens and not case.streams else "A call"
        step += f" of {case.streams[0].name}" if case.streams and not case.settings.get("pipeline") else ""
        figure = ("mean" if case.service_ms.p50 is None else "P50") + ", without its wait" * bool(case.pacing)
        yield f"{step} takes {format_ms(breakdown.latency_ms)} ms ({figure})."
    if breakdown.layers_ms is None:
        return
    layers = f"The sum of its {counted(len(case.layers), 'layer')} is {format_ms(breakdown.layers_ms)} ms"
    if (rest := breakdown.unaccounted_share) is None:
        yield f"{layers}. No whole call was timed."
    elif abs(rest) < SMALL_SHARE:
        yield f"{layers}, which is about the same."
    elif rest > 0:
        yield f"{layers}, which leaves {format_ms(breakdown.unaccounted_ms)} ms ({format_share(rest)}) unaccounted for."
    else:
        yield f"{layers}, which is {format_share(-rest)} more. They are timed in another launch, so go by their shares."


def _time_against(own: Breakdown, against: Contrast | None) -> Iterator[str]:
    if against and own.latency_ms is not None and (before_ms := against.breakdown.latency_ms):
        change = f"{_signed(own.latency_ms - before_ms)} ms ({own.latency_ms / before_ms - 1:+.0%})"
        if own.layers_ms and against.breakdown.layers_ms:
            change += f", and the layers by {_signed(own.layers_ms - against.breakdown.layers_ms)} ms"
        yield f"Against {against.label}, the latency changes by {change}."


def _operators(breakdown: Breakdown, most: int) -> TextTable | None:
    operators = list(breakdown.operators)
    if not operators:
        return None
    if len(operators) > most + 1:
        operators[most:] = [together(operators[most:])]
    has_units = len({unit for each in breakdown.operators for unit in each.units}) > 1
    total_ms = breakdown.layers_ms
    rows = [
        [
            each.op,
            *[", ".join(each.units)] * has_units,
            str(each.count),
            f"{each.time_ms:.{_decimals(total_ms)}f}" if total_ms else f"{each.cycles or 0:,}",
            format_share(each.share),
        ]
        for each in operators
    ]
    headings = ["operator", *["on"] * has_units, "count", "ms" if total_ms else "cycles", "share"]
    return TextTable(headings, rows, 1 + has_units, [each.share for each in operators])


def _changes(against: Contrast, most: int) -> TextTable:
    """An operator whose count differs is never left out."""
    changes, decimals = list(against.operators), _decimals(against.breakdown.layers_ms or 1.0)
    if len(rest := [each for each in changes[most:] if not each.added]) > 1:
        changes = [each for each in changes if each not in rest]
        sides = together([each.now for each in rest]), together([each.then for each in rest])
        changes.append(OperatorChange(*sides, noise_ms=float("inf")))
    rows = [
        [
            each.now.op,
            "" if each.status == "same" else each.status,
            f"{each.then.count} -> " * bool(each.added) + str(each.now.count),
            *(
                (f"{each.now.time_ms:.{decimals}f}", format_share(each.now.share))
                if each.now.count
                else ("-", "-")
            ),
            f"{each.change_ms:+z.{decimals}f}",
        ]
        for each in changes
    ]
    return TextTable(["operator", "", "count", "ms", "share", "change ms"], rows, 2)


def _fusions(against: Contrast | None) -> Iterator[str]:
    for each in against.fusions if against else ():
        fused, parts = f"{each.op} x{each.count}", ", ".join(each.parts)
        if each.is_lost:
            yield f"Fusion lost: {fused}, with {parts} in its place."
        else:
            yield f"Fusion gained: {fused}, in place of {parts}."


def _overheads(breakdown: Breakdown) -> Iterator[str]:
    for each in breakdown.overheads:
        if each.share >= NEGLIGIBLE or each.kind in ("fallback", "hand-off"):
            where = f", in {each.names}" if each.operators else ""
            yield f"Lost to {_OVERHEADS[each.kind]}: {each.spelt}{where}."


def _behind(case: CaseResult, breakdown: Breakdown) -> TextTable | None:
    if not (case.prediction and breakdown.behind_model):
        return None
    rows = [
        [each.name, each.op, *map(format_ms, (each.measured_ms, each.predicted_ms, each.lost_ms))]
        for each in breakdown.behind_model
    ]
    title = f"Furthest behind the scheduler model ({case.prediction['label']})"
    return TextTable(["layer", "op", "ms", "predicted", "lost"], rows, 2, title=title)


def _advice(advice: Advice, case: CaseResult) -> AdviceText:
    if advice.gain is None:
        gain = "Only a trial can tell the gain."
    elif advice.gain < NEGLIGIBLE:
        gain = f"Predicted gain: {_GAINS[advice.basis].format('the same latency for less power')}."
    else:
        figure = "the mean" if advice.figure == "mean" else "a token" if case.tokens else "a call"
        amount = f"{format_ms(advice.gain_ms(case))} ms ({min(advice.gain, 0.99):.0%} of {figure})"
        gain = f"Predicted gain: {_GAINS[advice.basis].format(amount)}."
    lines = printable(scenario_lines(advice.settings)).rstrip()
    return AdviceText(one_line(advice.change), one_line(advice.evidence), gain, advice.needs or "", lines)


def _signed(change_ms: float) -> str:
    return f"{'+' * (change_ms > 0)}{format_ms(change_ms)}"


def _decimals(total_ms: float) -> int:
    """For a column of its parts, so that they line up and the smallest show no more than was measured."""
    return min(max(3 - math.floor(math.log10(total_ms)), 0), 4)
