"""The answer of `hilbench explain`, for a terminal and as JSON."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from hilbench.explanation.advice.base import Advice
from hilbench.explanation.breakdown import Breakdown
from hilbench.explanation.calibrations import calibration_command, prediction_label
from hilbench.explanation.explain import Explanation
from hilbench.explanation.trial import scenario_lines, trial_scenario
from hilbench.report.explanation import AdviceText, ExplanationText, TextTable, in_words
from hilbench.report.terminal import Shortened, Unwrapped, grid, line, styled
from hilbench.results.folder import Run
from hilbench.results.labels import EMULATED, one_line
from hilbench.results.records import FORMAT, CaseResult
from hilbench.results.samples import was_measured

NO_ADVICE = "No advice: nothing that was measured points to a change."


def view(run: Run, explanations: Sequence[Explanation], next_steps: dict[str, list[str]]) -> RenderableType:
    """`next_steps` are commands, under what they are for."""
    is_emulated = any(each.case.device.emulated for each in explanations)
    parts: list[RenderableType] = [line(one_line(run.manifest.name), "bold")]
    parts += [*(line(caution, "yellow") for caution in (*[EMULATED] * is_emulated, *run.gaps)), Text()]
    for worded in map(in_words, explanations):
        parts.append(Text.assemble(line(worded.label, "bold"), " (", styled(worded.case.status), ")"))
        parts += _figures(worded)
        parts += [part for numbered in enumerate(worded.advice, 1) for part in _advice(*numbered)]
    for purpose, commands in next_steps.items():
        parts += [line(purpose), *(Unwrapped(f"  {command}", "cyan") for command in commands)]
    return Group(*parts)


def _figures(worded: ExplanationText) -> Iterator[RenderableType]:
    blocks = (
        [line(worded.time)] * bool(worded.time),
        _grid(worded.operators),
        list(map(line, worded.losses)),
        _grid(worded.behind),
        [line(note, "dim") for note in worded.notes],
        [line(NO_ADVICE)] * (was_measured(worded.case) and not worded.advice),
    )
    return (Padding(Group(*block), (0, 0, 1, 2), expand=False) for block in blocks if block)


def _advice(number: int, advice: AdviceText) -> Iterator[RenderableType]:
    body = [line(text) for text in (advice.evidence, advice.gain, advice.needs) if text]
    yield Padding(line(f"{number}. {advice.change}", "bold"), (0, 0, 0, 2), expand=False)
    yield Padding(Group(*body), (0, 0, 0, 5), expand=False)
    yield from (Unwrapped(textwrap.indent(advice.lines, " " * 7), "cyan"), Text())


def _grid(table: TextTable | None) -> list[RenderableType]:
    if table is None:
        return []
    rows = grid(*table.headings, left=table.left)
    for row in table.rows:
        rows.add_row(*map(Shortened, row[: table.left]), *map(line, row[table.left :]))
    return [line(table.title), rows] if table.title else [rows]


def as_json(run: Run, explanations: Sequence[Explanation]) -> dict[str, Any]:
    header = {"format": FORMAT, "name": run.manifest.name, "folder": str(run.path.resolve())}
    return header | {"unfinished": run.unfinished, "cases": list(map(_case_as_json, explanations))}


def _case_as_json(explanation: Explanation) -> dict[str, Any]:
    case, breakdown, against = explanation.case, explanation.breakdown, explanation.against
    return {
        **_identity(case, explanation.label, breakdown),
        "operators": _operators_as_json(explanation),
        "overheads": [asdict(each) for each in breakdown.overheads],
        "behind_model": [asdict(each) for each in breakdown.behind_model],
        "prediction_label": prediction_label(case),
        "calibrate": calibration_command(case),
        "against": against and _identity(against.case, against.label, against.breakdown),
        "fusions": [asdict(each) for each in (against.fusions if against else ())],
        "advice": [_advice_as_json(each, case) for each in explanation.advice],
        "notes": explanation.notes,
    }


def _identity(case: CaseResult, label: str, breakdown: Breakdown) -> dict[str, Any]:
    stored = case.model_dump(mode="json", include={"id", "name", "params", "device", "status"})
    sums = {name: getattr(breakdown, name) for name in ("latency_ms", "layers_ms", "unaccounted_ms")}
    return stored | {"label": label, "emulated": case.device.emulated} | sums


def _operators_as_json(explanation: Explanation) -> list[dict[str, Any]]:
    """Those that went come last, with no time."""
    unknown = dict.fromkeys(("change_ms", "change_count", "status")) if explanation.against else {}
    operators = {each.op: asdict(each) | unknown for each in explanation.breakdown.operators}
    for each in explanation.against.operators if explanation.against else ():
        change = {"change_ms": each.change_ms, "change_count": each.added, "status": each.status}
        operators[each.now.op] = asdict(each.now) | change
    return list(operators.values())


def _advice_as_json(advice: Advice, case: CaseResult) -> dict[str, Any]:
    return asdict(advice) | {
        "gain_ms": advice.gain_ms(case),
        "lines": scenario_lines(advice.settings),
        "scenario": trial_scenario(case, [advice]),
    }
