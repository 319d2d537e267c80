"""One device's part in a run: connect, plan, lease, measure, and come back after a dropped link."""

import contextlib
import functools
import random
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

from hilbench import experiments
from hilbench.addresses import connector
from hilbench.device.hardware import discover
from hilbench.device.lease import Connect, connected, take_lease
from hilbench.errors import InputError, LinkError
from hilbench.libraries import downloads
from hilbench.measure.bench import Bench, native_helper
from hilbench.measure.case import CaseRun
from hilbench.measure.controls import Controls, refusal
from hilbench.measure.hooks import HookError
from hilbench.measure.options import RunOptions
from hilbench.measure.plan import CasePlan, plan_cases
from hilbench.measure.progress import Observer
from hilbench.measure.worklist import Worklist
from hilbench.profile import NamedNodes
from hilbench.results.findings import finding
from hilbench.results.folder import RunFolder
from hilbench.results.records import CaseResult
from hilbench.scenario.load import Scenario

MAX_RECONNECTS = 3

# After these the device is in no state for the next case, and `--resume` measures the case again.
_STOPPERS = ("refused", "aborted")


def stops_the_device(result: CaseResult) -> bool:
    return any(item.code in _STOPPERS for item in result.findings)


class Station:
    def __init__(self, address: str, scenario: Scenario, options: RunOptions, needs_root: bool) -> None:
        self.address = address
        self.plans: list[CasePlan] = []
        self.facts: dict[str, Any] = {"address": address}
        self.error: BaseException | None = None
        self.stopped = False
        self._scenario, self._options = scenario, options
        self._connection = contextlib.ExitStack()
        self._is_connected = False
        if options.connect:
            self._connect: Connect = functools.partial(options.connect, address)
        else:
            folder, seed = scenario.document.folder, scenario.header.seed
            self._connect = connector(address, needs_root=needs_root, seed=seed, folder=folder)

    def plan(self, nodes: NamedNodes | None) -> None:
        """Connects, and changes nothing."""
        self._open()
        self.hardware = discover(self.target, nodes)
        index, count = self._options.shard or (1, 1)
        self.plans = plan_cases(self._scenario, self.target, self.hardware)[index - 1 :: count]
        self.facts |= {
            "emulated": self.target.emulated,
            "root": self.target.access.root,
            **asdict(self.hardware.identity),
        }
        self.facts["clocks"] = {clock.name: list(clock.steps_hz) for clock in self.hardware.clocks}

    def check(self) -> None:
        """Raise for anything that would stop a case."""
        if missing := dict.fromkeys(item for plan in self.plans for item in plan.missing):
            raise InputError("\n".join(missing))
        obstacles = [item for plan in self.plans for item in plan.obstacles]
        if obstacles and not self._options.best_effort:
            raise refusal(self.address, obstacles)
        self.plans = list(map(self._with_downloads, self.plans))
        with _slow_notice(self._options.observer, "Building the native helper; this is done once."):
            for plan in self.plans:
                native_helper(plan.case, self.target, self.hardware)
        for case in (plan.case for plan in self.plans):
            conditions, nobody = case.settings.conditions, not self._options.observer.can_ask
            if conditions.ambient is not None and not (conditions.chamber or self.target.emulated) and nobody:
                raise case.error(
                    ("conditions", "ambient"), "needs `conditions.chamber`, or a terminal to ask on"
                )

    def _with_downloads(self, plan: CasePlan) -> CasePlan:
        """An optional backend whose libraries cannot be had is skipped."""
        observer, accepted = self._options.observer, self._options.accept_licenses
        try:
            warnings = downloads.obtain(
                plan.artifacts,
                lambda question: accepted or observer.confirm(question),
                lambda artifact, *sizes: observer.downloading(str(artifact), *sizes),
            )
        except downloads.DownloadError as error:
            if not plan.streams[0].workload.is_optional:
                raise
            return replace(plan, absent=str(error))
        for warning in warnings:
            observer.notice(warning)
        return plan

    def lease(self) -> None:
        self._lease = take_lease(self.target, self._options.wait_s)
        if self._lease.recovered:
            self._options.observer.notice(
                f"{self.address}: put back what an earlier run had left: {', '.join(self._lease.recovered)}."
            )

    def close(self) -> None:
        self._is_connected = False
        self._connection.close()

    @contextlib.contextmanager
    def bench(self, folder: RunFolder, check_cancelled: Callable[[], None] = lambda: None) -> Iterator[Bench]:
        """The leased device between the run's hooks. It is put back and closed on the way out."""
        header, first = self._scenario.header, self.plans[0].case
        try:
            if not self._is_connected:
                self._reconnect(check_cancelled)
            controls = Controls(self.target, self.hardware, self._lease, self._options.best_effort)
            bench = Bench(
                self.target,
                self.hardware,
                controls,
                folder,
                self._options.observer,
                header.experiment,
                header.seed,
                check_cancelled,
            )
            hooks, asked = bench.hooks(first), first.settings.hooks
            try:
                hooks.run("before_run", *asked.before_run)
                yield bench
                self._lease.run.revert()
            except BaseException:
                try:
                    self.close()  # if the device cannot be put back, that is the news
                finally:
                    # A chamber must be switched off even so.
                    with contextlib.suppress(HookError):
                        hooks.run("after_run", *(hook for hook in asked.after_run if hook.host))
                raise
            hooks.run("after_run", *asked.after_run)
        finally:
            self.close()

    def work(self, folder: RunFolder, worklist: Worklist) -> None:
        for reconnects in range(MAX_RECONNECTS + 1):
            try:
                with self.bench(folder, worklist.check_cancelled) as bench:
                    return self._measure(bench, worklist)
            except LinkError as error:
                final = any(isinstance(cause, KeyboardInterrupt | _GoneError) for cause in _chain(error))
                if final or reconnects == MAX_RECONNECTS or not self._options.reconnect_s:
                    raise
                self._options.observer.notice(
                    f"{error}. Waiting up to {self._options.reconnect_s:g} s for it."
                )
        return None

    def _open(self) -> None:
        self.target = self._connection.enter_context(connected(self._connect))
        self._is_connected = True

    def _reconnect(self, check_cancelled: Callable[[], None]) -> None:
        deadline = time.monotonic() + self._options.reconnect_s
        while True:
            try:
                self._open()
                return self.lease()
            except LinkError as error:
                self.close()
                if time.monotonic() >= deadline:
                    raise _GoneError(
                        f"{error}. Its guard should put it back; `hilbench restore` makes sure"
                    ) from error
            check_cancelled()
            time.sleep(0.5)

    def _measure(self, bench: Bench, worklist: Worklist) -> None:
        """A case that a dropped link cut short starts again from its first round."""
        runs = [CaseRun(plan, worklist.id_of(plan.case.id, self.address)) for plan in self.plans]
        shuffler = random.Random(self._scenario.header.seed)
        most_rounds = max(plan.case.settings.measure.rounds for plan in self.plans)
        for _ in range(most_rounds):
            # Random order keeps heat from favouring whichever case comes first.
            for run in shuffler.sample(runs, len(runs)) if most_rounds > 1 else runs:
                if run.finished or not worklist.claim(run.id, self.address):
                    continue
                if reason := _reason_to_skip(run, runs, bench, worklist):
                    run.skip(finding("not-needed", reason))
                else:
                    run.measure_round(bench)
                if run.finished and self._finish(run, bench, worklist):
                    return

    def _finish(self, run: CaseRun, bench: Bench, worklist: Worklist) -> bool:
        """Whether the device has to stop."""
        result = run.result(bench)
        bench.folder.write_case(result)
        self.stopped = stops_the_device(result)
        if not self.stopped:
            worklist.finished[run.id] = result
        bench.observer.case_finished(result)
        return self.stopped


def _reason_to_skip(run: CaseRun, runs: Sequence[CaseRun], bench: Bench, worklist: Worklist) -> str | None:
    if not bench.experiment:
        return None
    earlier = [worklist.finished[other.id] for other in runs if other.id in worklist.finished]
    return experiments.reason_to_skip(bench.experiment, earlier, run.plan.case.params)


@contextlib.contextmanager
def _slow_notice(observer: Observer, message: str) -> Iterator[None]:
    timer = threading.Timer(3.0, observer.notice, [message])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__context__


class _GoneError(LinkError):
    """The device did not come back in time."""
