"""A run made from a log: the same cases and findings, with nothing known of clocks or heat."""

import contextlib
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from hilbench.analysis.evidence import Evidence, StreamEvidence
from hilbench.analysis.result import CaseIdentity, case_result, has_figures, round_result
from hilbench.errors import InputError
from hilbench.inputs.text import MIB, read_text
from hilbench.results.findings import finding
from hilbench.results.folder import Run, RunFolder, load_run, new_manifest
from hilbench.results.records import IMPORTED, CaseResult, DeviceRecord
from hilbench.results.settings import CaseSettings
from hilbench.workloads.logs import lines, readers, recognise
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
        raise InputError(f"{path}: {cause}. It reads: {', '.join(readers())}.")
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
    name = " ".join(str(value) if key == "model" else f"{key}={value}" for key, value in params.items())
    workload = {"runtime": program, "model": reading.model, **reading.settings}
    identity = CaseIdentity(
        id=case_id,
        name=name or program,
        params=params,
        device=DeviceRecord(address=IMPORTED),
        settings=cast(CaseSettings, {"workload": workload}),
        file_sha256={},
    )
    unmeasured = reading.outcome.unmeasured or "the log has no timings; it may be cut off"
    outcome = replace(reading.outcome, unmeasured=unmeasured)
    evidence = Evidence([StreamEvidence(outcome, is_benchmark=program != "omg")])
    if has_figures(outcome) and not outcome.failure:
        unverified = "A log does not show whether the clocks held or the device throttled."
        evidence.setup_findings.append(finding("unverified", unverified))
    return case_result([round_result(identity, evidence)])
