"""`hilbench tune`."""

from typing import Annotated

import typer

from hilbench.analysis.expectations import exit_code
from hilbench.cli import new_app
from hilbench.cli.measure_options import LockMode, LockModeOption
from hilbench.cli.options import (
    AcceptLicensesOption,
    DeviceOption,
    JsonOption,
    ProfileOption,
    RunFolderOption,
    VerboseOption,
    WaitOption,
)
from hilbench.cli.output import as_argument, say
from hilbench.cli.progress import ProgressDisplay, measure_with
from hilbench.cli.run_summary import print_run
from hilbench.comparison.choice import SIZE_KEYS
from hilbench.errors import worst
from hilbench.measure.session import RunOptions
from hilbench.scenario.load import load_scenario
from hilbench.tuning.tune import WINNER_FILE, tune

app = new_app()


@app.command("tune")
def tune_command(
    scenario: Annotated[str, typer.Argument(help="A scenario with a `sweep` or `variants`, or `tune`.")],
    device: DeviceOption = None,
    objective: Annotated[
        str,
        typer.Option(
            "--for",
            metavar="FIGURE",
            help="p50, p95, p99, mean, energy, or another figure that `expect` takes.",
        ),
    ] = "p50",
    per: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY", help="Also give a winner for each value of this swept key, or of `variant`."
        ),
    ] = None,
    across: Annotated[
        list[str] | None,
        typer.Option(metavar="SIZE", help=f"Let the values of this size compete: {', '.join(SIZE_KEYS)}."),
    ] = None,
    output: RunFolderOption = None,
    warmup: Annotated[
        int | None, typer.Option(min=0, max=10**6, help="Calls to discard in each trial. Default: 2.")
    ] = None,
    locks: LockModeOption = LockMode.STRICT,
    profile: ProfileOption = None,
    wait: WaitOption = 0.0,
    accept_licenses: AcceptLicensesOption = False,
    as_json: JsonOption = False,
    verbose: VerboseOption = False,
) -> None:
    """Search a scenario's sweep for the fastest or most frugal setting within its `expect`.

    Each shape, batch and length gets a winner of its own.

    ```
    hilbench tune tune
    hilbench tune sweep.yaml --per backend
    hilbench tune sweep.yaml -d 1A2B3C --for energy -o reports/frugal
    hilbench run reports/frugal/winner.yaml
    ```
    """
    loaded, display = load_scenario(scenario), ProgressDisplay()
    options = RunOptions(
        devices=(device,) if device else (),
        output=output,
        profile=profile,
        best_effort=locks == LockMode.BEST_EFFORT,
        wait_s=wait,
        observer=display,
        accept_licenses=accept_licenses,
    )
    keys, sizes = (
        [name.strip() for each in given or () for name in each.split(",")] for given in (per, across)
    )
    run, code, message = measure_with(display, lambda: tune(loaded, options, objective, warmup, keys, sizes))
    if run:
        code = worst([code, exit_code(run.cases, run.manifest.answers)])
        print_run(run, as_json, verbose)
        say(f"Run folder: {run.path}")
        if (run.path / WINNER_FILE).exists():
            say(f"Run the winner with: hilbench run {as_argument(run.path / WINNER_FILE)}")
    if message:
        say(message)
    raise typer.Exit(code)
