"""A scenario on a device, from the plan to the finished run folder."""

import contextlib
import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import yaml

from hilbench.addresses import EMULATED, choose_address, connector
from hilbench.analysis.plausibility import slower_than_cpu
from hilbench.device.hardware import Hardware, discover
from hilbench.device.lease import Connect, connected, take_lease
from hilbench.device.shell.files import sha256_of
from hilbench.device.target import Target
from hilbench.errors import InputError
from hilbench.measure.case import Bench, measure_case, weigh
from hilbench.measure.controls import Controls, refusal
from hilbench.measure.plan import CasePlan, checked_runtime, plan_cases, wants_root
from hilbench.measure.progress import Observer
from hilbench.profile import load_profile
from hilbench.results.folder import MANIFEST, Run, RunFolder, load_run, new_manifest, write_atomically
from hilbench.results.records import FORMAT, CaseResult
from hilbench.scenario.load import Scenario, load_scenario

# After these the device is in no state for the next case, and `--resume` measures the case again.
_STOPS_THE_RUN = ("refused", "aborted")


@dataclass(frozen=True)
class RunOptions:
    device: str | None = None
    output: Path | None = None
    profile: str | None = None
    best_effort: bool = False
    resume: bool = False
    wait_s: float = 0.0
    observer: Observer = field(default_factory=Observer)
    connect: Connect | None = None  # for a target of your own, in place of the address's


@dataclass(frozen=True)
class Rehearsal:
    """What a run would do: for each case its parameters, locks and writes, and what stands in the way."""

    address: str
    emulated: bool
    cases: list[dict[str, Any]]
    missing: list[str]
    obstacles: list[str]


def run(
    scenario: str | Path | Scenario,
    device: str | None = None,
    output: str | Path | None = None,
    **options: Any,
) -> Run:
    """`hilbench run` for Python callers. `options` are the other fields of RunOptions."""
    loaded = scenario if isinstance(scenario, Scenario) else load_scenario(scenario)
    return run_scenario(loaded, RunOptions(device, Path(output) if output else None, **options))


def dry_run(scenario: Scenario, options: RunOptions) -> Rehearsal:
    with _planned(scenario, options, may_restart_adbd=False) as (target, hardware, plans):
        cases = [
            {
                "id": plan.case.id,
                "params": dict(plan.case.params),
                "locks": [lock.model_dump() for lock in plan.locks.locks],
                "writes": plan.writes(hardware),
                "notes": [*plan.locks.moved, *(f"Not run: {reason}." for reason in plan.unmet)],
            }
            for plan in plans
        ]
        return Rehearsal(target.address, target.emulated, cases, _missing(plans), _obstacles(plans))


def run_scenario(scenario: Scenario, options: RunOptions) -> Run:
    """Whatever is raised, the device has been put back and the finished cases are in the folder."""
    if options.resume and options.output is None:
        raise InputError("--resume needs -o, the folder of the run to go on with")
    resuming = options.resume and options.output is not None and (options.output / MANIFEST).exists()
    if options.output and not resuming:
        RunFolder.check_unused(options.output)
    with _planned(scenario, options, may_restart_adbd=True) as (target, hardware, plans):
        if missing := _missing(plans):
            raise InputError("\n".join(missing))
        if (obstacles := _obstacles(plans)) and not options.best_effort:
            raise refusal(target.address, obstacles)
        finished = _finished(options.output, plans, target) if options.output and resuming else {}
        lease = take_lease(target, options.wait_s)
        if lease.recovered:
            options.observer.notice(f"Put back what an earlier run had left: {', '.join(lease.recovered)}.")
        folder = (
            RunFolder(options.output)
            if options.output and resuming
            else _create(scenario, plans, target, hardware, options)
        )
        options.observer.run_started(folder.path, len(plans), len(finished))
        bench = Bench(
            target, hardware, Controls(target, hardware, lease, options.best_effort), folder, options.observer
        )
        _measure_all(bench, plans, finished)
        lease.run.revert()
    return load_run(folder.path)


@contextlib.contextmanager
def _planned(
    scenario: Scenario, options: RunOptions, may_restart_adbd: bool
) -> Iterator[tuple[Target, Hardware, list[CasePlan]]]:
    cases, header, folder = scenario.cases(), scenario.header, scenario.document.folder
    given = options.device or (header.device and _beside(header.device, folder, EMULATED))
    for case in cases:
        checked_runtime(case, (given or "").lower().startswith(EMULATED))
    profile = options.profile or (header.profile and _beside(header.profile, folder))
    nodes = load_profile(profile).nodes if profile else None
    needs_root = may_restart_adbd and wants_root(cases)
    connect = options.connect or connector(
        choose_address(given), needs_root=needs_root, seed=header.seed, folder=folder
    )
    with connected(connect) as target:
        hardware = discover(target, nodes)
        yield target, hardware, plan_cases(scenario, target, hardware)


def _beside(name: str, folder: Path, prefix: str = "") -> str:
    """A profile that a scenario names is looked for beside it first."""
    path = folder / name.removeprefix(prefix)
    return f"{prefix}{path}" if name.startswith(prefix) and path.is_file() else name


def _missing(plans: Sequence[CasePlan]) -> list[str]:
    return list(dict.fromkeys(item for plan in plans for item in plan.missing))


def _obstacles(plans: Sequence[CasePlan]) -> list[str]:
    return list(dict.fromkeys(item for plan in plans for item in plan.obstacles))


def _measure_all(bench: Bench, plans: Sequence[CasePlan], finished: dict[str, CaseResult]) -> None:
    for plan in plans:
        if plan.case.id in finished:
            continue
        bench.observer.case_started(plan.case)
        result = measure_case(bench, plan)
        result = weigh(
            plan, result.model_copy(update={"software": result.software | _model_identity(plan)}), []
        )
        bench.folder.write_case(result)
        bench.observer.case_finished(result)
        if _stops_the_run(result):
            return
        finished[result.id] = result
    slower = slower_than_cpu(list(finished.values()))
    for plan in plans:
        result = finished[plan.case.id]
        if result.id in slower and slower[result.id].code not in [item.code for item in result.findings]:
            bench.folder.write_case(weigh(plan, result, [slower[result.id]]))


def _stops_the_run(result: CaseResult) -> bool:
    return any(item.code in _STOPS_THE_RUN for item in result.findings)


def _model_identity(plan: CasePlan) -> dict[str, str]:
    model = plan.workload.model
    return {"model_sha256": sha256_of(model)} if model and model.is_file() else {}


def _resolved(plans: Sequence[CasePlan]) -> list[dict[str, Any]]:
    return [
        {"id": plan.case.id, "params": dict(plan.case.params), **_model_identity(plan)}
        | plan.case.settings.model_dump(mode="json", exclude_none=True)
        for plan in plans
    ]


def _fingerprint(plans: Sequence[CasePlan]) -> str:
    """Of what the scenario says, so that a later release's new defaults do not change it."""
    said = [
        (plan.case.id, plan.case.settings.model_dump(mode="json", exclude_unset=True), _model_identity(plan))
        for plan in plans
    ]
    return hashlib.sha256(json.dumps(said, sort_keys=True).encode()).hexdigest()


def _create(
    scenario: Scenario, plans: Sequence[CasePlan], target: Target, hardware: Hardware, options: RunOptions
) -> RunFolder:
    device = {"address": target.address, "emulated": target.emulated, "root": target.access.root}
    device_facts = (
        device | asdict(hardware.identity) | {"clocks": {c.name: list(c.steps_hz) for c in hardware.clocks}}
    )
    manifest = new_manifest(
        scenario.name, [p.case.id for p in plans], devices=[device_facts], fingerprint=_fingerprint(plans)
    )
    folder = RunFolder.create(options.output, manifest)
    resolved = {"format": FORMAT, "scenario": scenario.document.data, "cases": _resolved(plans)}
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    write_atomically(
        folder.path / "resolved.yaml", yaml.dump(resolved, Dumper=dumper, sort_keys=False, allow_unicode=True)
    )
    return folder


def _finished(path: Path, plans: Sequence[CasePlan], target: Target) -> dict[str, CaseResult]:
    run = load_run(path)
    if run.manifest.fingerprint != _fingerprint(plans):
        raise InputError(f"{path} was made from another scenario or model file, so it cannot be resumed")
    if target.address not in [device.get("address") for device in run.manifest.devices]:
        raise InputError(f"{path} was not measured on {target.address}, so it cannot be resumed there")
    return {case.id: case for case in run.cases if not _stops_the_run(case)}
