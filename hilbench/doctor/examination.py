"""The trials in order. One that fails does not stop the others, and the device is left as it was found."""

import contextlib
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from hilbench.addresses import EMULATED, choose_address
from hilbench.device.hardware import discover
from hilbench.device.snapshot import Snapshot, blank_snapshot, discover_into, replayed
from hilbench.doctor import trials
from hilbench.doctor.backends import backend_trials
from hilbench.doctor.footprint import Footprint
from hilbench.doctor.observations import Observations, TrialOutcome
from hilbench.doctor.privacy import PrivateWords
from hilbench.doctor.session import Trial, TrialSession
from hilbench.errors import DeviceError, InputError
from hilbench.measure.session import RunOptions
from hilbench.profile import NamedNodes, load_profile

TIMEOUT_S = 20.0


class Examination:
    """`options` gives the profile and the wait for a busy device. `timeout_s` is a program's, for each result."""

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
        self._footprint: Footprint | None = None

    def run(self, device: str | None) -> Observations:
        """Only bad input raises. After an interrupt, it returns what was seen until then."""
        try:
            self.address = choose_address(device)
        except DeviceError as error:
            self._trials["shell"] = TrialOutcome(ending="unreachable", text=str(error))
        else:
            self.private.add_address(self.address)
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                self._session = TrialSession(self.address, self._options, Path(folder), self._timeout_s)
                try:
                    self._try_all()
                finally:
                    self._hang_up()
        return Observations(link=_link_of(self.address), snapshot=self._snapshot, trials=self._trials)

    def _try_all(self) -> None:
        shell = self._try("shell", self._log_in)
        if shell.ends_the_examination or self._snapshot is None:
            return
        if self._try("discovery", self._discover).ends_the_examination:
            return
        # With a faulty shell, every further answer would be garbled.
        if shell.ending != "done" or self._try("lease", self._lease).ending != "done":
            return
        target = self._session.target
        for name, trial in (*trials.device_trials(target.android), *backend_trials(target.emulated)):
            if not self._has_lease():
                return
            if self._try(name, trial).ends_the_examination:
                break
        if self._has_lease():
            self._try("cleanup", self._clean_up)

    def _try(self, name: str, trial: Trial) -> TrialOutcome:
        began = time.monotonic()
        try:
            self._on_trial(name)
            seen = self._connect() or trial(self._session)
        except (Exception, KeyboardInterrupt) as error:
            if isinstance(error, InputError) and self._snapshot is None:
                raise  # the address is none
            seen = TrialOutcome.of_error(error, self.address)
            self._hang_up()  # the guard puts the device back, and the next trial gets a new one
        self._trials[name] = seen.model_copy(update={"seconds": round(time.monotonic() - began, 2)})
        return seen

    def _connect(self) -> TrialOutcome | None:
        """Why that is not possible."""
        try:
            self._session.connect()
        except DeviceError as error:
            return TrialOutcome(ending="unreachable", text=str(error).removeprefix(f"{self.address}: "))
        return None

    def _hang_up(self) -> None:
        """If the device cannot be put back, taking the lease again says so."""
        with contextlib.suppress(DeviceError):
            self._session.close()

    def _has_lease(self) -> bool:
        """Taking it again is a check of its own only if that fails."""
        if not self._session.is_leased and self._try("reconnection", _take_lease).ending == "done":
            del self._trials["reconnection"]
        return self._session.is_leased

    def _log_in(self, session: TrialSession) -> TrialOutcome:
        self._snapshot = blank_snapshot(session.target, self._named)
        # Should discovery fail, the rest is tried as on a device that shows no nodes.
        session.hardware = discover(replayed(self._snapshot, self.address))
        self.private.add_device(session.target)
        return trials.shell(session.target)

    def _discover(self, session: TrialSession) -> TrialOutcome:
        assert self._snapshot
        session.hardware = discover_into(self._snapshot, session.target)
        return TrialOutcome()

    def _lease(self, session: TrialSession) -> TrialOutcome:
        self._footprint = None if session.target.emulated else Footprint(session.target)
        seen = _take_lease(session)
        if self._footprint:
            self._footprint.note_files(session.target)
        return seen

    def _clean_up(self, session: TrialSession) -> TrialOutcome:
        if self._footprint:
            self._footprint.remove_files(session.target)
        session.close()
        if self._footprint:
            self._footprint.remove_folders(session.target)
        return TrialOutcome(text="every change is undone, and every pushed file removed")


def _take_lease(session: TrialSession) -> TrialOutcome:
    if recovered := session.hold():
        return TrialOutcome(text=f"put back what an earlier run had left: {', '.join(recovered)}")
    return TrialOutcome(text="no other run is using the device")


def _link_of(address: str) -> str:
    kinds = {"ssh://": "ssh", "hdc:": "hdc", EMULATED: "emu"}
    found = (kind for prefix, kind in kinds.items() if address.startswith(prefix))
    return "local" if address == "local" else next(found, "adb")
