"""A case's result, whether it was measured once, measured in rounds or read from a log.

`round_result` turns one attempt's evidence into figures and findings, and `case_result` ends the case.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from hilbench.analysis.clocks import check_device, weakest, without_placeholders
from hilbench.analysis.decode_clocks import with_decode_clocks
from hilbench.analysis.energy import energy_of
from hilbench.analysis.evidence import Evidence, StreamEvidence, TimedStretch
from hilbench.analysis.examples import real_time_factor, untimed_examples
from hilbench.analysis.expectations import weigh
from hilbench.analysis.generation import length_findings, token_findings, tokens_of
from hilbench.analysis.model_inputs import clock_shares
from hilbench.analysis.placement import placement_check, placement_findings
from hilbench.analysis.plausibility import latency_findings
from hilbench.analysis.pooling import pool
from hilbench.analysis.readings import readings_of
from hilbench.analysis.stats import per_item, sample_findings, summarize
from hilbench.analysis.tail import with_tail
from hilbench.analysis.timings import pacing_of, throughput_of
from hilbench.hub import source_of
from hilbench.results.figures import METRICS, by_stream, figure_named
from hilbench.results.findings import finding, status_of
from hilbench.results.records import (
    CaseResult,
    Checks,
    DeviceRecord,
    Finding,
    Latency,
    StreamResult,
)
from hilbench.results.rounds import CarriedOver, RoundResult
from hilbench.results.settings import CaseSettings
from hilbench.results.telemetry import Telemetry
from hilbench.workloads.base import Outcome

# An experiment's look at the samples themselves: what to keep with the case, and its findings.
Observe = Callable[[TimedStretch], tuple[dict[str, Any], list[Finding]]]


class CaseIdentity(TypedDict):
    """The fields of a result that are known before anything is measured."""

    id: str
    name: str
    params: dict[str, Any]
    device: DeviceRecord
    settings: CaseSettings
    file_sha256: dict[str, str]


def round_result(identity: CaseIdentity, evidence: Evidence, observe: Observe | None = None) -> RoundResult:
    streams = evidence.streams or [StreamEvidence(Outcome())]  # nothing was launched
    lead, device, timings = streams[0], evidence.device, evidence.timings
    results = [_stream_result(stream) for stream in streams]
    if evidence.is_pipeline and timings:
        latency, per_s = summarize(timings.latency_ms), timings.completed_per_s
        results.insert(0, StreamResult(name="end to end", latency_ms=latency, throughput_per_s=per_s))

    findings = [*(item for stream in streams for item in _failure(stream)), *evidence.findings]
    of_streams = [item for stream in evidence.streams for item in _stream_findings(stream)]
    checks, energy, telemetry = Checks(), None, Telemetry(np.empty(0), {})
    experiment: dict[str, Any] = {}
    if device:
        # Samples without timestamps are judged over their whole launch.
        start_ns = int(timings.start_ns[0]) if timings else device.began_ns
        end_ns = int(timings.end_ns[-1]) if timings else device.ended_ns
        length_s = (end_ns - start_ns) / 1e9
        telemetry = device.telemetry.during(start_ns / 1e9, end_ns / 1e9)
        telemetry, of_sensors = without_placeholders(telemetry, device)
        checks, of_device = check_device(device, evidence.locks, telemetry, start_ns / 1e9, length_s)
        # The device's energy cannot be shared out among several streams.
        tokens = len(lead.tokens) if lead.tokens and len(streams) == 1 else 0
        energy = energy_of(telemetry, length_s, len(timings) if timings else None, device.plugged, tokens)
        findings += [*of_device, *of_sensors, *of_streams]
        if observe:
            stretch = TimedStretch(timings, telemetry, device.hardware.sensors, findings, lead.tokens)
            experiment, found = observe(stretch)
            findings += found
    else:
        findings += of_streams
    findings += evidence.setup_findings
    if evidence.cleanup_error:
        findings.append(finding("cleanup-failed", f"After it was measured: {evidence.cleanup_error}."))

    whole = results[0]
    placement = weakest({placement_check(stream.outcome.placement) for stream in streams})
    status = status_of(findings)
    result = CaseResult(
        **identity,
        status="skipped" if evidence.skipped and status != "failed" else status,
        findings=findings,
        checks=Checks(clocks=checks.clocks, heat=checks.heat, placement=placement),
        latency_ms=whole.latency_ms,
        latency_per_item_ms=per_item(whole.latency_ms, lead.batch) if lead.batch > 1 else None,
        tokens=next((each.tokens for each in results if each.tokens), None),
        throughput_per_s=whole.throughput_per_s,
        pacing=whole.pacing,
        startup_ms=whole.startup_ms,
        cold_startup_ms=evidence.cold_startup,
        placement=whole.placement,
        streams=results if len(results) > 1 else [],
        inputs=lead.outcome.inputs,
        layers=list(lead.outcome.layers),
        accuracy=evidence.accuracy,
        peak_memory_mb=lead.outcome.peak_memory_mb,
        energy=energy,
        metrics=dict(lead.outcome.metrics),
        locks=evidence.locks,
        telemetry=telemetry.summary(),
        conditions=evidence.conditions,
        software={**lead.outcome.software, **_model_identity(identity)},
        trace=evidence.trace,
        experiment=experiment,
        warmup=lead.outcome.warmup,
        threads=lead.outcome.threads,
        attempt=evidence.attempt,
    )
    clocks = device.hardware.clocks if device else ()
    if lead.tokens and len(streams) == 1:
        result = with_decode_clocks(result, lead.tokens, telemetry, clocks)
    readings = readings_of(lead.timings, lead.counted, telemetry, clocks) if lead.timings else {}
    return RoundResult(result, lead.times_ms, lead.service_ms, lead.tokens, readings)


def case_result(
    rounds: Sequence[RoundResult],
    history: CarriedOver | None = None,
    steps_hz: Mapping[str, Sequence[int]] | None = None,
) -> CaseResult:
    """The rounds pooled, and judged by the scenario. `steps_hz` has the device's clocks by name."""
    case, history = with_tail(pool(rounds), rounds), history or CarriedOver()
    shares = {} if steps_hz is None else {"clock_share": clock_shares(case, steps_hz)}
    ending = {
        "findings": [
            *case.findings,
            *_sample_findings(case),
            *_restarts(history.restarts),
            *untimed_examples(case),
        ],
        "real_time_factor": real_time_factor(case),
        "conditions": case.conditions | shares,
        "earlier_attempts": history.earlier_attempts,
    }
    return weigh(case.model_copy(update=ending))


def _sample_findings(case: CaseResult) -> Iterator[Finding]:
    """Of the first stream, and of any that generates: beside quick calls it may have made few requests."""
    for place, (name, own) in enumerate(by_stream(case)):
        if own.tokens and own.tokens.first_ms.source != "program":
            yield from _named(name, token_findings(own.tokens))
        elif not place:
            yield from sample_findings(own.latency_ms)


def _named(stream: str | None, findings: Iterable[Finding]) -> list[Finding]:
    prefix = f"{stream}: " if stream else ""
    return [item.model_copy(update={"message": prefix + item.message}) for item in findings]


def _restarts(rounds: Sequence[int]) -> Iterator[Finding]:
    if rounds:
        listed = ", and again with round ".join(map(str, rounds))
        yield finding(
            "restarted", f"It was interrupted, and went on with round {listed}.", rounds=list(rounds)
        )


def has_figures(outcome: Outcome) -> bool:
    """Timings, or a figure of the runtime's own that stands in for them."""
    stands_in = any(figure_named(METRICS + name).stdev for name in outcome.metrics)
    return bool(outcome.samples_ms or outcome.reported or stands_in)


def _model_identity(identity: CaseIdentity) -> dict[str, str]:
    model = identity["settings"].get("workload", {}).get("model")
    known = {
        "model_sha256": identity["file_sha256"].get("workload.model"),
        "model_source": model and source_of(Path(model)),
    }
    return {key: value for key, value in known.items() if value}


def _stream_result(stream: StreamEvidence) -> StreamResult:
    outcome, load, timings, times_ms = stream.outcome, stream.load, stream.timings, stream.times_ms
    latency = summarize(times_ms, outcome.source) if len(times_ms) else outcome.reported or Latency()
    pacing = pacing_of(timings, load.rate, load.deadline) if timings and load.rate else None
    return StreamResult(
        name=stream.name,
        latency_ms=latency,
        tokens=tokens_of(stream.tokens) if stream.tokens else outcome.reported_tokens,
        throughput_per_s=throughput_of(latency, pacing, stream.batch),
        pacing=pacing,
        startup_ms=outcome.startup,
        placement=outcome.placement,
    )


def _failure(stream: StreamEvidence) -> Iterator[Finding]:
    if failure := stream.outcome.failure:
        message = f"{stream.name}: {failure}" if stream.name else re.sub(r"^the ", "The ", failure)
        yield finding("workload-failed", message, status=stream.exit_status)


def _stream_findings(stream: StreamEvidence) -> list[Finding]:
    outcome, timings, service_ms = stream.outcome, stream.timings, stream.service_ms
    findings = [*placement_findings(outcome.placement), *outcome.findings]
    if latency := summarize(service_ms) if len(service_ms) else outcome.reported:
        findings += latency_findings(
            service_ms, timings.start_ns if timings else None, latency, stream.has_model
        )
    if not (timings or outcome.failure or has_figures(outcome)):
        message = f"Nothing was measured: {outcome.unmeasured or 'no timings came'}."
        findings.append(finding("no-samples", message, severity=None if stream.is_benchmark else "note"))
    elif stream.shortfall and not outcome.failure:
        findings.append(finding("missing-samples", f"The program {stream.shortfall}."))
    if timings and stream.lengths:
        findings += length_findings(stream.tokens, len(timings), stream.lengths)
    if stream.unsteady:
        findings.append(finding("unsteady", f"Latency had not settled after {outcome.warmup} warm-up calls."))
    return _named(stream.name, findings)
