"""A baseline that a run must not fall behind. The verdict is kept in the run, so that its reports show it."""

import json
from dataclasses import dataclass

from hilbench.comparison.change import MIN_EFFECT_PCT, check_min_effect, movements
from hilbench.comparison.runs import CaseComparison, Comparison, check_comparable, compare_runs
from hilbench.errors import ExitCode
from hilbench.results.folder import Run, RunFolder, write_atomically
from hilbench.results.labels import listed
from hilbench.results.records import Answer

EXPERIMENT = "baseline"


@dataclass(frozen=True)
class Gate:
    """Its fields are arguments of `compare_runs`."""

    baseline: Run
    min_effect_pct: float = MIN_EFFECT_PCT
    allow_emulated: bool = False
    allow_suspect: bool = False

    def check(self, emulated: bool) -> None:
        """Raise before anything is measured if a run on such a device could not be judged."""
        check_min_effect(self.min_effect_pct)
        check_comparable(self.baseline, emulated, self.allow_emulated)

    def judge(self, run: Run) -> Comparison:
        comparison = compare_runs(candidate=run, **vars(self))
        write_atomically(run.path / "comparison.json", json.dumps(comparison.as_json(), indent=2) + "\n")
        answers = [answer for answer in run.manifest.answers if answer.experiment != EXPERIMENT]
        manifest = run.manifest.model_copy(update={"answers": [*answers, _answer(comparison)]})
        RunFolder(run.path).write_manifest(manifest)
        return comparison


def _answer(comparison: Comparison) -> Answer:
    """It names the cases that closed the gate, and what else had changed for them."""
    code = comparison.exit_code
    culprits = [
        (label, case)
        for label, case in comparison.labelled
        if code != ExitCode.OK and case.exit_code(comparison.allow_suspect) == code
    ]
    baseline = comparison.baseline.path.resolve().name
    sentences = [f"Against {baseline}: {comparison.verdict} ({comparison.tally})."]
    if culprits:
        sentences.append(f"Look at {listed([f'{label} ({_charge(case)})' for label, case in culprits], 5)}.")
    if differing := dict.fromkeys(each.what for _, case in culprits for each in case.differences):
        sentences.append(f"What differs: {listed(list(differing), 5)}.")
    return Answer(
        experiment=EXPERIMENT,
        sentence=" ".join(sentences),
        passed={ExitCode.OK: True, ExitCode.FAILED: False}.get(code),
        inconclusive=code == ExitCode.INCONCLUSIVE,
        cases=list(dict.fromkeys(case.candidate.id for _, case in culprits)),
    )


def _charge(case: CaseComparison) -> str:
    words = ["skipped"] if case.candidate.status == "skipped" else case.verdict_words
    return ", ".join([movements(case.changes)[0], *words[1:]] if case.verdict == "worse" else words)
