"""A dry run: every case's writes and hooks, and what is missing."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import filterfalse
from typing import Any

from hilbench.device.target import Target
from hilbench.libraries import downloads
from hilbench.measure.hooks import describe_hooks
from hilbench.measure.plan import CasePlan
from hilbench.measure.run import planned, raise_errors
from hilbench.measure.session import DeviceSession, RunOptions
from hilbench.scenario.load import Scenario


@dataclass(frozen=True)
class DryRun:
    """What a run would do on one device, and what stands in the way."""

    address: str
    emulated: bool
    cases: list[dict[str, Any]]
    missing: list[str]
    obstacles: list[str]
    downloads: list[dict[str, Any]]  # those that the cache lacks


def dry_run(scenario: Scenario, options: RunOptions) -> list[DryRun]:
    with planned(scenario, options, may_restart_adbd=False) as sessions:
        raise_errors(sessions)
        return [_dry_run(session) for session in sessions]


def _dry_run(session: DeviceSession) -> DryRun:
    plans = session.plans
    changes: dict[Hashable, dict[str, Any]] = {}
    for plan in plans:
        if (key := _likeness_of_changes(plan)) not in changes:
            locks = [lock.model_dump() for lock in plan.locks.locks]
            changes[key] = {"locks": locks, "writes": plan.writes(session.hardware)}
    cases = [
        {
            "id": plan.case.id,
            "params": dict(plan.case.params),
            **changes[_likeness_of_changes(plan)],
            "hooks": list(describe_hooks(plan.case.settings.hooks, plan.case.settings.conditions)),
            "notes": [*plan.locks.moved, *_skips(plan)],
        }
        for plan in plans
    ]
    missing = list(dict.fromkeys(item for plan in plans for item in _lacking(plan, session.target)))
    obstacles = list(dict.fromkeys(item for plan in plans for item in plan.obstacles))
    return DryRun(
        session.address, session.target.emulated, cases, missing, obstacles, list(_downloads(plans))
    )


def _likeness_of_changes(plan: CasePlan) -> Hashable:
    """Plans that ask for the same locks and conditions share those objects."""
    qos = [(id(stream.qos.asked), *stream.qos.obstacles) for stream in plan.streams]
    return (id(plan.conditions), *map(id, plan.locks.locks), *qos)


def _skips(plan: CasePlan) -> list[str]:
    if reasons := list(filter(None, [*plan.unmet, plan.absent])):
        return [f"Not run: {reason}." for reason in reasons]
    is_optional = plan.streams[0].workload.is_optional
    return ["Optional: it is skipped if this backend turns out not to load the model."] * is_optional


def _downloads(plans: list[CasePlan]) -> Iterator[dict[str, Any]]:
    needed = {(each.name, each.version): each for plan in plans for each in plan.artifacts}
    for artifact in filterfalse(downloads.is_cached, needed.values()):
        yield {
            "name": artifact.name,
            "version": artifact.version,
            "address": downloads.address(artifact),
            "size_mb": artifact.size_mb,
            "license": artifact.licence and artifact.licence.name,
        }


def _lacking(plan: CasePlan, target: Target) -> list[str]:
    """Besides what stops a run, a backend whose absence would fail just this case."""
    if plan.unmet or plan.absent or plan.missing:
        return plan.missing
    return [f"missing: {item}" for s in plan.streams for item in s.runtime.unavailable(s.workload, target)]
