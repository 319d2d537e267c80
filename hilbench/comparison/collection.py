"""Finding many runs, and choosing cases among them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from hilbench.errors import InputError
from hilbench.results.folder import MANIFEST, Run, RunFolder, load_cases
from hilbench.results.labels import case_label, listed
from hilbench.results.records import CaseResult


def load_runs(
    paths: Iterable[Path], reduced: Callable[[Run], Run] = lambda run: run
) -> tuple[list[Run], list[str]]:
    """The runs, oldest first, and why any other could not be opened. A path is a run, or a folder of runs.

    A calibration's hundreds of probes would bury the rest, so it counts only where it is named itself.
    `reduced` gives what is kept of each run, as soon as it is read.
    """
    named: set[Path] = set()
    folders: dict[Path, Path] = {}
    for path in paths:
        is_run = path.name == MANIFEST or (path / MANIFEST).exists()
        found = (
            [path.parent if path.name == MANIFEST else path]
            if is_run
            else [file.parent for file in sorted(path.glob(f"*/{MANIFEST}"))]
        )
        if not found:
            raise InputError(f"{path} is no run folder, and has none in it")
        named |= {found[0].resolve()} if is_run else set()
        folders |= {folder.resolve(): folder for folder in found}
    runs, unopened = [], []
    for resolved, path in folders.items():
        try:
            folder = RunFolder(path)
            manifest = folder.read_manifest()
            if resolved in named or not manifest.is_calibration:
                runs.append(reduced(load_cases(folder, manifest)))
        except InputError as error:
            unopened.append(str(error))
    if not runs:
        raise InputError(listed(unopened) or "there is no run there, only calibrations")
    return sorted(runs, key=lambda run: run.manifest.created), unopened


def with_cases(runs: Sequence[Run], words: Sequence[str]) -> list[Run]:
    """Only the cases that each of `words` describes: by id, name, device or a parameter, as in gpu=max."""
    if not words:
        return list(runs)
    chosen = [_narrowed(run, words) for run in runs]
    if not any(run.cases for run in chosen):
        known = list(dict.fromkeys(case_label(case.name, case.params) for run in runs for case in run.cases))
        raise InputError(
            f"no case is described by '{' '.join(words)}'. The cases: {listed(known, 8) or 'none'}"
        )
    return chosen


def _narrowed(run: Run, words: Sequence[str]) -> Run:
    cases = [case for case in run.cases if all(word.lower() in _names(case) for word in words)]
    dropped = {case.id for case in run.cases} - {case.id for case in cases}
    kept = {
        "cases": [case_id for case_id in run.manifest.cases if case_id not in dropped],
        "answers": [each for each in run.manifest.answers if not (each.cases and dropped >= set(each.cases))],
    }
    return replace(run, manifest=run.manifest.model_copy(update=kept), cases=cases)


def _names(case: CaseResult) -> set[str]:
    names = {case.id, case.name, case.device.address, case_label(case.name, case.params)}
    for key, value in case.params.items():
        names |= {str(value), f"{key}={value}", case_label("", {key: value})}
    return {name.lower() for name in names}
