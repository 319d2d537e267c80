"""A case set against the scheduler model: how far apart they are, and what would be faster."""

import heapq
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

from hilbench.analysis.expectations import weigh
from hilbench.analysis.model_inputs import ModelInputs, TimedRequest, model_inputs
from hilbench.errors import InputError
from hilbench.formats import runtime_of
from hilbench.inputs.digests import digest_of
from hilbench.inputs.units import format_ms
from hilbench.model.compute import Compute
from hilbench.model.generation import GenerationPlan
from hilbench.model.measured import match_layers
from hilbench.model.plan import Plan
from hilbench.model.predict import as_run, leading_unit, policies_for
from hilbench.results import records
from hilbench.results.findings import finding
from hilbench.results.prediction import PredictedLayer, PredictedTokens, Prediction
from hilbench.results.records import CaseResult
from hilbench.vocabulary import UNITS

MIN_SPLIT_SEGMENTS = 3
MIN_SPLIT_LOSS = 1.03
MIN_MEMORY_SHARE = 0.5
# How much slower than predicted a case may be before it is remarked on.
MIN_TOLERANCE = 1.25
ESTIMATE_TOLERANCE = 2.0
TOLERATED_ERRORS = 3

_MODEL_FINDINGS = ("over-split", "bandwidth-bound", "below-model")


def with_prediction(case: CaseResult, compute: Compute) -> CaseResult:
    """Judged afresh against this profile. Nothing is left of an earlier prediction, even if none replaces it."""
    if not case.workload.get("model") or case.latency_ms.mean is None or case.streams:
        return case
    prediction, reason = None, None
    findings = [f for f in case.findings if f.code not in _MODEL_FINDINGS or f.evidence.get("observed")]
    try:
        inputs, compute = model_inputs(case), compute_for(case, compute)
        if any(unit.corrections for unit in compute.units.values()):
            # A calibration knows how many threads it had, so the runtime's own choice can be set against that.
            inputs = replace(inputs, threads=inputs.threads or case.threads)
        prediction, found = explain(inputs, compute, case.service_ms, case.layers, case.device.emulated)
        calibration = leading_unit(compute, inputs.policy).calibration
        prediction["fitted_to_this_case"] = bool(
            calibration and calibration.was_fitted_to(digest_of(inputs.path))
        )
        findings += found
    except InputError as error:
        reason = str(error)
    update = {"prediction": prediction, "no_prediction": reason, "findings": findings}
    return weigh(case.model_copy(update=update))


def compute_for(case: CaseResult, compute: Compute) -> Compute:
    """The costs of the runtime that the case's model was made for."""
    return compute.for_runtime(runtime_of(Path(case.workload.get("model") or "")))


def explain(
    inputs: ModelInputs,
    compute: Compute,
    latency: records.Latency,
    layers: Sequence[records.Layer] = (),
    emulated: bool = False,
) -> tuple[Prediction, list[records.Finding]]:
    policy = inputs.policy
    if policy not in policies_for(compute):
        raise InputError(f"the profile has no unit for '{policy}'")
    plans = {name: inputs.plan(compute, name) for name in policies_for(compute)}
    plan = plans[policy]
    measured_ms = latency.typical
    # On a tie the case's own policy is named, and otherwise the simplest.
    ranked = [plan, *plans.values()]
    best = min(ranked, key=lambda other: round(other.latency_ms / plan.latency_ms, 9))
    nearest = measured_ms and min(ranked, key=lambda other: abs(math.log(other.latency_ms / measured_ms)))
    at_peak_ms = sum(step.peak_share * step.time_ms for step in plan.layers)
    prediction: Prediction = {
        "latency_ms": plan.latency_ms,
        "ratio": measured_ms / plan.latency_ms if measured_ms else None,
        "label": "circular" if emulated else plan.label,
        "policy": policy,
        "precision": plan.precision,
        "nearest_policy": nearest.policy if nearest else None,
        "best": {
            "policy": best.policy,
            "latency_ms": best.latency_ms,
            "gain": 1 - best.latency_ms / plan.latency_ms,
            "operators": dict(best.operators),
            "label": "circular" if emulated else best.label,
        },
        "policies_ms": {name: other.latency_ms for name, other in plans.items()},
        "segments": len(plan.segments),
        "handoff_ms": plan.handoff_ms,
        "layers": _layer_rows(plan, {} if inputs.request else _measured_steps(inputs, compute, layers)),
        "peak_share": at_peak_ms / measured_ms if measured_ms else None,
        "interval_ms": plan.interval_ms,
        "error_pct": plan.confidence.error_pct,
        "outside": list(plan.confidence.outside),
    }
    if inputs.request:
        prediction["tokens"] = _predicted_tokens(inputs.generation(compute, policy), inputs.request)
    # A request's steps are sums over its blocks, so their order says nothing of its segments.
    splits = () if inputs.request else _over_split(plan, plans)
    findings = [*splits, *_bandwidth_bound(plan), *_below_model(prediction, plan)]
    return prediction, findings


def _predicted_tokens(plan: GenerationPlan, timed: TimedRequest) -> PredictedTokens:
    ratios = {
        "first_ratio": timed.first_ms and timed.first_ms / plan.first_ms,
        "next_ratio": timed.next_ms and timed.next_ms / plan.decode.latency_ms,
    }
    return cast(PredictedTokens, plan.figures() | ratios)


def _measured_steps(
    inputs: ModelInputs, compute: Compute, profile: Sequence[records.Layer]
) -> dict[int, float]:
    """Milliseconds by the place in a plan, which does not list the graph's inputs."""
    graph = as_run(inputs.graph, inputs.options, leading_unit(compute, inputs.policy))
    measured_ms = match_layers(graph, profile)
    indices = [index for index, layer in enumerate(graph.layers) if layer.kind != "input"]
    return {place: measured_ms[index] for place, index in enumerate(indices) if index in measured_ms}


def _layer_rows(plan: Plan, measured_ms: Mapping[int, float]) -> list[PredictedLayer]:
    return [
        {
            "name": step.name,
            "op": step.op,
            "unit": step.unit,
            "bound": step.bound,
            "start_ms": step.start_ms,
            "predicted_ms": step.time_ms,
            "handoff_ms": step.handoff_ms,
            "measured_ms": measured_ms.get(index),
            "ratio": measured_ms[index] / step.time_ms if index in measured_ms and step.time_ms else None,
        }
        for index, step in enumerate(plan.layers)
    ]


def _over_split(plan: Plan, plans: Mapping[str, Plan]) -> Iterator[records.Finding]:
    segments = len(plan.segments)
    simpler = [plans[unit] for unit in UNITS if unit in plans and len(plans[unit].segments) < segments]
    if segments < MIN_SPLIT_SEGMENTS or not simpler:
        return
    rival = min(simpler, key=lambda other: other.latency_ms)
    if (
        plan.latency_ms > MIN_SPLIT_LOSS * rival.latency_ms
        and plan.latency_ms - plan.handoff_ms < rival.latency_ms
    ):
        yield finding(
            "over-split",
            f"The model is in {segments} segments, and hand-offs take {format_ms(plan.handoff_ms)} of a "
            f"predicted {format_ms(plan.latency_ms)} ms. The {rival.policy} alone would take "
            f"{format_ms(rival.latency_ms)} ms.",
            segments=segments,
            handoff_ms=plan.handoff_ms,
            faster_policy=rival.policy,
            faster_ms=rival.latency_ms,
        )


def _bandwidth_bound(plan: Plan) -> Iterator[records.Finding]:
    share = plan.share_bound_by("memory")
    if share > MIN_MEMORY_SHARE:
        yield finding(
            "bandwidth-bound",
            f"{share:.0%} of the predicted time is in layers that wait for memory.",
            memory_bound_share=share,
            ddr_busy=plan.busy["ddr"],
        )


def _below_model(prediction: Prediction, plan: Plan) -> Iterator[records.Finding]:
    ratio, label = prediction["ratio"], prediction["label"]
    error_pct, factor = plan.confidence.error_pct or 0.0, plan.confidence.factor or 1.0
    least = ESTIMATE_TOLERANCE if label in ("estimate", "rough") else MIN_TOLERANCE
    tolerance = max(least, factor, 1 + TOLERATED_ERRORS * error_pct / 100)
    if ratio is None or ratio <= tolerance:
        return
    excess_ms = {
        row["name"]: (row["measured_ms"] or 0.0) - row["predicted_ms"]
        for row in prediction["layers"]
        if row["ratio"]
    }
    slowest = [name for name in heapq.nlargest(3, excess_ms, excess_ms.__getitem__) if excess_ms[name] > 0]
    yield finding(
        "below-model",
        f"It took {ratio:.1f} times the predicted {format_ms(plan.latency_ms)} ms ({label})."
        + (f" Furthest behind: {', '.join(slowest)}." if slowest else ""),
        ratio=ratio,
        tolerance=tolerance,
        layers=slowest,
    )
