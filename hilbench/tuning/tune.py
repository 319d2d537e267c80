"""A search on a device, from the scenario to the finished run folder."""

import functools
import shutil
from collections.abc import Sequence

from hilbench.errors import InputError
from hilbench.measure.run import complete, open_folder, planned
from hilbench.measure.session import DeviceSession, RunOptions
from hilbench.results.folder import Run, RunFolder, load_run, write_atomically, writing
from hilbench.results.lock import FolderLock
from hilbench.results.records import CaseResult
from hilbench.scenario.load import Scenario
from hilbench.tuning.answer import answer
from hilbench.tuning.contests import Contest, Division, across_batches
from hilbench.tuning.objective import Objective
from hilbench.tuning.trials import DeviceStoppedError, trial_folder
from hilbench.tuning.winner import winner_yaml

WINNER_FILE = "winner.yaml"


def tune(
    scenario: Scenario,
    options: RunOptions,
    figure: str = "p50",
    warmup: int | None = None,
    per: Sequence[str] = (),
    across: Sequence[str] = (),
) -> Run:
    """Whatever is raised, the device has been put back and the folder says how far the search came."""
    objective, division = Objective.named(figure), Division.of(scenario, per, across)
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
        contests = [
            Contest.among(shared, plans, objective, warmup, scenario.header.seed)
            for shared, plans in division.groups(session.plans)
        ]
        finished: list[Contest] = []
        stopper = None
        try:
            with session.working(folder):
                for contest in contests:
                    contest.search.run(functools.partial(contest.trials.measure, session))
                    finished.append(contest)
        except DeviceStoppedError as error:
            stopper = error.case
        finally:
            ranked = across_batches(contests)
            kept = [
                case
                for rivals in ranked
                for contest in rivals
                for case in _shown_cases(contest, contest in finished and not rivals[0].winner)
            ]
            _keep(folder, session, kept + ([stopper] if stopper else []))
            _conclude(folder, scenario, ranked, finished)
    return load_run(folder.path)


def _check(scenario: Scenario, options: RunOptions) -> None:
    if len(options.devices) > 1 or options.shard or options.share or options.resume or scenario.extra:
        raise InputError("tune searches a scenario as it is written, from the start, on one device")
    if scenario.header.experiment:
        raise scenario.document.error(("experiment",), "tune is an experiment itself: remove this key")
    if options.output:
        RunFolder.check_unused(options.output)


def _shown_cases(contest: Contest, has_failed: bool) -> list[CaseResult]:
    """The confirmed settings or, where the search has failed, one for each way in which the others fell short."""
    search, trials = contest.search, contest.trials
    shown = [candidate for candidate in search.ranking() if candidate.confirmed]
    if has_failed:
        rejected = {s.rejection.partition(":")[0]: s for s in search.candidates if s.rejection}
        shown = [*search.ranking()[:1], *rejected.values()]
    return [trials.latest[candidate.index] for candidate in shown]


def _keep(folder: RunFolder, session: DeviceSession, cases: list[CaseResult]) -> None:
    with writing(folder.path):
        for case in cases:
            shutil.copytree(trial_folder(folder, case.id), folder.case_folder(case.id), dirs_exist_ok=True)
    folder.write_manifest(folder.read_manifest().model_copy(update={"cases": [case.id for case in cases]}))
    complete(folder, [session], cases)


def _conclude(
    folder: RunFolder, scenario: Scenario, ranked: Sequence[Sequence[Contest]], finished: Sequence[Contest]
) -> None:
    run = load_run(folder.path)
    peak_shares = {case.id: case.prediction.get("peak_share") for case in run.cases if case.prediction}
    if won := {best.id for rivals in ranked if (best := rivals[0].winner)}:
        cases = [plan.case for rivals in ranked for plan in rivals[0].trials.plans if plan.case.id in won]
        write_atomically(folder.path / WINNER_FILE, winner_yaml(scenario, cases, run.cases[0].device.address))
    answers = [
        answer(each, peak_shares.get(each.winner.id) if each.winner else None, each not in finished, rivals)
        for rivals in ranked
        for each in rivals
    ]
    folder.write_manifest(run.manifest.model_copy(update={"answers": answers}))
