"""A case's timings, set against the examples that they are of."""

from collections.abc import Iterator

from hilbench.results.findings import finding
from hilbench.results.records import CaseResult, Finding


def real_time_factor(case: CaseResult) -> float | None:
    """The time spent computing for each second of audio. Under 1, the model keeps up."""
    audio_s, mean_ms = case.workload.get("audio_duration"), case.service_ms.mean
    return mean_ms / 1e3 / (audio_s * case.batch) if audio_s and mean_ms is not None else None


def untimed_examples(case: CaseResult) -> Iterator[Finding]:
    """Each launch begins again with the first example."""
    calls = -(-(case.latency_ms.n or 0) // case.rounds)
    if case.inputs and 0 < calls < case.inputs.examples:
        message = f"A launch timed only {calls} of the {case.inputs.examples} examples."
        yield finding("few-samples", message, timed=calls, examples=case.inputs.examples)
