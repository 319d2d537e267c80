"""What a command prints of the run that it made: the run at a glance, and what to do next."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.console import Group, RenderableType
from rich.text import Text

from hilbench.cli.output import as_argument, as_command
from hilbench.explanation.calibrations import calibration_command, prediction_label
from hilbench.explanation.trial import AS_RUN
from hilbench.inputs.shapes import ASKS_FOR_A_SIZE
from hilbench.inputs.units import format_ms
from hilbench.report import render
from hilbench.report.explanation import reported
from hilbench.report.facts import faster_unit
from hilbench.report.files import deliver, show
from hilbench.report.formats import table
from hilbench.report.terminal import Unwrapped, line
from hilbench.report.views import glance
from hilbench.results.folder import Run
from hilbench.results.records import CaseResult
from hilbench.vocabulary import unit_of
from hilbench.workloads import runtime_named

_TRUSTED_LABELS = {"calibrated", "circular"}  # the emulator does run as it is predicted to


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
    if steps:
        yield Text()
    for step in steps:
        yield line(step.sentence)
        if step.command:
            yield Unwrapped(f"  {step.command}", "cyan")


def next_steps(run: Run) -> list[NextStep]:
    """An experiment has answered its own question, and a log's device is out of reach."""
    cases = [case for case in run.cases if not case.device.is_imported]
    timed = [case for case in cases if case.status == "valid" and case.latency_ms.typical]
    if run.manifest.answers or not timed:
        return [*_doctor(cases), *_explanation(run)]
    fastest = min(timed, key=lambda case: case.latency_ms.typical or 0.0)
    return [*_doctor(cases), *_other_backend(fastest, run), *_calibration(fastest), *_explanation(run)]


def _explanation(run: Run) -> Iterator[NextStep]:
    command = f"hilbench explain {as_argument(run.path)}"
    variants = {case.params.get("variant") for case in run.cases}
    if AS_RUN in variants and len(variants) > 1:
        yield NextStep("For what each change did:", f"{command} --against {AS_RUN}")
    elif not run.manifest.answers and reported(run):
        yield NextStep("For where the time goes, and what to change:", command)


def _doctor(cases: Sequence[CaseResult]) -> Iterator[NextStep]:
    working = {case.device.address for case in cases if case.latency_ms.n}
    troubled = [
        case.device.address
        for case in cases
        if "model" in case.workload and not case.device.emulated
        if any(
            (item.code in ("workload-failed", "fallback") and item.severity != "note")
            or (item.code == "backend-absent" and case.device.address not in working)
            for item in case.findings
            if ASKS_FOR_A_SIZE not in item.message
        )
    ]
    if troubled:
        yield NextStep(
            "To find out whether the device or the model is at fault:",
            f"hilbench doctor -d {as_argument(troubled[0])}",
        )


def _other_backend(case: CaseResult, run: Run) -> Iterator[NextStep]:
    prediction, faster = case.prediction, faster_unit(case)
    if not (prediction and faster) or {prediction["label"], prediction["best"]["label"]} - _TRUSTED_LABELS:
        return
    unit, time_ms = faster
    is_tried = any(unit_of(each.workload.get("backend")) == unit for each in run.cases)
    if not is_tried and unit in runtime_named(case.workload["runtime"]).choices.get("backend", ()):
        predicted = f"The scheduler model predicts {format_ms(time_ms)} ms on the {unit.upper()}."
        yield NextStep(f"{predicted} Try `backend: {unit}`.")


def _calibration(case: CaseResult) -> Iterator[NextStep]:
    if prediction_label(case) == "estimate" and (words := calibration_command(case)):
        yield NextStep(
            "The prediction in the report rests on estimates. To calibrate it on this device:",
            as_command(*words),
        )
