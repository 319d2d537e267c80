"""The trials in order, within a minute. One that fails does not stop the others, and the device is left as found."""

import contextlib
import tempfile
from collections.abc import Callable
from pathlib import Path
from time import monotonic

from hilbench.addresses import EMULATED, choose_address
from hilbench.device.hardware import discover
from hilbench.device.snapshot import Snapshot, blank_snapshot, discover_into, replayed
from hilbench.doctor import trials
from hilbench.doctor.backends import backend_trials, cpus_first
from hilbench.doctor.observations import Observations, TrialOutcome
from hilbench.doctor.privacy import PrivateWords
from hilbench.doctor.session import Trial, TrialSession
from hilbench.doctor.time_limit import OutOfTime, within
from hilbench.errors import DeviceError, InputError, LinkError
from hilbench.measure.session import RunOptions
from hilbench.profile import NamedNodes, load_profile

TIMEOUT_S = 15.0  # more than the 10 s after which the guard ends a command, and Magisk its question
# These grow with a longer timeout. The rest of the minute is for starting, for a last hang-up and for the report.
_TRIALS_END_S = 42.0
_ALL_ENDS_S = 50.0
_PUTTING_BACK_S = 10.0  # any longer, and the device counts as unreachable
_LAST_HANG_UP_S = 1.0  # enough to tell the guard, which needs no host to finish

_NOT_TRIED = TrialOutcome(ending="out-of-time", text="no time was left for it")


class Examination:
    """`options` gives the profile and the wait for a busy device. `timeout_s` is for each answer and each result."""

    def __init__(
        self,
        options: RunOptions,
        timeout_s: float = TIMEOUT_S,
        on_trial: Callable[[str], None] = lambda name: None,
    ) -> None:
        self.address = ""
        self.private = PrivateWords()
        self._options, self._timeout_s, self._on_trial = options, timeout_s, on_trial
        self._named = load_profile(options.profile).nodes if options.profile else NamedNodes()
        self._trials: dict[str, TrialOutcome] = {}
        self._snapshot: Snapshot | None = None
        self._needs_new_connection = self._knows_private_words = False
        self._began = monotonic()
        self._stretch = max(timeout_s / TIMEOUT_S, 1)

    def run(self, device: str | None) -> Observations:
        """Only bad input raises. After an interrupt, it returns what was seen until then."""
        try:
            self.address = within(self._left_s(_TRIALS_END_S), lambda: choose_address(device))
        except (DeviceError, OutOfTime) as error:
            self._trials["shell"] = _unreachable(TrialOutcome.of_error(error))
        else:
            self.private.add_address(self.address)
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                self._session = TrialSession(self.address, self._options, Path(folder), self._timeout_s)
                try:
                    self._try_all()
                finally:
                    with contextlib.suppress(DeviceError, OutOfTime):
                        within(_LAST_HANG_UP_S * self._stretch, self._session.close)
        return Observations(link=_link_of(self.address), snapshot=self._snapshot, trials=self._trials)

    def _try_all(self) -> None:
        shell = self._try("shell", self._log_in)
        if self._snapshot is None and shell.ending in ("error", "out-of-time"):
            self._trials["shell"] = _unreachable(shell)
        if shell.ends_the_examination or self._snapshot is None or not self._is_connected():
            return
        if self._try("discovery", self._discover).ends_the_examination or not self._is_connected():
            return
        # With a faulty shell, every further answer would be garbled.
        if shell.ending == "done" and self._lease().ending == "done":
            self._try_abilities()

    def _lease(self) -> TrialOutcome:
        """The time that the user has asked to wait for it does not count."""
        seen = self._try("lease", _take_lease, self._left_s(_TRIALS_END_S) + self._options.wait_s)
        self._began += min(seen.seconds, self._options.wait_s)
        return seen

    def _try_abilities(self) -> None:
        target = self._session.target
        own, backends = dict(trials.device_trials(target.android)), dict(backend_trials(target.emulated))
        for name in (*own, *cpus_first(backends)):
            if not self._is_connected():
                return
            if self._try(name, (own | backends)[name]).ends_the_examination:
                break
        for name in backends:  # a runtime's are listed together
            if name in self._trials:
                self._trials[name] = self._trials.pop(name)
        if self._is_connected():
            self._put_back("cleanup", _clean_up, self._stretch * _PUTTING_BACK_S)

    def _try(self, name: str, trial: Trial, limit_s: float | None = None) -> TrialOutcome:
        def announced() -> TrialOutcome:
            self._on_trial(name)
            return trial(self._session)

        began, limit_s = monotonic(), self._left_s(_TRIALS_END_S) if limit_s is None else limit_s
        try:
            seen = within(limit_s, announced) if limit_s > 0 else _NOT_TRIED
        except (Exception, KeyboardInterrupt, OutOfTime) as error:
            if isinstance(error, InputError) and self._snapshot is None:
                raise  # the address is none
            seen = TrialOutcome.of_error(error, self.address)
        self._needs_new_connection = seen.spoils_the_connection
        self._trials[name] = seen.model_copy(update={"seconds": round(monotonic() - began, 2)})
        return self._trials[name]

    def _left_s(self, end_s: float) -> float:
        return self._began + self._stretch * end_s - monotonic()

    def _put_back(self, name: str, step: Trial, limit_s: float) -> TrialOutcome:
        """Such a step may use the time that is kept back from the trials."""

        def noticing_a_lost_link(session: TrialSession) -> TrialOutcome:
            try:
                return step(session)
            except LinkError as error:
                return _unreachable(TrialOutcome.of_error(error, self.address))

        seen = self._try(name, noticing_a_lost_link, min(limit_s, self._left_s(_ALL_ENDS_S)))
        if seen.ending == "out-of-time":
            self._trials[name] = _unreachable(seen.saying("the device did not answer in time"))
        return self._trials[name]

    def _is_connected(self) -> bool:
        """After an error it connects anew, which is a check of its own only if that fails."""
        if not self._needs_new_connection:
            return True
        wait_for_su_s = self._timeout_s if self._session.target.access.su_waits else 0
        seen = self._put_back("reconnection", _reconnect, self._stretch * _PUTTING_BACK_S + wait_for_su_s)
        if seen.ending == "done":
            del self._trials["reconnection"]
        return seen.ending == "done"

    def _log_in(self, session: TrialSession) -> TrialOutcome:
        session.connect()
        self._snapshot = blank_snapshot(session.target, self._named)
        # Should discovery fail, the rest is tried as on a device that shows no nodes.
        session.hardware = discover(replayed(self._snapshot, self.address))
        self._learn_private_words()
        return trials.shell(session.target)

    def _discover(self, session: TrialSession) -> TrialOutcome:
        assert self._snapshot
        self._learn_private_words()
        session.hardware = discover_into(self._snapshot, session.target)
        return TrialOutcome()

    def _learn_private_words(self) -> None:
        """Before any of the device's answers is kept, also if the first attempt has failed."""
        if not self._knows_private_words:
            self.private.add_device(self._session.target)
            self._knows_private_words = True


def _take_lease(session: TrialSession) -> TrialOutcome:
    if recovered := session.hold():
        return TrialOutcome(text=f"put back what an earlier run had left: {', '.join(recovered)}")
    return TrialOutcome(text="no other run is using the device")


def _reconnect(session: TrialSession) -> TrialOutcome:
    was_leased = session.is_leased
    session.connect()
    return _take_lease(session) if was_leased else TrialOutcome()


def _clean_up(session: TrialSession) -> TrialOutcome:
    session.leave_no_trace()
    return TrialOutcome(text="every change is undone, and every pushed file removed")


def _unreachable(seen: TrialOutcome) -> TrialOutcome:
    return seen.model_copy(update={"ending": "unreachable"})


def _link_of(address: str) -> str:
    kinds = {"ssh://": "ssh", "hdc:": "hdc", EMULATED: "emu"}
    found = (kind for prefix, kind in kinds.items() if address.startswith(prefix))
    return "local" if address == "local" else next(found, "adb")
