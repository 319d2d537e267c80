"""A gate's verdict, kept in the run that it judged, so that the run's own reports show it."""

import json
from collections import Counter

from hilbench.comparison.runs import Comparison
from hilbench.errors import ExitCode
from hilbench.results.folder import Run, RunFolder, load_run, write_atomically
from hilbench.results.records import Answer

EXPERIMENT = "baseline"


def keep_with_candidate(comparison: Comparison) -> Run:
    run, code = comparison.candidate, comparison.exit_code
    tally = ", ".join(
        f"{count} {verdict}" for verdict, count in Counter(case.verdict for case in comparison.cases).items()
    )
    baseline = comparison.baseline.path.resolve().name
    answer = Answer(
        experiment=EXPERIMENT,
        sentence=f"Against {baseline}: {comparison.verdict} ({tally or 'no case matches'}).",
        passed={ExitCode.OK: True, ExitCode.FAILED: False}.get(code),
        inconclusive=code == ExitCode.INCONCLUSIVE,
    )
    write_atomically(run.path / "comparison.json", json.dumps(comparison.as_json(), indent=2) + "\n")
    answers = [*(other for other in run.manifest.answers if other.experiment != EXPERIMENT), answer]
    RunFolder(run.path).write_manifest(run.manifest.model_copy(update={"answers": answers}))
    return load_run(run.path)
