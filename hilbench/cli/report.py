"""`hilbench report`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from hilbench.cli import new_app
from hilbench.cli.output import print_run
from hilbench.errors import InputError
from hilbench.report import FORMATS, render
from hilbench.results.folder import MANIFEST, load_run, write_atomically

app = new_app()


@app.command("report")
def report(
    run: Annotated[Path, typer.Argument(help="A run folder.")],
    format_name: Annotated[
        str | None,
        typer.Option(
            "--format", "-f", help=f"{', '.join(FORMATS)}. Default: by the ending of -o, else table."
        ),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write here, not to stdout.")
    ] = None,
) -> None:
    """Show or export a run folder.

    ```
    hilbench report reports/nightly --format csv -o nightly.csv
    ```
    """
    loaded = load_run(run)
    ending = output.suffix.lstrip(".").lower() if output else ""
    format_name = format_name or (ending if ending in FORMATS else "table")
    if output:
        folder = loaded.path.resolve()
        if output.resolve() in (
            folder / MANIFEST,
            folder / "resolved.yaml",
        ) or output.resolve().is_relative_to(folder / "cases"):
            raise InputError(f"{output} is one of the run's own files; name another")
        write_atomically(output, render(loaded, format_name))
    elif format_name == "table":
        print_run(loaded, as_json=False)
    else:
        sys.stdout.write(render(loaded, format_name))
