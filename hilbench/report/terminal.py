"""Pieces of a view for a terminal of 80 columns. Text goes in as `Text`, so none is read as markup."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.measure import Measurement
from rich.padding import Padding
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

from hilbench.results.labels import one_line, printable, shortened

WIDTH = 80

_LEAST_OF_A_NAME = 8
_BARS = "\u00a0▁▂▃▄▅▆▇█"
_IN_ASCII = str.maketrans(f"{_BARS}░·─…", " _.:-=+*#:.-~")
_STYLES = {
    **dict.fromkeys(("valid", "met", "pass", "better", "allow"), "green"),
    **dict.fromkeys(("suspect", "inconclusive", "not enough data", "unchecked"), "yellow"),
    **dict.fromkeys(("failed", "missed", "regression", "worse", "deny"), "red"),
    **dict.fromkeys(("note", "unverified"), "cyan"),
    "skipped": "dim",
}


@dataclass(frozen=True)
class InAscii:
    """A view for a console that cannot print block and line characters."""

    view: RenderableType

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for part in console.render(self.view, options):
            yield Segment(part.text.translate(_IN_ASCII), part.style)


@dataclass(frozen=True)
class Unwrapped:
    """Lines that are meant to be copied, and so stay whole however long they are. It cannot be padded."""

    text: str
    style: str = ""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for text in printable(self.text).splitlines():
            yield from (Segment(text, console.get_style(self.style or "none")), Segment.line())


def as_text(view: RenderableType) -> str:
    output = io.StringIO()
    Console(file=output, width=WIDTH, color_system=None, legacy_windows=False).print(view, crop=False)
    return "".join(f"{text.rstrip()}\n" for text in output.getvalue().splitlines()).rstrip() + "\n"


@dataclass(frozen=True)
class Shortened:
    """A name in a table. It is cut in the middle to the width that its column gets, and never wrapped."""

    name: str

    def __rich_measure__(self, console: Console, options: ConsoleOptions) -> Measurement:
        width = cell_len(one_line(self.name))
        return Measurement(min(width, _LEAST_OF_A_NAME), width)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Text(shortened(self.name, max(options.max_width, 2)), no_wrap=True, overflow="ellipsis")


def grid(*columns: str, left: int = 1) -> Table:
    """A table whose first `left` columns are text, and the others figures."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    for index, column in enumerate(columns):
        table.add_column(
            line(column), justify="left" if index < left else "right", overflow="fold", no_wrap=index >= left
        )
    return table


def spaced(table: Table) -> RenderableType:
    """With one empty line after it and none before, so that tables can follow each other."""
    return Padding(table, (0, 0, 1, 1), expand=False)


def line(text: object, style: str = "") -> Text:
    return Text(printable(text), style)


def styled(word: str, like: str | None = None) -> Text:
    """In the colour of its verdict, or of the verdict `like`."""
    return line(word, _STYLES.get(like or word, ""))


def stacked(verdicts: Iterable[str]) -> Text:
    """One below the other, for a table's cell."""
    return Text("\n").join(map(styled, verdicts))


def section(title: str, body: Iterable[RenderableType]) -> list[RenderableType]:
    """Nothing, if the body is empty."""
    parts = list(body)
    return [line(title, "bold"), Padding(Group(*parts), (0, 0, 1, 2), expand=False)] if parts else []


def bars(heights: Sequence[float]) -> str:
    """Heights from 0 to 1. Any above 0 shows, and 0 is a space that is neither wrapped nor stripped."""
    return "".join(_BARS[max(round(height * 8), int(height > 0))] for height in heights)
