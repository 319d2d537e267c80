"""Pieces of a view for a terminal of 80 columns. Text goes in as `Text`, so none is read as markup."""

import io
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from hilbench.results.labels import printable

WIDTH = 80

_BARS = " ▁▂▃▄▅▆▇█"
_STYLES = {
    **dict.fromkeys(("valid", "met", "pass", "better", "allow"), "green"),
    **dict.fromkeys(("suspect", "inconclusive", "not enough data", "unchecked"), "yellow"),
    **dict.fromkeys(("failed", "missed", "regression", "worse", "deny"), "red"),
    "note": "cyan",
    "skipped": "dim",
}


def as_text(view: RenderableType) -> str:
    output = io.StringIO()
    Console(file=output, width=WIDTH, color_system=None).print(view)
    return "".join(f"{text.rstrip()}\n" for text in output.getvalue().splitlines()).rstrip() + "\n"


def grid(*columns: str, left: int = 1) -> Table:
    """A table whose first `left` columns are text, and the others figures."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for index, column in enumerate(columns):
        table.add_column(
            line(column), justify="left" if index < left else "right", overflow="fold", no_wrap=index >= left
        )
    return table


def line(text: object, style: str = "") -> Text:
    return Text(printable(text), style)


def styled(word: str, like: str | None = None) -> Text:
    """In the colour of its verdict, or of the verdict `like`."""
    return line(word, _STYLES.get(like or word, ""))


def section(title: str, body: Iterable[RenderableType]) -> list[RenderableType]:
    """Nothing, if the body is empty."""
    parts = list(body)
    return [line(title, "bold"), Padding(Group(*parts), (0, 0, 1, 2), expand=False)] if parts else []


def bars(heights: Sequence[float]) -> str:
    """Heights from 0 to 1. Any above 0 shows."""
    return "".join(_BARS[max(round(height * 8), int(height > 0))] for height in heights)
