"""A scenario on one device or several, from the plan to the finished run folder."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from hilbench.addresses import EMULATED, choose_address
from hilbench.errors import DeviceError, HilbenchError, InputError
from hilbench.measure import filing
from hilbench.measure.options import RunOptions
from hilbench.measure.plan import checked_streams, wants_root
from hilbench.measure.station import Station
from hilbench.measure.worklist import Worklist
from hilbench.model.compute import Compute, compute_in
from hilbench.profile import load_profile, profile_document, shipped_profile_for
from hilbench.results.folder import Run, load_run
from hilbench.scenario.load import Scenario, load_scenario
from hilbench.starter import Starter, model_named


def run(
    scenario: str | Path | Scenario,
    device: str | Sequence[str] | None = None,
    output: str | Path | None = None,
    **options: Any,
) -> Run:
    """`hilbench run` for Python callers. `options` are the other fields of RunOptions."""
    devices = (device,) if isinstance(device, str) else tuple(device or ())
    if not isinstance(scenario, Scenario):
        model = model_named(scenario)
        scenario = Starter(model, any_emulated(devices)).scenario() if model else load_scenario(scenario)
    return run_scenario(scenario, RunOptions(devices, Path(output) if output else None, **options))


def any_emulated(devices: Sequence[str]) -> bool:
    return any(device.lower().startswith(EMULATED) for device in devices)


def run_scenario(scenario: Scenario, options: RunOptions) -> Run:
    """Whatever is raised, the devices have been put back and the finished cases are in the folder."""
    earlier = filing.earlier_run(scenario, options, addresses(scenario, options))
    with planned(scenario, options) as stations:
        _on_each(stations, Station.check)
        computes = {station.address: compute_for(station, scenario, options) for station in stations}
        worklist = Worklist(_owners(stations, options))
        _on_each([station for station in stations if station.plans], Station.lease)
        if all(station.error for station in stations):
            raise_errors(stations)
        folder, total = filing.open_folder(scenario, options, stations, worklist, earlier)
        options.observer.run_started(folder.path, total, len(worklist.finished))
        # When a device drops out, those that share its cases go round again.
        while busy := [station for station in stations if _has_work(station, worklist)]:
            worklist.release_claims()
            _on_each(busy, lambda station: station.work(folder, worklist), worklist.cancel)
    filing.complete(folder, scenario, stations, worklist, computes)
    raise_errors(stations)
    return load_run(folder.path)


def addresses(scenario: Scenario, options: RunOptions) -> list[str]:
    own = scenario.header.device and _beside(scenario.header.device, scenario.document.folder, EMULATED)
    chosen = [choose_address(device) for device in options.devices or [own]]
    if len(set(chosen)) < len(chosen):
        raise InputError("a device is named twice")
    return chosen


@contextlib.contextmanager
def planned(
    scenario: Scenario, options: RunOptions, may_restart_adbd: bool = True
) -> Iterator[list[Station]]:
    """A connected station with its plans for each device; one that cannot be reached has its `error`."""
    cases, experiment = scenario.cases(), scenario.header.experiment
    if experiment and experiment.type != "paced" and (options.shard or options.share):
        raise InputError(
            f"the {experiment.type} experiment needs all its cases on one device: drop --shard and --share"
        )
    given = options.devices or [scenario.header.device or ""]
    for emulated in {device.lower().startswith(EMULATED) for device in given}:
        for case in cases:
            checked_streams(case, emulated)
    profile = _named_profile(scenario, options)
    nodes = load_profile(profile).nodes if profile else None
    needs_root = may_restart_adbd and wants_root(cases)
    stations = [Station(address, scenario, options, needs_root) for address in addresses(scenario, options)]
    with contextlib.ExitStack() as stack:
        for station in stations:
            stack.callback(station.close)
        _on_each(stations, lambda station: station.plan(nodes))
        yield stations


def _on_each(
    stations: Sequence[Station], action: Callable[[Station], None], cancel: Callable[[], None] = lambda: None
) -> None:
    """At once, on those still in the run. A device's failure takes only it out; bad input ends the run."""

    def act(station: Station) -> None:
        try:
            action(station)
        except HilbenchError as error:
            station.error = error
            with contextlib.suppress(DeviceError):
                station.close()

    def act_in_thread(station: Station, done: threading.Event) -> None:
        try:
            act(station)
        except BaseException as error:
            station.error = error
        done.set()

    healthy = [station for station in stations if not station.error]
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
    for error in (station.error for station in healthy):
        if error and (isinstance(error, InputError) or not isinstance(error, HilbenchError)):
            raise error


def raise_errors(stations: Sequence[Station]) -> None:
    errors = [station.error for station in stations if isinstance(station.error, HilbenchError)]
    if len(errors) > 1:
        kind = DeviceError if all(isinstance(error, DeviceError) for error in errors) else HilbenchError
        raise kind("\n".join(map(str, errors)))
    if errors:
        raise errors[0]


def _has_work(station: Station, worklist: Worklist) -> bool:
    ids = (worklist.id_of(plan.case.id, station.address) for plan in station.plans)
    return not (station.error or station.stopped) and any(case_id not in worklist.finished for case_id in ids)


def _owners(stations: Sequence[Station], options: RunOptions) -> dict[str, str]:
    if not options.share:
        return {station.address: station.address for station in stations}
    kinds = {
        s.address: [s.facts.get(key) for key in ("emulated", "model", "soc", "build", "clocks")]
        for s in stations
        if not s.error
    }
    if len({repr(kind) for kind in kinds.values()}) > 1:
        listed = "; ".join(f"{address} is {kind[1]} with {kind[3]}" for address, kind in kinds.items())
        raise InputError(f"--share needs identical devices, but {listed}")
    return {station.address: "shared" for station in stations}


def _named_profile(scenario: Scenario, options: RunOptions) -> str | None:
    return options.profile or (
        scenario.header.profile and _beside(scenario.header.profile, scenario.document.folder)
    )


def compute_for(station: Station, scenario: Scenario, options: RunOptions) -> Compute | None:
    """From the profile that was named, else the emulated device's own, else the one for its SoC."""
    own = station.address.removeprefix(EMULATED) if station.address.startswith(EMULATED) else None
    has_model = any(plan.streams[0].workload.model for plan in station.plans)
    profile = has_model and (
        _named_profile(scenario, options) or own or shipped_profile_for(station.facts.get("soc"))
    )
    return compute_in(profile_document(profile)) if profile else None


def _beside(name: str, folder: Path, prefix: str = "") -> str:
    """A profile that a scenario names is looked for beside it first."""
    path = folder / name.removeprefix(prefix)
    return f"{prefix}{path}" if name.startswith(prefix) and os.path.isfile(path) else name
