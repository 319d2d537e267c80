"""A scenario on one device or several, from the plan to the finished run folder."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from hilbench import experiments
from hilbench.addresses import EMULATED, choose_address, see_the_doctor
from hilbench.analysis.plausibility import with_cpu_comparison
from hilbench.analysis.prediction import with_prediction
from hilbench.comparison.gate import Gate
from hilbench.comparison.verdicts import Comparison
from hilbench.errors import DeviceError, HilbenchError, InputError
from hilbench.measure.case import was_cut_short
from hilbench.measure.plan import check_streams, wants_root
from hilbench.measure.resuming import changed_files, check_same_devices, check_same_programs, fingerprint
from hilbench.measure.session import DeviceSession, RunOptions
from hilbench.measure.worklist import Worklist
from hilbench.profile import load_profile
from hilbench.results.folder import MANIFEST, Run, RunFolder, load_run, new_manifest
from hilbench.results.lock import FolderLock
from hilbench.results.records import CaseResult
from hilbench.scenario.load import Scenario, load_scenario
from hilbench.starter import Starter, model_named


def run(
    scenario: str | Path | Scenario,
    device: str | Sequence[str] | None = None,
    output: str | Path | None = None,
    *,
    baseline: str | Path | Run | None = None,
    **options: Any,
) -> Run:
    """`hilbench run` for Python callers. `options` are the other fields of RunOptions and of the Gate."""
    devices = (device,) if isinstance(device, str) else tuple(device or ())
    if baseline is not None:
        own = {each.name: options.pop(each.name) for each in fields(Gate) if each.name in options}
        options["gate"] = Gate(baseline if isinstance(baseline, Run) else load_run(baseline), **own)
    return run_scenario(
        scenario_of(scenario, devices), RunOptions(devices, Path(output) if output else None, **options)
    )


def scenario_of(given: str | Path | Scenario, devices: Sequence[str]) -> Scenario:
    if isinstance(given, Scenario):
        return given
    model = model_named(given)
    return Starter(model, any_emulated(devices)).scenario() if model else load_scenario(given)


def any_emulated(devices: Sequence[str]) -> bool:
    return any(device.lower().startswith(EMULATED) for device in devices)


def run_scenario(scenario: Scenario, options: RunOptions) -> Run:
    """Whatever is raised, the devices have been put back and the finished cases are in the folder."""
    chosen = addresses(scenario, options)
    if gate := options.gate:
        scenario = scenario.as_gate()
        for address in chosen:
            gate.check(address.startswith(EMULATED))
    return run_into_folder(scenario, options, Worklist, gate.judge if gate else None)


def run_into_folder(
    scenario: Scenario,
    options: RunOptions,
    new_worklist: Callable[[Mapping[str, str], Sequence[CaseResult]], Worklist],
    judge: Callable[[Run], Comparison | None] | None,
) -> Run:
    """The worklist gives the order of the rounds. `judge` sees what was measured, however the run ends."""
    folder = None
    with FolderLock() as lock:
        earlier = _earlier_run(scenario, options, addresses(scenario, options), lock)
        finished = [case for case in earlier.cases if not was_cut_short(earlier, case)] if earlier else []
        try:
            with planned(scenario, options) as sessions:
                _check(sessions, earlier)
                worklist = new_worklist(_owners(sessions, options), finished)
                _on_each([session for session in sessions if session.plans], DeviceSession.lease)
                if all(session.error for session in sessions):
                    raise_errors(sessions)
                ids = [case_id for session in sessions for case_id in worklist.ids_for(session)]
                ids = list(dict.fromkeys([*(earlier.manifest.cases if earlier else ()), *ids]))
                folder = open_folder(scenario, options, sessions, ids, lock, earlier)
                options.observer.run_started(folder.path, len(ids), sum(map(worklist.is_finished, ids)))
                _work(sessions, worklist, folder)
            complete(folder, sessions, [worklist.results[each] for each in ids if each in worklist.results])
            raise_errors(sessions)
        finally:
            # A regression shows even in a run that was cut short.
            if judge and folder and (so_far := load_run(folder.path)).cases and (comparison := judge(so_far)):
                options.observer.compared(comparison)
        return load_run(folder.path)


def _check(sessions: Sequence[DeviceSession], earlier: Run | None) -> None:
    if earlier:
        check_same_devices(earlier, [session.facts for session in sessions])
        _on_each(sessions, lambda each: check_same_programs(earlier, each.target, each.cases))
    _on_each(sessions, DeviceSession.check)


def _work(sessions: Sequence[DeviceSession], worklist: Worklist, folder: RunFolder) -> None:
    try:
        # When a device drops out, those that share its cases go round again.
        while busy := list(filter(worklist.has_work_for, sessions)):
            worklist.renew_claims(busy, folder)
            _on_each(busy, functools.partial(worklist.work, folder=folder), worklist.cancel)
    finally:
        worklist.cut_short()


def addresses(scenario: Scenario, options: RunOptions) -> list[str]:
    own = scenario.header.device and _beside(scenario.header.device, scenario.document.folder, EMULATED)
    chosen = [choose_address(device) for device in options.devices or [own]]
    if len(set(chosen)) < len(chosen):
        raise InputError("a device is named twice")
    return chosen


@contextlib.contextmanager
def planned(
    scenario: Scenario, options: RunOptions, may_restart_adbd: bool = True
) -> Iterator[list[DeviceSession]]:
    """A connected session with its plans for each device; one that cannot be reached has its `error`."""
    cases, experiment = scenario.cases(), scenario.header.experiment
    if experiment and experiment.type != "paced" and (options.shard or options.share):
        raise InputError(
            f"the {experiment.type} experiment needs all its cases on one device: drop --shard and --share"
        )
    given = options.devices or [scenario.header.device or ""]
    for emulated in {device.lower().startswith(EMULATED) for device in given}:
        check_streams(cases, emulated)
    own = scenario.header.profile and _beside(scenario.header.profile, scenario.document.folder)
    profile = options.profile or own
    nodes = load_profile(profile).nodes if profile else None
    needs_root = may_restart_adbd and wants_root(cases)
    sessions = [
        DeviceSession(address, scenario, options, needs_root, profile)
        for address in addresses(scenario, options)
    ]
    with contextlib.ExitStack() as stack:
        for session in sessions:
            stack.callback(session.close)
        _on_each(sessions, lambda session: session.plan(nodes))
        yield sessions


def open_folder(
    scenario: Scenario,
    options: RunOptions,
    sessions: Sequence[DeviceSession],
    ids: list[str],
    lock: FolderLock,
    earlier: Run | None = None,
) -> RunFolder:
    """A new one for the cases with these ids, or that of the `earlier` run."""
    if earlier:
        known = {device["address"]: device for device in earlier.manifest.devices}
        devices = [known[session.address] | session.facts for session in sessions]
        folder = RunFolder(earlier.path)
        folder.write_manifest(earlier.manifest.model_copy(update={"cases": ids, "devices": devices}))
    else:
        manifest = new_manifest(
            scenario.name,
            ids,
            fingerprint=fingerprint(scenario),
            devices=[session.facts for session in sessions],
            shard=options.shard,
            shared=options.share,
        )
        if options.output:
            lock.take(options.output)
        folder = RunFolder.create(options.output, manifest)
        lock.take(folder.path)
    cases = {plan.case.id: plan.case for session in sessions for plan in session.plans}
    resolved = [
        {
            "id": c.id,
            "params": dict(c.params),
            "settings": c.settings.model_dump(mode="json", exclude_none=True),
        }
        for c in cases.values()
    ]
    folder.write_resolved(scenario.document.data, resolved)
    return folder


def complete(
    folder: RunFolder, sessions: Sequence[DeviceSession], cases: Sequence[CaseResult]
) -> list[CaseResult]:
    """Add what takes several cases, or must not keep a leased device waiting: predictions, and the answers."""
    computes = {session.address: session.compute for session in sessions}
    completed = with_cpu_comparison(cases)
    for at, case in enumerate(completed):
        compute = computes.get(case.device.address)
        if compute and not case.prediction and case.status in ("valid", "suspect"):
            completed[at] = with_prediction(case, compute)
        if completed[at] is not cases[at]:
            folder.write_case(completed[at])
    manifest = folder.read_manifest()
    errors = {session.address: str(session.error) if session.error else None for session in sessions}
    devices = [device | {"error": errors.get(device["address"])} for device in manifest.devices]
    answers = experiments.answers(sessions[0].scenario.header.experiment, completed)
    folder.write_manifest(manifest.model_copy(update={"answers": answers, "devices": devices}))
    return completed


def _on_each(
    sessions: Sequence[DeviceSession],
    action: Callable[[DeviceSession], None],
    cancel: Callable[[], None] = lambda: None,
) -> None:
    """At once, on those still in the run. A device's failure takes only it out; bad input ends the run."""

    def act(session: DeviceSession) -> None:
        try:
            action(session)
        except HilbenchError as error:
            session.error = error
            with contextlib.suppress(DeviceError):
                session.close()

    def act_in_thread(session: DeviceSession, done: threading.Event) -> None:
        try:
            act(session)
        except BaseException as error:
            session.error = error
        done.set()

    healthy = [session for session in sessions if not session.error]
    if len(healthy) == 1:
        act(healthy[0])
    else:
        finished = [threading.Event() for _ in healthy]
        for pair in zip(healthy, finished, strict=True):
            threading.Thread(target=act_in_thread, args=pair, daemon=True).start()
        try:
            for done in finished:
                while not done.wait(0.2):  # on Windows, an endless wait would not see Ctrl-C
                    pass
        except KeyboardInterrupt:
            cancel()
            for done in finished:
                done.wait()
            raise_errors(healthy)  # a device that could not be put back
            raise
    for error in (session.error for session in healthy):
        if error and (isinstance(error, InputError) or not isinstance(error, HilbenchError)):
            raise error


def raise_errors(sessions: Sequence[DeviceSession]) -> None:
    errors = [_advised(each.error, each) for each in sessions if isinstance(each.error, HilbenchError)]
    if len(errors) > 1:
        kind = DeviceError if all(isinstance(error, DeviceError) for error in errors) else HilbenchError
        raise kind("\n".join(map(str, errors)))
    if errors:
        raise errors[0]


def _advised(error: HilbenchError, session: DeviceSession) -> HilbenchError:
    """A device that was reached has failed in a way that has no kind of error, and so no advice, of its own."""
    if type(error) is DeviceError and hasattr(session, "target"):
        return DeviceError(f"{error}\n{see_the_doctor(session.address)}")
    return error


def _owners(sessions: Sequence[DeviceSession], options: RunOptions) -> dict[str, str]:
    if not options.share:
        return {session.address: session.address for session in sessions}
    kinds = {
        s.address: [s.facts.get(key) for key in ("emulated", "model", "soc", "build", "clocks")]
        for s in sessions
        if not s.error
    }
    if len({repr(kind) for kind in kinds.values()}) > 1:
        listed = "; ".join(f"{address} is {kind[1]} with {kind[3]}" for address, kind in kinds.items())
        raise InputError(f"--share needs identical devices, but {listed}")
    return {session.address: "shared" for session in sessions}


def _earlier_run(
    scenario: Scenario, options: RunOptions, addresses: Sequence[str], lock: FolderLock
) -> Run | None:
    """The run to go on with, if there is one. Raises if the folder cannot be used."""
    if options.resume and options.output is None:
        raise InputError("--resume needs -o, the folder of the run to go on with")
    if options.output is None:
        return None
    if not (options.resume and (options.output / MANIFEST).exists()):
        RunFolder.check_unused(options.output)
        return None
    lock.take(options.output)
    run = load_run(options.output)
    manifest = run.manifest
    if files := changed_files(run, scenario):
        raise InputError(f"{options.output} cannot be resumed: it was made with another {', '.join(files)}")
    differences = {
        "scenario, option or model file": manifest.fingerprint != fingerprint(scenario),
        "set of devices": {device.get("address") for device in manifest.devices} != set(addresses),
        "--shard or --share": (manifest.shard, manifest.shared) != (options.shard, options.share),
    }
    if changed := [what for what, differs in differences.items() if differs]:
        raise InputError(f"{options.output} cannot be resumed: it was made with another {changed[0]}")
    return run


def _beside(name: str, folder: Path, prefix: str = "") -> str:
    """A profile that a scenario names is looked for beside it first."""
    path = folder / name.removeprefix(prefix)
    return f"{prefix}{path}" if name.startswith(prefix) and os.path.isfile(path) else name
