"""What a profile is fitted to: CSV files of timings, and a run's valid cases that ran a model on one unit."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from hilbench.analysis.model_inputs import TimedRequest, model_inputs
from hilbench.errors import InputError
from hilbench.model.fitting.measurement import Measurement, Measurements
from hilbench.model.fitting.times import read_times
from hilbench.model.generation import middle_position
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
    usable, skipped, run = [], [], load_run(folder)
    if run.manifest.is_calibration:
        raise InputError(
            f"{folder} is a calibration, which keeps no model files. Give its profile as --base, "
            "or fit it again with `hilbench calibrate --resume`"
        )
    for case in run.cases:
        try:
            usable += _measurements(case)
        except InputError as reason:
            skipped.append(f"{folder}, case {case.id}: {reason}")
    return Measurements(usable, skipped)


def was_contended(case: CaseResult) -> bool:
    """Even where that left it valid, unless the user has said that the CPUs are shared."""
    return any(item.code == "contended" and not item.evidence.get("shared_cpus") for item in case.findings)


def _measurements(case: CaseResult) -> list[Measurement]:
    """Raises InputError with the reason if the case cannot teach the model anything."""
    if case.status != "valid" or not (latency_ms := case.service_ms.typical):
        raise InputError(f"it is {case.status}" if case.status != "valid" else "it has no latency")
    if was_contended(case):
        raise InputError("it waited for a CPU while it was timed")
    inputs = model_inputs(case)
    if inputs.policy not in UNITS or case.placement.fallback in ("partial", "full"):
        raise InputError("it did not run on one unit")
    whole = Measurement(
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
        without_fallback=case.placement.delegated_share == 1,
    )
    return list(_phases(whole, inputs.request)) if inputs.request else [whole]


def _phases(whole: Measurement, request: TimedRequest) -> Iterator[Measurement]:
    """The prompt shows the unit's arithmetic, and a token its bandwidth. The median token is the middle one."""
    if request.first_ms:
        yield replace(whole, phase="prefill", latency_ms=request.first_ms, layers=())
    if request.next_ms:
        graph = request.decoder.graph(1, middle_position(request.prompt_tokens, request.generated_tokens))
        shares = request.decode_clock_share or whole.clock_share
        yield replace(
            whole, phase="decode", graph=graph, latency_ms=request.next_ms, layers=(), clock_share=shares
        )
