"""CSV, as a program wrote it or as a spreadsheet saved it again."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence

SEPARATORS = ",;\t|"

_MAX_LINE_LENGTH = 8192
_NUMBER = re.compile(r"\d[-+.,\deE]*%?")


def records(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """The cells of each row, after the number of its last line. A quoted cell may span lines."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, [cell.strip() for cell in row]) for row in reader)


def split(line: str, separator: str) -> list[str]:
    return next(records([line[:_MAX_LINE_LENGTH].replace("\r", " ")], separator))[1]


def cells(line: str) -> list[str]:
    """A line by itself, as in a log. Names can hold any separator, so it is the one that frees most numbers."""
    splits = {separator: split(line, separator) for separator in SEPARATORS if separator in line}
    separator, row = max(
        splits.items() or [(",", split(line, ","))],
        key=lambda choice: (len([*filter(_NUMBER.fullmatch, choice[1])]), len(choice[1])),
    )
    if separator == ";":  # a comma in a number is then its decimal mark
        return [re.sub(r"^(\d+),(?=\d+(?:[eE][-+]?\d+)?$)", r"\1.", cell) for cell in row]
    return row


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
