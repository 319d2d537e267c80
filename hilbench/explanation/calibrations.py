"""The calibration that this machine keeps for a case's device, and the command that makes one."""

import contextlib
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from hilbench.comparison.differences import device_facts
from hilbench.errors import InputError
from hilbench.formats import format_of
from hilbench.results.folder import Run
from hilbench.results.records import CaseResult
from hilbench.results.samples import was_measured
from hilbench.vocabulary import unit_of

if TYPE_CHECKING:
    from hilbench.model.compute import Compute


def kept_compute(run: Run, case: CaseResult) -> "Compute | None":
    """A damaged one counts as none: `run` and `calibrate` say what is wrong with it."""
    from hilbench.model.profiles import calibrated_compute

    with contextlib.suppress(InputError):
        return calibrated_compute(device_facts(run, case))
    return None


def prediction_label(case: CaseResult) -> str | None:
    return case.prediction["label"] if case.prediction else None


def with_later_calibrations(run: Run) -> Run:
    """So that a run from before its device was calibrated need not be repeated."""
    from hilbench.analysis.prediction import with_prediction

    stale = {case.id: case for case in run.cases if prediction_label(case) != "calibrated"}
    by_device = {case.device.address: case for case in stale.values()}
    computes = {address: kept_compute(run, case) for address, case in by_device.items()}

    def predicted(case: CaseResult) -> CaseResult:
        compute = computes[case.device.address] if case.id in stale else None
        return anew if compute and (anew := with_prediction(case, compute)).prediction else case

    return replace(run, cases=list(map(predicted, run.cases)))


def calibration_command(case: CaseResult) -> list[str] | None:
    """Its words, if the case has no sound prediction, and a calibration would give it one."""
    workload = case.workload
    backend, threads = workload.get("backend") or "cpu", workload.get("threads")
    if (
        prediction_label(case) not in (None, "estimate", "rough")
        or case.no_prediction
        or not _can_be_probed(case)
    ):
        return None
    words = ["hilbench", "calibrate", "-d", case.device.address, "--runtime", workload["runtime"]]
    if backend != "cpu":
        words += ["--backend", backend]
    if threads:
        words += ["--threads", str(threads)]
    return [*words, "-o", "calibrated.yaml"]


def _can_be_probed(case: CaseResult) -> bool:
    """Costs from a simulator, a fallback or LiteRT's plain kernels would stand for the unit's in later runs."""
    backend, known = case.workload.get("backend"), format_of(Path(case.workload.get("model") or ""))
    if not was_measured(case) or case.device.is_imported or case.streams or case.tokens:
        return False
    is_on_its_unit = unit_of(backend) and backend != "builtin" and case.placement.fallback != "full"
    if case.finding("simulated") or not (is_on_its_unit and known and known.module):
        return False
    from hilbench.calibration.subject import SUFFIXES

    return case.workload.get("runtime") in SUFFIXES
