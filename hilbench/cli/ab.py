"""`hilbench ab`."""

from pathlib import Path
from typing import Annotated

import typer

from hilbench.cli import new_app
from hilbench.cli.compare_options import (
    AllowSuspectOption,
    MaxRegressionOption,
    MinEffectOption,
    budget_option,
)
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
from hilbench.cli.options import AcceptLicensesOption, DeviceOption, JsonOption, ProfileOption, WaitOption
from hilbench.cli.output import say, warn_of_damage
from hilbench.cli.progress import ProgressDisplay, measure_with
from hilbench.comparison import MIN_EFFECT_PCT
from hilbench.comparison.change import FigureChange
from hilbench.comparison.gate import BUDGET_S
from hilbench.comparison.variants import PairedComparison
from hilbench.errors import InputError, worst
from hilbench.measure.ab import AbOptions, run_ab
from hilbench.measure.run import any_emulated
from hilbench.measure.session import RunOptions
from hilbench.report.files import choose_format, deliver, show
from hilbench.report.views import comparison as comparison_view
from hilbench.report.views.pairs import as_html
from hilbench.results.folder import load_run
from hilbench.results.labels import case_label, counted, listed, percent
from hilbench.scenario.load import Case, Scenario, load_scenario
from hilbench.scenario.sides import SIDE
from hilbench.starter import model_named

app = new_app()

FORMATS = (*comparison_view.FORMATS, "html")
_REPORT_ENDINGS = (".md", ".markdown", ".xml", ".json", ".html", ".htm", ".txt")
_OTHER_REPORTS = (".csv", ".pftrace", ".perfetto-trace")  # which `report` makes, and nobody means as a folder


class PairsDisplay(ProgressDisplay):
    """Nobody knows how many launches there will be, so it shows the change so far and the budget's use."""

    def progress(self, address: str, case: Case, activity: str, share_done: float) -> None:
        if activity.startswith("cooling"):
            self._update(activity)

    def pair_measured(self, case: Case, pairs: int, so_far: FigureChange, share_of_budget: float) -> None:
        label = case_label(case.name, {key: value for key, value in case.params.items() if key != SIDE})
        low, high = map(percent, so_far.interval_pct)
        change = f"{so_far.figure.label} {percent(so_far.change_pct)} ({low} to {high})"
        self._update(f"{label[:18]}: {counted(pairs, 'pair')}, {change}", share_of_budget)

    def _eta(self) -> str:
        return ""


@app.command("ab")
def ab(
    a: Annotated[
        str | None, typer.Argument(help="The baseline: a model file or a scenario. With --run, a variant.")
    ] = None,
    b: Annotated[str | None, typer.Argument(help="The candidate, likewise.")] = None,
    device: DeviceOption = None,
    stored: Annotated[
        Path | None,
        typer.Option(
            "--run", metavar="RUN", help="Measure nothing: compare two variants of this run folder."
        ),
    ] = None,
    outputs: Annotated[
        list[Path] | None,
        typer.Option(
            "--output",
            "-o",
            metavar="PATH",
            help="The run folder, or a report that ends in .md, .xml, .json, .html or .txt. Can be repeated.",
        ),
    ] = None,
    min_effect: MinEffectOption = MIN_EFFECT_PCT,
    max_regression: MaxRegressionOption = None,
    budget: Annotated[float, budget_option("The most device time to spend on pairs.")] = BUDGET_S,
    allow_suspect: AllowSuspectOption = False,
    format_name: Annotated[
        str | None,
        typer.Option("--format", "-f", metavar="FORMAT", help=f"What to print: {', '.join(FORMATS)}."),
    ] = None,
    as_json: JsonOption = False,
    lock: LockOption = None,
    locks: LockModeOption = LockMode.STRICT,
    warmup: WarmupOption = None,
    iterations: Annotated[
        int | None,
        typer.Option("--iterations", "-n", help="Calls to time in each launch. Default: 3 to 200."),
    ] = None,
    profile: ProfileOption = None,
    wait: WaitOption = 0.0,
    resume: Annotated[bool, typer.Option("--resume", help="Add pairs to the unfinished `ab` in -o.")] = False,
    backend: BackendOption = None,
    shape: ShapeOption = None,
    threads: ThreadsOption = None,
    prompt_tokens: PromptTokensOption = None,
    generated_tokens: GeneratedTokensOption = None,
    program: ProgramOption = None,
    accept_licenses: AcceptLicensesOption = False,
) -> None:
    """Measure A and B in short launches that take turns, until B is shown to be worse, better or the same.

    Exits as `compare` does: with 1 on a regression, and with 4 if the budget ends first.

    ```
    hilbench ab old.tflite new.tflite -d 1A2B3C --backend gpu
    hilbench ab main.yaml branch.yaml -d 1A2B3C --min-effect 2% -o ab -o ab.html
    hilbench ab fp32 int8 --run reports/today
    ```
    """
    ab_options = AbOptions(min_effect, max_regression, allow_suspect, budget, iterations)
    folder, reports = _destinations(outputs or [], "json" if as_json else format_name)
    for_models = ModelOptions(backend, shape, threads, prompt_tokens, generated_tokens, program)
    if stored:
        for_measuring = {
            "-d": device,
            "a run folder as -o": folder,
            "--resume": resume,
            "--lock": lock,
            "--budget": budget != BUDGET_S,
            "-n": iterations,
            "--warmup": warmup is not None,
            "--profile": profile,
        }
        if given := [option for option, value in for_measuring.items() if value]:
            raise InputError(f"--run measures nothing, so leave out {listed(given)}")
        if bool(a) != bool(b):
            raise InputError("--run takes two variants, or none for a run of `ab`")
        for_models.refuse("--run measures nothing")
        earlier = load_run(stored)
        warn_of_damage([earlier])
        comparison = ab_options.compare(earlier, *filter(None, [a, b]))
        _report(comparison, reports)
        raise typer.Exit(comparison.exit_code)
    if not (a and b):
        raise InputError("give two model files or two scenarios, as in: hilbench ab old.tflite new.tflite")
    devices = (device,) if device else ()
    if not (model_named(a) and model_named(b)):
        for_models.refuse("such options go with two model files. A scenario has them as keys")

    def side(name: str) -> Scenario:
        if model := model_named(name):
            loaded = for_models.starter(model, any_emulated(devices)).scenario()
        elif Path(name).is_dir():
            raise InputError(f"{name} is a folder. For two run folders, use `hilbench compare`")
        else:
            loaded = load_scenario(name)
        return overruled(loaded, lock, warmup=warmup)

    sides, display = (side(a), side(b)), PairsDisplay()
    options = RunOptions(
        devices=devices,
        output=folder,
        profile=profile,
        best_effort=locks == LockMode.BEST_EFFORT,
        resume=resume,
        wait_s=wait,
        observer=display,
        accept_licenses=accept_licenses,
    )
    run, code, message = measure_with(display, lambda: run_ab(*sides, options, ab_options))
    if isinstance(display.comparison, PairedComparison):
        _report(display.comparison, reports)
        code = worst([code, display.comparison.exit_code])
    if run:
        say(f"Run folder: {run.path}")
    if message:
        say(message)
    raise typer.Exit(code)


def _destinations(outputs: list[Path], format_name: str | None) -> tuple[Path | None, dict[Path | None, str]]:
    """The run folder, and each report's format by its file. None is stdout, which always gets one."""
    files = [path for path in outputs if path.suffix.lower() in _REPORT_ENDINGS and not path.is_dir()]
    folders = [path for path in outputs if path not in files]
    endings = ", ".join(_REPORT_ENDINGS)
    if other := [path for path in folders if path.suffix.lower() in _OTHER_REPORTS and not path.is_dir()]:
        raise InputError(f"`ab` cannot write {other[0]}, but `report` can. Its own reports end in {endings}")
    if len(folders) > 1:
        raise InputError(
            f"-o names two run folders, {folders[0]} and {folders[1]}. A report ends in {endings}"
        )
    reports: dict[Path | None, str] = {None: choose_format(format_name, None, FORMATS)}
    reports |= {path: choose_format(None, path, FORMATS) for path in files}
    return next(iter(folders), None), reports


def _report(comparison: PairedComparison, reports: dict[Path | None, str]) -> None:
    for path, name in reports.items():
        if name == "table" and not path:
            show(comparison_view.view(comparison))
        else:
            text = as_html(comparison) if name == "html" else comparison_view.FORMATS[name](comparison)
            deliver(text, path, [comparison.candidate])
