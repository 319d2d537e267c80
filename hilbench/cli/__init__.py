"""The `hilbench` command. Each subcommand is a module with an `app`, imported only when it is used."""

import contextlib
import gc
import importlib
import io
import os
import shlex
import sys
import traceback
from typing import Annotated, Any

import typer

from hilbench import __version__
from hilbench.cli.help import PlainApp, PlainCommand, PlainGroup
from hilbench.errors import ExitCode, HilbenchError
from hilbench.inputs.names import unknown
from hilbench.inputs.secrets import without_secrets

JOBS = {
    "Measure": {
        "run": "Measure a model file, a scenario or a command on a device.",
        "init": "Write a first scenario for a model and a device.",
        "example": "Write a small model to try hilbench with.",
        "tune": "Search a scenario's sweep for the fastest or most frugal setting.",
        "fetch": "Put the runtimes' libraries into the cache ahead of time.",
    },
    "Understand a result": {
        "report": "Show or export a run folder.",
        "explain": "Show where the time went, and what to change.",
        "import": "Make a run from a stock benchmark program's output.",
        "trace": "Read clocks and activity from a Perfetto, atrace or hitrace file.",
    },
    "Catch a regression": {
        "ab": "Measure two models or scenarios in turn, until it is clear which is faster.",
        "compare": "Compare two runs, and fail on a regression.",
        "history": "Show a case across runs, and where it changed.",
        "matrix": "Show the best correct backend for each device and model.",
        "merge": "Join shards or runs into one run folder.",
    },
    "Look after a device": {
        "devices": "List attached and emulated devices.",
        "doctor": "Try each of a device's abilities, and say what to do about the rest.",
        "inspect": "Show a device's clocks, sensors and software.",
        "watch": "Show clocks, load and temperatures live.",
        "lock": "Hold clocks until `restore`.",
        "restore": "Undo whatever hilbench left changed.",
    },
    "Predict and emulate": {
        "calibrate": "Time made-up networks on a device, so that yours can be predicted.",
        "model": "Predict, fit and arbitrate with the reference scheduler model.",
        "emulate": "Mount an emulated device's nodes with FUSE.",
    },
    "Other": {
        "schema": "Print a JSON Schema of scenarios or profiles, for editors.",
    },
}
COMMANDS = {command: job for job, commands in JOBS.items() for command in commands}


def module_of(command: str) -> str:
    return f"{__name__}.{'import_log' if command == 'import' else command}"


class LazyGroup(PlainGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        """Enough to list the command in `--help`."""
        job = COMMANDS.get(cmd_name)
        return job and PlainCommand(cmd_name, help=JOBS[job][cmd_name], rich_help_panel=job)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] not in COMMANDS and not args[0].startswith("-") and not ctx.resilient_parsing:
            if os.path.isfile(args[0]):
                ctx.fail(f"a command comes first, as in: hilbench run {shlex.quote(args[0])}")
            ctx.fail(unknown("command", args[0], COMMANDS))
        name, listed, rest = super().resolve_command(ctx, args)
        if listed is None:
            return name, listed, rest
        module = importlib.import_module(module_of(args[0]))
        gc.freeze()
        gc.set_threshold(20_000)  # by default, a sweep of 10,000 cases spends a sixth of its time collecting
        gc.enable()
        return name, typer.main.get_command(module.app), rest

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except (BrokenPipeError, EOFError, typer.Abort) as error:
            # Typer would exit with 1, as for a regression.
            raise typer.Exit(_unexpected(error)) from error


def new_app() -> typer.Typer:
    """The `app` of a subcommand's module."""
    return PlainApp(add_completion=False)


app = PlainApp(cls=LazyGroup, no_args_is_help=True, pretty_exceptions_enable=False)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"hilbench {__version__}")
        raise typer.Exit


@app.callback(epilog="No device at hand? Try: hilbench run quickstart")
def _hilbench(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Benchmark on-device AI with locked clocks, and get P50/P95/P99 with a verdict."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a console that lacks a character is no reason to fail
    gc.disable()  # until the command is imported: that leaves no garbage, and the search takes a sixth of its time
    try:
        app(prog_name="hilbench")
    except KeyboardInterrupt:
        sys.exit(ExitCode.INTERRUPTED)
    except HilbenchError as error:
        _complain(f"error: {error}")
        sys.exit(error.exit_code)
    except Exception as error:
        if isinstance(error, OSError) and error.filename is not None:
            _complain(f"error: {error.filename}: {error.strerror}")
            sys.exit(ExitCode.BAD_INPUT)
        sys.exit(_unexpected(error))
    finally:
        gc.freeze()  # or Python collects everything once more, only to exit
        gc.enable()


def _unexpected(error: Exception) -> ExitCode:
    if isinstance(error, MemoryError):
        cause = "the host ran out of memory. Free some, or raise the job's limit (`ulimit -v`)"
    elif isinstance(error, BrokenPipeError):
        cause = "a pipe was closed before everything was written"
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush fails too
    else:
        _complain("".join(traceback.format_exception(error)))
        cause = f"hilbench {__version__} did not expect this. Please report it, with the lines above"
    _complain(
        f"error: {cause}.\nThis is neither a pass nor a regression. If a run was under way, "
        "`hilbench restore` makes sure that the device is put back, and `--resume` goes on."
    )
    return ExitCode.UNEXPECTED


def _complain(message: str) -> None:
    with contextlib.suppress(OSError):  # the exit code must get out even if the message cannot
        print(without_secrets(message), file=sys.stderr)
