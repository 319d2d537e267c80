"""A finished case set against the scheduler model. It needs no device, so it waits until that is free."""

from pathlib import Path
from typing import Any

from hilbench.errors import InputError
from hilbench.inputs.units import parse_shape
from hilbench.model.compute import Compute, load_compute
from hilbench.model.explain import explain
from hilbench.model.graphs import load_graph
from hilbench.model.options import Options
from hilbench.results.findings import reweigh, status_of
from hilbench.results.records import CaseResult

_MODEL_FINDINGS = ("over-split", "bandwidth-bound", "below-model")


def with_prediction(case: CaseResult, profile: str | Path | Compute) -> CaseResult:
    """The case as it is where it has no timings, or no model whose graph can be read."""
    compute = profile if isinstance(profile, Compute) else load_compute(profile)
    workload: dict[str, Any] = case.settings.get("workload", {})
    if not workload.get("model") or case.latency_ms.mean is None or case.streams:
        return case
    shape = parse_shape(workload["shape"]) if workload.get("shape") else None
    try:
        graph = load_graph(Path(workload["model"]), shape, workload.get("batch", 1))
    except InputError:
        return case
    prediction, findings = explain(
        graph,
        compute,
        backend=workload.get("backend"),
        precision=workload.get("precision"),
        latency=case.service_ms,
        layers=case.layers,
        emulated=case.device.emulated,
        threads=workload.get("threads"),
        options=Options.model_validate(workload.get("scheduler", {})),
        clock_share=case.conditions.get("clock_share"),
        skin_c=case.conditions.get("skin_c") or 25.0,
    )
    kept = [
        item for item in case.findings if item.code not in _MODEL_FINDINGS or item.evidence.get("observed")
    ]
    findings = [*kept, *reweigh(findings, case.settings.get("allow", ()), case.settings.get("deny", ()))]
    return case.model_copy(
        update={"prediction": prediction, "findings": findings, "status": status_of(findings)}
    )
