"""`hilbench matrix`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from hilbench.cli import new_app
from hilbench.cli.options import JsonOption, RunsArgument
from hilbench.cli.output import print_json, say, warn_of_damage
from hilbench.comparison.collection import load_runs
from hilbench.comparison.matrix import matrix_of
from hilbench.errors import ExitCode
from hilbench.report.files import deliver, show
from hilbench.report.views.matrix import view
from hilbench.results.folder import DEFAULT_PARENT

app = new_app()


@app.command("matrix")
def matrix(
    runs: RunsArgument = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Also write the allow and deny list, as JSON."),
    ] = None,
    allow_unchecked: Annotated[
        bool, typer.Option("--allow-unchecked", help="Allow backends whose outputs were not checked.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Show the best correct backend for each device, driver, model and precision.

    ```
    hilbench matrix reports/ -o backends.json
    ```
    """
    loaded, unopened = load_runs(runs or [DEFAULT_PARENT])
    left_out = warn_of_damage(loaded, unopened)
    found = matrix_of(loaded, allow_unchecked)
    if as_json:
        print_json(found.as_json())
    if not found.cells:
        say("No case in these runs measured a model.")
        raise typer.Exit(ExitCode.INCONCLUSIVE)
    if output:
        deliver(json.dumps(found.as_json(), indent=2) + "\n", output, loaded)
    if not as_json:
        show(view(found))
    if left_out:  # it may have been the case that denies a backend
        raise typer.Exit(ExitCode.INCONCLUSIVE)
