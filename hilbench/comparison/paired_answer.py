"""A paired comparison as a run's answer, with the pictures of its pairs."""

from collections.abc import Iterator

import numpy as np

from hilbench.comparison.change import FigureChange
from hilbench.comparison.gate import answer_of
from hilbench.comparison.variants import PairedCase, PairedComparison
from hilbench.results.labels import counted, listed, percent
from hilbench.results.records import Answer, Chart, Series

EXPERIMENT = "ab"
_MOST_CASES_SAID = 3


def paired_answer(comparison: PairedComparison) -> Answer:
    a, b = comparison.names
    judged = [
        (label if len(comparison.cases) > 1 else "", case)
        for (label, _), case in zip(comparison.labelled, comparison.cases, strict=True)
        if case.changes
    ]
    changes = listed([_change_of(*each) for each in judged], _MOST_CASES_SAID)
    answer = answer_of(comparison, EXPERIMENT, f"{b} against {a}", changes and f"{changes}.")
    # Those that stopped the gate come first, since a page has room for only so many.
    judged.sort(key=lambda each: each[1].candidate.id not in answer.cases)
    charts = [chart for label, case in judged for chart in _charts(comparison, label, case)]
    return answer.model_copy(update={"charts": charts})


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
    effect_pct, course = comparison.min_effect_pct, comparison.test.course(case)
    # The first intervals are so wide that they would squash the pairs.
    widest_pct = 2 * float(np.ptp([*pairs.changes_pct, -effect_pct, effect_pct]))
    lows, highs = zip(*(_ends(each, widest_pct) for each in course), strict=True)
    yield Chart(
        title=f"{of_case}{figure.label} change within each pair, and the interval so far",
        x_label="pair",
        y_label="%",
        series=[
            Series(name="pair", x=numbers, y=pairs.changes_pct.tolist(), style="points"),
            Series(name="upper end", x=numbers, y=list(highs)),
            Series(name="lower end", x=numbers, y=list(lows)),
        ],
        y_marks={percent(mark): mark for mark in (-effect_pct, effect_pct)},
    )


def _ends(change: FigureChange, widest_pct: float) -> tuple[float | None, float | None]:
    low, high = change.interval_pct
    return (None, None) if low is None or high is None or high - low > widest_pct else (low, high)
