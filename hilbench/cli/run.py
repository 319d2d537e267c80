"""`hilbench run`."""

import shlex
import signal
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from hilbench.analysis.expectations import exit_code
from hilbench.cli import new_app
from hilbench.cli.output import (
    DeviceOption,
    JsonOption,
    ProfileOption,
    WaitOption,
    print_json,
    print_run,
    say,
)
from hilbench.cli.progress import ProgressDisplay
from hilbench.errors import ExitCode, HilbenchError, InputError, worst
from hilbench.measure.controls import refusal
from hilbench.measure.run import RunOptions, dry_run, run_scenario
from hilbench.report.text import case_label, printable
from hilbench.results.folder import load_run
from hilbench.results.records import FORMAT
from hilbench.scenario.load import Scenario, command_scenario, load_scenario
from hilbench.scenario.locks import parse_assignments

app = new_app()


class LockMode(StrEnum):
    STRICT = "strict"
    BEST_EFFORT = "best-effort"


class RunCommand(TyperCommand):
    """Keeps what follows `--` apart from the scenario's name."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if "--" in args:
            args, ctx.meta["command"] = args[: args.index("--")], args[args.index("--") + 1 :]
        return super().parse_args(ctx, args)


@app.command("run", cls=RunCommand)
def run(
    context: typer.Context,
    scenario: Annotated[str | None, typer.Argument(help="A scenario file, or a shipped one by name.")] = None,
    device: DeviceOption = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="DIR", help="The run folder. Default: a new one under reports/."
        ),
    ] = None,
    lock: Annotated[
        list[str] | None,
        typer.Option(metavar="CLOCK=LEVEL", help="Lock a clock, as in gpu=max. Can be repeated."),
    ] = None,
    locks: Annotated[
        LockMode, typer.Option(help="best-effort: apply the locks and QoS that the device allows.")
    ] = LockMode.STRICT,
    warmup: Annotated[int | None, typer.Option(help="Calls to discard. Default: until steady.")] = None,
    iterations: Annotated[
        int | None, typer.Option("--iterations", "-n", help="Calls to time. Default: until P99 is bounded.")
    ] = None,
    profile: ProfileOption = None,
    wait: WaitOption = 0.0,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the run in -o.")] = False,
    rehearse: Annotated[
        bool, typer.Option("--dry-run", help="List the cases and their writes; change nothing.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Measure a scenario, or the command after `--`, on a device.

    ```
    hilbench run quickstart
    hilbench run sweep.yaml -d 1A2B3C -o reports/nightly
    hilbench run -d 1A2B3C --lock gpu=max -- /data/local/tmp/bench -n 5
    ```
    """
    loaded = _scenario(scenario, context.meta.get("command"))
    loaded = loaded.with_overrides(
        {f"lock.{name}": level for name, level in parse_assignments(lock or []).items()}, "--lock"
    )
    for key, count in (("warmup", warmup), ("iterations", iterations)):
        if count is not None:
            loaded = loaded.with_overrides({f"measure.{key}": count}, f"--{key}")
    display = ProgressDisplay()
    options = RunOptions(device, output, profile, locks == LockMode.BEST_EFFORT, resume, wait, display)
    if rehearse:
        return _rehearse(loaded, options, as_json)
    raise typer.Exit(_run(loaded, options, display, as_json))


def _scenario(name: str | None, command: list[str] | None) -> Scenario:
    if bool(name) == bool(command):
        raise InputError(
            "give a scenario, or a command after `--`, but not both. Try: hilbench run quickstart"
        )
    # As with ssh, a single argument is a shell line.
    return (
        command_scenario(command[0] if len(command) == 1 else shlex.join(command))
        if command
        else load_scenario(str(name))
    )


def _run(scenario: Scenario, options: RunOptions, display: ProgressDisplay, as_json: bool) -> ExitCode:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # how CI cancels a job
    code, message = ExitCode.OK, None
    try:
        run_scenario(scenario, options)
    except KeyboardInterrupt:
        code, message = (
            ExitCode.INTERRUPTED,
            "Interrupted. The device is restored, and finished cases are kept.",
        )
    except HilbenchError as error:
        code, message = error.exit_code, f"error: {error}"
    finally:
        display.close()
    if display.folder:
        finished = load_run(display.folder)
        code = worst([code, exit_code(finished.cases)])
        if finished.cases or as_json:
            print_run(finished, as_json)
        say(f"Run folder: {display.folder}")
    if message:
        say(message)
    return code


def _rehearse(scenario: Scenario, options: RunOptions, as_json: bool) -> None:
    rehearsal = dry_run(scenario, options)
    if as_json:
        print_json({"format": FORMAT, **asdict(rehearsal)})
    else:
        print(printable(f"{len(rehearsal.cases)} cases on {rehearsal.address}. Nothing was changed."))
        for number, case in enumerate(rehearsal.cases, 1):
            lines = [*case["notes"], *(case["writes"] or ["no writes"])]
            print(printable("\n  ".join([f"{number}. {case_label(scenario.name, case['params'])}", *lines])))
    blocked = [] if options.best_effort else rehearsal.obstacles
    if rehearsal.missing:
        raise InputError("\n".join([*rehearsal.missing, *blocked]))
    if blocked:
        raise refusal(rehearsal.address, blocked)
