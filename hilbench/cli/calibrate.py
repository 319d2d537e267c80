"""`hilbench calibrate`."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from hilbench.calibration.calibrate import calibrate
from hilbench.calibration.subject import SUFFIXES, Subject
from hilbench.calibration.survey import NothingRanError
from hilbench.cli import new_app
from hilbench.cli.compare_options import budget_option
from hilbench.cli.measure_options import LockOption, lock_keys
from hilbench.cli.options import AcceptLicensesOption, DeviceOption, JsonOption, WaitOption, settings_in
from hilbench.cli.output import as_argument, console, print_json, say
from hilbench.cli.progress import BarDisplay
from hilbench.comparison.gate import BUDGET_S
from hilbench.errors import HilbenchError
from hilbench.measure.session import RunOptions
from hilbench.report.views import calibration as view

app = new_app()


class BudgetDisplay(BarDisplay):
    """Hundreds of short cases would each be a line, so this shows the budget instead."""

    def __init__(self, budget_s: float) -> None:
        super().__init__()
        self._budget_s = budget_s

    def run_started(self, folder: Path, cases: int, already_finished: int) -> None:
        super().run_started(folder, cases, already_finished)
        say(f"Run folder: {folder}")  # now, since a job that is killed can say nothing

    def probe_measured(self, probes: int, spent_s: float) -> None:
        self._update(
            f"Probe {probes}, {spent_s:.0f} of {self._budget_s:g} s", spent_s / (self._budget_s or 1)
        )


@app.command("calibrate")
def calibrate_command(
    runtime: Annotated[str, typer.Option(metavar="NAME", help=f"{', '.join(SUFFIXES)}.")],
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="PROFILE", help="The profile to write, or to add this unit to."
        ),
    ],
    device: DeviceOption = None,
    backend: Annotated[str, typer.Option(metavar="B", help="cpu, gpu or npu.")] = "cpu",
    threads: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="As your models will run. Default: the runtime's own."),
    ] = None,
    budget: Annotated[float, budget_option("How long to measure, not counting waits to cool.")] = BUDGET_S,
    lock: LockOption = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="A scenario's key, as qos.cpus=big. Can be repeated."
        ),
    ] = None,
    resume: Annotated[
        Path | None,
        typer.Option(metavar="RUN", help="Go on with this calibration, until all of the budget is spent."),
    ] = None,
    wait: WaitOption = 0.0,
    accept_licenses: AcceptLicensesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Time made-up networks on a device, so that the scheduler model can predict yours.

    Later runs on the same kind of device find the profile by themselves.

    ```
    hilbench calibrate -d 1A2B3C --runtime litert --threads 4 -o phone.yaml
    hilbench calibrate -d 1A2B3C --runtime litert --backend gpu -o phone.yaml
    hilbench model predict net.tflite --profile phone.yaml
    ```
    """
    subject = Subject(
        runtime.strip().lower(),
        backend.strip().lower(),
        threads,
        settings_in(settings) | lock_keys(lock),
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with BudgetDisplay(budget) as display:
        options = RunOptions(
            devices=(device,) if device else (),
            output=resume,
            resume=bool(resume),
            wait_s=wait,
            observer=display,
            accept_licenses=accept_licenses,
        )
        try:
            run = calibrate(subject, output, options, budget, display.probe_measured)
        except (KeyboardInterrupt, HilbenchError) as error:
            if display.folder and not isinstance(error, NothingRanError):
                say(f"What was measured is kept. To go on, add: --resume {as_argument(display.folder)}")
            raise
    if as_json:
        print_json(view.as_json(run))
    else:
        console().print(*view.as_text(run), sep="\n")
    say(f"Wrote {output}" + (". Later runs on this kind of device use it by themselves." if run.kept else ""))
    if view.is_rough(run):
        say(f"For a smaller error, add: --resume {as_argument(run.folder)}, with a larger --budget")
