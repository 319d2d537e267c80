"""How much of its units' arithmetic a measured case used."""

from pathlib import Path

from hilbench.inputs.units import parse_shape
from hilbench.model.compute import Compute
from hilbench.model.graphs import load_graph
from hilbench.model.options import Options
from hilbench.model.predict import predict
from hilbench.results.records import CaseResult


def share_of_peak_flops(case: CaseResult, compute: Compute | None) -> float | None:
    """The time that the arithmetic takes at each unit's peak, at the measured clocks, over the measured time."""
    if not (compute and case.prediction and case.prediction["ratio"]):
        return None
    workload = case.settings["workload"]
    shape = parse_shape(workload["shape"]) if workload.get("shape") else None
    plan = predict(
        load_graph(Path(workload["model"]), shape, workload.get("batch", 1)),
        compute,
        policy=case.prediction["policy"],
        precision=case.prediction["precision"],
        clock_share=case.conditions.get("clock_share"),
        threads=workload.get("threads"),
        options=Options.model_validate(workload.get("scheduler", {})),
    )
    measured_ms: float = case.prediction["ratio"] * case.prediction["latency_ms"]
    return sum(step.peak_share * step.time_ms for step in plan.layers) / measured_ms
