"""Having a device to oneself, and leaving it as it was found."""

import contextlib
import getpass
import os
import platform
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from hilbench.device.clocks.clock import Clock
from hilbench.device.ledger import Ledger
from hilbench.device.locking import lock_changes
from hilbench.device.target import Target
from hilbench.errors import DeviceBusyError, DeviceError, LinkError
from hilbench.results.records import LockRecord

# The guard of a host that has just died needs a moment to notice and to finish.
GRACE_S = 4.0

Connect = Callable[[], Target]


@dataclass(frozen=True)
class Lease:
    run: Ledger
    held: Ledger
    recovered: list[str]  # what a dead guard had left changed

    def held_locks(self) -> list[LockRecord]:
        notes = [entry.note for entry in self.held.entries.values() if entry.note]
        try:
            return [LockRecord.model_validate_json(note) for note in notes]
        except ValueError as error:
            raise DeviceError(
                "the device's record of held locks is damaged: run `hilbench restore`"
            ) from error

    def hold(self, locks: Sequence[LockRecord], clocks: Sequence[Clock]) -> None:
        """Lock until `restore`. If any lock is refused, the clocks return to how they were before."""
        earlier, known = self.held_locks(), set(self.held.entries)
        failures = self._lock(locks, clocks, earlier)
        if failures:
            self.held.revert(set(self.held.entries) - known)
            self._lock(earlier, clocks, [])
            raise DeviceError("; ".join(failures.values()))

    def _lock(
        self, locks: Sequence[LockRecord], clocks: Sequence[Clock], earlier: Sequence[LockRecord]
    ) -> dict[str, str]:
        changes = [change for group in lock_changes(locks, clocks, earlier).values() for change in group]
        merged = [_on_top_of(earlier, lock) for lock in locks]
        return self.held.apply(changes, {f"lock:{lock.clock}": lock.model_dump_json() for lock in merged})


def _on_top_of(earlier: Sequence[LockRecord], lock: LockRecord) -> LockRecord:
    """A governor and a pair of limits are separate controls, so setting one keeps the other."""
    old = next((other for other in earlier if other.clock == lock.clock), lock)
    base = old if lock.mode == "governor" else lock
    return base.model_copy(update={"governor": lock.governor or old.governor})


def take_lease(target: Target, wait_s: float = 0.0, forget: bool = False) -> Lease:
    """The lease lasts until the target is closed. A dead guard's record is applied first."""
    target.acquire(_holder(), max(wait_s, GRACE_S))
    run, held = Ledger(target, "run"), Ledger(target, "held")
    if forget:
        run.forget()
        held.forget()
        return Lease(run, held, [])
    run.load()
    recovered = run.revert()
    held.load()
    # A new ledger: the dead run's saved state must not be taken for today's.
    return Lease(Ledger(target, "run"), held, recovered)


@contextlib.contextmanager
def connected(connect: Connect) -> Iterator[Target]:
    """A target that is closed on the way out. If its guard has died, a new one finishes its work."""
    target = connect()
    try:
        yield target
    finally:
        try:
            target.close()
        except LinkError:
            _recover(connect, target.address)


def _recover(connect: Connect, address: str) -> None:
    try:
        with contextlib.closing(connect()) as target:
            take_lease(target)
    except DeviceBusyError:
        pass  # whoever holds the lease now has applied the record, or is the guard that will
    except LinkError as error:
        raise LinkError(
            f"lost {address} ({error}). Its guard puts it back; `hilbench restore -d {address}` makes sure"
        ) from error


def _holder() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        user = "a user"
    since = datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S UTC")
    return f"{user}@{platform.node()} (pid {os.getpid()}) since {since}"
