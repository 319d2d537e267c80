"""`hilbench history`."""

import gc

import typer
from pydantic_core import to_json

from hilbench.cli import new_app
from hilbench.cli.compare_options import MinEffectOption
from hilbench.cli.options import CaseOption, JsonOption, RunsArgument
from hilbench.cli.output import say, warn_of_damage
from hilbench.comparison import MIN_EFFECT_PCT
from hilbench.comparison.collection import load_runs, with_cases
from hilbench.comparison.history import history_of, without_layers
from hilbench.errors import ExitCode
from hilbench.report.files import deliver, show
from hilbench.report.views.history import view
from hilbench.results.folder import DEFAULT_PARENT

app = new_app()


@app.command("history")
def history(
    context: typer.Context,
    runs: RunsArgument = None,
    case: CaseOption = None,
    min_effect: MinEffectOption = MIN_EFFECT_PCT,
    as_json: JsonOption = False,
) -> None:
    """Show each case across runs, where it changed, and what else changed there.

    ```
    hilbench history reports/ --case gpu=max
    ```
    """
    gc.disable()  # all that is read stays until the end, so looking for garbage among it only takes time
    context.call_on_close(gc.enable)
    loaded, unopened = load_runs(runs or [DEFAULT_PARENT], without_layers)
    left_out = warn_of_damage(loaded, unopened)
    found = history_of(with_cases(loaded, case or []), min_effect)
    if as_json:
        # With an indent, the json module is twenty times as slow.
        deliver(to_json(found.as_json() | {"left_out": left_out}, indent=2) + b"\n", None)
    elif found.cases:
        show(view(found, left_out))
    if not found.cases:
        say("These runs have no finished case.")
        raise typer.Exit(ExitCode.INCONCLUSIVE)
