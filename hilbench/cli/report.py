"""`hilbench report`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hilbench.cli import new_app
from hilbench.cli.options import CaseOption, OutputOption, ProfileOption, format_option
from hilbench.cli.output import say, warn_of_damage
from hilbench.comparison.collection import with_cases
from hilbench.errors import InputError
from hilbench.report import FORMATS, export
from hilbench.report.files import choose_format, deliver, show
from hilbench.report.formats import table
from hilbench.results.folder import Run, load_run

if TYPE_CHECKING:
    from hilbench.model.compute import Compute

app = new_app()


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
