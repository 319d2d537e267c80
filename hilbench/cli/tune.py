"""`hilbench tune`."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from hilbench.analysis.expectations import exit_code
from hilbench.cli import new_app
from hilbench.cli.output import DeviceOption, JsonOption, ProfileOption, WaitOption, print_run, say
from hilbench.cli.progress import ProgressDisplay
from hilbench.cli.run import LockMode
from hilbench.errors import ExitCode, HilbenchError, worst
from hilbench.measure.options import RunOptions
from hilbench.results.folder import load_run
from hilbench.scenario.load import load_scenario
from hilbench.tuning.figures import Objective
from hilbench.tuning.session import WINNER_FILE, tune

app = new_app()


@app.command("tune")
def tune_command(
    scenario: Annotated[str, typer.Argument(help="A scenario with a `sweep` or `variants`, or `tune`.")],
    device: DeviceOption = None,
    objective: Annotated[
        Objective, typer.Option("--for", case_sensitive=False, help="What to make lowest, per item.")
    ] = Objective.P50,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="The run folder.")
    ] = None,
    warmup: Annotated[
        int | None, typer.Option(min=0, max=10**6, help="Calls to discard in each trial. Default: 2.")
    ] = None,
    locks: Annotated[LockMode, typer.Option(help="As for `run`.")] = LockMode.STRICT,
    profile: ProfileOption = None,
    wait: WaitOption = 0.0,
    as_json: JsonOption = False,
) -> None:
    """Search a scenario's sweep for the fastest or most frugal setting within its `expect`.

    ```
    hilbench tune tune
    hilbench tune sweep.yaml -d 1A2B3C --for energy -o reports/frugal
    hilbench run reports/frugal/winner.yaml
    ```
    """
    loaded, display = load_scenario(scenario), ProgressDisplay()
    devices, best_effort = (device,) if device else (), locks == LockMode.BEST_EFFORT
    options = RunOptions(devices, output, profile, best_effort, wait_s=wait, observer=display)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # how CI cancels a job
    code, last_words = ExitCode.OK, None
    try:
        tune(loaded, options, objective, warmup)
    except KeyboardInterrupt:
        code, last_words = (
            ExitCode.INTERRUPTED,
            "Interrupted. The device is restored, and the trials are kept.",
        )
    except HilbenchError as error:
        code, last_words = error.exit_code, f"error: {error}"
    finally:
        display.close()
    if display.folder:
        run = load_run(display.folder)
        code = worst([code, exit_code(run.cases, run.manifest.answers)])
        print_run(run, as_json)
        say(f"Run folder: {run.path}")
        if (run.path / WINNER_FILE).exists():
            say(f"Run the winner with: hilbench run {run.path / WINNER_FILE}")
    if last_words:
        say(last_words)
    raise typer.Exit(code)
