"""A token's latency against its position in the answer, which shows what the growing cache costs."""

import math
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from hilbench.report.formats.html.canvas import DOUBT, INK, Entries, colour, scale_latency, thinned
from hilbench.results.records import CaseResult
from hilbench.results.tokens import TokenTimes

_MOST_POSITIONS = 300  # beyond these, neighbours are taken together


def draw(axes: Axes, case: CaseResult, streams: Mapping[int, TokenTimes]) -> Entries:
    """The first token would dwarf the others, and is left out. Returns the legend's entries."""
    entries: Entries = []
    shown_ms: list[float] = []
    for place, tokens in streams.items():
        later, requests, tint = tokens.next, len(tokens.first), colour(place)
        order = np.argsort(later.position, kind="stable")
        width = math.ceil(later.position.max() / _MOST_POSITIONS)
        edges = np.flatnonzero(np.diff(later.position[order] // width)) + 1
        x = [part.mean() for part in np.split(later.position[order], edges)]
        low, middle, high = np.transpose(
            [np.quantile(part, [0.1, 0.5, 0.9]) for part in np.split(later.latency_ms[order], edges)]
        )
        shown_ms += [low.min(), high.max()]
        band = axes.fill_between(x, low, high, color=tint, alpha=0.2, linewidth=0)
        [median] = axes.plot(x, middle, "o-" if len(x) <= 16 else "-", color=tint, markersize=3, zorder=3)
        name = f"{case.streams[place].name}, " if case.streams else ""
        entries += [
            (f"{name}median of {requests:,} requests" if requests > 1 else f"{name}one request", median)
        ]
        if requests > 1 and len(streams) == 1:
            entries += [("P10 to P90", band), *_first_and_last(axes, tokens)]
    # One request's stall would squash the rest, and shows in the panel below.
    scale_latency(axes.yaxis, min(shown_ms), max(shown_ms))
    axes.set_ylim(0.95 * min(shown_ms), 1.05 * max(shown_ms) or 1)
    axes.set(xlabel="position in the answer", ylabel="next token, ms")
    axes.margins(x=0.005)
    return entries


def _first_and_last(axes: Axes, tokens: TokenTimes) -> Entries:
    """Where they lie apart, the device changed on the way."""
    entries: Entries = []
    for name, request, tint in (("the first", 0, INK), ("the last", tokens.request[-1], DOUBT)):
        later = tokens.where(tokens.request == request).next
        [line] = axes.plot(
            *thinned(later.position.astype(float), later.latency_ms), color=tint, linewidth=0.7
        )
        entries.append((name, line))
    return entries
