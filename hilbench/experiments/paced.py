"""Paced load: did the calls keep their deadline?"""

from collections.abc import Iterator, Sequence

from hilbench.experiments.common import about, label
from hilbench.inputs.units import format_ms
from hilbench.results.records import Answer, CaseResult, Chart, Latency, Pacing, Series
from hilbench.scenario.experiment import Experiment


def falls_behind(pacing: Pacing) -> bool:
    """Calls take longer than the gap between them, so the queue only grows."""
    return (pacing.service_ms.mean or 0.0) * pacing.rate_hz > 1000 and pacing.achieved_hz < pacing.rate_hz


def misses_too_many(pacing: Pacing, latency: Latency, allowed_pct: float) -> bool:
    return 100 * (pacing.misses or 0) > allowed_pct * (latency.n or 0)


def describe(pacing: Pacing, latency: Latency) -> str:
    calls, deadline = latency.n or 1, f"the {pacing.deadline_ms or 0:g} ms deadline"
    if pacing.deadline_ms is None:
        outcome = f"P99 from the scheduled time is {format_ms(latency.p99)} ms"
    elif pacing.misses:
        share = f"{pacing.misses} of {calls} calls ({pacing.misses / calls:.1%})"
        outcome = f"{share} missed {deadline}, {pacing.longest_streak} in a row at worst"
    else:
        outcome = f"all {calls} calls met {deadline}; the slowest took {format_ms(latency.max)} ms"
    sentence = f"At {pacing.rate_hz:g} a second, {outcome}."
    if falls_behind(pacing):
        return f"{sentence} The device manages only {pacing.achieved_hz:.1f}: lower the rate or speed the model up."
    if pacing.misses and (pacing.service_ms.p99 or 0) <= (pacing.deadline_ms or 0):
        return f"{sentence} The calls themselves are fast enough; it is the queueing that makes them late."
    return sentence


def answers(experiment: Experiment, cases: Sequence[CaseResult]) -> Iterator[Answer]:
    for case in cases:
        loads = {name: stream.get("load", {}) for name, stream in case.settings.get("streams", {}).items()}
        own_load = loads.get(case.settings.get("alone", "")) or case.settings.get("load", {})
        streams = [(s.name, s.pacing, s.latency_ms, loads.get(s.name, {})) for s in case.streams]
        for name, pacing, latency, load in streams or [("", case.pacing, case.latency_ms, own_load)]:
            if pacing:
                allowed_pct = load.get("max_misses")
                passed = None if allowed_pct is None else not misses_too_many(pacing, latency, allowed_pct)
                yield Answer(
                    experiment="paced",
                    sentence=about(
                        ", ".join(filter(None, [label(case.params), name])), describe(pacing, latency)
                    ),
                    passed=passed,
                    cases=[case.id],
                    evidence=pacing.model_dump(exclude={"service_ms"})
                    | {"n": latency.n, "p99_ms": latency.p99},
                    charts=[_chart(pacing, latency)],
                )


def _chart(pacing: Pacing, latency: Latency) -> Chart:
    names = ["p50", "p95", "p99", "max"]
    series = [
        Series(name=name, x=[n.upper() for n in names], y=[getattr(figures, n) for n in names], style="bars")
        for name, figures in (("the call alone", pacing.service_ms), ("from its scheduled time", latency))
    ]
    marks = {"deadline": pacing.deadline_ms} if pacing.deadline_ms else {}
    return Chart(
        title="Latency with and without queueing", x_label="", y_label="ms", series=series, y_marks=marks
    )
