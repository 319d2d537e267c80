"""One case in time: its latency above its clocks and temperatures, with troubled spans shaded."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.lines import Line2D

from hilbench.inputs.units import format_ms
from hilbench.report.formats.html import token_positions
from hilbench.report.formats.html.canvas import (
    BAD,
    DOUBT,
    INK,
    MOST_POINTS,
    MUTED,
    WIDE,
    Canvas,
    Entries,
    colour,
    colours_of,
    scale_latency,
    thinned,
)
from hilbench.report.timeline import Round
from hilbench.results.figures import by_stream
from hilbench.results.records import CaseResult
from hilbench.results.telemetry import ColumnKind, Telemetry, Values
from hilbench.results.tokens import TokenTimes, step_ms

ShiftedRounds = Sequence[tuple[Round, float]]  # each with the seconds to add to its times
Curves = dict[str, tuple[Values, Values]]

_LEFT, _WIDTH, _SIDE = 60, 790, 862
_LATENCY_HEIGHT, _PANEL_HEIGHT, _GAP, _AXIS = 170, 112, 18, 44
_LEGEND = 28
_STRETCHES = 300
_MOST_CURVES = 7  # as many as a panel's legend holds


def draw(case: CaseResult, rounds: Sequence[Round], tokens: Mapping[int, TokenTimes]) -> Markup | None:
    """The rounds are set end to end, without the other cases' time between them. `tokens` is by stream."""
    decoding = {place: each for place, each in tokens.items() if len(each.next)}
    starts_s = np.cumsum([0.0, *(each.end_s - each.start_s for each in rounds)])
    shifted = [(each, float(start_s - each.start_s)) for start_s, each in zip(starts_s, rounds, strict=False)]
    calls = [each.samples.where(~each.samples.is_warmup) for each in rounds]
    has_calls, has_times = any(map(len, calls)), all(each.has_timestamps for each in calls if len(each))
    panels = _panels(case, shifted, decoding)
    if not has_calls and not panels:
        return None
    # From the top: tokens by their position, latency over time, and the panels.
    latency_top = _LEGEND + _LATENCY_HEIGHT + _AXIS + _GAP if decoding else 0
    top = latency_top + _LEGEND
    if has_calls:
        top += _LATENCY_HEIGHT + (_GAP if has_times or not panels else _AXIS + 6)
    canvas = Canvas(WIDE, top + len(panels) * (_PANEL_HEIGHT + _GAP) - _GAP + _AXIS)
    timed, entries = [], []
    if decoding:
        drawn = token_positions.draw(canvas.axes(_LEFT, _LEGEND, _WIDTH, _LATENCY_HEIGHT), case, decoding)
        canvas.legend(drawn, _LEFT, 0, columns=len(drawn))
    if has_calls:
        axes = canvas.axes(_LEFT, latency_top + _LEGEND, _WIDTH, _LATENCY_HEIGHT)
        side = canvas.axes(_SIDE, latency_top + _LEGEND, WIDE - _SIDE - 20, _LATENCY_HEIGHT)
        entries += _latency(axes, side, case, shifted, has_times, decoding)
        timed += [axes] if has_times else []
    for name, curves in panels.items():
        timed.append(canvas.axes(_LEFT, top, _WIDTH, _PANEL_HEIGHT))
        canvas.legend(_panel(timed[-1], name, curves), _SIDE, top - 6)
        top += _PANEL_HEIGHT + _GAP
    if timed:
        entries += _share_the_time_axis(timed, shifted, starts_s)
    canvas.legend(entries, _LEFT, latency_top, columns=len(entries))
    return canvas.svg("Latency, clocks and temperatures over time")


def _panels(case: CaseResult, rounds: ShiftedRounds, decoding: Mapping[int, TokenTimes]) -> dict[str, Curves]:
    firsts = {
        case.streams[place].name if case.streams else "each request": _first_s(each, rounds)
        for place, each in decoding.items()
    }
    panels = {
        "first token, s": firsts,
        "clock, MHz": _curves(rounds, _clocks_mhz),
        "temperature, °C": _curves(rounds, _hottest_c),
    }
    return {name: curves for name, curves in panels.items() if curves}


def _share_the_time_axis(stack: Sequence[Axes], rounds: ShiftedRounds, starts_s: Values) -> Entries:
    """Returns the legend of the shading, which is the same in each."""
    for axes in stack:
        entries = _shade(axes, rounds)
        axes.vlines(starts_s[1:-1], 0, 1, transform=axes.get_xaxis_transform(), color=MUTED, linewidth=0.6)
        axes.set_xlim(0, starts_s[-1] or 1)
        axes.tick_params(labelbottom=axes is stack[-1])
    stack[-1].set_xlabel("seconds" + (f", {len(rounds)} rounds end to end" if len(rounds) > 1 else ""))
    return entries


def _timed(tokens: TokenTimes, rounds: ShiftedRounds) -> tuple[Values, Values]:
    places = np.searchsorted([each.number for each, _ in rounds], tokens.round)
    shifts_s = np.take([shift_s for _, shift_s in rounds], places, mode="clip")
    return tokens.start_ns / 1e9 + shifts_s, tokens.latency_ms


def _first_s(tokens: TokenTimes, rounds: ShiftedRounds) -> tuple[Values, Values]:
    """Each request's wait for its first token, as a step that lasts until the next."""
    x, times_ms = _timed(tokens, rounds)
    is_first = tokens.position == 1
    return thinned(np.append(x[is_first], x[-1]), np.pad(times_ms[is_first], (0, 1), "edge") / 1e3)


def _latency(
    axes: Axes,
    side: Axes,
    case: CaseResult,
    rounds: ShiftedRounds,
    has_times: bool,
    decoding: Mapping[int, TokenTimes],
) -> Entries:
    side.set_axis_off()
    entries: Entries = []
    streams = {}
    for index, (name, _) in enumerate(by_stream(case)):
        own = [(each.samples.measured(index), shift_s) for each, shift_s in rounds]
        times_ms = np.concatenate([calls.latency_ms for calls, _ in own])
        if not len(times_ms):
            continue
        if not has_times:
            x = np.arange(1.0, len(times_ms) + 1)
        elif index in decoding:
            x, times_ms = _timed(decoding[index].next, rounds)
        else:
            x = np.concatenate([calls.start_ns / 1e9 + shift_s for calls, shift_s in own])
        entries += _calls(axes, x, times_ms, name, "token" if index in decoding else "call", colour(index))
        streams[index] = times_ms
    if not streams:
        return []
    scale_latency(axes.yaxis, min(map(np.min, streams.values())), max(map(np.max, streams.values())))
    entries += _marks(axes, case, shows_tokens=0 in decoding)
    axes.set(
        ylabel="next token, ms" if len(decoding) == len(streams) else "latency, ms",
        xlabel="" if has_times else "call (the program gives no timestamps)",
    )
    _histograms(side, axes, streams)
    return entries


def _marks(axes: Axes, case: CaseResult, shows_tokens: bool) -> Entries:
    marks = []
    if not case.streams:
        marks += [("P50", step_ms(case).p50, INK, "-"), ("P99", step_ms(case).p99, INK, "--")]
    if case.pacing and not shows_tokens:
        marks.append(("deadline", case.pacing.deadline_ms, BAD, ":"))
    return [
        (
            f"{name} {format_ms(time_ms)} ms",
            axes.axhline(time_ms, color=tint, linestyle=dashes, linewidth=0.9),
        )
        for name, time_ms, tint, dashes in marks
        if time_ms
    ]


def _calls(axes: Axes, x: Values, times_ms: Values, stream: str | None, step: str, tint: str) -> Entries:
    if len(x) <= MOST_POINTS:
        [line] = axes.plot(
            x, times_ms, "o-" if len(x) <= 60 else "-", color=tint, linewidth=0.8, markersize=3
        )
        return [(stream or f"each {step}", line)]
    parts = np.array_split(times_ms, _STRETCHES)
    middles = [part.mean() for part in np.array_split(x, _STRETCHES)]
    band = axes.fill_between(
        middles, [p.min() for p in parts], [p.max() for p in parts], color=tint, alpha=0.25, linewidth=0
    )
    [line] = axes.plot(middles, [np.median(part) for part in parts], color=tint, linewidth=1.3)
    return (
        [(stream, line)]
        if stream
        else [(f"median of {len(parts[-1]):,} {step}s", line), ("their range", band)]
    )


def _histograms(side: Axes, beside: Axes, streams: dict[int, Values]) -> None:
    """Upright, on the latency's own scale."""
    limits = beside.get_ylim()
    edges = (np.geomspace if beside.get_yscale() == "log" else np.linspace)(*limits, 57)
    for index, times_ms in streams.items():
        counts = np.histogram(times_ms, edges)[0]
        widths = np.where(counts, np.maximum(counts / max(counts.max(), 1), 0.015), 0)
        side.stairs(
            widths, np.arange(len(edges)), orientation="horizontal", fill=True, color=colour(index), alpha=0.7
        )
    side.set(ylim=(0, len(edges) - 1), xlim=(0, 1))


def _clocks_mhz(telemetry: Telemetry) -> dict[str, Values]:
    clocks = telemetry.all_of(ColumnKind.FREQUENCY)
    return {clock.part: telemetry.capped(clock.part, freq_hz) / 1e6 for clock, freq_hz in clocks.items()}


def _hottest_c(telemetry: Telemetry) -> dict[str, Values]:
    """A phone has dozens of sensors, so each role is drawn by its hottest."""
    by_role = defaultdict(list)
    for sensor, values in telemetry.all_of(ColumnKind.TEMPERATURE).items():
        by_role[sensor.part].append(values)
    return {role: max(columns, key=np.nanmax) for role, columns in by_role.items()}


def _curves(rounds: ShiftedRounds, read: Callable[[Telemetry], dict[str, Values]]) -> Curves:
    parts = defaultdict(list)
    for each, shift_s in rounds:
        for name, values in read(each.telemetry).items():
            times_s, values = each.telemetry.time_s[~np.isnan(values)], values[~np.isnan(values)]
            if len(values):
                # The reading that was in force at the start, and those up to the end.
                first, last = np.maximum(np.searchsorted(times_s, [each.start_s, each.end_s], "right") - 1, 0)
                kept = first + np.flatnonzero(np.diff(values[first : last + 1], prepend=np.nan) != 0)
                x = np.concatenate([[each.start_s], times_s[kept[1:]], [each.end_s]]) + shift_s
                parts[name].append(np.array([x, np.append(values[kept], values[last])]))
    curves = {name: thinned(*np.hstack(own)) for name, own in parts.items()}
    moving_first = sorted(curves, key=lambda name: not np.ptp(curves[name][1]))
    return {name: curve for name, curve in curves.items() if name in moving_first[:_MOST_CURVES]}


def _panel(axes: Axes, name: str, curves: Curves) -> Entries:
    """Where something moves, what stands still is only listed, which leaves the scale to the rest."""
    steady = {label for label, (_, y) in curves.items() if not np.ptp(y)}
    entries: Entries = []
    for (label, (x, y)), tint in zip(curves.items(), colours_of(list(curves)), strict=True):
        text = f"{label} at {y[0]:.4g}" if label in steady else label
        if label in steady and len(steady) < len(curves):
            entries.append((text, Line2D([], [], linestyle="")))
        else:
            entries.append((text, axes.plot(x, y, drawstyle="steps-post", color=tint, linewidth=1.4)[0]))
    axes.set_ylabel(name)
    axes.margins(y=0.15)
    return entries


def _shade(axes: Axes, rounds: ShiftedRounds) -> Entries:
    boxes = defaultdict(list)
    for each, shift_s in rounds:
        for span in each.spans:
            left, right = span.start_s + shift_s, span.start_s + span.duration_s + shift_s
            # Heat fills the panel. Anything else is a strip along its top, so that both show at once.
            foot = 0 if span.code.startswith("throttled") else 0.95
            boxes[span.code].append([(left, foot), (left, 1), (right, 1), (right, foot)])
    entries: Entries = []
    for code, own in boxes.items():
        tint, alpha = (BAD, 0.12) if code.startswith("throttled") else (DOUBT, 0.6)
        alpha /= 2 if " " in code else 1
        shading = PolyCollection(
            own, facecolors=tint, alpha=alpha, linewidths=0, zorder=0, transform=axes.get_xaxis_transform()
        )
        entries.append((code, axes.add_collection(shading, autolim=False)))
    return entries
