"""A case's conditions, QoS and locks, put in force, read back and taken off again."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from hilbench.device.answers import RecentAnswers
from hilbench.device.change import Change
from hilbench.device.hardware import Hardware
from hilbench.device.lease import Lease
from hilbench.device.locking import lock_changes
from hilbench.device.readback import lapses
from hilbench.device.scheduling import parked
from hilbench.device.steps import describe
from hilbench.device.target import Stream, Target
from hilbench.errors import DeviceError
from hilbench.measure.plan import CasePlan, StreamPlan
from hilbench.results.findings import finding
from hilbench.results.records import Finding, LockRecord, Severity


@dataclass
class Controls:
    target: Target
    hardware: Hardware
    lease: Lease
    answers: RecentAnswers
    best_effort: bool
    locks: list[LockRecord] = field(default_factory=list)
    _not_applied: dict[str, None] = field(default_factory=dict)
    _lapses: dict[str, str] = field(default_factory=dict)  # how each control differed when it was read back
    _refused_conditions: dict[str, str] = field(default_factory=dict)
    _conditions: dict[str, list[Change]] = field(default_factory=dict)
    _standing: set[str] = field(default_factory=set)  # the changes that outlast an attempt

    def __post_init__(self) -> None:
        self._held = self.lease.held_locks()
        self.lease.run.returns_to(_flat(lock_changes(self._held, self.hardware.clocks)))

    def set_conditions(self, plan: CasePlan) -> None:
        """They stay until a case wants others, so that the screen does not blink between cases."""
        self._not_applied, self._lapses = dict.fromkeys(plan.obstacles), {}
        if [c.steps for c in _flat(plan.conditions)] != [c.steps for c in _flat(self._conditions)]:
            self.lease.run.revert()
            self._conditions = plan.conditions
            self._refused_conditions = self._apply(plan.conditions)
            self.answers.forget()
        else:  # a lock screen may have turned the display off since
            accepted = {k: v for k, v in self._conditions.items() if k not in self._refused_conditions}
            if lapsed := lapses(self.answers, accepted):
                self._apply({key: accepted[key] for key in lapsed})
                self.answers.forget()
        asked = plan.case.settings.conditions.model_fields_set
        for key, reason in self._refused_conditions.items():
            if key in asked:  # a default is a courtesy, and its failure no news
                self._not_applied[f"conditions.{key}: {reason}"] = None

    def put_in_force(self, plan: CasePlan) -> None:
        """Its QoS and locks, until `release`."""
        self._standing = set(self.lease.run.entries)
        # Services stop first, or they would rewrite the limits.
        for key, reason in self._apply(plan.qos_changes).items():
            self._fall_short(f"qos.{key}: {reason}")
        refused = self._apply(lock_changes(plan.locks.locks, self.hardware.clocks, self._held))
        for name, reason in refused.items():
            self._fall_short(f"lock.{name}: {reason}")
        own = [
            lock.model_copy(update={"applied": False, "note": refused[lock.clock]})
            if lock.clock in refused
            else lock
            for lock in plan.locks.locks
        ]
        overruled = {lock.clock for lock in own if lock.applied and lock.mode != "governor"}
        held = [lock.model_copy(update={"note": "held by `hilbench lock`"}) for lock in self._held]
        self.locks = [*own, *(lock for lock in held if lock.clock not in overruled)]

    def release(self) -> None:
        self.lease.run.revert(set(self.lease.run.entries) - self._standing)

    def schedule(self, plan: StreamPlan, stream: Stream) -> None:
        steps = {key: step(str(stream.pid)) for key, step in plan.qos.process.items()}
        for (key, step), result in zip(steps.items(), self.target.apply(list(steps.values())), strict=True):
            if not result.ok:
                self._fall_short(f"qos.{key}: `{describe(step)}` failed ({result.text[:200]})")

    def check_threads(self, plan: StreamPlan, stream: Stream) -> None:
        """While the workload runs: a program may set its own affinity or priority."""
        lapsed = plan.qos.thread_lapses(self.target, stream.pid)
        self._lapses |= {f"qos.{key}": how for key, how in lapsed.items()}

    def read_back(self, plan: CasePlan, peaks: Mapping[str, float]) -> None:
        """As the timed launch ends. `peaks` has each telemetry column's maximum during it."""
        asked = plan.case.settings.conditions.model_fields_set
        conditions = {
            f"conditions.{key}": changes
            for key, changes in self._conditions.items()
            if key not in self._refused_conditions and (key in asked or key == "screen")
        }
        qos = {f"qos.{key}": changes for key, changes in plan.qos_changes.items()}
        self._lapses |= lapses(self.answers, conditions | qos)
        for stream in plan.streams:
            if "cpus" in stream.qos.process and (asleep := parked(stream.qos.cpus, self.hardware, peaks)):
                self._lapses["qos.cpus"] = f"every core of {' and '.join(asleep)} stayed parked"

    def _lapse_findings(self, plan: CasePlan) -> Iterator[Finding]:
        """The case would pass for a measurement under something that it never had, unless that is a mere default."""
        is_default = "screen" not in plan.case.settings.conditions.model_fields_set
        for key, how in self._lapses.items():
            if not any(reason.startswith(f"{key}:") for reason in self._not_applied):
                is_harmless = self.best_effort or (key == "conditions.screen" and is_default)
                severity: Severity | None = "note" if is_harmless else None
                yield finding("not-held", f"{key} did not hold: {how}.", severity=severity, control=key)

    def findings(self, plan: CasePlan) -> list[Finding]:
        findings = [finding("nearest-step", message) for message in plan.locks.moved]
        findings += [finding("not-applied", f"{reason}.") for reason in self._not_applied]
        findings += self._lapse_findings(plan)
        if not any(lock.applied for lock in self.locks):
            findings.append(finding("unlocked", "No clock was locked.", root=bool(self.target.access.root)))
        for lock in self.locks:
            if lock.mode == "requested":
                findings.append(
                    finding(
                        "unverified", f"{lock.clock} has no clock node; {lock.note}.", clocks=[lock.clock]
                    )
                )
        return findings

    def _apply(self, groups: Mapping[str, Sequence[Change]]) -> dict[str, str]:
        """Why any group failed, by its name."""
        failures = self.lease.run.apply(_flat(groups))
        watched = {clock.name for clock in self.hardware.clocks}  # telemetry judges their limits
        unconfirmed = self.lease.run.unconfirmed
        self._not_applied |= {f"{key}: {unconfirmed[key]}": None for key in unconfirmed if key not in watched}
        return {name: failures[c.key] for name, group in groups.items() for c in group if c.key in failures}

    def _fall_short(self, reason: str) -> None:
        if not self.best_effort:
            raise refusal(self.target.address, [reason])
        self._not_applied[reason] = None


class RefusalError(DeviceError):
    """The device is in order, but lacks a control that the scenario asks for."""


def refusal(address: str, reasons: Sequence[str]) -> RefusalError:
    lines = "".join(f"\n  {reason}" for reason in dict.fromkeys(reasons))
    return RefusalError(
        f"{address} cannot do what was asked:{lines}\nWith `--locks best-effort`, hilbench applies what it can."
    )


def _flat(groups: Mapping[str, Sequence[Change]]) -> list[Change]:
    return [change for group in groups.values() for change in group]
