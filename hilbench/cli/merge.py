"""`hilbench merge`."""

from pathlib import Path
from typing import Annotated

import typer

from hilbench.cli import new_app
from hilbench.cli.output import JsonOption, print_run, say
from hilbench.comparison.collection import load_runs
from hilbench.errors import ExitCode
from hilbench.results.merge import merge_runs

app = new_app()


@app.command("merge")
def merge(
    runs: Annotated[list[Path], typer.Argument(help="Run folders, or folders of them.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The new run folder.")],
    as_json: JsonOption = False,
) -> None:
    """Join shards, or runs on different devices. Exits with 4 if a shard, a device or a case is missing.

    ```
    hilbench merge shards/ -o reports/nightly
    ```
    """
    merged = merge_runs(load_runs(runs), output)
    print_run(merged, as_json)
    say(f"Run folder: {merged.path}")
    if merged.gaps:
        raise typer.Exit(ExitCode.INCONCLUSIVE)
