"""Opening a run's folder, new or resumed, and the last things that go into it."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from hilbench import experiments
from hilbench.analysis.expectations import weigh
from hilbench.analysis.plausibility import slower_than_cpu
from hilbench.device.shell.files import sha256_of
from hilbench.errors import InputError
from hilbench.measure.options import RunOptions
from hilbench.measure.station import Station, stops_the_device
from hilbench.measure.worklist import Worklist
from hilbench.model.compute import Compute
from hilbench.results.folder import MANIFEST, Run, RunFolder, load_run, new_manifest, write_atomically
from hilbench.results.records import FORMAT, CaseResult
from hilbench.scenario.load import Case, Scenario


def earlier_run(scenario: Scenario, options: RunOptions, addresses: Sequence[str]) -> Run | None:
    """The run to go on with, if there is one. Raises if the folder cannot be used."""
    if options.resume and options.output is None:
        raise InputError("--resume needs -o, the folder of the run to go on with")
    if options.output is None:
        return None
    if not (options.resume and (options.output / MANIFEST).exists()):
        RunFolder.check_unused(options.output)
        return None
    run = load_run(options.output)
    manifest = run.manifest
    differences = {
        "scenario, option or model file": manifest.fingerprint != fingerprint(scenario),
        "set of devices": {device.get("address") for device in manifest.devices} != set(addresses),
        "--shard or --share": (manifest.shard, manifest.shared) != (options.shard, options.share),
    }
    if changed := [what for what, differs in differences.items() if differs]:
        raise InputError(f"{options.output} cannot be resumed: it was made with another {changed[0]}")
    return run


def fingerprint(scenario: Scenario) -> str:
    """Of what the scenario says, so that neither its place on disk nor a later release's defaults change it."""
    said = [scenario.name, scenario.document.data, [override[:2] for override in scenario.extra]]
    models = sorted({digest for case in scenario.cases() for digest in _model_digests(case)})
    return hashlib.sha256(json.dumps([said, models], sort_keys=True).encode()).hexdigest()


def _model_digests(case: Case) -> list[str]:
    models = (stream.workload.model for stream in case.settings.running().values())
    return [sha256_of(model) for model in models if model and model.is_file()]


def open_folder(
    scenario: Scenario,
    options: RunOptions,
    stations: Sequence[Station],
    worklist: Worklist,
    earlier: Run | None,
) -> tuple[RunFolder, int]:
    """The folder, and how many cases it is to hold."""
    ids = [worklist.id_of(plan.case.id, station.address) for station in stations for plan in station.plans]
    ids = list(dict.fromkeys([*(earlier.manifest.cases if earlier else ()), *ids]))
    if earlier:
        known = {device["address"]: device for device in earlier.manifest.devices}
        devices = [known[station.address] | station.facts for station in stations]
        folder = RunFolder(earlier.path)
        folder.write_manifest(earlier.manifest.model_copy(update={"cases": ids, "devices": devices}))
        worklist.finished |= {case.id: case for case in earlier.cases if not stops_the_device(case)}
    else:
        facts = {
            "devices": [station.facts for station in stations],
            "shard": options.shard,
            "shared": options.share,
        }
        folder = RunFolder.create(
            options.output, new_manifest(scenario.name, ids, fingerprint=fingerprint(scenario), **facts)
        )
    _write_resolved(folder.path / "resolved.yaml", scenario, stations)
    return folder, len(ids)


def _write_resolved(path: Path, scenario: Scenario, stations: Sequence[Station]) -> None:
    cases = {plan.case.id: plan.case for station in stations for plan in station.plans}
    resolved: dict[str, Any] = {
        "format": FORMAT,
        "scenario": scenario.document.data,
        "cases": [
            {
                "id": case.id,
                "params": dict(case.params),
                "settings": case.settings.model_dump(mode="json", exclude_none=True),
            }
            for case in cases.values()
        ],
    }
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    write_atomically(path, yaml.dump(resolved, Dumper=dumper, sort_keys=False, allow_unicode=True))


def complete(
    folder: RunFolder,
    scenario: Scenario,
    stations: Sequence[Station],
    worklist: Worklist,
    computes: dict[str, Compute | None],
) -> None:
    """What needs no device, or more than one case: predictions, comparisons between cases, and answers."""
    run = load_run(folder.path)
    slower, cases = slower_than_cpu(run.cases), []
    for stored in run.cases:
        case = _predicted(stored, computes.get(stored.device.address))
        if case.id in slower and all(item.code != slower[case.id].code for item in case.findings):
            case = case.model_copy(update={"findings": [*case.findings, slower[case.id]]})
        if case is not stored:
            case = weigh(case)
            folder.write_case(case)
        cases.append(case)
    errors = {station.address: str(station.error) if station.error else None for station in stations}
    devices = [device | {"error": errors.get(device["address"])} for device in run.manifest.devices]
    answers = experiments.answers(scenario.header.experiment, cases)
    folder.write_manifest(run.manifest.model_copy(update={"answers": answers, "devices": devices}))


def _predicted(case: CaseResult, compute: Compute | None) -> CaseResult:
    if compute is None or case.prediction or case.status in ("failed", "skipped"):
        return case
    from hilbench.analysis.prediction import with_prediction

    return with_prediction(case, compute)
