"""`hilbench merge`."""

from pathlib import Path
from typing import Annotated

import typer

from hilbench.cli import new_app
from hilbench.cli.options import JsonOption, VerboseOption
from hilbench.cli.output import say, warn_of_damage
from hilbench.cli.run_summary import print_run
from hilbench.comparison.collection import load_runs
from hilbench.errors import ExitCode, InputError
from hilbench.results.merge import merge_runs

app = new_app()


@app.command("merge")
def merge(
    runs: Annotated[list[Path], typer.Argument(help="Run folders, or folders of them.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The new run folder.")],
    as_json: JsonOption = False,
    verbose: VerboseOption = False,
) -> None:
    """Join shards, or runs on different devices. Exits with 4 if a shard, a device or a case is missing.

    ```
    hilbench merge shards/ -o reports/nightly
    ```
    """
    loaded, unopened = load_runs(runs)
    if unopened:  # the merged run could not say which cases it lacks
        raise InputError(f"{unopened[0]}. Name the other runs to merge them without it")
    warn_of_damage(loaded)
    merged = merge_runs(loaded, output)
    print_run(merged, as_json, verbose)
    say(f"Run folder: {merged.path}")
    if merged.gaps:
        raise typer.Exit(ExitCode.INCONCLUSIVE)
