"""A case against its `expect:`, and a run's exit code."""

from collections.abc import Sequence
from typing import Literal

from hilbench.analysis.stats import has_upper_bound, samples_needed, shortfall
from hilbench.errors import ExitCode, worst
from hilbench.results.figures import GENERATION, NEXT_TOKEN, Figure, figure_named
from hilbench.results.findings import reweigh, status_of
from hilbench.results.labels import interval
from hilbench.results.records import Answer, CaseResult, ExpectationResult, Latency
from hilbench.scenario.expect import FALLBACK, Bound, stored_bounds
from hilbench.vocabulary import FALLBACKS

Verdict = Literal["met", "missed", "inconclusive"]


def weigh(case: CaseResult) -> CaseResult:
    """Its status and expectations, by the `allow`, `deny` and `expect` that it stores. It can be done again."""
    if case.status == "skipped":
        return case
    findings = reweigh(case.findings, case.settings.get("allow", ()), case.settings.get("deny", ()))
    status = status_of(findings)
    bounds = {} if status == "failed" else stored_bounds(case.settings.get("expect", {}))
    expectations = [_judge(name, bound, case) for name, bound in bounds.items()]
    return case.model_copy(update={"findings": findings, "status": status, "expectations": expectations})


def _judge(metric: str, bound: Bound, case: CaseResult) -> ExpectationResult:
    value: float | str | None
    verdict: Verdict
    if metric == FALLBACK:
        value = case.placement.fallback
        verdict, reason = _judge_figure(bound, None if value == "unknown" else FALLBACKS.index(value))
    elif reason := why_no_tokens(figure := figure_named(metric), case):
        value, verdict = None, "inconclusive"
    elif percentile := figure.percentile_in(case):
        value, (latency, name) = figure.of(case), percentile
        verdict, reason = _judge_percentile(name, bound, latency)
    else:
        value = figure.of(case)
        verdict, reason = _judge_figure(bound, value)
    return ExpectationResult(metric=metric, bound=bound.text, value=value, verdict=verdict, reason=reason)


def why_no_tokens(figure: Figure, case: CaseResult) -> str | None:
    if figure not in GENERATION or figure.of(case) is not None:
        return None
    if not case.tokens:
        return "no token was timed, which takes a decoder and a runtime such as llama.cpp or onnxruntime"
    if case.tokens.generated_tokens == 1 and (figure in NEXT_TOKEN or figure.name == "decode_per_s"):
        return "an answer of one token has no decode"
    if case.tokens.prompt_tokens == 1 and figure.name == "prefill_per_s":
        return "a prompt that is cached, or of one token, has no prefill"
    return None


def _judge_figure(bound: Bound, value: float | None) -> tuple[Verdict, str | None]:
    if value is None:
        return "inconclusive", "it was not observed, or not reliably"
    return "met" if bound.holds(value) else "missed", None


def _judge_percentile(name: str, bound: Bound, latency: Latency) -> tuple[Verdict, str | None]:
    """With enough samples the percentile decides. With fewer it can be missed, but not met."""
    value, needed = getattr(latency, name), samples_needed(int(name[1:]))
    enough = (latency.n or 0) >= needed
    if value is not None and enough:
        return _judge_on_interval(name, bound, latency)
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


def _judge_on_interval(name: str, bound: Bound, latency: Latency) -> tuple[Verdict, str | None]:
    """Dependent calls can leave the interval open. Then nothing less than all of them meets a bound."""
    holds = bound.holds(getattr(latency, name))
    if holds and not has_upper_bound(latency, name):
        if latency.max is not None and bound.holds(latency.max):
            return "met", "its interval is open, but even the slowest call is within the bound"
        return "inconclusive", f"it {shortfall(latency, name)}"
    is_close = any(bound.holds(end) != holds for end in latency.intervals.get(name, ()) if end is not None)
    doubt = f"its interval, {interval(latency, name)} ms, reaches across the bound" if is_close else None
    return "met" if holds else "missed", doubt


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
