"""From what a scenario asks of clocks to steps that this device has. Nothing here touches it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from hilbench.device.change import Change
from hilbench.device.clocks import called
from hilbench.device.clocks.clock import Clock, Setting
from hilbench.errors import InputError
from hilbench.inputs.names import suggest, unknown
from hilbench.inputs.units import format_hz
from hilbench.results.records import LockRecord
from hilbench.scenario.locks import Level, LockRequest

NEEDS_ROOT = "locking needs root: a debuggable build, `su` or `sudo`"

_UNIVERSAL = ("cpu", "cpu.little", "cpu.big", "cpu.prime", "gpu", "npu", "ddr")
_ROUNDING = 0.005  # 1.8 GHz names a step of 1804.8 MHz, and 2.27 GHz a top step of 2265.6


@dataclass
class LockPlan:
    locks: list[LockRecord] = field(default_factory=list)
    moved: list[str] = field(default_factory=list)  # frequencies that went to the nearest step
    unconfirmed: list[str] = field(default_factory=list)  # held locks that another limit overrules

    @property
    def obstacles(self) -> list[str]:
        return [f"{lock.clock}: {lock.note}" for lock in self.locks if not lock.applied]


def plan_locks(
    requests: Mapping[str, LockRequest],
    clocks: Sequence[Clock],
    has_root: bool,
    mistake: Callable[[str, str], InputError],
) -> LockPlan:
    """`mistake(name, cause)` makes the error for a request that is wrong in itself."""
    plan = LockPlan()
    chosen: dict[str, tuple[Clock, str]] = {}
    # `cpu.big` overrules `cpu`, in whichever order they are written.
    for name in sorted(requests, key=lambda name: (-len(called(name, clocks)), name != "cpu")):
        matches = called(name, clocks)
        if not matches:
            known = dict.fromkeys((*(clock.name for clock in clocks), *_UNIVERSAL))
            if name not in _UNIVERSAL:
                raise mistake(name, unknown("clock", name, known))
            has = ", ".join(clock.name for clock in clocks) or "none"
            reason = f"this device shows no such clock (it has: {has})"
            plan.locks.append(
                _unapplied(name, requests[name], reason if has_root else f"{reason}, and {NEEDS_ROOT}")
            )
        # `cpu` means every cluster that is online.
        chosen |= {clock.name: (clock, name) for clock in [c for c in matches if not c.obstacle] or matches}
    for clock, name in (chosen[clock.name] for clock in clocks if clock.name in chosen):
        if clock.obstacle:
            plan.locks.append(
                _unapplied(clock.name, requests[name], clock.obstacle if has_root else NEEDS_ROOT)
            )
            continue
        try:
            lock = _resolve(clock, requests[name], plan.moved)
        except ValueError as error:
            raise mistake(name, str(error)) from error
        plan.locks.append(lock if has_root else _unapplied(clock.name, requests[name], NEEDS_ROOT))
    return plan


def lock_changes(
    locks: Sequence[LockRecord], clocks: Sequence[Clock], held: Sequence[LockRecord] = ()
) -> dict[str, list[Change]]:
    """The changes for each applied lock, by clock name."""
    active = [lock for lock in locks if lock.applied and lock.mode != "requested"]
    settings = {lock.clock: Setting(lock.min_hz, lock.max_hz, lock.governor) for lock in (*held, *active)}
    names = {lock.clock for lock in active}
    return {clock.name: clock.changes(settings) for clock in clocks if clock.name in names}


def _unapplied(name: str, request: LockRequest, reason: str) -> LockRecord:
    return LockRecord(clock=name, requested=str(request), applied=False, note=reason)


def _resolve(clock: Clock, request: LockRequest, moved: list[str]) -> LockRecord:
    if request.governor and request.governor not in clock.governors:
        raise ValueError(
            f"{clock.name} has no governor '{request.governor}'. {suggest(request.governor, clock.governors)}"
        )
    lock = LockRecord(clock=clock.name, requested=str(request), governor=request.governor, mode="governor")
    if not (request.min or request.max):
        return lock
    low = _step(clock, request.min, moved) if request.min else clock.steps_hz[0]
    high = low if request.pin else _step(clock, request.max, moved) if request.max else clock.steps_hz[-1]
    if low > high:
        raise ValueError(f"min ({format_hz(low)}) is above max ({format_hz(high)})")
    if low != high and not clock.has_range:
        raise ValueError(f"{clock.name} ({clock.driver}) can be pinned, but takes no range")
    if not clock.has_ceiling and low < clock.steps_hz[-1]:
        if low != high and high < clock.steps_hz[-1]:
            raise ValueError(f"{clock.name} takes no ceiling: it is {clock.note}")
        return lock.model_copy(
            update={"mode": "floor", "min_hz": low, "max_hz": clock.steps_hz[-1], "note": clock.note}
        )
    return lock.model_copy(update={"mode": "pin" if low == high else "range", "min_hz": low, "max_hz": high})


def _step(clock: Clock, level: Level, moved: list[str]) -> int:
    if level.freq_hz is None:
        return clock.nearest_step((level.share or 0.0) * clock.steps_hz[-1])
    if not clock.steps_hz[0] * (1 - _ROUNDING) <= level.freq_hz <= clock.steps_hz[-1] * (1 + _ROUNDING):
        steps = ", ".join(format_hz(step) for step in clock.steps_hz)
        unit_hint = " (a number alone is in Hz)" if level.text[-1].isdigit() else ""
        raise ValueError(
            f"{level.text}{unit_hint} is outside the table of {clock.name}. Its steps are: {steps}"
        )
    step = clock.nearest_step(level.freq_hz)
    if step != level.freq_hz:
        moved.append(f"{clock.name} has no step at {level.text}; the nearest, {format_hz(step)}, was used.")
    return step
