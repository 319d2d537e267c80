"""The cases' latencies side by side: where they lie, and the shape of each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import FuncFormatter

from hilbench.report.formats.html.canvas import (
    CHARACTER,
    COLOURS,
    DOUBT,
    INK,
    MUTED,
    WIDE,
    Canvas,
    scale_latency,
)
from hilbench.results.labels import shortened
from hilbench.results.records import Latency
from hilbench.results.telemetry import Values

MOST_ROWS = 40

_ROW, _TOP, _BINS = 26, 32, 48


@dataclass(frozen=True)
class Distribution:
    label: str
    is_suspect: bool
    latency: Latency
    times_ms: Values


def draw(rows: Sequence[Distribution]) -> Markup:
    labels = [shortened(row.label, 44) for row in rows]
    left, height = 20 + CHARACTER * max(map(len, labels)), _ROW * len(rows) + 10
    canvas, has_samples = Canvas(WIDE, _TOP + height + 44), any(len(row.times_ms) for row in rows)
    room = WIDE - left - 16
    ranges = canvas.axes(left, _TOP, room * (0.55 if has_samples else 1), height)
    _ranges(canvas, ranges, rows, left)
    for at, label in enumerate(labels):
        ranges.text(-0.015, at, label, transform=ranges.get_yaxis_transform(), ha="right", va="center")
    if has_samples:
        _shapes(canvas.axes(left + room * 0.6, _TOP, room * 0.4, height), rows)
    for axes in canvas.figure.axes:
        axes.set(yticks=[], ylim=(len(rows) - 0.4, -0.7))
    return canvas.svg("Latency distributions")


def _tints(rows: Sequence[Distribution]) -> list[str]:
    return [DOUBT if row.is_suspect else COLOURS[0] for row in rows]


def _ranges(canvas: Canvas, axes: Axes, rows: Sequence[Distribution], left: float) -> None:
    def figures(name: str) -> Values:
        return np.array([getattr(row.latency, name) for row in rows], dtype=float)

    at, p50 = np.arange(len(rows)), figures("p50")
    typical = np.where(np.isnan(p50), figures("mean"), p50)
    scale_latency(
        axes.xaxis, np.nanmin(np.fmin(typical, figures("min"))), np.nanmax(np.fmax(typical, figures("max")))
    )
    axes.hlines(at, 0, 1, transform=axes.get_yaxis_transform(), color="#f1f3f6", linewidth=1, zorder=0)
    whole = axes.hlines(at, figures("min"), figures("max"), color=MUTED, linewidth=1)
    tail = axes.hlines(at, p50, figures("p99"), colors=_tints(rows), linewidth=10, alpha=0.45)
    [dots] = axes.plot(typical, at, "o", color=INK, markersize=5)
    axes.set_xlabel("latency, ms")
    name = "P50, or else the mean" if np.isnan(p50).any() else "P50"
    canvas.legend([(name, dots), ("P50 to P99", tail), ("minimum to maximum", whole)], left, 4, columns=3)


def _shapes(axes: Axes, rows: Sequence[Distribution]) -> None:
    shifts = {
        at: 100 * (row.times_ms / row.latency.p50 - 1)
        for at, row in enumerate(rows)
        if len(row.times_ms) and row.latency.p50
    }
    ends = np.array([np.percentile(each, [0.5, 99.5]) for each in shifts.values()] + [[-1, 1]])
    edges = np.linspace(ends.min(), ends.max(), _BINS + 1)
    outlines = []
    for at, each in shifts.items():
        counts = np.histogram(np.clip(each, edges[0], edges[-1]), edges)[0]
        heights = np.concatenate([[0], np.repeat(counts / counts.max(), 2), [0]])
        outlines.append(np.column_stack([np.repeat(edges, 2), at + 0.35 - 0.8 * heights]))
    tints = [_tints(rows)[at] for at in shifts]
    axes.add_collection(
        PolyCollection(outlines, facecolors=tints, edgecolors=tints, linewidths=0.5, alpha=0.7)
    )
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:+g}%" if value else "P50"))
    axes.set(xlim=edges[[0, -1]], xlabel="calls, against the case's own P50")
    axes.spines["left"].set_visible(False)
