"""A search on a device, from the scenario to the finished run folder."""

import functools
import shutil

from hilbench.errors import InputError
from hilbench.measure.run import complete, open_folder, planned
from hilbench.measure.session import DeviceSession, RunOptions
from hilbench.results.folder import Run, RunFolder, load_run, write_atomically, writing
from hilbench.results.lock import FolderLock
from hilbench.results.records import CaseResult
from hilbench.scenario.load import Scenario
from hilbench.tuning.answer import answer
from hilbench.tuning.objective import Objective
from hilbench.tuning.search import Search
from hilbench.tuning.trials import DeviceStoppedError, Trials, call_counts, full_calls, trial_folder
from hilbench.tuning.winner import winner_yaml

WINNER_FILE = "winner.yaml"


def tune(scenario: Scenario, options: RunOptions, figure: str = "p50", warmup: int | None = None) -> Run:
    """Whatever is raised, the device has been put back and the folder says how far the search came."""
    objective = Objective.named(figure)
    _check(scenario, options)
    with FolderLock() as lock, planned(scenario, options) as sessions:
        (session,) = sessions
        if session.error:
            raise session.error
        if len(session.plans) < 2:
            raise scenario.document.error(
                ("sweep",), "there is only one case; tune needs a `sweep` or `variants` to choose from"
            )
        session.check()
        session.lease()
        folder = open_folder(scenario, options, sessions, [], lock)
        # Without a fingerprint, `run --resume` does not take it for a sweep that was cut short.
        folder.write_manifest(folder.read_manifest().model_copy(update={"fingerprint": None}))
        options.observer.run_started(folder.path, len(session.plans), 0)
        trials = Trials(session.plans, objective, warmup)
        calls = full_calls(session.plans[0], objective)
        search = Search(
            [plan.case.params for plan in session.plans],
            calls,
            scenario.header.seed,
            call_counts(session.plans[0]),
        )
        cut_short, stopper = True, None
        try:
            with session.working(folder):
                search.run(functools.partial(trials.measure, session))
            cut_short = False
        except DeviceStoppedError as error:
            stopper = error.case
        finally:
            kept = _shown_cases(search, trials, cut_short) + ([stopper] if stopper else [])
            _keep(folder, session, kept)
            _conclude(folder, scenario, search, trials, cut_short)
    return load_run(folder.path)


def _check(scenario: Scenario, options: RunOptions) -> None:
    if len(options.devices) > 1 or options.shard or options.share or options.resume or scenario.extra:
        raise InputError("tune searches a scenario as it is written, from the start, on one device")
    if scenario.header.experiment:
        raise scenario.document.error(("experiment",), "tune is an experiment itself: remove this key")
    if options.output:
        RunFolder.check_unused(options.output)


def _shown_cases(search: Search, trials: Trials, cut_short: bool) -> list[CaseResult]:
    """The confirmed settings or, without any, one for each way in which the others fell short."""
    shown = [candidate for candidate in search.ranking() if candidate.confirmed]
    if not shown and not cut_short:
        rejected = {s.rejection.partition(":")[0]: s for s in search.candidates if s.rejection}
        shown = [*search.ranking()[:1], *rejected.values()]
    return [trials.latest[candidate.index] for candidate in shown]


def _keep(folder: RunFolder, session: DeviceSession, cases: list[CaseResult]) -> None:
    with writing(folder.path):
        for case in cases:
            shutil.copytree(trial_folder(folder, case.id), folder.case_folder(case.id), dirs_exist_ok=True)
    folder.write_manifest(folder.read_manifest().model_copy(update={"cases": [case.id for case in cases]}))
    complete(folder, [session], cases)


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
