"""Handing a report over: to a file or to stdout, in UTF-8 whatever the host's locale."""

import sys
from collections.abc import Iterable
from pathlib import Path

from rich.console import Console, RenderableType

from hilbench.errors import InputError
from hilbench.inputs.names import unknown
from hilbench.report.terminal import InAscii, as_text
from hilbench.results.folder import MANIFEST, RESOLVED, Run, write_atomically, writing

_ENDINGS = {
    "xml": "junit",
    "htm": "html",
    "markdown": "md",
    "pftrace": "perfetto",
    "perfetto-trace": "perfetto",
}


def choose_format(given: str | None, output: Path | None, formats: Iterable[str]) -> str:
    """The one given, else the one that the file's ending stands for, else the table."""
    if given and given.lower() not in formats:
        raise InputError(unknown("format", given, formats))
    ending = output.suffix.lstrip(".").lower() if output else ""
    implied = _ENDINGS.get(ending, ending)
    if not given and implied not in (*formats, "", "txt", "log"):
        raise InputError(f"no format ends in .{ending}. Choose one with --format: {', '.join(formats)}")
    return (given or (implied if implied in formats else "table")).lower()


def deliver(report: str | bytes, output: Path | None, sources: Iterable[Run] = ()) -> None:
    """A file is replaced only by a whole report, and never if it belongs to one of `sources`."""
    data = report if isinstance(report, bytes) else report.encode(errors="replace")
    if output is None:
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        sys.stdout.flush()
        return
    with writing(output):
        if output.exists() and not output.is_file():
            output.write_bytes(data)  # a pipe or a device, which must not be replaced
            return
        path = output.resolve()
        for folder in (run.path.resolve() for run in sources):
            if path in (folder / MANIFEST, folder / RESOLVED) or path.is_relative_to(folder / "cases"):
                raise InputError(f"{output} is one of the run's own files; name another")
        write_atomically(path, data)


def show(view: RenderableType) -> None:
    """In colour and at the terminal's own width, or as plain text of 80 columns."""
    console = Console(markup=False, highlight=False, emoji=False)
    # The old console of Windows takes Unicode, but its fonts lack the blocks.
    has_blocks = console.encoding.startswith("utf") and not console.legacy_windows
    view = view if has_blocks else InAscii(view)
    if sys.stdout.isatty():
        console.print(view, crop=False)
    else:
        deliver(as_text(view), None)
