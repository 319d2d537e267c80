"""`hilbench compare`."""

from pathlib import Path
from typing import Annotated

import typer

from hilbench.cli import new_app
from hilbench.cli.compare_options import (
    AllowEmulatedOption,
    AllowSuspectOption,
    MaxRegressionOption,
    MinEffectOption,
)
from hilbench.cli.options import JsonOption, OutputOption, format_option
from hilbench.cli.output import warn_of_damage
from hilbench.comparison import MIN_EFFECT_PCT, compare_runs
from hilbench.errors import InputError
from hilbench.report.files import choose_format, deliver, show
from hilbench.report.views.comparison import FORMATS, view
from hilbench.results.folder import load_run

app = new_app()


@app.command("compare")
def compare(
    baseline: Annotated[Path, typer.Argument(help="The run folder from before.")],
    candidate: Annotated[Path, typer.Argument(help="The run folder to judge.")],
    min_effect: MinEffectOption = MIN_EFFECT_PCT,
    max_regression: MaxRegressionOption = None,
    allow_emulated: AllowEmulatedOption = False,
    allow_suspect: AllowSuspectOption = False,
    by_params: Annotated[
        bool, typer.Option("--by-params", help="Match cases even if their scenario's name or device differs.")
    ] = False,
    format_name: Annotated[str | None, format_option(FORMATS)] = None,
    output: OutputOption = None,
    as_json: JsonOption = False,
) -> None:
    """Compare two runs. Exits with 1 on a regression, and with 4 if the data cannot tell.

    ```
    hilbench compare reports/main reports/branch --min-effect 2%
    ```
    """
    format_name = choose_format("json" if as_json else format_name, output, FORMATS)
    if baseline.is_file() and candidate.is_file():
        raise InputError("`compare` takes two run folders. For two models or scenarios, use `hilbench ab`")
    runs = load_run(baseline), load_run(candidate)
    warn_of_damage(runs)
    comparison = compare_runs(
        *runs,
        min_effect_pct=min_effect,
        allow_emulated=allow_emulated,
        allow_suspect=allow_suspect,
        by_params=by_params,
        max_regression_pct=max_regression,
    )
    if format_name == "table" and not output:
        show(view(comparison))
    else:
        deliver(FORMATS[format_name](comparison), output, runs)
    raise typer.Exit(comparison.exit_code)
