"""An experiment's own picture, from the series that it stored."""

import numpy as np
from markupsafe import Markup
from matplotlib.artist import Artist

from hilbench.report.html.canvas import BAD, CHARACTER, INK, MOST_POINTS, Canvas, colour, thinned
from hilbench.results.labels import one_line, shortened
from hilbench.results.records import Chart

_HEIGHT = 236


def draw(chart: Chart, width: int) -> Markup:
    columns = max(
        min(width // int(CHARACTER * (6 + max((len(s.name) for s in chart.series), default=0))), 6), 1
    )
    has_legend = len(chart.series) > 1
    canvas = Canvas(width, _HEIGHT + 64 + has_legend * 17 * -(-len(chart.series) // columns))
    axes = canvas.axes(60, 12, width - 74, _HEIGHT)
    names = {
        name: at
        for at, name in enumerate(dict.fromkeys(x for s in chart.series for x in s.x if isinstance(x, str)))
    }
    barred = [series.name for series in chart.series if series.style == "bars"]
    entries: list[tuple[str, Artist]] = []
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
        shown = list(names)[:: -(-len(names) // (width // 50))]
        letters = int((width - 74) / len(shown) / CHARACTER)
        axes.set_xticks([names[name] for name in shown], [shortened(name, letters) for name in shown])
        axes.grid(False, axis="x")
    for at, (label, position) in enumerate(chart.x_marks.items()):
        axes.axvline(position, color=INK, linestyle="--", linewidth=1)
        is_late = position > np.mean(axes.get_xlim())
        text = f"\u00a0{shortened(label, 40)}\u00a0"
        axes.text(
            position,
            0.98 - 0.07 * (at % 12),
            text,
            transform=axes.get_xaxis_transform(),
            va="top",
            ha="right" if is_late else "left",
        )
    for label, position in chart.y_marks.items():
        axes.axhline(position, color=BAD, linestyle="--", linewidth=1)
        axes.text(
            0.995,
            position,
            shortened(label, 40),
            transform=axes.get_yaxis_transform(),
            ha="right",
            va="bottom",
            color=BAD,
        )
    axes.set(xlabel=one_line(chart.x_label), ylabel=one_line(chart.y_label))
    canvas.legend(entries if has_legend else [], 16, _HEIGHT + 58, columns)
    return canvas.svg(one_line(chart.title))
