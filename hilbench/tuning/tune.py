"""A search on a device, from the scenario to the finished run folder."""

import functools
import shutil

from hilbench.errors import InputError
from hilbench.measure import filing
from hilbench.measure.options import RunOptions
from hilbench.measure.run import compute_for, planned
from hilbench.measure.station import Station
from hilbench.measure.worklist import Worklist
from hilbench.model.compute import Compute
from hilbench.results.folder import Run, RunFolder, load_run, write_atomically, writing
from hilbench.results.records import CaseResult
from hilbench.scenario.load import Scenario
from hilbench.tuning.answer import answer
from hilbench.tuning.objective import Objective
from hilbench.tuning.search import Search
from hilbench.tuning.trials import DeviceStoppedError, Trials, full_calls, trial_folder
from hilbench.tuning.winner import winner_yaml

WINNER_FILE = "winner.yaml"


def tune(scenario: Scenario, options: RunOptions, figure: str = "p50", warmup: int | None = None) -> Run:
    """Whatever is raised, the device has been put back and the folder says how far the search came."""
    objective = Objective.named(figure)
    _check(scenario, options)
    with planned(scenario, options) as stations:
        (station,) = stations
        if station.error:
            raise station.error
        if len(station.plans) < 2:
            raise scenario.document.error(
                ("sweep",), "there is only one case; tune needs a `sweep` or `variants` to choose from"
            )
        station.check()
        compute = compute_for(station, scenario, options)
        station.lease()
        folder, total = filing.open_folder(scenario, options, stations, _worklist(station), None)
        # Without a fingerprint, `run --resume` does not take it for a sweep that was cut short.
        folder.write_manifest(folder.read_manifest().model_copy(update={"cases": [], "fingerprint": None}))
        options.observer.run_started(folder.path, total, 0)
        trials = Trials(station.plans, objective, warmup)
        calls = full_calls(station.plans[0].case.settings, objective)
        search = Search([plan.case.params for plan in station.plans], calls, scenario.header.seed)
        cut_short, stopper = True, None
        try:
            with station.bench(folder) as bench:
                search.run(functools.partial(trials.measure, bench))
            cut_short = False
        except DeviceStoppedError as error:
            stopper = error.case
        finally:
            kept = _shown_cases(search, trials, cut_short) + ([stopper] if stopper else [])
            _file(folder, scenario, station, compute, kept)
            _conclude(folder, scenario, search, trials, cut_short)
    return load_run(folder.path)


def _check(scenario: Scenario, options: RunOptions) -> None:
    if len(options.devices) > 1 or options.shard or options.share or options.resume or scenario.extra:
        raise InputError("tune searches a scenario as it is written, from the start, on one device")
    if scenario.header.experiment:
        raise scenario.document.error(("experiment",), "tune is an experiment itself: remove this key")
    if options.output:
        RunFolder.check_unused(options.output)


def _worklist(station: Station) -> Worklist:
    return Worklist({station.address: station.address})


def _shown_cases(search: Search, trials: Trials, cut_short: bool) -> list[CaseResult]:
    """The confirmed settings or, without any, one for each way in which the others fell short."""
    shown = [candidate for candidate in search.ranking() if candidate.confirmed]
    if not shown and not cut_short:
        rejected = {s.rejection.partition(":")[0]: s for s in search.candidates if s.rejection}
        shown = [*search.ranking()[:1], *rejected.values()]
    return [trials.latest[candidate.index] for candidate in shown]


def _file(
    folder: RunFolder, scenario: Scenario, station: Station, compute: Compute | None, cases: list[CaseResult]
) -> None:
    with writing(folder.path):
        for case in cases:
            shutil.copytree(trial_folder(folder, case.id), folder.case_folder(case.id), dirs_exist_ok=True)
    folder.write_manifest(folder.read_manifest().model_copy(update={"cases": [case.id for case in cases]}))
    filing.complete(folder, scenario, [station], _worklist(station), {station.address: compute})


def _conclude(folder: RunFolder, scenario: Scenario, search: Search, trials: Trials, cut: bool) -> None:
    run, peak_share = load_run(folder.path), None
    if search.winner:
        best = run.cases[0]
        peak_share = best.prediction.get("peak_share") if best.prediction else None
        text = winner_yaml(scenario, trials.plans[search.winner.index].case, best.device.address)
        write_atomically(folder.path / WINNER_FILE, text)
    folder.write_manifest(
        run.manifest.model_copy(update={"answers": [answer(search, trials, peak_share, cut)]})
    )
