"""The pairs of a paired comparison. In text, how many fell at each change is drawn above their interval."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hilbench.comparison.paired_answer import paired_answer
from hilbench.comparison.variants import PairedCase, PairedComparison
from hilbench.comparison.verdicts import Comparison
from hilbench.report import render
from hilbench.report.terminal import bars
from hilbench.results.labels import counted, percent, shortened

HEADING = "The change within each pair"

_COLUMNS = 61
_MOST_CASES = 8
_FARTHEST_SHARE = 0.05  # of the pairs at each end: they lie in the last column, or they would squash the rest


def drawn(comparison: Comparison) -> list[str]:
    """Lines of at most 76 characters; none where the sides were measured apart."""
    cases = [
        (label, case) for label, case in comparison.labelled if isinstance(case, PairedCase) and case.changes
    ]
    if len(cases) > _MOST_CASES:
        cases = sorted(cases, key=lambda each: each[1].verdict == "no-change")[:_MOST_CASES]
    return [text for label, case in cases for text in _picture(label, case, comparison.min_effect_pct)]


def as_markdown(comparison: Comparison) -> str:
    """As an indented block of code, which no text within can end."""
    lines = "\n".join(f"    {text}" for text in drawn(comparison))
    return lines and f"### {HEADING}\n\n{lines}"


def as_html(comparison: PairedComparison) -> str:
    """The page of the two sides' cases, which opens with the answer and its pictures."""
    run = comparison.candidate
    cases = {each.id: each for row in comparison.cases for each in (row.baseline, row.candidate)}
    manifest = run.manifest.model_copy(update={"cases": list(cases), "answers": [paired_answer(comparison)]})
    return render(replace(run, manifest=manifest, cases=list(cases.values())), "html")


def _picture(label: str, case: PairedCase, effect_pct: float) -> Iterator[str]:
    change = case.telling_change
    changes_pct = case.pairs[change.figure.name].changes_pct
    ends = np.quantile(changes_pct, [_FARTHEST_SHARE, 1 - _FARTHEST_SHARE], method="nearest")
    shown = [*ends, -effect_pct, effect_pct, change.change_pct]
    room = (max(shown) - min(shown)) / 8
    low, high = min(shown) - room, max(shown) + room

    def column(change_pct: float) -> int:
        return min(max(round((change_pct - low) / (high - low) * (_COLUMNS - 1)), 0), _COLUMNS - 1)

    counts = np.bincount([column(each) for each in changes_pct], minlength=_COLUMNS)
    start, stop = change.interval_pct
    first, last = column(low if start is None else start), column(high if stop is None else stop)
    interval = [" "] * first + ["="] * (last - first + 1)
    interval[first] = "[" if start is not None and start >= low else "<"
    interval[last] = "]" if stop is not None and stop <= high else ">"
    interval[column(change.change_pct)] = "o"
    axis, scale = ["─"] * _COLUMNS, [" "] * (_COLUMNS + 8)
    marks = {"0": 0.0, **{f"{mark:+g}%": mark for mark in (effect_pct, -effect_pct)}}
    for text, mark in (marks | {percent(change.change_pct): change.change_pct}).items():
        at = max(column(mark) - len(text) // 2, 0)
        if text in marks:
            axis[column(mark)] = "|"
        if not "".join(scale[max(at - 1, 0) : at + len(text) + 1]).strip():
            scale[at : at + len(text)] = text
    yield f"{shortened(label, 36)}: {change.figure.label} in {counted(len(changes_pct), 'pair')}"
    yield f"  pairs    {bars((counts / counts.max()).tolist())}"
    yield f"  interval {''.join(interval)}"
    yield f"           {''.join(axis)}"
    yield f"           {''.join(scale).rstrip()}"
