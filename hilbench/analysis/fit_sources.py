"""What a profile is fitted to: CSV files of timings, and a run's valid cases that ran a model on one unit."""

from collections.abc import Iterable
from pathlib import Path

from hilbench.analysis.model_inputs import model_inputs
from hilbench.errors import InputError
from hilbench.model.fitting.measurement import Measurement, Measurements
from hilbench.model.fitting.times import read_times
from hilbench.results.folder import load_run
from hilbench.results.records import CaseResult
from hilbench.vocabulary import UNITS


def read_measurements(sources: Iterable[Path]) -> Measurements:
    parts = [read_run(source) if source.is_dir() else read_times(source) for source in sources]
    return Measurements(
        [item for part in parts for item in part.usable],
        [reason for part in parts for reason in part.skipped],
    )


def read_run(folder: Path) -> Measurements:
    usable, skipped = [], []
    for case in load_run(folder).cases:
        try:
            usable.append(_measurement(case))
        except InputError as reason:
            skipped.append(f"{folder}, case {case.id}: {reason}")
    return Measurements(usable, skipped)


def _measurement(case: CaseResult) -> Measurement:
    """Raises InputError with the reason if the case cannot teach the model anything."""
    if case.status != "valid" or not (latency_ms := case.service_ms.typical):
        raise InputError(f"it is {case.status}" if case.status != "valid" else "it has no latency")
    inputs = model_inputs(case)
    if inputs.policy not in UNITS or case.placement.fallback in ("partial", "full"):
        raise InputError("it did not run on one unit")
    return Measurement(
        network=str(inputs.path.resolve()),
        graph=inputs.graph,
        unit=inputs.policy,
        latency_ms=latency_ms,
        precision=inputs.precision,
        threads=inputs.threads,
        clock_share=inputs.clock_share,
        options=inputs.options,
        layers=case.layers,
        soc=case.device.soc,
        emulated=case.device.emulated,
    )
