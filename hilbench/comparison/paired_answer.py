"""A paired comparison as a run's answer, with the pictures of its pairs."""

from collections.abc import Iterator

from hilbench.comparison.gate import answer_of
from hilbench.comparison.variants import PairedCase, PairedComparison
from hilbench.results.labels import counted, listed, percent
from hilbench.results.records import Answer, Chart, Series

EXPERIMENT = "ab"
_MOST_CASES_SAID = 3


def paired_answer(comparison: PairedComparison) -> Answer:
    a, b = comparison.names
    answer = answer_of(comparison, EXPERIMENT, f"{b} against {a}")
    judged = [
        (label if len(comparison.cases) > 1 else "", case)
        for (label, _), case in zip(comparison.labelled, comparison.cases, strict=True)
        if case.changes
    ]
    changes = listed([_change_of(*each) for each in judged], _MOST_CASES_SAID)
    # Those that stopped the gate come first, since a page has room for only so many.
    judged.sort(key=lambda each: each[1].candidate.id not in answer.cases)
    charts = [chart for label, case in judged for chart in _charts(comparison, label, case)]
    sentence = f"{answer.sentence} {changes}." if changes else answer.sentence
    return answer.model_copy(update={"sentence": sentence, "charts": charts})


def _change_of(label: str, case: PairedCase) -> str:
    change = case.telling_change
    low, high = map(percent, change.interval_pct)
    pairs = counted(len(case.pairs[change.figure.name]), "pair")
    return f"{label} {change.figure.label} {percent(change.change_pct)} ({low} to {high}) in {pairs}".strip()


def _charts(comparison: PairedComparison, label: str, case: PairedCase) -> Iterator[Chart]:
    change, of_case = case.telling_change, f"{label}: " if label else ""
    pairs, figure = case.pairs[change.figure.name], change.figure
    numbers = [float(number) for number in range(1, len(pairs) + 1)]
    yield Chart(
        title=f"{of_case}{figure.label} of each launch",
        x_label="pair",
        y_label=figure.heading,
        series=[
            Series(name=name, x=numbers, y=values.tolist())
            for name, values in zip(comparison.names, (pairs.baseline, pairs.candidate), strict=True)
        ],
    )
    low, high = change.interval_pct
    levels = {f"change {percent(change.change_pct)}": change.change_pct}
    levels |= {f"{end} {percent(at)}": at for end, at in (("from", low), ("to", high)) if at is not None}
    effect_pct = comparison.min_effect_pct
    yield Chart(
        title=f"{of_case}{figure.label} change within each pair",
        x_label="pair",
        y_label="%",
        series=[
            Series(name="pair", x=numbers, y=pairs.changes_pct.tolist(), style="points"),
            *(Series(name=name, x=[0.0, len(pairs) + 1.0], y=[at, at]) for name, at in levels.items()),
        ],
        y_marks={percent(mark): mark for mark in (-effect_pct, effect_pct)},
    )
