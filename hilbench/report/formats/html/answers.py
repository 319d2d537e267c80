"""The experiments' own pictures, from the series that they stored, and their evidence."""

import json
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes

from hilbench.report.formats.html.canvas import (
    BAD,
    CHARACTER,
    HALF,
    INK,
    MOST_POINTS,
    WIDE,
    Canvas,
    Entries,
    Picture,
    colour,
    legend_height,
    thinned,
)
from hilbench.results.labels import one_line, shortened
from hilbench.results.records import Answer, Chart

MOST_CHARTS = 12

_HEIGHT = 236
_BACKING = {"facecolor": "white", "edgecolor": "none", "alpha": 0.9, "pad": 1.5}


@dataclass(frozen=True)
class Exhibit:
    """What stands behind one answer. `left_out` counts the charts that the page has no room for."""

    sentence: str
    pictures: Sequence[Picture]
    left_out: int
    evidence: dict[str, str]

    @property
    def is_wide(self) -> bool:
        return len(self.pictures) != 1 or self.pictures[0].is_wide


def exhibits(answers: Sequence[Answer]) -> dict[str, list[Exhibit]]:
    """By experiment."""
    found, room = defaultdict(list), MOST_CHARTS
    for answer in answers:
        charts, room = answer.charts[:room], max(room - len(answer.charts), 0)
        # Of an odd number of charts the first takes a row to itself, if it has the points to fill one.
        is_first_wide = len(charts) % 2 == 1 and any(len(series.x) > 12 for series in charts[0].series)
        pictures = [_picture(chart, is_first_wide and at == 0) for at, chart in enumerate(charts)]
        evidence = {name: _brief(value) for name, value in answer.evidence.items()}
        if answer.charts or evidence:
            left_out = len(answer.charts) - len(charts)
            found[answer.experiment].append(Exhibit(answer.sentence, pictures, left_out, evidence))
    return found


def _brief(value: object) -> str:
    rounded = json.loads(json.dumps(value), parse_float=lambda digits: float(f"{float(digits):.4g}"))
    return shortened(rounded if isinstance(rounded, str) else json.dumps(rounded, ensure_ascii=False), 600)


def _picture(chart: Chart, is_wide: bool) -> Picture:
    half = _draw(chart, HALF)
    return (
        Picture(chart.title, _draw(chart, WIDE), True, half) if is_wide else Picture(chart.title, half, False)
    )


def _draw(chart: Chart, width: int) -> Markup:
    longest = max((len(series.name) for series in chart.series), default=0)
    columns = max(min(width // int(CHARACTER * (6 + longest)), 6), 1)
    has_legend = len(chart.series) > 1
    canvas = Canvas(width, _HEIGHT + 64 + (legend_height(len(chart.series), columns) if has_legend else 0))
    axes = canvas.axes(60, 12, width - 74, _HEIGHT)
    names = {
        name: at
        for at, name in enumerate(dict.fromkeys(x for s in chart.series for x in s.x if isinstance(x, str)))
    }
    barred = [series.name for series in chart.series if series.style == "bars"]
    entries: Entries = []
    for index, series in enumerate(chart.series):
        pairs = [(names[x] if isinstance(x, str) else x, y) for x, y in zip(series.x, series.y, strict=False)]
        x, y = np.array(pairs, dtype=float).reshape(-1, 2).T
        if series.style == "bars" and 0 < len(x) <= MOST_POINTS:
            steps = np.diff(np.unique(x))
            size = 0.8 * (steps.min() if len(steps) and not names else 1) / len(barred)
            shift = (barred.index(series.name) - (len(barred) - 1) / 2) * size
            entries.append((series.name, axes.bar(x + shift, y, size, color=colour(index))[0]))
        else:
            look = "o" if series.style == "points" else "o-" if len(x) <= 30 else "-"
            [line] = axes.plot(*thinned(x, y), look, color=colour(index), markersize=5 if len(x) <= 60 else 2)
            entries.append((series.name, line))
    if names:
        shown = list(names)[:: math.ceil(len(names) / (width // 50))]
        letters = int((width - 74) / len(shown) / CHARACTER)
        axes.set_xticks([names[name] for name in shown], [shortened(name, letters) for name in shown])
        axes.grid(False, axis="x")
    _marks(axes, chart)
    axes.set(xlabel=one_line(chart.x_label), ylabel=one_line(chart.y_label))
    canvas.legend(entries if has_legend else [], 16, _HEIGHT + 58, columns)
    return canvas.svg(one_line(chart.title))


def _marks(axes: Axes, chart: Chart) -> None:
    for at, (label, x) in enumerate(chart.x_marks.items()):
        axes.axvline(x, color=INK, linestyle="--", linewidth=1)
        side = "right" if x > np.mean(axes.get_xlim()) else "left"
        text, y = f"\u00a0{shortened(label, 40)}\u00a0", 0.36 + 0.07 * (at % 8)
        axes.text(
            x, y, text, transform=axes.get_xaxis_transform(), va="bottom", ha=side, bbox=_BACKING | {"pad": 0}
        )
    for label, y in chart.y_marks.items():
        axes.axhline(y, color=BAD, linestyle="--", linewidth=1)
        text, across = shortened(label, 40), axes.get_yaxis_transform()
        axes.text(0.995, y, text, transform=across, ha="right", va="center", color=BAD, bbox=_BACKING)
