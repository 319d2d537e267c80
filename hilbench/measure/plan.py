"""Cases fitted to a device. Every mistake is raised here, before anything on it changes."""

from collections.abc import Sequence
from dataclasses import dataclass

from hilbench.device.change import Change
from hilbench.device.clocks import called
from hilbench.device.conditions import condition_changes
from hilbench.device.hardware import Hardware
from hilbench.device.locking import LockPlan, lock_changes, plan_locks
from hilbench.device.qos import QosPlan, needs_root, plan_qos
from hilbench.device.steps import describe, is_wait
from hilbench.device.target import Target
from hilbench.errors import InputError
from hilbench.inputs.names import unknown
from hilbench.measure.requirements import unmet
from hilbench.results.records import LockRecord
from hilbench.scenario.load import Case, Scenario
from hilbench.scenario.locks import LockRequest
from hilbench.scenario.workload import Workload
from hilbench.workloads import runtime_named
from hilbench.workloads.base import Runtime

# For an NPU without a node: the performance profile for a lock at or above each share of its top clock.
_NPU_PROFILES = (
    (1.0, "burst"),
    (0.75, "high_performance"),
    (0.5, "balanced"),
    (0.25, "power_saver"),
    (0.0, "low_power_saver"),
)


@dataclass(frozen=True)
class CasePlan:
    case: Case
    runtime: Runtime
    workload: Workload
    locks: LockPlan
    qos: QosPlan
    conditions: dict[str, list[Change]]
    unmet: list[str]
    missing: list[str]

    @property
    def obstacles(self) -> list[str]:
        """What was asked for and cannot be had on this device."""
        qos = [f"qos.{key}: {reason}" for key, reason in self.qos.obstacles.items()]
        return [*(f"lock.{obstacle}" for obstacle in self.locks.obstacles), *qos]

    def writes(self, hardware: Hardware) -> list[str]:
        groups = [
            *self.conditions.values(),
            *self.qos.changes.values(),
            *lock_changes(self.locks.locks, hardware.clocks).values(),
        ]
        changes = {change.key: change for group in groups for change in group}
        steps = [step for change in changes.values() for step in change.steps if not is_wait(step)]
        return [describe(step) for step in (*steps, *(step("PID") for step in self.qos.process.values()))]


def wants_root(cases: Sequence[Case]) -> bool:
    return any(case.settings.lock or needs_root(case.settings.qos) for case in cases)


def checked_runtime(case: Case, emulated: bool, workload: Workload | None = None) -> Runtime:
    """The case's runtime, once it has no objection to the workload. Needs no device."""
    workload = workload or _with_runtime_qos(case)
    try:
        runtime = runtime_named(workload.runtime)
    except InputError as error:
        raise case.error(("workload", "runtime"), str(error)) from error
    if emulated:
        from hilbench.workloads.emulated import Emulated

        runtime = Emulated()
    mistakes = [
        str(case.error(("qos" if getattr(case.settings.qos, key, None) else "workload", key), cause))
        for key, cause in runtime.problems(workload)
    ]
    if mistakes:
        raise InputError("\n".join(mistakes))
    return runtime


def plan_cases(scenario: Scenario, target: Target, hardware: Hardware) -> list[CasePlan]:
    def steps_of(name: str) -> Sequence[int]:
        tables = {clock.steps_hz for clock in called(name, hardware.clocks) if clock.steps_hz}
        if len(tables) > 1:
            clusters = ", ".join(clock.name for clock in called(name, hardware.clocks))
            raise ValueError(f"`all` needs one table, and these have different steps: {clusters}")
        if not tables:
            raise ValueError(
                unknown("clock", name, [clock.name for clock in hardware.clocks if clock.steps_hz])
            )
        return tables.pop()

    missing: dict[str, list[str]] = {}
    return [_plan(case, target, hardware, missing) for case in scenario.cases(steps_of)]


def _plan(case: Case, target: Target, hardware: Hardware, missing: dict[str, list[str]]) -> CasePlan:
    settings, workload = case.settings, _with_runtime_qos(case)
    runtime = checked_runtime(case, target.emulated)
    if reasons := unmet(settings.requires, hardware.identity):
        return CasePlan(case, runtime, workload, LockPlan(), QosPlan(), {}, reasons, [])
    requests, requested = dict(settings.lock), []
    if "npu" in requests and not called("npu", hardware.clocks) and "performance_profile" in runtime.keys:
        lock, profile = _npu_by_profile(case, requests.pop("npu"), workload)
        workload, requested = workload.model_copy(update={"performance_profile": profile}), [lock]
        checked_runtime(case, target.emulated, workload)
    locks = plan_locks(
        requests,
        hardware.clocks,
        bool(target.access.root),
        lambda name, cause: case.error(("lock", name), cause),
    )
    locks.locks += requested
    qos = plan_qos(
        settings.qos,
        hardware,
        target.access,
        target.android,
        lambda key, cause: case.error(("qos", key), cause),
    )
    if settings.conditions.airplane_mode == "on" and target.access.over_network and target.android:
        raise case.error(
            ("conditions", "airplane_mode"), f"it would cut the network that carries {target.address}"
        )
    conditions = dict(condition_changes(settings.conditions)) if target.android else {}
    key = workload.model_dump_json()
    if key not in missing:
        missing[key] = runtime.missing(workload, target)
    return CasePlan(case, runtime, workload, locks, qos, conditions, [], missing[key])


def _with_runtime_qos(case: Case) -> Workload:
    """Two of the keys under `qos` are the runtime's own."""
    workload, qos = case.settings.workload, case.settings.qos
    asked = {key: getattr(qos, key) for key in ("priority", "performance_profile") if getattr(qos, key)}
    for key, value in asked.items():
        if getattr(workload, key) not in (None, value):
            raise case.error(("qos", key), f"`workload.{key}` says otherwise")
    return workload.model_copy(update=asked)


def _npu_by_profile(case: Case, request: LockRequest, workload: Workload) -> tuple[LockRecord, str]:
    if request.governor or request.pin is None or request.pin.share is None:
        cause = "this NPU has no clock node, so it takes min, max or a percentage, as a performance profile"
        raise case.error(("lock", "npu"), cause)
    profile = next(name for share, name in _NPU_PROFILES if request.pin.share >= share)
    if workload.performance_profile not in (None, profile):
        raise case.error(
            ("lock", "npu"), f"means the performance profile '{profile}' here, and another is set"
        )
    note = f"performance profile '{profile}': requested, not verified"
    return LockRecord(clock="npu", requested=str(request), mode="requested", note=note), profile
