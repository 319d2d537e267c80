"""`hilbench run`."""

import contextlib
import json
import re
import shlex
import signal
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from hilbench.addresses import ready_addresses
from hilbench.analysis.expectations import exit_code
from hilbench.cli import new_app
from hilbench.cli.compare_options import (
    AllowEmulatedOption,
    AllowSuspectOption,
    MaxRegressionOption,
    MinEffectOption,
    budget_option,
)
from hilbench.cli.help import PlainCommand
from hilbench.cli.measure_options import LockMode, LockModeOption, LockOption, WarmupOption, overruled
from hilbench.cli.model_options import (
    BackendOption,
    GeneratedTokensOption,
    ModelOptions,
    ProgramOption,
    PromptTokensOption,
    ShapeOption,
    ThreadsOption,
)
from hilbench.cli.options import (
    DEVICE_HELP,
    AcceptLicensesOption,
    JsonOption,
    ProfileOption,
    RunFolderOption,
    VerboseOption,
    WaitOption,
)
from hilbench.cli.output import print_json, say
from hilbench.cli.progress import ProgressDisplay, measure_with
from hilbench.cli.run_summary import print_run
from hilbench.comparison import MIN_EFFECT_PCT, Comparison
from hilbench.comparison.gate import BUDGET_S, Gate
from hilbench.errors import ExitCode, InputError, worst
from hilbench.measure.controls import refusal
from hilbench.measure.dry_run import dry_run
from hilbench.measure.run import any_emulated, run_scenario
from hilbench.measure.session import RunOptions
from hilbench.report import render
from hilbench.report.files import show
from hilbench.report.views import dry_run as dry_run_view
from hilbench.results.folder import Run, load_run
from hilbench.scenario.load import Scenario, command_scenario, load_scenario
from hilbench.starter import model_named

app = new_app()

LAB = "Several devices and CI"


class RunCommand(PlainCommand):
    """Keeps what follows `--` apart from the scenario's name."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if "--" in args:
            args, ctx.meta["command"] = args[: args.index("--")], args[args.index("--") + 1 :]
        return super().parse_args(ctx, args)


def _lab_option(*names: str, **settings: Any) -> Any:
    return typer.Option(*names, rich_help_panel=LAB, **settings)


@app.command("run", cls=RunCommand)
def run(
    context: typer.Context,
    scenario: Annotated[
        str | None,
        typer.Argument(metavar="FILE", help="A model file, a scenario file, or a shipped scenario by name."),
    ] = None,
    device: Annotated[
        list[str] | None,
        typer.Option("--device", "-d", metavar="DEV", help=f"{DEVICE_HELP} Can be repeated."),
    ] = None,
    output: RunFolderOption = None,
    lock: LockOption = None,
    locks: LockModeOption = LockMode.STRICT,
    warmup: WarmupOption = None,
    iterations: Annotated[
        int | None, typer.Option("--iterations", "-n", help="Calls to time. Default: until P99 is bounded.")
    ] = None,
    rounds: Annotated[
        int | None, typer.Option(help="Split each case into fresh launches, in random order.")
    ] = None,
    profile: ProfileOption = None,
    wait: WaitOption = 0.0,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the run in -o.")] = False,
    is_dry: Annotated[
        bool, typer.Option("--dry-run", help="List the cases and their writes; change nothing.")
    ] = False,
    as_json: JsonOption = False,
    verbose: VerboseOption = False,
    backend: BackendOption = None,
    shape: ShapeOption = None,
    threads: ThreadsOption = None,
    prompt_tokens: PromptTokensOption = None,
    generated_tokens: GeneratedTokensOption = None,
    program: ProgramOption = None,
    accept_licenses: AcceptLicensesOption = False,
    all_attached: Annotated[bool, _lab_option("--all", help="Every attached device that is ready.")] = False,
    share: Annotated[
        bool, _lab_option("--share", help="Divide the cases between identical devices.")
    ] = False,
    shard: Annotated[
        str | None, _lab_option(metavar="I/N", help="Only every Nth case, from the Ith; see `merge`.")
    ] = None,
    labgrid: Annotated[
        list[str] | None, _lab_option(metavar="TAG=VALUE", help="Reserve a labgrid place with these tags.")
    ] = None,
    reconnect: Annotated[
        float, _lab_option(metavar="SECONDS", min=0, help="How long to wait for a dropped device.")
    ] = 20.0,
    baseline: Annotated[
        Path | None, _lab_option(metavar="RUN", help="Compare with this run, and fail on a regression.")
    ] = None,
    min_effect: MinEffectOption = MIN_EFFECT_PCT,
    max_regression: MaxRegressionOption = None,
    budget: Annotated[
        float, budget_option("Device time for more rounds of the cases that --baseline cannot decide.")
    ] = BUDGET_S,
    allow_emulated: AllowEmulatedOption = False,
    allow_suspect: AllowSuspectOption = False,
) -> None:
    """Measure a model file, a scenario, or the command after `--`, on a device.

    ```
    hilbench run model.tflite -d 1A2B3C
    hilbench run quickstart
    hilbench run sweep.yaml -d 1A2B3C -o reports/today
    hilbench run sweep.yaml --all --baseline reports/last-week
    hilbench run -d 1A2B3C --lock gpu=max -- /data/local/tmp/bench -n 5
    ```
    """
    gate = None
    if baseline:
        gate = Gate(load_run(baseline), min_effect, allow_emulated, allow_suspect, max_regression, budget)
    else:
        _check_gate_options(context)
    if output and output.suffix.lower() in (".html", ".md", ".json", ".csv", ".xml") and not output.is_dir():
        say(
            f"warning: -o names the run folder. `hilbench report RUN -o FILE` then writes a {output.suffix} file"
        )
    command = context.meta.get("command")
    for_a_model = ModelOptions(backend, shape, threads, prompt_tokens, generated_tokens, program)
    model = model_named(scenario) if scenario and not command else None
    if model:
        loaded = for_a_model.starter(model, any_emulated(device or [])).scenario()
    else:
        for_a_model.refuse("such options go with a model file. A scenario has them as keys")
        loaded = _scenario(scenario, command)
    loaded = overruled(loaded, lock, warmup=warmup, iterations=iterations, rounds=rounds)
    if bool(device) + all_attached + bool(labgrid) > 1:
        raise InputError("choose devices with one of -d, --all and --labgrid")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a reservation is released too
    with contextlib.ExitStack() as stack:
        devices = ready_addresses() if all_attached else device or []
        if labgrid:
            devices = [stack.enter_context(_reserved(labgrid, wait))]
        options = RunOptions(
            devices=tuple(devices),
            output=output,
            profile=profile,
            best_effort=locks == LockMode.BEST_EFFORT,
            resume=resume,
            share=share,
            shard=_shard(shard),
            wait_s=wait,
            reconnect_s=reconnect,
            gate=gate,
            accept_licenses=accept_licenses,
        )
        if is_dry:
            return _show_dry_run(loaded, options, as_json)
        display = ProgressDisplay(several_devices=len(devices) > 1)
        finished, code, message = measure_with(
            display, lambda: run_scenario(loaded, replace(options, observer=display))
        )
    if finished:
        code = worst([code, exit_code(finished.cases, finished.manifest.answers)])
        _report(finished, display.comparison, as_json, verbose)
        say(f"Run folder: {finished.path}")
    if message:
        say(message)
    raise typer.Exit(code)


def _check_gate_options(context: typer.Context) -> None:
    """Without a baseline. A job may pass the same options whether or not it has one, so most only get a warning."""
    names = ("budget", "min_effect", "max_regression", "allow_emulated", "allow_suspect")
    given = [
        f"--{name.replace('_', '-')}"
        for name in names
        if (source := context.get_parameter_source(name)) and source.name == "COMMANDLINE"
    ]
    if "--budget" in given:
        raise InputError(
            "--budget is the time for the rounds that --baseline adds, and there is no --baseline. "
            "To shorten a run, give -n, or `measure.time_limit` in a scenario"
        )
    if given:
        say(f"warning: without --baseline, nothing uses {' or '.join(given)}")


def _scenario(name: str | None, command: list[str] | None) -> Scenario:
    if bool(name) == bool(command):
        raise InputError(
            "give a model file, a scenario, or a command after `--`, but only one. Try: hilbench run quickstart"
        )
    if not command:
        return load_scenario(str(name))
    # As with ssh, a single argument is a shell line.
    return command_scenario(command[0] if len(command) == 1 else shlex.join(command))


def _shard(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"\s*([0-9]{1,6})\s*/\s*([0-9]{1,6})\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"--shard takes I/N with I from 1 to N, such as 2/4, not '{text}'")
    return int(match[1]), int(match[2])


def _reserved(tags: list[str], wait_s: float) -> contextlib.AbstractContextManager[str]:
    from hilbench.lab.labgrid import reserved

    if wrong := [tag for tag in tags if "=" not in tag]:
        raise InputError(f"--labgrid takes TAG=VALUE, not '{wrong[0]}'")
    wanted = dict(tag.split("=", 1) for tag in tags)
    return reserved(wanted, wait_s=wait_s) if wait_s else reserved(wanted)


def _report(finished: Run, comparison: Comparison | None, as_json: bool, verbose: bool) -> None:
    if comparison and as_json:
        print_json(json.loads(render(finished, "json")) | {"comparison": comparison.as_json()})
    elif finished.cases or as_json:
        if comparison:
            from hilbench.report.views.comparison import view  # few runs have a baseline

            show(view(comparison))
        print_run(finished, as_json, verbose)  # last, since its verdict covers the comparison too


def _show_dry_run(scenario: Scenario, options: RunOptions, as_json: bool) -> None:
    dry_runs = dry_run(scenario, options)
    if as_json:
        print_json(dry_run_view.as_json(dry_runs))
    else:
        print(dry_run_view.as_text(scenario.name, dry_runs))
    blocked = [
        str(refusal(r.address, r.obstacles)) for r in dry_runs if r.obstacles and not options.best_effort
    ]
    if missing := [f"{r.address}: {item}" for r in dry_runs for item in r.missing]:
        raise InputError("\n".join([*missing, *blocked]))
    if blocked:
        say("\n".join(f"error: {reason}" for reason in blocked))
        raise typer.Exit(ExitCode.DEVICE)
