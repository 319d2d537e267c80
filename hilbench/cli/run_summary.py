"""What a command prints of the run that it made: the run at a glance, and what to do next."""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

import typer
from rich.console import Group, RenderableType
from rich.text import Text

from hilbench.cli.output import as_argument
from hilbench.inputs.units import format_ms
from hilbench.report import render
from hilbench.report.facts import faster_unit
from hilbench.report.files import deliver, show
from hilbench.report.formats import table
from hilbench.report.terminal import Unwrapped, line
from hilbench.report.views import glance
from hilbench.results.folder import Run
from hilbench.results.records import CaseResult
from hilbench.workloads import runtime_named

VerboseOption = Annotated[
    bool, typer.Option("--verbose", "-v", help="Show every figure and note, as `hilbench report` does.")
]


class NextStep(NamedTuple):
    sentence: str
    command: str | None = None


def print_run(run: Run, as_json: bool, verbose: bool = False) -> None:
    if as_json:
        deliver(render(run, "json"), None)
    elif verbose:
        show(Group(table.view(run), *_section(next_steps(run))))
    else:
        everything = NextStep("For every figure and note:", f"hilbench report {as_argument(run.path)}")
        show(Group(glance.view(run), *_section([*next_steps(run), everything])))


def _section(steps: list[NextStep]) -> Iterator[RenderableType]:
    yield from [Text()] * bool(steps)
    for step in steps:
        yield line(step.sentence)
        if step.command:
            yield Unwrapped(f"  {step.command}", "cyan")


def next_steps(run: Run) -> list[NextStep]:
    return [*_other_backend(run)]


def _other_backend(run: Run) -> Iterator[NextStep]:
    """Set against the fastest case, unless the run has tried that unit, or asks another question."""
    predicted = [case for case in run.cases if case.prediction and case.latency_ms.typical]
    if run.manifest.answers or not predicted:
        return
    case = min(predicted, key=lambda case: case.latency_ms.typical or 0.0)
    tried = {each.workload.get("backend") for each in run.cases}
    if _is_estimated(case) or not (faster := faster_unit(case)):
        return
    unit, time_ms = faster
    if unit not in tried and unit in runtime_named(case.workload["runtime"]).choices.get("backend", ()):
        yield NextStep(
            f"The scheduler model predicts {format_ms(time_ms)} ms on the {unit.upper()}. Try `backend: {unit}`."
        )


def _is_estimated(case: CaseResult) -> bool:
    return not case.prediction or "estimate" in (case.prediction["label"], case.prediction["best"]["label"])
