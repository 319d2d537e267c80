"""The CSV of measured latencies, as people and spreadsheets save it."""

import csv
import difflib
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from hilbench.errors import InputError
from hilbench.formats import load_graph
from hilbench.hub import ModelPath
from hilbench.inputs import tables
from hilbench.inputs.document import Document
from hilbench.inputs.schema import Count, Lower, PlainOrNamedShape, Schema, validate
from hilbench.inputs.text import read_text
from hilbench.inputs.units import SECONDS, parse_quantity
from hilbench.model.fitting.measurement import Measurement, Measurements
from hilbench.model.measured import precision_of
from hilbench.vocabulary import Precision, Unit

MAX_ROWS = 5_000
REQUIRED = ("model", "unit", "latency_ms")

_MS = {unit: seconds * 1e3 for unit, seconds in SECONDS.items()}
# Grouped digits, where a space or a different decimal mark leaves no doubt: 1 250, 1,250.25 and 1.250,25.
_THOUSANDS = re.compile(r"^\d{1,3}([ '\u202f]|,(?=.*\.)|\.(?=.*,))\d{3}(?:\1\d{3})*(?!\d)")
_NO_VALUE = {"", "-", "--", "n/a", "na", "#n/a", "nan", "null", "none"}


def _milliseconds(cell: str) -> float:
    return parse_quantity(_THOUSANDS.sub(lambda match: match[0].replace(match[1], ""), cell), _MS, bare=1.0)


class TimesRow(Schema):
    model: ModelPath
    shape: PlainOrNamedShape | None = None
    unit: Annotated[Unit, Lower]
    latency_ms: Annotated[float, BeforeValidator(_milliseconds), Field(ge=1e-4, le=1e8)]
    precision: Annotated[Precision, Lower] | None = None
    threads: Annotated[Count, Field(ge=1, le=4096)] | None = None
    batch: Annotated[Count, Field(ge=1)] = 1


def read_times(path: Path) -> Measurements:
    usable: list[Measurement] = []
    skipped = []
    for number, cells in _records(path):
        where = f"{path}:{number}"
        if len(usable) >= MAX_ROWS:
            raise InputError(f"{where}: more than the limit of {MAX_ROWS:,} measurements")
        if "latency_ms" not in cells or _is_summary(cells):
            skipped.append(f"{where}: it has no model's latency")
            continue
        row = validate(TimesRow, cells, Document(cells, where, path.absolute().parent))
        try:
            graph = load_graph(row.model, row.shape, row.batch)
        except InputError as error:
            raise InputError(f"{where}: {error}") from error
        precision = precision_of(row.precision, graph)
        usable.append(
            Measurement(str(row.model.resolve()), graph, row.unit, row.latency_ms, precision, row.threads)
        )
    if not usable:
        raise InputError(f"{path}: there is no measurement below the header")
    return Measurements(usable, skipped)


def _is_summary(cells: dict[str, Any]) -> bool:
    """A spreadsheet's total or average."""
    return not cells.get("unit") and not Path(cells.get("model") or "").suffix


def _records(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """The known columns of each row below the header, with its line number."""
    lines = io.StringIO(read_text(path)).readlines() or [""]
    first, delimiter, header = _find_header(path, lines)
    try:
        for below, cells in tables.records(lines[first + 1 :], delimiter):
            number = first + 1 + below
            if not any(cells) or cells[0].startswith("#") or list(map(_column, cells)) == header:
                continue
            named = max(index for index, name in enumerate(header, 1) if name)
            if any(cells[named:]):
                raise InputError(
                    f"{path}:{number}: more cells than the header has. Quote a value that contains '{delimiter}'"
                )
            known = {
                name: cell for name, cell in zip(header, cells, strict=False) if name in TimesRow.model_fields
            }
            yield number, {name: cell for name, cell in known.items() if cell.lower() not in _NO_VALUE}
    except csv.Error as error:
        raise InputError(f"{path}: not valid CSV: {error}") from error


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """The line and the delimiter that give most of the required columns; a title may stand above."""
    candidates = [
        (number, delimiter, [_column(cell) for cell in tables.split(line, delimiter)])
        for number, line in enumerate(lines[:50])
        for delimiter in tables.SEPARATORS
    ]
    number, delimiter, header = max(candidates, key=lambda item: len(set(item[2]) & set(REQUIRED)))
    for name in TimesRow.model_fields:
        if header.count(name) > 1:
            raise InputError(f"{path}:{number + 1}: the column '{name}' is there twice")
        # Other columns are the user's own, but ignoring a misspelt `shape` would fit the wrong graph.
        near = [
            column for column in header if column not in TimesRow.model_fields and _resembles(column, name)
        ]
        if name not in header and (near or name in REQUIRED):
            hint = f"Rename '{near[0]}'." if near else "The header is model,shape,unit,latency_ms."
            raise InputError(f"{path}:{number + 1}: no column '{name}'. {hint}")
    return number, delimiter, header


def _resembles(column: str, name: str) -> bool:
    return len(column) < 20 and (name in column or difflib.SequenceMatcher(a=column, b=name).ratio() > 0.8)


def _column(cell: str) -> str:
    """`Latency (ms)` and `latencyMs` are `latency_ms`."""
    name = re.sub(r"[\W_]+", "", cell.lower())
    return "latency_ms" if name == "latencyms" else name
