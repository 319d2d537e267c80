"""What happened on the device. These records are stored in bug reports: add fields, never rename or remove one."""

import traceback
from typing import Literal

from pydantic import Field

from hilbench.device.snapshot import Snapshot
from hilbench.doctor.time_limit import OutOfTime
from hilbench.errors import DeviceBusyError, HilbenchError
from hilbench.results.records import Finding, Record

Ending = Literal[
    "done",  # the trial ran to its end, and its findings say how it went
    "skipped",
    "unavailable",  # the device or the host lacks it
    "not-downloaded",
    "error",
    "unreachable",
    "busy",
    "interrupted",
    "out-of-time",  # the examination's time ran out during it, or before it
    "bug",  # an exception that hilbench did not expect
]


class TrialOutcome(Record):
    """`text` is what was seen, or else the cause."""

    ending: Ending = "done"
    text: str = ""
    findings: list[Finding] = Field(default_factory=list)
    log: str = ""  # the end of a failed program's output, or a traceback
    seconds: float = 0.0

    @classmethod
    def of_error(cls, error: BaseException, address: str = "") -> "TrialOutcome":
        """Most errors begin with the device's address, which is left out."""
        if isinstance(error, KeyboardInterrupt):
            return cls(ending="interrupted", text="it was interrupted")
        if isinstance(error, OutOfTime):
            return cls(ending="out-of-time", text="it had not ended when the time was up")
        if isinstance(error, HilbenchError):
            ending: Ending = "busy" if isinstance(error, DeviceBusyError) else "error"
            return cls(ending=ending, text=str(error).removeprefix(f"{address}: "))
        log = "".join(traceback.format_exception(error))
        return cls(ending="bug", text=f"{type(error).__name__}: {error}", log=log)

    @property
    def ends_the_examination(self) -> bool:
        return self.ending in ("unreachable", "busy", "interrupted")

    @property
    def spoils_the_connection(self) -> bool:
        """The guard may have gone, or hold changes that the next trial must not find."""
        return self.ending in ("error", "bug")

    def saying(self, text: str) -> "TrialOutcome":
        return self.model_copy(update={"text": text})


class Observations(Record):
    link: str  # adb, ssh, hdc, local or emu
    snapshot: Snapshot | None = None  # None if the device was not reached
    trials: dict[str, TrialOutcome] = Field(default_factory=dict)


def skipped(reason: str) -> TrialOutcome:
    return TrialOutcome(ending="skipped", text=reason)


def unavailable(reason: str) -> TrialOutcome:
    return TrialOutcome(ending="unavailable", text=reason)
