"""A case against its `expect:`, and a run's exit code."""

from collections.abc import Callable, Sequence
from typing import Literal

from hilbench.analysis.stats import samples_needed
from hilbench.errors import ExitCode, worst
from hilbench.results.records import Answer, CaseResult, ExpectationResult, Latency
from hilbench.scenario.expect import FALLBACKS, Bound, Expect

Verdict = Literal["met", "missed", "inconclusive"]


def _cold_start(case: CaseResult) -> float | None:
    start = case.cold_startup_ms or case.startup_ms
    return None if start.init is None or start.first is None else start.init + start.first


_FIGURES: dict[str, Callable[[CaseResult], float | None]] = {
    "mean": lambda case: case.latency_ms.mean,
    "min": lambda case: case.latency_ms.min,
    "max": lambda case: case.latency_ms.max,
    "init": lambda case: case.startup_ms.init,
    "first": lambda case: case.startup_ms.first,
    "cold_start": _cold_start,
    "throughput": lambda case: case.throughput_per_s,
    "memory": lambda case: case.peak_memory_mb,
    "energy": lambda case: case.energy.per_inference_mj if case.energy and case.energy.reliable else None,
    "temperature": lambda case: max(
        (v["max"] for k, v in case.telemetry.items() if k.startswith("temp.")), default=None
    ),
    "delegated_share": lambda case: case.placement.delegated_share,
    "accuracy": lambda case: case.accuracy.label_accuracy if case.accuracy else None,
    "cosine": lambda case: case.accuracy.cosine if case.accuracy else None,
    "top_k_agreement": lambda case: case.accuracy.top_k_agreement if case.accuracy else None,
    "max_error": lambda case: case.accuracy.max_error if case.accuracy else None,
    "model_ratio": lambda case: (case.prediction or {}).get("ratio"),
}


def judge(expect: Expect, case: CaseResult) -> list[ExpectationResult]:
    return [_judge(metric, bound, case) for metric, bound in expect.bounds().items()]


def _judge(metric: str, bound: Bound, case: CaseResult) -> ExpectationResult:
    value: float | str | None
    if metric in ("p50", "p95", "p99"):
        value = getattr(case.latency_ms, metric)
        verdict, reason = _judge_percentile(metric, bound, case.latency_ms)
    elif metric == "fallback":
        value = case.placement.fallback
        verdict, reason = _judge_figure(bound, FALLBACKS.index(value) if value in FALLBACKS else None)
    else:
        value = (
            _FIGURES[metric](case)
            if metric in _FIGURES
            else case.metrics.get(metric.removeprefix("metrics."))
        )
        verdict, reason = _judge_figure(bound, value)
    return ExpectationResult(metric=metric, bound=bound.text, value=value, verdict=verdict, reason=reason)


def _judge_figure(bound: Bound, value: float | None) -> tuple[Verdict, str | None]:
    if value is None:
        return "inconclusive", "it was not observed, or not reliably"
    return "met" if bound.holds(value) else "missed", None


def _judge_percentile(name: str, bound: Bound, latency: Latency) -> tuple[Verdict, str | None]:
    """With enough samples the percentile decides. With fewer it can be missed, but not met."""
    value, needed = getattr(latency, name), samples_needed(int(name[1:]))
    enough = (latency.n or 0) >= needed
    if value is not None and enough:
        return _judge_figure(bound, value)
    lowest = latency.intervals.get(name, (None, None))[0] or latency.p50 or latency.min
    lowest = latency.min if name == "p50" else lowest
    ends = {bound.holds(end) for end in (lowest, latency.max) if end is not None}
    if lowest is None or latency.max is None:
        return "inconclusive", "it was not observed"
    if ends == {False}:
        return "missed", None
    if ends == {True} and enough:
        return "met", "the program gives no such percentile, but its minimum and maximum are within the bound"
    return "inconclusive", "the program gives no such percentile" if enough else f"it needs {needed} samples"


def exit_code(cases: Sequence[CaseResult], answers: Sequence[Answer] = ()) -> ExitCode:
    """What `hilbench run` exits with, unless a device failed or it was interrupted."""
    verdicts = {result.verdict for case in cases for result in case.expectations}
    statuses = {case.status for case in cases}
    refused = any(item.code == "refused" for case in cases for item in case.findings)
    applies = {
        ExitCode.FAILED: "failed" in statuses
        or "missed" in verdicts
        or any(a.passed is False for a in answers),
        ExitCode.DEVICE: refused,
        ExitCode.INCONCLUSIVE: "suspect" in statuses
        or any(answer.inconclusive for answer in answers)
        or "inconclusive" in verdicts
        or statuses <= {"skipped"},
    }
    return worst(code for code, it_does in applies.items() if it_does)
