"""CSV anywhere in a log, as a program wrote it or as a spreadsheet saved it again."""

import csv
import re
from collections.abc import Collection, Iterator, Sequence

from hilbench.workloads.logs.lines import MAX_LINE_LENGTH

_FEWEST_SEPARATORS = 4  # in any program's table


def cells(line: str) -> list[str]:
    """Where semicolons separate the cells, a comma in a number is its decimal mark."""
    enough = min(_FEWEST_SEPARATORS, line.count(",")) or 1
    separator = next((mark for mark in "\t;" if line.count(mark) >= enough), ",")
    one_line = line[:MAX_LINE_LENGTH].replace("\r", " ")
    row = next(csv.reader([one_line], delimiter=separator, skipinitialspace=True))
    if separator == ";":
        return [re.sub(r"^(\d+),(?=\d+(?:[eE][-+]?\d+)?$)", r"\1.", cell.strip()) for cell in row]
    return [cell.strip() for cell in row]


def rows(
    text: str, required: Collection[str], usual: Sequence[str] = ()
) -> Iterator[tuple[str, dict[str, str | None]]]:
    """Each line, and its cells by column. A line that is too short has None for the rest.

    A header is a line with the `required` columns, in any order; `Event Level` is `event_level`. Until
    there is one, the columns are the `usual` ones.
    """
    columns = list(usual)
    for line in text.split("\n"):
        row = cells(line)
        if not any(map(str.isdigit, row)) and set(required) <= set(names := _names(row)):
            columns = names
        elif columns and any(row):
            last = len(columns) - 1
            if len(row) > len(columns):  # the programs do not quote a last column that has commas
                row[last:] = [",".join(filter(None, row[last:]))]
            yield line, dict.fromkeys(columns) | dict(zip(columns, row, strict=False))


def _names(header: Sequence[str]) -> list[str]:
    return [re.sub(r"\W+", "_", cell.lower()) for cell in header]
