"""`hilbench import`."""

from pathlib import Path
from typing import Annotated

import typer

from hilbench.analysis.expectations import exit_code
from hilbench.cli import new_app
from hilbench.cli.options import JsonOption, RunFolderOption, VerboseOption
from hilbench.cli.output import say
from hilbench.cli.run_summary import print_run
from hilbench.workloads.importing import import_log

app = new_app()


@app.command("import")
def import_(
    log: Annotated[Path, typer.Argument(help="What a benchmark program printed. The program is detected.")],
    output: RunFolderOption = None,
    as_json: JsonOption = False,
    verbose: VerboseOption = False,
) -> None:
    """Make a run from a stock benchmark program's output, with one case for each model.

    ```
    adb shell ./benchncnn 8 4 0 0 > ncnn.txt 2>&1
    hilbench import ncnn.txt -o reports/ncnn
    ```
    """
    run = import_log(log, output)
    print_run(run, as_json, verbose)
    say(f"Saved in {run.path}")
    raise typer.Exit(exit_code(run.cases))
