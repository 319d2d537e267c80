"""Results as people and scripts read them. The modules here hold what `formats/` and `views/` share."""

import importlib

from hilbench.errors import InputError
from hilbench.inputs.names import unknown
from hilbench.results.folder import Run

FORMATS = {
    "table": "table",
    "json": "summary",
    "csv": "spreadsheet",
    "md": "markdown",
    "html": "html.page",
    "junit": "junit",
    "perfetto": "trace",
}


def export(run: Run, format_name: str) -> str | bytes:
    """Bytes for `perfetto`, and text for the others."""
    if format_name.lower() not in FORMATS:
        raise InputError(unknown("format", format_name, FORMATS))
    module = importlib.import_module(f"{__name__}.formats.{FORMATS[format_name.lower()]}")
    report: str | bytes = module.render(run)
    return report


def render(run: Run, format_name: str) -> str:
    report = export(run, format_name)
    if isinstance(report, bytes):
        raise InputError(f"{format_name} is not text; hilbench.report.export gives its bytes")
    return report
