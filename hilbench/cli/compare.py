"""`hilbench compare`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from hilbench.cli import new_app
from hilbench.cli.output import JsonOption
from hilbench.cli.report import OutputOption, format_option, warn_of_damage
from hilbench.comparison import MIN_EFFECT_PCT, compare_runs
from hilbench.comparison.gate import BUDGET_S
from hilbench.errors import InputError
from hilbench.inputs.units import PERCENT, parse_quantity, parse_seconds
from hilbench.report.files import choose_format, deliver, show
from hilbench.report.views.comparison import FORMATS, view
from hilbench.results.folder import load_run

app = new_app()


def _quantity_option(name: str, metavar: str, parse: Callable[[str], float], **settings: Any) -> Any:
    def parser(value: str) -> float:
        try:
            return parse(value)
        except ValueError as error:
            raise InputError(f"{name}: {error}") from error

    return typer.Option(name, metavar=metavar, parser=parser, **settings)


def _percentage(value: str) -> float:
    return parse_quantity(value, PERCENT, bare=1.0)


def budget_option(meaning: str, **settings: Any) -> Any:
    return _quantity_option(
        "--budget", "TIME", parse_seconds, help=meaning, show_default=f"{BUDGET_S / 60:g}min", **settings
    )


MinEffectOption = Annotated[
    float, _quantity_option("--min-effect", "PERCENT", _percentage, help="The smallest change that matters.")
]
MaxRegressionOption = Annotated[
    float | None,
    _quantity_option(
        "--max-regression",
        "PERCENT",
        _percentage,
        help="Pass a case once a slowdown above this is ruled out.",
    ),
]
AllowEmulatedOption = Annotated[
    bool, typer.Option("--allow-emulated", help="Compare an emulated run with a real one.")
]
AllowSuspectOption = Annotated[bool, typer.Option("--allow-suspect", help="Judge suspect cases as if valid.")]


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
