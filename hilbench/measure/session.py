"""One device's part in a run: connect, plan, lease, and put it back. A dropped link can be taken up again."""

import contextlib
import functools
import os
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from hilbench import native
from hilbench.addresses import EMULATED, connector
from hilbench.comparison.gate import Gate
from hilbench.device.answers import RecentAnswers
from hilbench.device.hardware import Hardware, discover
from hilbench.device.lease import Connect, connected, take_lease
from hilbench.device.target import Target
from hilbench.errors import DeviceError, InputError, LinkError
from hilbench.libraries import downloads
from hilbench.measure.controls import Controls, refusal
from hilbench.measure.hooks import HookError, HookRunner, chamber_hook
from hilbench.measure.plan import CasePlan, plan_cases
from hilbench.measure.preconditions import LoadGauge
from hilbench.measure.progress import Observer
from hilbench.measure.resuming import program_digests, serial_digest
from hilbench.model.compute import Compute, compute_in
from hilbench.model.profiles import calibrated_compute, shipped_compute
from hilbench.profile import NamedNodes, profile_document
from hilbench.results.folder import RunFolder
from hilbench.scenario.load import Case, Scenario
from hilbench.workloads.errands import remembered
from hilbench.workloads.platform import platform_of

MAX_RECONNECTS = 3  # in a row, with no round finished between them


@dataclass(frozen=True)
class RunOptions:
    """Everything about a run that is not in its scenario."""

    devices: tuple[str, ...] = ()
    output: Path | None = None
    profile: str | None = None
    best_effort: bool = False
    resume: bool = False
    share: bool = False  # identical devices divide the cases between them
    shard: tuple[int, int] | None = None  # I of N, counted from 1
    wait_s: float = 0.0
    reconnect_s: float = 20.0
    observer: Observer = field(default_factory=Observer)
    connect: Callable[[str], Target] | None = None  # for targets of your own, in place of the addresses'
    accept_licenses: bool = False  # download proprietary libraries without asking
    gate: Gate | None = None  # the baseline that the run is judged against


class DeviceGoneError(LinkError):
    """The device did not come back in time."""


class DeviceSession:
    def __init__(
        self, address: str, scenario: Scenario, options: RunOptions, needs_root: bool, profile: str | None
    ) -> None:
        self.address = address
        self.plans: list[CasePlan] = []
        self.facts: dict[str, Any] = {"address": address}
        self.program_sha256: dict[str, str] = {}  # of the commands' programs on it, by path
        self.error: BaseException | None = None
        self.stopped = False
        self.compute: Compute | None = None  # the scheduler model's profile of it
        self.scenario, self.options, self.observer = scenario, options, options.observer
        self._profile = profile
        self._ambient_c: float | None = None
        self._connection = contextlib.ExitStack()
        self._is_connected = False
        if options.connect:
            self._connect: Connect = functools.partial(options.connect, address)
        else:
            folder, seed = scenario.document.folder, scenario.header.seed
            self._connect = connector(address, needs_root=needs_root, seed=seed, folder=folder)

    @property
    def cases(self) -> list[Case]:
        return [plan.case for plan in self.plans]

    def plan(self, nodes: NamedNodes | None) -> None:
        """Connects, and changes nothing."""
        self._open()
        self.hardware = discover(self.target, nodes)
        index, count = self.options.shard or (1, 1)
        self.plans = plan_cases(self.scenario, self.target, self.hardware)[index - 1 :: count]
        self.facts |= {
            "emulated": self.target.emulated,
            "root": self.target.access.root,
            **asdict(self.hardware.identity),
            "serial_sha256": serial_digest(self.target),
        }
        self.facts["clocks"] = {clock.name: list(clock.steps_hz) for clock in self.hardware.clocks}

    def check(self) -> None:
        """Raise for anything that would stop a case, or its prediction."""
        if missing := dict.fromkeys(item for plan in self.plans for item in plan.missing):
            raise InputError("\n".join(missing))
        obstacles = [item for plan in self.plans for item in plan.obstacles]
        if obstacles and not self.options.best_effort:
            raise refusal(self.address, obstacles)
        self.plans = list(map(self._with_downloads, self.plans))
        with _slow_notice(self.observer, "Building the native helper; this is done once."):
            for plan in self.plans:
                _native_helper(plan.case, self.target, self.hardware)
        for case in (plan.case for plan in self.plans):
            conditions, nobody = case.settings.conditions, not self.observer.can_ask
            if conditions.ambient is not None and not (conditions.chamber or self.target.emulated) and nobody:
                raise case.error(
                    ("conditions", "ambient"), "needs `conditions.chamber`, or a terminal to ask on"
                )
        if any(plan.streams[0].workload.model for plan in self.plans):
            own = self.address.removeprefix(EMULATED) if self.address.startswith(EMULATED) else None
            if self._profile:
                self.compute = compute_in(profile_document(self._profile))
            else:
                self.compute = self._calibration() or (
                    compute_in(profile_document(own)) if own else shipped_compute(self.facts)
                )

    def _calibration(self) -> Compute | None:
        """Nobody named it, so one that is damaged must not stop a measurement."""
        try:
            return calibrated_compute(self.facts)
        except InputError as error:
            self.observer.notice(f"{error} This run goes on without it.")
            return None

    def _with_downloads(self, plan: CasePlan) -> CasePlan:
        """An optional backend whose libraries cannot be had is skipped."""
        observer, accepted = self.observer, self.options.accept_licenses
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
        self._lease = take_lease(self.target, self.options.wait_s)
        if self._lease.recovered:
            self.observer.notice(
                f"{self.address}: put back what an earlier run had left: {', '.join(self._lease.recovered)}."
            )

    def close(self) -> None:
        self._is_connected = False
        self._connection.close()

    @contextlib.contextmanager
    def working(
        self, folder: RunFolder, check_cancelled: Callable[[], None] = lambda: None
    ) -> Iterator[None]:
        """The leased device between the run's hooks. It is put back and closed on the way out."""
        # In `ab` the cases come from two files, and each has its own hooks.
        sources = dict.fromkeys(case.document.source for case in self.cases)
        firsts = [next(case for case in self.cases if case.document.source == each) for each in sources]
        self.folder, self.check_cancelled, self._ambient_c = folder, check_cancelled, None
        try:
            if not self._is_connected:
                self._reconnect()
            self._prepare_for_cases()
            hooks = [(self.hooks(first), first.settings.hooks) for first in firsts]
            try:
                for runner, asked in hooks:
                    runner.run("before_run", *asked.before_run)
                self.program_sha256 = program_digests(self.target, self.cases)
                yield
                self._lease.run.revert()
            except BaseException:
                try:
                    self.close()  # if the device cannot be put back, that is the news
                finally:
                    # A chamber must be switched off even so.
                    for runner, asked in hooks:
                        with contextlib.suppress(HookError):
                            runner.run("after_run", *(hook for hook in asked.after_run if hook.host))
                raise
            for runner, asked in hooks:
                runner.run("after_run", *asked.after_run)
        finally:
            self.close()

    def waits_after(self, error: LinkError, reconnects: int) -> bool:
        """Whether to try `working` again. If so, the user has been told."""
        patience_s = self.options.reconnect_s
        final = any(isinstance(cause, KeyboardInterrupt | DeviceGoneError) for cause in _chain(error))
        if final or self.stopped or reconnects == MAX_RECONNECTS or not patience_s:
            return False
        self.observer.notice(f"{error}. Waiting up to {patience_s:g} s for it.")
        return True

    def hooks(self, case: Case, case_id: str = "") -> HookRunner:
        env = {
            "HILBENCH_DEVICE": self.target.address,
            "HILBENCH_RUN": str(self.folder.path.absolute()),
            "HILBENCH_CASE": case_id,
        }
        return HookRunner(self.target, case.document.folder, env, self._forget_what_was_seen)

    def reach_ambient(self, case: Case) -> None:
        conditions = case.settings.conditions
        if conditions.ambient is None or conditions.ambient == self._ambient_c:
            return
        # An emulated device must not move a real chamber.
        if not self.target.set_ambient(conditions.ambient):
            if hook := chamber_hook(conditions):
                self.hooks(case).run("chamber", hook)
            else:
                self.observer.ask(f"Bring {self.target.address} to an ambient of {conditions.ambient:g} C.")
        self._ambient_c = conditions.ambient
        self.answers.forget()

    def choose_sampler(self, case: Case) -> None:
        if self.target.emulated:
            return
        helper = _native_helper(case, self.target, self.hardware)
        if not self.target.use_helper(helper) and _sampler_choice(case) != "auto":
            raise DeviceError(f"the native helper {helper} does not run on {self.target.address}")

    def _prepare_for_cases(self) -> None:
        """What a case needs of a leased device, whose settings are all as they were found."""
        self.answers, self.load = RecentAnswers(self.target), LoadGauge(self.target)
        self.controls = Controls(
            self.target, self.hardware, self._lease, self.answers, self.options.best_effort
        )

    def _forget_what_was_seen(self) -> None:
        self.answers.forget()
        self.load.forget()

    def _open(self) -> None:
        self.target = self._connection.enter_context(connected(self._connect))
        self._is_connected = True

    def _reconnect(self) -> None:
        deadline = time.monotonic() + self.options.reconnect_s
        while True:
            try:
                self._open()
                if serial_digest(self.target) != self.facts["serial_sha256"]:
                    raise DeviceError(f"{self.address} came back as another device, by its serial number")
                return self.lease()
            except LinkError as error:
                self.close()
                if time.monotonic() >= deadline:
                    raise DeviceGoneError(
                        f"{error}. Its guard should put it back; `hilbench restore` makes sure"
                    ) from error
            self.check_cancelled()
            time.sleep(0.5)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__context__


def _native_helper(case: Case, target: Target, hardware: Hardware) -> Path | None:
    """The program that samples and times launches; None for the shell. Building it the first time takes a while."""
    choice = _sampler_choice(case)
    if choice == "shell" or target.emulated:
        return None
    if choice not in ("auto", "native"):
        from hilbench.libraries import elf

        elf.require_fit(Path(choice), hardware.identity.abi)
        return Path(choice)
    try:
        return remembered(target, "the sampler", lambda: native.sampler_on(platform_of(target)))
    except InputError:
        if choice == "native":
            raise
        return None


def _sampler_choice(case: Case) -> str:
    streams = case.settings.running().values()
    # A shell has neither the arithmetic nor the timer to keep a schedule.
    paces_a_command = any(stream.load.rate and stream.workload.run for stream in streams)
    return case.settings.measure.sampler or (
        "native" if paces_a_command else os.environ.get("HILBENCH_SAMPLER") or "auto"
    )


@contextlib.contextmanager
def _slow_notice(observer: Observer, message: str) -> Iterator[None]:
    timer = threading.Timer(3.0, observer.notice, [message])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
