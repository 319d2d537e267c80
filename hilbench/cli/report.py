"""`hilbench report`."""

import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hilbench.cli import new_app
from hilbench.cli.output import ProfileOption, say
from hilbench.comparison.collection import with_cases
from hilbench.errors import InputError
from hilbench.report import FORMATS, export
from hilbench.report.files import choose_format, deliver, show
from hilbench.report.formats import table
from hilbench.results.folder import Run, load_run

if TYPE_CHECKING:
    from hilbench.model.compute import Compute

app = new_app()

OutputOption = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write here, not to stdout.")
]
CaseOption = Annotated[
    list[str] | None,
    typer.Option(
        "--case",
        metavar="WORD",
        help="Only cases with this id, name, device or parameter (gpu=max). Can be repeated.",
    ),
]


def format_option(formats: Iterable[str]) -> Any:
    return typer.Option(
        "--format", "-f", help=f"{', '.join(formats)}. Default: by the ending of -o, else table."
    )


def warn_of_damage(runs: Iterable[Run], unopened: Iterable[str] = ()) -> list[str]:
    """On stderr, since a report may go to a file or have no place for it. Returns what was left out."""
    causes = [*unopened, *(cause for run in runs for cause in run.damaged.values())]
    for cause in causes:
        say(f"Left out: {cause}.")
    return causes


@app.command("report")
def report(
    run: Annotated[Path, typer.Argument(help="A run folder.")],
    format_name: Annotated[str | None, format_option(FORMATS)] = None,
    output: OutputOption = None,
    case: CaseOption = None,
    profile: ProfileOption = None,
) -> None:
    """Show or export a run folder.

    ```
    hilbench report reports/nightly -o nightly.html
    hilbench report reports/nightly --format md >> "$GITHUB_STEP_SUMMARY"
    hilbench report reports/nightly --case gpu=max --profile pixel8.yaml
    ```
    """
    format_name = choose_format(format_name, output, FORMATS)
    if format_name == "perfetto" and not output and sys.stdout.isatty():
        raise InputError("a Perfetto trace is binary; name a file for it, as in -o run.pftrace")
    loaded = load_run(run)
    warn_of_damage([loaded])
    [loaded] = with_cases([loaded], case or [])
    if profile:
        from hilbench.model.compute import load_compute

        loaded = predicted(loaded, load_compute(profile), profile)
    if format_name == "table" and not output:
        show(table.view(loaded))
    else:
        deliver(export(loaded, format_name), output, [loaded])


def predicted(run: Run, compute: "Compute", profile: str) -> Run:
    from hilbench.analysis.prediction import with_prediction

    cases = [with_prediction(case, compute) for case in run.cases]
    for reason in dict.fromkeys(filter(None, (case.no_prediction for case in cases))):
        say(f"No prediction: {reason}.")
    if not any(case.prediction for case in cases):
        say(f"{profile} predicts no case: each needs timings, its model's file, and a unit for its backend.")
    return replace(run, cases=cases)
