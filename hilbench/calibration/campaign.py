"""The timing of probes: a few that every calibration has, then those that tell most, until the time is up."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Callable

from hilbench.analysis.fit_sources import was_contended
from hilbench.calibration.choosing import Chooser
from hilbench.calibration.costs import ProbedCosts
from hilbench.calibration.prober import Prober, objection
from hilbench.calibration.survey import Survey
from hilbench.calibration.timing import TimedProbe
from hilbench.errors import HilbenchError, InputError
from hilbench.model.compute import Compute
from hilbench.model.corrections import Corrections
from hilbench.model.fitting.fit import starting_profile
from hilbench.model.fitting.kernel_fit import COVARIANCE
from hilbench.model.fitting.measurement import Measurement
from hilbench.model.fitting.priors import prior_for
from hilbench.model.predict import predict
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


class Campaign:
    """`known` are the costs that the device's other units keep, and `shipped` those that state this unit's peaks.

    `left_out` counts the probes that were not used, by the reason.
    """

    def __init__(
        self,
        prober: Prober,
        survey: Survey,
        known: Compute | None,
        shipped: Compute | None,
        on_probe: Callable[[int], None],
    ) -> None:
        self._prober, self._subject, self._survey, self._on_probe = prober, prober.subject, survey, on_probe
        self._threads = self._subject.threads or survey.first.threads
        self._precision = survey.precisions[0]
        self._keeps_peaks = bool(shipped and self._subject.unit in shipped.units)
        self.start = self._starting_profile(known, shipped)
        self.timings: dict[TimedProbe, Measurement] = {}
        self.left_out: Counter[str] = Counter()
        self._lost_in_a_row = 0

    def run(self, budget_s: float) -> ProbedCosts:
        for case in self._prober.cases.values():
            if probe := TimedProbe.named_by(case.params):
                self._record(probe, case)
        for family, seed in _OPENING:
            self._time(TimedProbe(family, seed, self._precision))
        self._sweep_the_clock()
        self._plant_a_fallback()
        self._time_until(budget_s)
        if len(self.timings) < MIN_PROBES:
            why = f" The last that was left out: {objection(self._last_lost)}" if self.left_out else ""
            raise HilbenchError(f"only {len(self.timings)} probes could be used.{why}")
        return self._fitted()

    def _starting_profile(self, known: Compute | None, shipped: Compute | None) -> Compute:
        """Nothing of an earlier calibration of this unit is in it."""
        name, example = (
            self._subject.unit,
            [TimedProbe("dispatch", 0).unmeasured(self._subject, self._threads)],
        )
        start = starting_profile(example, prior_for(example).typical, shipped)
        if known:
            units = start.units | known.units | {name: start.units[name]}
            start = Compute(memory=known.memory, units=units, nnapi_call_us=start.nnapi_call_us)
        unit = start.units[name]
        # Each precision needs a peak of its own, or its probes would count as another's.
        peaks = {each.removesuffix("-dynamic"): min(unit.gflops.values()) for each in self._survey.precisions}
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
                self._time(chosen.probe, chosen.calls)
            else:
                self._lost_in_a_row += 1

    def _on_the_unit(self, probe: TimedProbe) -> Measurement:
        """Raises ValueError for a probe whose time would be partly the CPU's."""
        unmeasured, unit = (
            probe.unmeasured(self._subject, self._threads),
            self.start.units[self._subject.unit],
        )
        layers = (layer for layer in unmeasured.graph.layers if layer.kind != "input")
        if self._subject.unit != "cpu" and not all(map(unit.takes, layers)):
            raise ValueError("it has an operator that falls back")
        return unmeasured

    def _fitted(self) -> ProbedCosts:
        return ProbedCosts.fitted(self.timings, self.start, self._keeps_peaks)

    def _time(self, probe: TimedProbe, calls: int = _FIXED_CALLS) -> None:
        known = len(self._prober.cases)
        case = self._prober.measure(probe.params, probe.net, probe.precision, calls, clock=probe.clock)
        if len(self._prober.cases) > known:
            self._record(probe, case)
            self._on_probe(len(self.timings))

    def _record(self, probe: TimedProbe, case: CaseResult) -> None:
        measured = probe.measured(self._subject, self._threads, case)
        if reason := self._reason_against(measured, case):
            self.left_out[reason] += 1
            self._lost_in_a_row += 1
            self._last_lost = case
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
