"""Measures probes on a leased device. Each is an ordinary case in an ordinary run folder, and is measured once."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from hilbench.calibration.network import Network
from hilbench.calibration.subject import Subject
from hilbench.calibration.writers import write
from hilbench.errors import DeviceError, InputError
from hilbench.formats import with_weights
from hilbench.measure.case import CaseRun, stops_the_device
from hilbench.measure.plan import CasePlan, plan_cases
from hilbench.measure.session import DeviceSession
from hilbench.results.folder import load_run
from hilbench.results.labels import one_line
from hilbench.results.records import CALIBRATION, Answer, CaseResult, Finding
from hilbench.scenario.load import case_id
from hilbench.workloads.errands import forgetting

OnProbe = Callable[[int, float], None]  # how many there are by now, and the seconds spent

# In all other cases, the file settles the precision.
_SAID_TO_THE_RUNTIME = {(".tflite", "fp16"), (".param", "fp16"), (".param", "int8")}


class Prober:
    """It goes on from the probes in the session's folder.

    `spent_s` is the time that counts against the budget, which waiting for the device to cool does not.
    """

    def __init__(self, session: DeviceSession, subject: Subject, scratch: Path, on_probe: OnProbe) -> None:
        self.session, self.subject, self._scratch, self._on_probe = session, subject, scratch, on_probe
        earlier = load_run(session.folder.path)
        self._manifest = earlier.manifest
        self.cases = {case.id: case for case in earlier.cases}
        self._spent_s = sum(float(answer.evidence.get("spent_s", 0)) for answer in earlier.manifest.answers)
        self._began_s = self._now_s()
        self._plans: dict[tuple[str, str | None], CasePlan] = {}
        self._has_launched = False
        self.save()

    @property
    def spent_s(self) -> float:
        return self._spent_s + self._now_s() - self._began_s

    def _now_s(self) -> float:
        """An emulated device has a clock of its own, and a real one may be out of reach."""
        target = self.session.target
        return target.now_ns() / 1e9 if target.emulated else time.monotonic()

    def measure(
        self,
        params: Mapping[str, Any],
        net: Network,
        precision: str = "fp32",
        calls: int = 1,
        layers: bool = False,
        clock: str | None = None,
    ) -> CaseResult:
        """`params` identify the probe, and `clock` is a level at which to lock its unit.

        Raises InputError if the runtime or the device refuses the precision or the lock.
        """
        identity = case_id(self.session.scenario.name, params)
        # The first launch leaves its files on the device, so it is always that of the first probe, a tiny one.
        if identity not in self.cases or not self._has_launched:
            with self._written(net, precision, identity) as model:
                plan = self._plan(model, precision, clock)
                self.cases[identity] = self._measured(
                    _for_probe(plan, identity, params, model, calls, layers)
                )
            self.save()
            self._on_probe(len(self.cases), self.spent_s)
        return self.cases[identity]

    def try_out(
        self, params: Mapping[str, Any], net: Network, precision: str = "fp32", layers: bool = False
    ) -> CaseResult:
        """A probe that asks whether the unit runs something. If it does not, that is an answer: it is skipped."""
        case = self.measure(params, net, precision, layers=layers)
        if _refusal(case):
            notes = [item.model_copy(update={"severity": "note"}) for item in case.findings]
            case = self.cases[case.id] = case.model_copy(update={"status": "skipped", "findings": notes})
            self.session.folder.write_case(case)
        return case

    def save(self, sentence: str = "The calibration was cut short.") -> None:
        answer = Answer(experiment=CALIBRATION, sentence=sentence, evidence={"spent_s": self.spent_s})
        update = {"cases": list(self.cases), "answers": [answer]}
        self.session.folder.write_manifest(self._manifest.model_copy(update=update))

    @contextlib.contextmanager
    def _written(self, net: Network, precision: str, name: str) -> Iterator[Path]:
        """Hundreds of probes would fill a phone. The first launch also brings the runtime's libraries, which stay."""
        model = write(net, self._scratch / f"{name}{self.subject.suffix}", precision)
        target = self.session.target
        with contextlib.ExitStack() as stack:
            for file in with_weights(model):
                stack.callback(file.unlink)
            if self._has_launched:
                stack.enter_context(target.transient_files())
                stack.enter_context(forgetting(target))
            yield model

    def _plan(self, model: Path, precision: str, clock: str | None) -> CasePlan:
        if (precision, clock) not in self._plans:
            scenario = self.subject.scenario(model)
            if clock:
                scenario = scenario.with_overrides({f"lock.{self.subject.unit}": clock}, "--lock")
            if (self.subject.suffix, precision) in _SAID_TO_THE_RUNTIME:
                scenario = scenario.with_overrides({"workload.precision": precision}, "--precision")
            [plan] = plan_cases(scenario, self.session.target, self.session.hardware)
            if clock and plan.locks.obstacles:
                raise InputError("; ".join(plan.locks.obstacles))
            self._plans[precision, clock] = plan
        return self._plans[precision, clock]

    def _measured(self, plan: CasePlan) -> CaseResult:
        if self._has_launched:
            # Looking for other work takes longer than a probe, whose own counters show if there was any.
            conditions = plan.case.settings.conditions.model_copy(update={"max_busy": None})
            settings = plan.case.settings.model_copy(update={"conditions": conditions})
            plan = replace(plan, case=replace(plan.case, settings=settings))
        run = CaseRun(self.session, plan, plan.case.id)
        case = run.measure_round()
        run.check_cleanup()
        assert case
        if stops_the_device(case):
            raise DeviceError(objection(case))
        self._has_launched = True
        self._spent_s -= case.conditions.get("cooled_s", 0.0)
        return case


def _refusal(case: CaseResult) -> Finding | None:
    fallback = case.finding("fallback") if case.placement.fallback == "full" else None
    return case.finding("workload-failed") or fallback


def objection(case: CaseResult, code: str | None = None) -> str:
    """What its finding with that code says, or else why it is not valid."""
    named = [f"{item.message} {item.advice}" for item in case.findings if item.code == code]
    grave = [item.message for item in case.findings if item.severity == case.status or item is _refusal(case)]
    return one_line(next(iter(named + grave), f"It was {case.status}.")).strip()


def _for_probe(
    plan: CasePlan, identity: str, params: Mapping[str, Any], model: Path, calls: int, layers: bool
) -> CasePlan:
    [stream] = plan.streams
    workload = stream.workload.model_copy(update={"model": model, "layers": layers})
    measure = plan.case.settings.measure.model_copy(update={"warmup": calls // 2 + 1, "iterations": calls})
    settings = plan.case.settings.model_copy(update={"measure": measure, "workload": workload})
    case = replace(plan.case, id=identity, params=params, settings=settings)
    return replace(plan, case=case, streams=[replace(stream, workload=workload)])
