"""The timing of probes: a few that every calibration has, then those that tell most, until the time is up."""

import contextlib
import itertools
from collections import Counter

from hilbench.analysis.fit_sources import was_contended
from hilbench.calibration.choosing import Chooser
from hilbench.calibration.costs import ProbedCosts
from hilbench.calibration.prober import Prober, objection
from hilbench.calibration.survey import Survey
from hilbench.calibration.timing import TimedProbe, as_measured
from hilbench.calibration.writers.base import costed_as
from hilbench.errors import ExitCode, HilbenchError, InputError
from hilbench.model.compute import Compute
from hilbench.model.corrections import Corrections
from hilbench.model.fitting.fit import starting_profile
from hilbench.model.fitting.kernel_fit import COVARIANCE
from hilbench.model.fitting.measurement import Measurement
from hilbench.model.fitting.priors import prior_for
from hilbench.model.predict import predict
from hilbench.results.labels import counted
from hilbench.results.records import CaseResult

MAX_PROBES = 1000  # the fit's work grows with the cube
MIN_PROBES = 8

_OPENING = (("dispatch", 0), ("dispatch", 1), ("clock", 0), ("bandwidth", 0))
_HALFWAY = (("dispatch", 2), ("bandwidth", 1))
_CLOCK_LEVELS = ("40%", "60%", "80%")
_HANDOFF_PROBES = 6
_FIXED_CALLS = 10
_REFIT_GROWTH = 1.35
_MAX_LOST_IN_A_ROW = 25
_CALL_US = 100.0  # where a fit starts from, since a factor cannot move a cost that is not there


class TooFewProbesError(HilbenchError):
    exit_code = ExitCode.INCONCLUSIVE


class Campaign:
    """`known` are the costs that the device's other units keep, and `shipped` those that state this unit's peaks."""

    def __init__(
        self, prober: Prober, survey: Survey, known: Compute | None, shipped: Compute | None
    ) -> None:
        self._prober, self._subject, self._survey = prober, prober.subject, survey
        self._threads = self._subject.threads or survey.first.threads
        self._precision = survey.precisions[0]
        self._keeps_peaks = bool(shipped and self._subject.unit in shipped.units)
        self.start = self._starting_profile(known, shipped)
        self.timings: dict[TimedProbe, Measurement] = {}
        self._lost: dict[TimedProbe, tuple[str, CaseResult]] = {}
        self._lost_earlier: set[TimedProbe] = set()
        self._lost_in_a_row = 0

    @property
    def left_out(self) -> Counter[str]:
        """The probes that were not used, counted by the reason."""
        return Counter(reason for reason, _ in self._lost.values())

    def run(self, budget_s: float) -> ProbedCosts:
        for case in self._prober.cases.values():
            if probe := TimedProbe.named_by(case.params):
                self._record(probe, case)
        # What disturbed them may be over.
        self._lost_earlier, self._lost_in_a_row = set(self._lost), 0
        for family, seed in _OPENING:
            self._time(TimedProbe(family, seed, self._precision))
        self._sweep_the_clock()
        self._plant_a_fallback()
        self._time_until(budget_s)
        if len(self.timings) < MIN_PROBES:
            raise TooFewProbesError(
                f"{counted(len(self.timings), 'probe')} could be used, and a fit needs {MIN_PROBES}. {self._losses()}"
            )
        if self._lost_in_a_row >= _MAX_LOST_IN_A_ROW:
            self._prober.session.observer.notice(
                f"Stopped early, since {self._lost_in_a_row} probes in a row were of no use. {self._losses()}"
            )
        return self._fitted()

    def _losses(self) -> str:
        """The commonest reason, in the words of the last probe that had it."""
        if not self._lost:
            return "No other could be made of operators that stay on the unit."
        [(code, count)] = self.left_out.most_common(1)
        *_, last = (case for reason, case in self._lost.values() if reason == code)
        return f"Left out as {code}: {counted(count, 'probe')}. {objection(last, code)}"

    def _starting_profile(self, known: Compute | None, shipped: Compute | None) -> Compute:
        """Nothing of an earlier calibration of this unit is in it."""
        name = self._subject.unit
        example = [TimedProbe("dispatch", 0).unmeasured(self._subject, self._threads)]
        start = starting_profile(example, prior_for(example).typical, shipped)
        if known:
            units = start.units | known.units | {name: start.units[name]}
            start = Compute(memory=known.memory, units=units, nnapi_call_us=start.nnapi_call_us)
        unit = start.units[name]
        # Each precision needs a peak of its own, or its probes would count as another's.
        peaks = {costed_as(each): min(unit.gflops.values()) for each in self._survey.precisions}
        start = start.with_unit(
            name,
            gflops=peaks | unit.gflops,
            fuses=self._survey.fusions,
            corrections=Corrections(covariance=COVARIANCE),
        )
        if name == "cpu" and not self._keeps_peaks:
            cpus = sum(len(clock.cpus) for clock in self._prober.session.hardware.clocks)
            return start.with_unit(name, cores=self._threads or max(cpus, 1))
        if support := self._survey.support:
            return start.with_unit(
                name,
                supported_operators=tuple(support.taken),
                unsupported_operators=(*support.refused, *support.failing),
                call_us=unit.call_us or _CALL_US * bool(support.plantable),
            )
        return start

    def _sweep_the_clock(self) -> None:
        """The machine that hilbench itself runs on keeps its clocks, unless the user has locked some."""
        session = self._prober.session
        has_locks = any(plan.locks.locks for plan in session.plans)
        if has_locks or (session.target.access.root and session.address != "local"):
            with contextlib.suppress(InputError):  # it has no such clock, or may not lock it
                for level in _CLOCK_LEVELS:
                    self._time(TimedProbe("clock", 0, self._precision, clock=level), 3 * _FIXED_CALLS)

    def _plant_a_fallback(self) -> None:
        for operator in self._survey.support.plantable if self._survey.support else ():
            with contextlib.suppress(ValueError):  # it cannot be repeated in a chain
                for seed in range(_HANDOFF_PROBES):
                    self._time(TimedProbe("hand-off", seed, self._precision, planted=operator))
                return

    def _time_until(self, budget_s: float) -> None:
        chooser = Chooser(self._on_the_unit, self._survey.precisions)
        costs, fitted_count = None, 0
        for number in itertools.count(len(self._prober.cases)):
            count = len(self.timings)
            is_done = count >= MAX_PROBES or (self._prober.spent_s >= budget_s and count >= MIN_PROBES)
            if is_done or not count or self._lost_in_a_row >= _MAX_LOST_IN_A_ROW:
                return
            if self._prober.spent_s > budget_s / 2 > 10:
                for family, seed in _HALFWAY:
                    self._time(TimedProbe(family, seed, self._precision))
            if not costs or count >= _REFIT_GROWTH * fitted_count + MIN_PROBES:
                costs, fitted_count = self._fitted(), count
            if chosen := chooser.choose(number, costs.kernels.outlook):
                self._time(chosen.probe, chosen.calls, chosen.unmeasured)
            else:
                self._lost_in_a_row += 1

    def _on_the_unit(self, probe: TimedProbe) -> Measurement:
        """Raises ValueError for a probe whose time would be partly the CPU's."""
        unmeasured = probe.unmeasured(self._subject, self._threads)
        unit = self.start.units[self._subject.unit]
        layers = (layer for layer in unmeasured.graph.layers if layer.kind != "input")
        if self._subject.unit != "cpu" and not all(map(unit.takes, layers)):
            raise ValueError("it has an operator that falls back")
        return unmeasured

    def _fitted(self) -> ProbedCosts:
        return ProbedCosts.fitted(self.timings, self.start, self._keeps_peaks)

    def _time(
        self, probe: TimedProbe, calls: int = _FIXED_CALLS, unmeasured: Measurement | None = None
    ) -> None:
        """`unmeasured` spares building the graph again, where the caller has it."""
        if probe in self._lost_earlier:
            self._lost_earlier.remove(probe)
            del self._prober.cases[self._lost.pop(probe)[1].id]
        if probe not in self.timings and probe not in self._lost:
            case = self._prober.measure(probe.params, probe.net, probe.precision, calls, clock=probe.clock)
            self._record(probe, case, unmeasured)

    def _record(self, probe: TimedProbe, case: CaseResult, unmeasured: Measurement | None = None) -> None:
        measured = as_measured(unmeasured or probe.unmeasured(self._subject, self._threads), case)
        if reason := self._reason_against(measured, case):
            self._lost[probe] = reason, case
            self._lost_in_a_row += 1
        else:
            self.timings[probe], self._lost_in_a_row = measured, 0

    def _reason_against(self, measured: Measurement, case: CaseResult) -> str | None:
        if was_contended(case):
            return "contended"
        if case.status != "valid" or not measured.latency_ms:
            return next((item.code for item in case.findings if item.severity == case.status), case.status)
        if case.placement.fallback == "partial":
            plan = predict(measured.graph, self.start, **measured.conditions)
            if not plan.unsupported or case.placement.partitions not in (None, plan.partitions):
                return "fallback"
        return None
