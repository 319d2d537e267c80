"""The options of the commands that judge a change."""

from functools import partial
from typing import Annotated, Any

import typer

from hilbench.cli.options import parsed
from hilbench.comparison.gate import BUDGET_S
from hilbench.inputs.units import PERCENT, parse_quantity, parse_seconds


def _percent_option(flag: str, meaning: str) -> Any:
    parse = partial(parse_quantity, units=PERCENT, bare=1.0)
    return typer.Option(flag, metavar="PERCENT", parser=lambda text: parsed(flag, parse, text), help=meaning)


def budget_option(meaning: str) -> Any:
    return typer.Option(
        "--budget",
        metavar="TIME",
        parser=lambda text: parsed("--budget", parse_seconds, text),
        help=meaning,
        show_default=f"{BUDGET_S / 60:g}min",
    )


MinEffectOption = Annotated[float, _percent_option("--min-effect", "The smallest change that matters.")]
MaxRegressionOption = Annotated[
    float | None, _percent_option("--max-regression", "Pass a case once a slowdown above this is ruled out.")
]
AllowEmulatedOption = Annotated[
    bool, typer.Option("--allow-emulated", help="Compare an emulated run with a real one.")
]
AllowSuspectOption = Annotated[bool, typer.Option("--allow-suspect", help="Judge suspect cases as if valid.")]
