"""Measurements from a run folder: its valid cases that ran a model on one unit."""

import hashlib
from functools import cache
from pathlib import Path

from pydantic import BaseModel, ValidationError

from hilbench.errors import InputError
from hilbench.model.compute import UNITS
from hilbench.model.fitting.measurement import Measurement, Measurements
from hilbench.model.graphs import load_graph
from hilbench.model.measured import clock_shares, policy_of, precision_of
from hilbench.model.options import Options
from hilbench.results.folder import Run, load_run
from hilbench.results.records import CaseResult


class _Workload(BaseModel):
    """The keys of a stored workload that the model needs; the others may be any release's."""

    model: Path
    backend: str | None = None
    precision: str | None = None
    shape: tuple[int, ...] | None = None
    threads: int | None = None
    batch: int = 1
    scheduler: Options | None = None


class _Reader:
    def __init__(self, run: Run) -> None:
        self._devices = {device.get("address"): device for device in run.manifest.devices}
        self._digest_of = cache(_sha256)

    def measurement(self, case: CaseResult) -> Measurement:
        """Raises InputError with the reason if the case cannot teach the model anything."""
        latency = case.service_ms
        if case.status != "valid" or not (latency_ms := latency.p50 or latency.mean):
            raise InputError(f"it is {case.status}" if case.status != "valid" else "it has no latency")
        try:
            workload = _Workload.model_validate(case.settings.get("workload"))
        except ValidationError as error:
            raise InputError("it names no model") from error
        unit = policy_of(workload.backend)
        if unit not in UNITS or case.placement.fallback in ("partial", "full"):
            raise InputError("it did not run on one unit")
        graph = load_graph(workload.model, workload.shape, workload.batch)
        if case.software.get("model_sha256") not in (None, self._digest_of(workload.model)):
            raise InputError(f"{workload.model} has changed since")
        return Measurement(
            network=str(workload.model.resolve()),
            graph=graph,
            unit=unit,
            latency_ms=latency_ms,
            precision=precision_of(workload.precision, graph),
            threads=workload.threads,
            clock_share=clock_shares(case, self._devices.get(case.device.address, {}).get("clocks", {})),
            options=workload.scheduler,
            layers=case.layers,
            soc=case.device.soc,
            emulated=case.device.emulated,
        )


def read_run(folder: Path) -> Measurements:
    run = load_run(folder)
    reader = _Reader(run)
    usable, skipped = [], []
    for case in run.cases:
        try:
            usable.append(reader.measurement(case))
        except InputError as reason:
            skipped.append(f"{folder}, case {case.id}: {reason}")
    return Measurements(usable, skipped)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
