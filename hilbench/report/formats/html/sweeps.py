"""Latency against what a scenario swept: curves along numbers, and a heat map across two keys or more."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from markupsafe import Markup
from matplotlib.artist import Artist
from matplotlib.colors import LinearSegmentedColormap, LogNorm

from hilbench.inputs.units import format_ms, split_quantity
from hilbench.report.formats.html.canvas import (
    BAD,
    CHARACTER,
    COLOURS,
    HALF,
    INK,
    WIDE,
    Canvas,
    colour,
    legend_height,
    scale_latency,
)
from hilbench.results.figures import by_stream
from hilbench.results.labels import case_label, shortened
from hilbench.results.records import CaseResult

MOST_CURVES, MOST_ROWS, MOST_COLUMNS = 2, 24, 20

_UNSET = "-"
_HEAT = LinearSegmentedColormap.from_list("heat", ["#eef4fd", "#8fb4ec", COLOURS[0], "#14306b"])


@dataclass(frozen=True)
class _Point:
    case: CaseResult
    keys: dict[str, str]
    time_ms: float
    p99_ms: float | None

    def others(self, key: str) -> str:
        rest = {name: value for name, value in self.keys.items() if name != key and value != _UNSET}
        return case_label("P50" if self.case.latency_ms.p50 else "mean", rest)


def curves(cases: Sequence[CaseResult]) -> Iterator[tuple[str, Markup]]:
    """For the keys whose values are numbers: each key, and its picture."""
    points = _points(cases)
    numeric = [key for key in _values(points) if _is_numeric(points, key)]
    for key in numeric[:MOST_CURVES]:
        if len({point.others(key) for point in points}) <= len(COLOURS):
            yield key, _curves(points, key)


def heat_map(cases: Sequence[CaseResult], has_neighbour: bool) -> tuple[Markup, bool] | None:
    """The picture, and whether it takes the page's whole width."""
    points = _points(cases)
    values = _values(points)
    for key, columns in values.items() if len(values) > 1 else ():
        rows = list(dict.fromkeys(point.others(key) for point in points))
        is_half_full = 2 * len(points) >= len(rows) * len(columns)
        if is_half_full and len(columns) <= MOST_COLUMNS and len(rows) <= MOST_ROWS:
            is_wide = len(columns) > 6 or not has_neighbour
            return _heat_map(points, key, columns, rows, is_wide), is_wide
    return None


def _values(points: Sequence[_Point]) -> dict[str, list[str]]:
    """Of each key, beginning with the key that has most."""
    keys = points[0].keys if points else ()
    values = {key: list(dict.fromkeys(point.keys[key] for point in points)) for key in keys}
    return dict(sorted(values.items(), key=lambda item: -len(item[1])))


def _points(cases: Sequence[CaseResult]) -> list[_Point]:
    """`keys` has only what varies. The scenario, the device and the stream count as keys."""
    points = [
        _Point(case, _keys(case, stream), time_ms, own.latency_ms.p99)
        for case in cases
        for stream, own in by_stream(case)
        if (time_ms := own.latency_ms.typical)
    ]
    if len({str(point.keys) for point in points}) < len(points):
        points = [replace(point, keys=point.keys | {"scenario": point.case.name}) for point in points]
    names = dict.fromkeys(key for point in points for key in point.keys)
    varying = [key for key in names if len({point.keys.get(key) for point in points}) > 1]
    return [replace(point, keys={key: point.keys.get(key, _UNSET) for key in varying}) for point in points]


def _keys(case: CaseResult, stream: str | None) -> dict[str, str]:
    params = {key: str(value) for key, value in case.params.items()}
    return params | {"device": case.device.address, "stream": stream or _UNSET}


def _position(point: _Point, key: str) -> tuple[float, str] | None:
    """The value as a number and its unit. `min` and `50%` of a clock count as the frequency they became."""
    clock = key.lower().removeprefix("lock.")
    locked_hz = [
        lock.max_hz
        for lock in point.case.locks
        if lock.max_hz and clock in (lock.clock, lock.clock.partition(".")[0])
    ]
    if key.lower().startswith("lock.") and locked_hz:
        return max(locked_hz) / 1e6, "MHz"
    with contextlib.suppress(ValueError):
        return split_quantity(point.keys[key])
    return None


def _is_numeric(points: Sequence[_Point], key: str) -> bool:
    """In one unit, since 1s would otherwise come before 500ms."""
    positions = [_position(point, key) for point in points]
    return all(positions) and len({unit for number, unit in filter(None, positions) if number}) <= 1


def _curves(points: Sequence[_Point], key: str) -> Markup:
    lines, units = defaultdict(list), set()
    for point in points:
        x, unit = _position(point, key) or (np.nan, "")
        units.add(unit)
        lines[point.others(key)].append(
            (x, point.time_ms, point.p99_ms or point.time_ms, point.case.status == "suspect")
        )
    canvas = Canvas(HALF, 296 + legend_height(len(lines) + 2, columns=2))
    axes = canvas.axes(56, 8, HALF - 70, 236)
    times_ms = [point.time_ms for point in points]
    scale_latency(axes.yaxis, min(times_ms), max(times_ms))
    entries: dict[str, Artist] = {}
    extras: dict[str, Artist] = {}
    for index, (label, rows) in enumerate(lines.items()):
        xs, typical, p99, suspect = np.array(sorted(rows)).T
        band = axes.fill_between(xs, typical, p99, color=colour(index), alpha=0.18, linewidth=0)
        extras.setdefault("up to P99", band)
        [entries[label]] = axes.plot(
            xs, typical, "o-" if len(xs) < 40 else "-", color=colour(index), markersize=5
        )
        if suspect.any():
            [extras["suspect"]] = axes.plot(
                xs[suspect > 0], typical[suspect > 0], "o", color=BAD, fillstyle="none", markersize=12
            )
    if axes.get_yscale() == "linear":
        axes.set_ylim(bottom=0)
    axes.set(xlabel=shortened(", ".join([key, *filter(None, sorted(units))]), 60), ylabel="latency, ms")
    canvas.legend(list((entries | extras).items()), 16, 290, columns=2)
    return canvas.svg(f"Latency against {key}")


def _heat_map(
    points: Sequence[_Point], key: str, columns: list[str], rows: list[str], is_wide: bool
) -> Markup:
    width, height = (WIDE, 32 * len(rows)) if is_wide else (HALF, max(30 * len(rows), 236))
    labels = [shortened(row, 32) for row in rows]
    left = 16 + CHARACTER * max(map(len, labels))
    canvas = Canvas(width, height + 56)
    axes = canvas.axes(left, 8, width - left - 6, height)
    cells = {(rows.index(point.others(key)), columns.index(point.keys[key])): point for point in points}
    times_ms = np.full((len(rows), len(columns)), np.nan)
    for cell, point in cells.items():
        times_ms[cell] = point.time_ms
    # Differences of a few percent must not look like the whole range of colours.
    norm = LogNorm(np.nanmin(times_ms), max(np.nanmax(times_ms), 1.5 * np.nanmin(times_ms)))
    axes.pcolormesh(times_ms, cmap=_HEAT, norm=norm, edgecolors="white", linewidth=2)
    for (row, column), point in cells.items():
        text = format_ms(point.time_ms) + (" !" if point.case.status == "suspect" else "")
        ink = "white" if norm(point.time_ms) > 0.55 else INK
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=ink)
    letters = int((width - left) / len(columns) / CHARACTER)
    axes.set_xticks(np.arange(len(columns)) + 0.5, [shortened(column, max(letters, 4)) for column in columns])
    axes.set_yticks(np.arange(len(rows)) + 0.5, labels, color=INK)
    suspect = " (! is suspect)" if any(point.case.status == "suspect" for point in points) else ""
    axes.set(ylim=(len(rows), 0), xlabel=shortened(key, 40) + suspect, frame_on=False)
    axes.grid(False)
    return canvas.svg("Heat map of P50")
