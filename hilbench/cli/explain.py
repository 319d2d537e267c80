"""`hilbench explain`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from hilbench.cli import new_app
from hilbench.cli.options import CaseOption, JsonOption, ProfileOption
from hilbench.cli.output import as_argument, as_command, print_json, say, warn_of_damage
from hilbench.cli.report import predicted
from hilbench.comparison.collection import with_cases
from hilbench.errors import InputError
from hilbench.explanation.calibrations import calibration_command, with_later_calibrations
from hilbench.explanation.explain import Explanation, explain, other_side
from hilbench.explanation.trial import is_replaceable, trial_scenario
from hilbench.report.files import deliver, show
from hilbench.report.views.explanation import as_json, view
from hilbench.results.folder import Run, load_run
from hilbench.results.labels import listed
from hilbench.results.samples import was_measured
from hilbench.vocabulary import UNITS

app = new_app()


@app.command("explain")
def explain_run(
    run: Annotated[Path, typer.Argument(help="A run folder.")],
    against: Annotated[
        str | None,
        typer.Option(
            metavar="RUN", help="Another run folder, or a variant or case of this run, as for --case."
        ),
    ] = None,
    case: CaseOption = None,
    profile: ProfileOption = None,
    trial: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the scenario that measures the advice.")
    ] = None,
    wants_json: JsonOption = False,
) -> None:
    """Show where the time went, by operator, and what to change.

    ```
    hilbench explain reports/today
    hilbench explain reports/today --against reports/last-week
    hilbench explain reports/precisions --against fp32
    hilbench explain reports/today --trial trial.yaml
    ```
    """
    loaded, compute = load_run(run), None
    if not loaded.cases:
        raise InputError(" ".join([f"{run} has no finished case to explain.", *loaded.gaps]))
    if profile:
        from hilbench.model.compute import load_compute

        compute = load_compute(profile)
        loaded = predicted(loaded, compute, profile)
    else:
        loaded = with_later_calibrations(loaded)
    other = None if against is None else other_side(loaded, against)
    warn_of_damage([loaded, *([other] if other and other.path != loaded.path else [])])
    [chosen] = with_cases([loaded], case or [])
    explanations = explain(loaded, chosen.cases, other, compute)
    if trial:
        _write_trial(explanations, trial, loaded)
    if wants_json:
        print_json(as_json(loaded, explanations))
    else:
        given = {"--against": against, "--profile": profile}
        words = ["hilbench", "explain", run, *(word for pair in given.items() if pair[1] for word in pair)]
        next_steps = {} if trial else _how_to_try(loaded, explanations, words)
        show(view(loaded, explanations, next_steps | _how_to_calibrate(explanations)))
    if trial:
        say(f"Next: hilbench run {as_argument(trial)}")


def _how_to_try(
    run: Run, explanations: Sequence[Explanation], words: Sequence[object]
) -> dict[str, list[str]]:
    """`words` are those of the command that gave this advice."""
    advised = [each for each in explanations if each.advice and not each.case.device.is_imported]
    if not advised:
        return {}
    names = map(Path, ("trial.yaml", *(f"trial-{n}.yaml" for n in range(2, 1000))))
    trial, purpose = next(filter(is_replaceable, names)), "To measure the advice:"
    if sum(map(was_measured, run.cases)) > 1:
        words = [*words, "--case", advised[0].case.id]
        purpose = f"To measure the advice for {advised[0].label}:"
    return {purpose: [as_command(*words, "--trial", trial), as_command("hilbench", "run", trial)]}


def _how_to_calibrate(explanations: Sequence[Explanation]) -> dict[str, list[str]]:
    wanted = filter(None, (calibration_command(each.case) for each in explanations))
    commands = list(dict.fromkeys(as_command(*words) for words in wanted))
    purpose = "The scheduler model gives advice once it is well calibrated. In five minutes:"
    return {purpose: commands[: len(UNITS)]} if commands else {}


def _write_trial(explanations: Sequence[Explanation], path: Path, run: Run) -> None:
    measured = [each for each in explanations if was_measured(each.case)]
    candidates = [each for each in measured if each.advice] or measured
    if not candidates:
        raise InputError("--trial: no case was measured, so there is nothing to try")
    if len(candidates) > 1:
        names = listed([f"{each.case.id} ({each.label})" for each in candidates], 8)
        raise InputError(f"--trial is for one case. Choose it with --case: {names}")
    [chosen] = candidates
    if not (scenario := trial_scenario(chosen.case, chosen.advice)):
        raise InputError("--trial: a log does not say where its model and device are, so it cannot run again")
    if not is_replaceable(path):
        raise InputError(f"--trial: {path} exists, and is no trial as hilbench wrote it. Name another file")
    deliver(scenario, path, [run])
