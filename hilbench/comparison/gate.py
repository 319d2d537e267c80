"""A baseline that a run must not fall behind. The verdict is kept in the run, so that its reports show it."""

import json
from dataclasses import dataclass

from hilbench.comparison.change import MIN_EFFECT_PCT, check_min_effect, movements
from hilbench.comparison.runs import check_comparable, compare_runs
from hilbench.comparison.verdicts import CaseComparison, Comparison
from hilbench.errors import ExitCode
from hilbench.results.folder import Run, RunFolder, write_atomically
from hilbench.results.labels import listed
from hilbench.results.records import Answer, Manifest

EXPERIMENT = "baseline"
BUDGET_S = 300.0  # of a device's time: for a gate's added rounds, or for the pairs of an `ab`


@dataclass(frozen=True)
class Gate:
    """Its fields but the last are arguments of `compare_runs`."""

    baseline: Run
    min_effect_pct: float = MIN_EFFECT_PCT
    allow_emulated: bool = False
    allow_suspect: bool = False
    max_regression_pct: float | None = None
    budget_s: float = BUDGET_S

    def check(self, emulated: bool) -> None:
        """Raise before anything is measured if a run on such a device could not be judged."""
        check_min_effect(self.min_effect_pct, self.max_regression_pct)
        check_comparable(self.baseline, emulated, self.allow_emulated)

    def rounds_wanted(self, so_far: Run) -> int:
        """How many in all the run's one case should have, once its planned rounds are done.

        A case is judged now and at its end, and not in between. A look calls equals worse with at most half of
        the risk, so the two together keep within it.
        """
        rows = self._compare(so_far, among=len(so_far.manifest.cases)).cases
        wanted = [
            row.remedy.worthwhile_rounds
            for row in rows
            if row.remedy and (self.allow_suspect or not row.doubts)
        ]
        return max([so_far.cases[0].rounds, *wanted])

    def judge(self, run: Run) -> Comparison:
        comparison = self._compare(run)
        opening = f"Against {comparison.baseline.path.resolve().name}"
        keep(comparison, answer_of(comparison, EXPERIMENT, opening))
        return comparison

    def _compare(self, run: Run, among: int | None = None) -> Comparison:
        arguments = {name: value for name, value in vars(self).items() if name != "budget_s"}
        return compare_runs(candidate=run, among=among, **arguments)


def keep(comparison: Comparison, answer: Answer) -> None:
    """In the candidate's folder, in place of an earlier answer of its kind."""
    folder = RunFolder(comparison.candidate.path)
    write_atomically(folder.path / "comparison.json", json.dumps(comparison.as_json(), indent=2) + "\n")
    folder.write_manifest(with_answer(folder.read_manifest(), answer))


def with_answer(manifest: Manifest, answer: Answer) -> Manifest:
    others = [each for each in manifest.answers if each.experiment != answer.experiment]
    return manifest.model_copy(update={"answers": [*others, answer]})


def answer_of(comparison: Comparison, experiment: str, opening: str, figures: str = "") -> Answer:
    """It names the cases that closed the gate, and what else had changed for them. `figures` is a sentence."""
    code = comparison.exit_code
    culprits = [
        (label, case)
        for label, case in comparison.labelled
        if code != ExitCode.OK and case.exit_code(comparison.allow_suspect) == code
    ]
    sentences = [f"{opening}: {comparison.verdict} ({comparison.tally}).", *filter(None, [figures])]
    if culprits and not (figures and len(comparison.cases) == 1):
        sentences.append(f"Look at {listed([f'{label} ({_charge(case)})' for label, case in culprits], 5)}.")
    if len(culprits) == 1 and culprits[0][1].is_undecided and (reason := culprits[0][1].reason):
        sentences.append(reason[0].upper() + reason[1:])
    if differing := dict.fromkeys(each.what for _, case in culprits for each in case.differences):
        sentences.append(f"What differs: {listed(list(differing), 5)}.")
    return Answer(
        experiment=experiment,
        sentence=" ".join(sentences),
        passed={ExitCode.OK: True, ExitCode.FAILED: False}.get(code),
        inconclusive=code == ExitCode.INCONCLUSIVE,
        cases=list(dict.fromkeys(case.candidate.id for _, case in culprits)),
    )


def _charge(case: CaseComparison) -> str:
    words = ["skipped"] if case.candidate.status == "skipped" else case.verdict_words
    return ", ".join([movements(case.changes)[0], *words[1:]] if case.verdict == "worse" else words)
