"""A run's cases, each with its breakdown, its contrast with another case, and its advice."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from hilbench.comparison.collection import with_cases
from hilbench.errors import InputError
from hilbench.explanation.advice import advise
from hilbench.explanation.advice.base import Advice, Situation
from hilbench.explanation.against import Contrast, contrast, counterparts
from hilbench.explanation.breakdown import Breakdown, breakdown_of
from hilbench.explanation.calibrations import kept_compute, prediction_label
from hilbench.explanation.notes import notes_on, notes_on_contrast
from hilbench.explanation.peers import Peers
from hilbench.results.folder import MANIFEST, Run, load_run
from hilbench.results.labels import case_labels
from hilbench.results.records import CaseResult

if TYPE_CHECKING:
    from hilbench.model.compute import Compute


@dataclass(frozen=True)
class Explanation:
    case: CaseResult
    label: str
    breakdown: Breakdown
    against: Contrast | None
    advice: Sequence[Advice]
    notes: Sequence[str]


def other_side(run: Run, name: str) -> Run:
    """What `--against` names: a run folder, or else some cases of `run`."""
    path = Path(name)
    if (path / MANIFEST).exists() or (path.name == MANIFEST and path.exists()):
        return load_run(path)
    try:
        [chosen] = with_cases([run], [name])
    except InputError as error:
        raise InputError(f"--against: there is no run folder '{name}', and {error}") from error
    if len(chosen.cases) == len(run.cases):
        raise InputError(f"--against: '{name}' describes every case, so none is left to explain")
    return chosen


def explain(
    run: Run, cases: Sequence[CaseResult], against: Run | None = None, compute: "Compute | None" = None
) -> list[Explanation]:
    """Of `cases`, but for those that the others are set against. `compute` is the profile that predicted them."""
    labels = other_labels = _labels(run)
    labelled = [(case, labels[case.id]) for case in run.cases]
    if against and against.path.resolve() != run.path.resolve():
        other_labels = {key: f"{label} in {against.path}" for key, label in _labels(against).items()}
        labelled += [(other, other_labels[other.id]) for other in against.cases]
    elif against and len(against.cases) < len(run.cases):
        other_ids = {other.id for other in against.cases}
        if not (cases := [case for case in cases if case.id not in other_ids]):
            raise InputError("--against and --case describe the same cases, so none is left to explain")
    peers, others = Peers(labelled), counterparts(cases, against.cases if against else [])

    def calibration_of(case: CaseResult) -> "Compute | None":
        return kept_compute(run, case) if prediction_label(case) == "calibrated" else None

    def explained(case: CaseResult) -> Explanation:
        breakdown, other = breakdown_of(case), others.get(case.id)
        situation = Situation(run, case, breakdown, peers.of(case), compute or calibration_of(case))
        contrasted = contrast(breakdown, other, other_labels[other.id]) if other else None
        notes = [*notes_on(situation), *(notes_on_contrast(case, contrasted) if against else ())]
        return Explanation(case, labels[case.id], breakdown, contrasted, advise(situation), notes)

    return list(map(explained, cases))


def _labels(run: Run) -> dict[str, str]:
    return dict(zip((case.id for case in run.cases), case_labels(run.cases), strict=True))
