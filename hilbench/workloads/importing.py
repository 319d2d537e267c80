"""A run made from a log: the same cases and findings, with nothing known of clocks or heat."""

import contextlib
import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from hilbench.analysis.placement import placement_check, placement_findings
from hilbench.analysis.plausibility import latency_findings
from hilbench.analysis.stats import sample_findings, summarize
from hilbench.errors import InputError
from hilbench.inputs.text import MIB, read_text
from hilbench.results.findings import finding, status_of
from hilbench.results.folder import Run, RunFolder, load_run, new_manifest
from hilbench.results.records import CaseResult, Checks, DeviceRecord, Finding, Latency
from hilbench.workloads.base import Outcome
from hilbench.workloads.logs import FORMATS, lines, recognise
from hilbench.workloads.logs.reading import Reading

MAX_LOG_BYTES = 256 * MIB
MAX_CASES = 5000
MAX_SAMPLE_MS = 1e12  # a run stores nanoseconds in 64 bits


def import_log(log: str | Path, output: str | Path | None = None) -> Run:
    """`hilbench import` for Python callers: one case for each model in `log`, written to `output`."""
    path = Path(log)
    text = read_text(path, MAX_LOG_BYTES)
    readings = recognise(lines.plain(text))
    if not readings:
        cause = (
            "nothing in it is the output of a program that hilbench knows" if text.strip() else "it is empty"
        )
        raise InputError(f"{path}: {cause}. It reads: {', '.join(FORMATS)}.")
    if len(readings) > MAX_CASES:
        raise InputError(f"{path}: it has {len(readings)} results, and a run holds up to {MAX_CASES}")
    longest_ms = max(max(reading.outcome.samples_ms, default=0) for _, reading in readings)
    if longest_ms > MAX_SAMPLE_MS:
        raise InputError(f"{path}: it has a sample of {longest_ms:g} ms, which is no time of an inference")
    cases = [
        _case(case_id, params, program, reading)
        for (case_id, params), (program, reading) in zip(_identities(readings), readings, strict=True)
    ]
    manifest = new_manifest(path.stem, [case.id for case in cases], imported_from=path.name)
    folder = RunFolder.create(Path(output) if output else None, manifest)
    for case, (_, reading) in zip(cases, readings, strict=True):
        if samples_ms := reading.outcome.samples_ms:
            with contextlib.closing(folder.samples_table(case.id)) as table:
                table.add((1, 1, 0, "measure", None, None, round(time_ms * 1e6)) for time_ms in samples_ms)
        if case is cases[0] or (case.status != "valid" and len(text) * len(cases) < MAX_LOG_BYTES):
            folder.write_output(case.id, text)
        folder.write_case(case)
    return load_run(folder.path)


def _identities(readings: list[tuple[str, Reading]]) -> list[tuple[str, dict[str, Any]]]:
    """Each case's id and parameters: the model, and whatever else tells the cases apart.

    The id leaves the log's name out, so that the same model in two logs is the same case.
    """
    described = [{"runtime": program, **reading.settings} for program, reading in readings]
    keys = dict.fromkeys(key for settings in described for key in settings)
    varying = [
        key for key in keys if key == "test" or len({each[key] for each in described if key in each}) > 1
    ]
    repeats: Counter[str] = Counter()
    namesakes: Counter[str] = Counter()
    identities = []
    for settings, (program, reading) in zip(described, readings, strict=True):
        params: dict[str, Any] = {"model": reading.model} if reading.model else {}
        params |= {key: settings[key] for key in varying if key in settings}
        words = "-".join(map(str, params.values())).lower()
        label = re.sub(r"[^a-z0-9_]+", "-", words)[-80:].strip("-") or program
        repeats[repr(params)] += 1
        namesakes[label] += 1
        if (repeat := repeats[repr(params)]) > 1:
            params["repeat"] = repeat
        identities.append((f"{label}.{namesakes[label]}" if namesakes[label] > 1 else label, params))
    return identities


def _case(case_id: str, params: dict[str, Any], program: str, reading: Reading) -> CaseResult:
    outcome = reading.outcome
    latency = summarize(outcome.samples_ms) if outcome.samples_ms else outcome.reported or Latency()
    findings = _findings(outcome, latency, is_benchmark=program != "omg")
    return CaseResult(
        id=case_id,
        name=" ".join(str(value) if key == "model" else f"{key}={value}" for key, value in params.items())
        or program,
        params=params,
        device=DeviceRecord(address="imported"),
        status=status_of(findings),
        findings=findings,
        checks=Checks(placement=placement_check(outcome.placement)),
        latency_ms=latency,
        throughput_per_s=1000 / latency.mean if latency.mean else None,
        startup_ms=outcome.startup,
        placement=outcome.placement,
        layers=list(outcome.layers),
        peak_memory_mb=outcome.peak_memory_mb,
        metrics=dict(outcome.metrics),
        software=dict(outcome.software),
        settings={"workload": {"runtime": program, "model": reading.model, **reading.settings}},
        warmup=outcome.warmup,
    )


def _findings(outcome: Outcome, latency: Latency, is_benchmark: bool) -> list[Finding]:
    findings = placement_findings(outcome.placement)
    if outcome.failure:
        return [finding("workload-failed", outcome.failure), *findings]
    if latency.source is None and "tokens_per_s" not in outcome.metrics:
        reason = outcome.unmeasured or "the log has no timings; it may be cut off"
        return [
            *findings,
            finding(
                "no-samples", f"Nothing was measured: {reason}.", severity=None if is_benchmark else "note"
            ),
        ]
    return [
        *findings,
        *latency_findings(np.asarray(outcome.samples_ms), None, latency, has_model=True),
        *sample_findings(latency),
        finding("unverified", "A log does not show whether the clocks held or the device throttled."),
    ]
