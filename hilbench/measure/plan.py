"""Cases fitted to a device. Every mistake is raised here, before anything on it changes."""

import contextlib
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from hilbench import experiments
from hilbench.device.change import Change
from hilbench.device.clocks import called
from hilbench.device.conditions import condition_changes
from hilbench.device.hardware import Hardware
from hilbench.device.locking import LockPlan, lock_changes, plan_locks
from hilbench.device.qos import QosPlan, needs_root, plan_qos
from hilbench.device.steps import describe, is_wait
from hilbench.device.target import Target
from hilbench.errors import InputError
from hilbench.formats import format_of
from hilbench.inputs.names import unknown
from hilbench.libraries.artifacts import Artifact, UnpublishedError
from hilbench.measure.preconditions import unmet
from hilbench.results.records import LockRecord
from hilbench.scenario.load import Case, Scenario
from hilbench.scenario.locks import LockRequest
from hilbench.scenario.settings import Load, StreamSettings
from hilbench.scenario.workload import Workload
from hilbench.vocabulary import UNITS, unit_of
from hilbench.workloads import runtime_named
from hilbench.workloads.base import Runtime
from hilbench.workloads.generating import Lengths, asked_lengths

T = TypeVar("T")

# For an NPU without a node: the performance profile for a lock at or above each share of its top clock.
_NPU_PROFILES = (
    (1.0, "burst"),
    (0.75, "high_performance"),
    (0.5, "balanced"),
    (0.25, "power_saver"),
    (0.0, "low_power_saver"),
)


@dataclass(frozen=True)
class StreamPlan:
    name: str
    runtime: Runtime
    workload: Workload
    load: Load
    qos: QosPlan = field(default_factory=QosPlan)

    @property
    def lengths(self) -> Lengths | None:
        """If its calls are requests, timed token by token."""
        return asked_lengths(self.workload) if self.runtime.paces(self.workload) else None


@dataclass(frozen=True)
class CasePlan:
    case: Case
    streams: list[StreamPlan]
    locks: LockPlan = field(default_factory=LockPlan)
    conditions: dict[str, list[Change]] = field(default_factory=dict)
    unmet: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    artifacts: list[Artifact] = field(default_factory=list)  # the published libraries that it needs
    absent: str | None = None  # why an optional backend is skipped

    @property
    def qos_changes(self) -> dict[str, list[Change]]:
        return {key: changes for stream in self.streams for key, changes in stream.qos.changes.items()}

    @property
    def obstacles(self) -> list[str]:
        """What was asked for and cannot be had on this device."""
        qos = [
            f"qos.{key}: {reason}" for stream in self.streams for key, reason in stream.qos.obstacles.items()
        ]
        return [*(f"lock.{obstacle}" for obstacle in self.locks.obstacles), *qos]

    def writes(self, hardware: Hardware) -> list[str]:
        groups = self.conditions | self.qos_changes | lock_changes(self.locks.locks, hardware.clocks)
        changes = {change.key: change for group in groups.values() for change in group}
        steps = [step for change in changes.values() for step in change.steps if not is_wait(step)]
        steps += [step("PID") for stream in self.streams for step in stream.qos.process.values()]
        return [describe(step) for step in steps]


class _Known(dict[Hashable, Any]):
    """The cases of a sweep differ in few settings, so most of their planning is done once."""

    def once(self, question: Hashable, find_out: Callable[[], T]) -> T:
        if question not in self:
            self[question] = find_out()
        answer: T = self[question]
        return answer


def _likeness_of_streams(case: Case) -> Hashable:
    """All that they depend on. Sections that a sweep leaves alike are one object, for as long as its cases live."""
    settings = case.settings
    sections = (settings.workload, settings.qos, settings.load, *settings.streams.values())
    return (*map(id, sections), settings.alone, settings.pipeline, settings.measure.until)


def wants_root(cases: Sequence[Case]) -> bool:
    streams = (stream for case in cases for stream in case.settings.running().values())
    return any(case.settings.lock for case in cases) or any(needs_root(stream.qos) for stream in streams)


def check_streams(cases: Sequence[Case], emulated: bool) -> None:
    """Raise what the runtimes object to. Needs no device."""
    known = _Known()
    for case in cases:
        known.once(_likeness_of_streams(case), partial(checked_streams, case, emulated))


def checked_streams(case: Case, emulated: bool) -> list[StreamPlan]:
    """The case's streams, once their runtimes have no objection. Needs no device."""
    streams = []
    for name, settings in case.settings.running().items():
        try:
            runtime = runtime_named(settings.workload.runtime)
        except InputError as error:
            raise _mistake(case, name, ("workload", "runtime"), str(error)) from error
        if emulated:
            from hilbench.workloads.emulated import Emulated

            runtime = Emulated()
        streams.append(StreamPlan(name, runtime, _with_runtime_qos(case, name, settings), settings.load))
        if not _lacks_unit(streams[-1]):
            _check(case, streams[-1])
    return streams


def _mistake(case: Case, stream: str, path: tuple[str, ...], cause: str) -> InputError:
    return case.error(("streams", stream, *path) if stream else path, cause)


def _lacks_unit(stream: StreamPlan) -> str | None:
    """Why the runtime cannot use an optional unit. Any other word for a backend may be a misspelling."""
    runtime, workload = stream.runtime, stream.workload
    if not (workload.is_optional and workload.backend in UNITS) or stream.name:
        return None
    if workload.backend not in runtime.choices.get("backend", UNITS):
        return f"{runtime.name} has no such backend"
    return dict(runtime.problems(workload)).get("backend")


def _absence(stream: StreamPlan, target: Target) -> str | None:
    if not stream.workload.is_optional:
        return None
    if reason := _lacks_unit(stream):
        return reason
    reasons = stream.runtime.unavailable(stream.workload, target)
    return reasons[0].removeprefix("a backend on the device: ") if reasons else None


def _check(case: Case, stream: StreamPlan) -> None:
    runtime, workload, running = stream.runtime, stream.workload, case.settings.running()
    problems = [
        (("qos" if getattr(running[stream.name].qos, key, None) else "workload", key), cause)
        for key, cause in runtime.problems(workload)
    ]
    qos = running[stream.name].qos
    problems += [
        (("qos", key), why) for key, why in runtime.overruled_qos(workload).items() if getattr(qos, key)
    ]
    needs = {
        "be paced": stream.load.rate,
        "be a stage of a pipeline": case.settings.pipeline,
        "go on until the temperature settles": case.settings.measure.until,
        "overlap with other streams": len(running) > 1
        and not (runtime.accompanies and stream.name != next(iter(running))),
    }
    if (asked := [what for what, is_asked in needs.items() if is_asked]) and not runtime.paces(workload):
        cause = (
            f"{runtime.name} runs its own loop here, so it cannot {asked[0]}. Runners and plain commands can"
        )
        problems.append((("workload", "runtime"), cause))
    if len(running) > 1:
        passes = [key for key in ("cache", "layers", "check", "optional") if getattr(workload, key)]
        problems += [(("workload", key), "this is for a workload that runs by itself") for key in passes]
    if problems:
        raise InputError("\n".join(str(_mistake(case, stream.name, *problem)) for problem in problems))


def plan_cases(scenario: Scenario, target: Target, hardware: Hardware) -> list[CasePlan]:
    def steps_of(name: str) -> Sequence[int]:
        tables = {clock.steps_hz for clock in called(name, hardware.clocks) if clock.steps_hz}
        if len(tables) > 1:
            clusters = ", ".join(clock.name for clock in called(name, hardware.clocks))
            raise ValueError(f"`all` needs one table, and these have different steps: {clusters}")
        if not tables and not target.access.root:
            raise ValueError(f"this device shows no steps of '{name}', and locking a clock needs root")
        if not tables:
            raise ValueError(
                unknown("clock", name, [clock.name for clock in hardware.clocks if clock.steps_hz])
            )
        return tables.pop()

    known = _Known()
    experiment = scenario.header.experiment
    cases = [experiments.fitted(experiment, case) for case in scenario.cases(steps_of)]
    plans = [_plan(case, target, hardware, known) for case in cases]
    if experiment and experiment.type == "soak":
        for plan in plans:
            _check_duration(plan)
    return plans


def _check_duration(plan: CasePlan) -> None:
    """A soak that ended after seconds would find no cliff. Any other case runs, and gets a note."""
    lead, duration_s = plan.streams[0], plan.case.settings.measure.duration
    if duration_s and not plan.absent and not lead.runtime.keeps_to_a_duration(lead.workload):
        known = format_of(lead.workload.model) if lead.workload.model else None
        has_runner = known and known.runtime != lead.runtime.name
        instead = f"`runtime: {known.runtime}`" if known and has_runner else "a runner or a plain `command`"
        cause = (
            f"{lead.runtime.name} takes a number of runs here, so it cannot go on for {duration_s:g} s. "
            f"A soak needs {instead}"
        )
        raise _mistake(plan.case, lead.name, ("workload", "runtime"), cause)


def _plan(case: Case, target: Target, hardware: Hardware, known: _Known) -> CasePlan:
    settings, alike = case.settings, _likeness_of_streams(case)
    streams = known.once(("streams", alike), lambda: checked_streams(case, target.emulated))
    if reasons := unmet(settings.requires, hardware.identity):
        return CasePlan(case, streams, unmet=reasons)
    if absent := _absence(streams[0], target):
        return CasePlan(case, streams, absent=absent)
    requests, requested = dict(settings.lock), {}
    streams = list(
        known.once(("qos", alike), lambda: [_with_qos(case, s, target, hardware) for s in streams])
    )
    for index, stream in enumerate(streams):
        if (
            "npu" in settings.lock
            and not called("npu", hardware.clocks)
            and "performance_profile" in stream.runtime.keys
        ):
            requests.pop("npu", None)
            if unit_of(stream.workload.backend) in ("cpu", "gpu"):  # the NPU's profile means nothing to it
                continue
            requested["npu"], profile = _npu_by_profile(case, settings.lock["npu"], stream.workload)
            streams[index] = replace(
                stream, workload=stream.workload.model_copy(update={"performance_profile": profile})
            )
            _check(case, streams[index])
    locks = known.once(("locks", *requests.items()), lambda: _locks(case, requests, target, hardware))
    locks = replace(locks, locks=[*locks.locks, *requested.values()])
    if settings.conditions.airplane_mode == "on" and target.access.over_network and target.android:
        raise case.error(
            ("conditions", "airplane_mode"), f"it would cut the network that carries {target.address}"
        )
    changes = condition_changes(settings.conditions) if target.android else ()
    conditions = known.once(settings.conditions, lambda: dict(changes))
    lacking = []
    for stream in streams:
        missing = partial(stream.runtime.missing, stream.workload, target)
        lacking += [f"missing: {item}" for item in known.once(stream.workload.model_dump_json(), missing)]
    artifacts: list[Artifact] = []
    for stream in () if lacking else streams:
        with contextlib.suppress(UnpublishedError):  # that fails this case alone, when its turn comes
            artifacts += stream.runtime.artifacts(stream.workload, target)
    return CasePlan(case, streams, locks, conditions, [], lacking, artifacts)


def _locks(case: Case, requests: dict[str, LockRequest], target: Target, hardware: Hardware) -> LockPlan:
    def mistake(name: str, cause: str) -> InputError:
        return case.error(("lock", name), cause)

    return plan_locks(requests, hardware.clocks, target.access.can_be_root, mistake)


def _with_qos(case: Case, stream: StreamPlan, target: Target, hardware: Hardware) -> StreamPlan:
    def mistake(key: str, cause: str) -> InputError:
        return _mistake(case, stream.name, ("qos", key), cause)

    asked = case.settings.running()[stream.name].qos
    is_app = stream.workload.app is not None
    return replace(stream, qos=plan_qos(asked, hardware, target.access, target.android, mistake, is_app))


def _with_runtime_qos(case: Case, name: str, stream: StreamSettings) -> Workload:
    """Two of the keys under `qos` are the runtime's own."""
    asked = {
        key: getattr(stream.qos, key)
        for key in ("priority", "performance_profile")
        if getattr(stream.qos, key)
    }
    for key, value in asked.items():
        if getattr(stream.workload, key) not in (None, value):
            raise _mistake(case, name, ("qos", key), f"`workload.{key}` says otherwise")
    return stream.workload.model_copy(update=asked) if asked else stream.workload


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
