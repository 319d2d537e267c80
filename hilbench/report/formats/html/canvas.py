"""matplotlib figures as inline SVG. Sizes are in CSS pixels.

Axes are placed by hand, because matplotlib's own layout would draw every figure twice.
"""

import contextlib
import io
import itertools
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from hilbench.profile import Role
from hilbench.results.labels import shortened
from hilbench.results.telemetry import Values

Entries = list[tuple[str, Artist]]  # of a legend

WIDE, HALF = 1040, 510
CHARACTER = 7.4  # about the width of one, in the widest of the usual fonts
MOST_POINTS = 1000

INK, MUTED, RULE = "#1c2430", "#667085", "#e6e9ee"
COLOURS = ("#2563c9", "#e07b1a", "#1a9a6c", "#9a4fc4", "#1ba3c6", "#c9457f", "#8a6d3b", "#667085")
BAD, DOUBT = "#d1352b", "#d99a00"

# In a tag: ids that would repeat in the page, fonts that the page's own replaces, and digits below a pixel.
_NEEDLESS = re.compile(r'(?<=<g) id="[^"]*"|font-family: [^;"]*;? ?|(?<=\.\d\d)\d+(?=[ "),])')
_KINDS = get_args(Role)
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "hilbench",
    "text.parse_math": False,
    "font.size": 12,
    "text.color": INK,
    "axes.labelcolor": MUTED,
    "axes.edgecolor": "#c4cad4",
    "axes.facecolor": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.titley": 1.0,
    "grid.color": RULE,
    "lines.linewidth": 1.6,
    "lines.markersize": 6,
    "legend.frameon": False,
    "legend.labelspacing": 0.3,
    "legend.handlelength": 1.4,
    "legend.borderaxespad": 0,
    **{f"{axis}tick.labelcolor": MUTED for axis in "xy"},
    "xtick.bottom": False,
    "ytick.left": False,
}


@dataclass(frozen=True)
class Picture:
    title: str
    svg: Markup
    is_wide: bool
    narrow_svg: Markup | None = None  # for a phone's screen, in place of scrolling


@contextlib.contextmanager
def page_style() -> Iterator[None]:
    """The same look whatever the user's matplotlibrc says."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text, in its own fonts
        yield


class Canvas:
    def __init__(self, width: float, height: float) -> None:
        self.width, self.height = width, height
        self.figure = Figure((width / 72, height / 72), dpi=72, frameon=False)

    def axes(self, left: float, top: float, width: float, height: float) -> Axes:
        box = (left / self.width, 1 - (top + height) / self.height, width / self.width, height / self.height)
        axes = self.figure.add_axes(box)
        axes.xaxis.set_major_locator(MaxNLocator(max(int(width / 70), 3), steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_locator(MaxNLocator(max(int(height / 34), 4), steps=[1, 2, 5, 10]))
        axes.xaxis.set_label_coords(0.5, -24 / height)
        axes.yaxis.set_label_coords(-42 / width, 0.5)
        return axes

    def legend(
        self, entries: Sequence[tuple[str, Artist]], left: float, top: float, columns: int = 1
    ) -> None:
        if entries:
            room = int((self.width - left) / CHARACTER) - 4 * columns
            fits = len(entries) <= columns and sum(len(label) for label, _ in entries) <= room
            labels = [shortened(label, room if fits else max(room // columns, 8)) for label, _ in entries]
            corner = (left / self.width, 1 - top / self.height)
            handles = [handle for _, handle in entries]
            self.figure.legend(handles, labels, loc="upper left", bbox_to_anchor=corner, ncols=columns)

    def svg(self, description: str) -> Markup:
        """matplotlib escapes the text in it."""
        output = io.StringIO()
        FigureCanvasSVG(self.figure).print_svg(
            output, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )  # type: ignore[no-untyped-call]
        body = output.getvalue().partition("</defs>")[2]
        body = re.sub(r"<[^>]+>", lambda tag: _NEEDLESS.sub("", tag[0]), body)
        opening = Markup(
            '<svg role="img" aria-label="{}" viewBox="0 0 {} {}" style="max-width:{}px;min-width:{}px">'
        )
        sizes = (self.width, self.height, self.width, round(self.width * 0.65))
        return opening.format(description, *sizes) + Markup(re.sub(r"\s*\n\s*", " ", body))


def legend_height(entries: int, columns: int) -> int:
    return 17 * math.ceil(entries / columns)


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def colours_of(parts: Sequence[str]) -> list[str]:
    """A part of the SoC has one colour in every picture. Further clusters take those that are left."""
    kinds = [part.partition(".")[0] for part in parts]
    spare = itertools.cycle(
        [tint for kind, tint in zip(_KINDS, COLOURS, strict=True) if kind not in kinds] or COLOURS
    )
    return [
        COLOURS[_KINDS.index(kind)] if kind in _KINDS and kind not in kinds[:at] else next(spare)
        for at, kind in enumerate(kinds)
    ]


def scale_latency(axis: Axis, low_ms: float, high_ms: float) -> None:
    """Logarithmic where the fast cases would otherwise be squashed."""
    if low_ms > 0 and high_ms > 8 * low_ms:
        axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high_ms < 300 * low_ms else (1,)))
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))


def thinned(x: Values, y: Values) -> tuple[Values, Values]:
    """Few enough points to draw. Each stretch keeps its lowest and its highest, so that no spike is lost."""
    if len(y) <= MOST_POINTS:
        return x, y
    size = math.ceil(2 * len(y) / MOST_POINTS)
    rows = np.pad(y, (0, -len(y) % size), "edge").reshape(-1, size)
    extremes = np.nan_to_num(rows, nan=np.inf).argmin(axis=1), np.nan_to_num(rows, nan=-np.inf).argmax(axis=1)
    kept = np.unique(np.append(np.arange(len(rows)) * size + extremes, [0, len(y) - 1]))
    return x[kept], y[kept]
