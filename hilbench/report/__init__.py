"""One file per output format, each with `render(run) -> str`."""

import importlib

from hilbench.errors import InputError
from hilbench.inputs.names import unknown
from hilbench.results.folder import Run

FORMATS = {"table": "table", "json": "summary", "csv": "spreadsheet"}


def render(run: Run, format_name: str) -> str:
    if format_name.lower() not in FORMATS:
        raise InputError(unknown("format", format_name, FORMATS))
    text: str = importlib.import_module(f"{__name__}.{FORMATS[format_name.lower()]}").render(run)
    return text
