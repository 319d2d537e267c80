"""What a run's intervals rest on, and what they leave out."""

from collections.abc import Iterator, Sequence

from hilbench.inputs.units import format_ms
from hilbench.results.figures import PERCENTILES, by_stream
from hilbench.results.folder import Run
from hilbench.results.labels import interval, listed, with_stream
from hilbench.results.records import CaseResult, Latency

_MOST_NAMED = 3
_ROUNDS = 5


def interval_notes(run: Run, labels: Sequence[str]) -> Iterator[str]:
    cases = run.cases
    rows = [
        (with_stream(label, stream), own.latency_ms)
        for label, case in zip(labels, cases, strict=True)
        for stream, own in by_stream(case)
    ]
    fewer = [(label, count, each.n or count) for label, each in rows if (count := _fewer_effective(each))]
    if len(fewer) > _MOST_NAMED:
        counts = [count for _, count, _ in fewer]
        yield f"Calls were not independent. Effective samples for P50: {min(counts):,} to {max(counts):,}."
    elif fewer:
        named = [
            f"{count:,} of {n:,}" + (f" ({label})" if len(rows) > 1 else "") for label, count, n in fewer
        ]
        yield f"Calls were not independent. Effective samples for P50: {listed(named)}."
    launched_once = [case for case in cases if case.rounds == 1 and case.latency_ms.source == "samples"]
    if launched_once:
        can_repeat = not run.manifest.answers and all(map(_can_have_rounds, cases))
        advice = f" Try `--rounds {_ROUNDS}`." if can_repeat else ""
        yield f"In one launch, variation between launches is not included.{advice}"


def _can_have_rounds(case: CaseResult) -> bool:
    """A log has been measured already. Streams take no rounds, and nor do experiments, which have answers."""
    measure = case.settings.get("measure")
    has_calls_enough = isinstance(measure, dict) and (measure.get("iterations") or _ROUNDS) >= _ROUNDS
    return has_calls_enough and not (case.streams or case.experiment)


def sample_count(latency: Latency) -> str:
    """With the effective number, where that is smaller."""
    if not latency.n:
        return "-"
    effective = _fewer_effective(latency)
    return f"{latency.n:,} ({effective:,} effective)" if effective else f"{latency.n:,}"


def with_intervals(latency: Latency) -> Iterator[str]:
    """Each percentile, followed by its interval."""
    for figure in PERCENTILES:
        text = interval(latency, figure.name)
        yield format_ms(getattr(latency, figure.name)) + (f" ({text})" if text else "")


def _fewer_effective(latency: Latency) -> int | None:
    effective = latency.effective_n.get("p50")
    return None if effective == latency.n else effective
