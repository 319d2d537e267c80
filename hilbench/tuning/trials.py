"""The search's measuring callback: a trial is an ordinary case, with other counts."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from hilbench.analysis.energy import MIN_GAUGE_S
from hilbench.analysis.expectations import why_no_tokens
from hilbench.analysis.generation import requests_needed
from hilbench.analysis.stats import samples_needed
from hilbench.errors import InputError
from hilbench.measure.case import CaseRun, stops_the_device
from hilbench.measure.plan import CasePlan
from hilbench.measure.session import DeviceSession
from hilbench.results.figures import PERCENTILES, figure_named
from hilbench.results.findings import TRANSIENT
from hilbench.results.folder import RunFolder, writing
from hilbench.results.records import CaseResult
from hilbench.results.telemetry import ColumnKind, column_named
from hilbench.tuning.objective import SHORTEST_ENERGY_S, Objective, missed, needs_power, violation
from hilbench.tuning.search import CallCounts, Rejection, Trial

TRIAL_WARMUP = 2

# These say more of the moment than of the setting, which therefore gets a second try.
_WORTH_A_RETRY = TRANSIENT | {"busy-device"}


class DeviceStoppedError(Exception):
    """The battery is too low or too hot for another trial."""

    def __init__(self, case: CaseResult) -> None:
        self.case = case


def call_counts(plan: CasePlan) -> CallCounts:
    """A decoder's request takes seconds, and is many steps."""
    lengths = plan.streams[0].lengths
    return CallCounts(1, requests_needed(lengths.or_usual()[1]), 2) if lengths else CallCounts()


def full_calls(plan: CasePlan, objective: Objective) -> int:
    """As the scenario says, or enough to bound the percentiles that are searched for and expected."""
    settings = plan.case.settings
    names = {name.removeprefix("first_token_") for name in (objective.figure.name, *settings.expect.bounds())}
    needed = (samples_needed(int(name[1:])) for name in names & {"p95", "p99"})
    return settings.measure.iterations or max([call_counts(plan).sweep, *needed])


def trial_folder(folder: RunFolder, case_id: str) -> Path:
    return folder.path / "trials" / case_id


@dataclass
class Trials:
    plans: Sequence[CasePlan]
    objective: Objective
    warmup: int | None = None
    first: dict[int, CaseResult] = field(default_factory=dict)
    latest: dict[int, CaseResult] = field(default_factory=dict)

    def measure(self, session: DeviceSession, index: int, calls: int | None) -> Trial | Rejection:
        plan = self._confirmation(session, index) if calls is None else self._trial(session, index, calls)
        began_ns = session.target.now_ns()
        case = _measured(session, plan)
        if case.status == "suspect" and _objections(case).keys() <= _WORTH_A_RETRY:
            case = _measured(session, plan)
        spent_s = (session.target.now_ns() - began_ns) / 1e9 - case.conditions.get("cooled_s", 0.0)
        if index in self.first and not case.accuracy:
            case = case.model_copy(update={"accuracy": self.first[index].accuracy})
        self.latest[index] = case
        if self.first.setdefault(index, case) is case:
            session.observer.case_finished(case)
        if stops_the_device(case):
            raise DeviceStoppedError(case)
        if case.status != "valid":
            reasons = _objections(case) or {item.code: item.message for item in case.findings}
            return Rejection(
                f"{case.status}: {next(iter(reasons.values()), 'nothing was measured')}", spent_s
            )
        if bounds := missed(case, for_good=calls is not None):
            return Rejection(f"missed: {', '.join(bounds)}", spent_s)
        latency = case.latency_ms
        return Trial(
            value=self.objective.loss(self._value(case)),
            calls=latency.n or calls or 1,
            call_s=1 / case.pacing.achieved_hz if case.pacing else (latency.mean or 0.0) / 1e3,
            spent_s=spent_s,
            warmup=case.warmup or 0,
            spread=latency.stdev / latency.mean if latency.stdev is not None and latency.mean else None,
            violation=violation(case, plan.case.settings.expect),
        )

    def _value(self, case: CaseResult) -> float:
        if (value := self.objective.of(case)) is not None:
            return value
        figure = self.objective.figure
        if reason := why_no_tokens(figure, case):
            raise InputError(f"--for {figure.name}: {reason}")
        if needs_power(figure):
            needs = "power rails or a battery that is not being charged, and timestamped calls"
            raise InputError(f"--for {figure.name} needs {needs}")
        raise InputError(
            f"this program gives no {figure.label}" + ". Try --for mean" * (figure in PERCENTILES)
        )

    def _trial(self, session: DeviceSession, index: int, calls: int) -> CasePlan:
        """Without what costs time and ranks nothing. Outputs are checked once for each setting."""
        plan = self.plans[index]
        settings, asked = plan.case.settings, plan.case.settings.measure.warmup
        if self.warmup is not None:
            warmup: int | None = self.warmup
        elif plan.streams[0].workload.samples:  # it runs its own loop, so dropping fewer saves nothing
            warmup = asked
        else:
            warmup = min(TRIAL_WARMUP, call_counts(plan).warmup if asked is None else asked)
        once = {"check": None} if index in self.first else {}
        streams = [
            replace(stream, workload=stream.workload.model_copy(update={"layers": False, **once}))
            for stream in plan.streams
        ]
        counts = {"warmup": warmup, "rounds": 1, "until": None, **self._length(session, index, calls)}
        conditions = settings.conditions.model_copy(update={"max_busy": None})
        return _changed(replace(plan, streams=streams), counts, conditions=conditions, trace=False)

    def _confirmation(self, session: DeviceSession, index: int) -> CasePlan:
        plan = self.plans[index]
        measure = plan.case.settings.measure
        counts = {} if measure.duration else self._length(session, index, full_calls(plan, self.objective))
        if measure.warmup is None and not plan.streams[0].workload.samples:
            counts["warmup"] = max(call_counts(plan).warmup, self.warmup or 0)
        return _changed(plan, counts, rounds=measure.rounds)

    def _length(self, session: DeviceSession, index: int, calls: int) -> dict[str, Any]:
        """Energy cannot be read from a few calls."""
        settings, lead = self.plans[index].case.settings, self.plans[index].streams[0]
        if lead.workload.samples or (lead.workload.app and not lead.runtime.accompanies):
            return {}  # it runs its own loop, and is told no count
        wanted = [self.objective.figure, *map(figure_named, settings.expect.bounds())]
        if settings.pipeline or not any(map(needs_power, wanted)):
            return {"iterations": max(calls, settings.measure.rounds), "duration": None}
        has_rails = any(
            column_named(probe.name).kind is ColumnKind.RAIL for probe in session.hardware.probes()
        )
        shortest_s = 2 * SHORTEST_ENERGY_S if has_rails else 1.1 * MIN_GAUGE_S
        call_ms = self.first[index].latency_ms.mean if index in self.first else None
        # A tenth more, so that the calls that were asked for fit.
        return {"iterations": None, "duration": max(shortest_s, 1.1 * calls * (call_ms or 0.0) / 1e3)}


def _changed(plan: CasePlan, counts: dict[str, Any], rounds: int = 1, **sections: Any) -> CasePlan:
    if counts.get("duration"):  # the rounds share it
        counts = counts | {"duration": counts["duration"] * rounds}
    measure = plan.case.settings.measure.model_copy(update=counts)
    settings = plan.case.settings.model_copy(update={"measure": measure, **sections})
    return replace(plan, case=replace(plan.case, settings=settings))


def _objections(case: CaseResult) -> dict[str, str]:
    return {item.code: item.message for item in case.findings if item.severity == case.status}


def _measured(session: DeviceSession, plan: CasePlan) -> CaseResult:
    """Its files end up under `trials/`, in place of the setting's earlier ones."""
    run, case = CaseRun(session, plan, plan.case.id), None
    while case is None:
        if (case := run.measure_round()) is None:
            run.check_cleanup()
    aside = trial_folder(session.folder, case.id)
    with writing(aside):
        shutil.rmtree(aside, ignore_errors=True)
        aside.parent.mkdir(exist_ok=True)
        session.folder.case_folder(case.id).rename(aside)
    run.check_cleanup()
    return case
