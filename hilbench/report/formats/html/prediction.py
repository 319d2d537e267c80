"""The scheduler model's pictures: measured against predicted, and a plan's timeline by unit."""

from collections.abc import Sequence

from markupsafe import Markup
from matplotlib.artist import Artist

from hilbench.report.formats.html.canvas import (
    HALF,
    MUTED,
    WIDE,
    Canvas,
    Entries,
    colour,
    colours_of,
    legend_height,
    scale_latency,
)
from hilbench.report.shapes import Stretch
from hilbench.results.records import CaseResult

MOST_STRETCHES = 400

_LANE = 28


def against_measured(cases: Sequence[CaseResult]) -> Markup | None:
    by_policy: dict[str, list[tuple[float, float]]] = {}
    for prediction in (case.prediction for case in cases):
        if prediction and prediction["ratio"]:
            predicted_ms = prediction["latency_ms"]
            by_policy.setdefault(prediction["policy"], []).append(
                (predicted_ms, predicted_ms * prediction["ratio"])
            )
    times_ms = [time_ms for pairs in by_policy.values() for pair in pairs for time_ms in pair]
    if len(times_ms) < 4:
        return None
    canvas = Canvas(HALF, 296 + legend_height(len(by_policy) + 1, columns=4))
    axes, ends = canvas.axes(56, 8, HALF - 70, 236), (min(times_ms) / 1.15, max(times_ms) * 1.1)
    for axis in (axes.xaxis, axes.yaxis):
        scale_latency(axis, *ends)
    [equal] = axes.plot(ends, ends, color=MUTED, linewidth=1, linestyle="--")
    entries: Entries = [
        (policy, axes.plot(*zip(*pairs, strict=True), "o", color=colour(index), alpha=0.8)[0])
        for index, (policy, pairs) in enumerate(by_policy.items())
    ]
    axes.set(xlim=ends, ylim=ends, xlabel="predicted, ms", ylabel="measured P50, ms")
    canvas.legend([*entries, ("equal", equal)], 16, 290, columns=4)
    return canvas.svg("Measured against predicted latency")


def timeline(stretches: Sequence[Stretch]) -> Markup:
    units = sorted({stretch.unit for stretch in stretches})
    canvas = Canvas(WIDE, _LANE * len(units) + 52)
    axes = canvas.axes(60, 6, 790, _LANE * len(units))
    kinds: dict[str, Artist] = {}
    for lane, unit in enumerate(units):
        for kind, is_handoff in (("layers", False), ("hand-off", True)):
            own = [
                (s.start_ms, s.length_ms) for s in stretches if (s.unit, s.is_handoff) == (unit, is_handoff)
            ]
            if own:
                tint = "#c4cad4" if is_handoff else colours_of(units)[lane]
                bars = axes.broken_barh(
                    _joined(own), (lane - 0.36, 0.72), facecolor=tint, edgecolor="white", linewidth=0.5
                )
                kinds.setdefault(kind, bars)
    axes.set_yticks(range(len(units)), units)
    axes.set(ylim=(len(units) - 0.5, -0.5), xlabel="predicted time within one call, ms")
    axes.set_xlim(left=0)
    axes.grid(False, axis="y")
    canvas.legend(list(kinds.items()), 862, 4)
    return canvas.svg("The predicted plan by unit")


def _joined(bars: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """Layers too thin to see become one with their neighbour."""
    thinnest_ms = sum(bars[-1]) / MOST_STRETCHES
    joined = bars[:1]
    for start_ms, length_ms in bars[1:]:
        if joined[-1][1] < thinnest_ms and start_ms - sum(joined[-1]) < thinnest_ms:
            joined[-1] = (joined[-1][0], start_ms + length_ms - joined[-1][0])
        else:
            joined.append((start_ms, length_ms))
    return joined
