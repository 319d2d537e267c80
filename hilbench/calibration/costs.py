"""One unit's costs from its timed probes: the roofline, how time follows the clock, and each kernel's correction."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar

from hilbench.calibration.timing import TimedProbe
from hilbench.model.compute import Calibration, Compute
from hilbench.model.fitting.fit import UnitFit, spread_percent, tidy
from hilbench.model.fitting.kernel_fit import KernelFit
from hilbench.model.fitting.measurement import Measurement
from hilbench.model.fitting.priors import prior_for
from hilbench.model.predict import predict
from hilbench.results.records import CaseResult
from hilbench.vocabulary import ELEMENT_BYTES, Precision, Unit, nearest_precision

# With fewer whole networks than this, their errors say too little to state one.
MIN_CHECKED_NETWORKS = 5
_MIN_CLOCK_RANGE = 1.25
_NINE_IN_TEN = 1.645  # standard deviations


@dataclass(frozen=True)
class ProbedCosts:
    """`errors` has log(measured / predicted) for each whole network, from a fit to all the other probes."""

    unit: Unit
    timings: Mapping[TimedProbe, Measurement]
    roofline: Compute
    kernels: KernelFit
    errors: Mapping[TimedProbe, float]
    follows_clock: bool

    @classmethod
    def fitted(
        cls, timings: Mapping[TimedProbe, Measurement], start: Compute, keep_peaks: bool
    ) -> "ProbedCosts":
        measurements = list(timings.values())
        unit, prior = measurements[0].unit, prior_for(measurements)
        roofline = UnitFit(measurements, start, prior, keep_peaks).without()
        exponent = _clock_exponent([each for probe, each in timings.items() if probe.clock], roofline)
        if exponent is not None:
            start = start.with_unit(unit, clock_exponent=exponent)
            roofline = UnitFit(measurements, start, prior, keep_peaks).without()
        kernels = KernelFit(measurements, roofline)
        errors = {
            probe: float(error)
            for probe, error in zip(timings, kernels.held_out_errors, strict=True)
            if probe.is_network
        }
        return cls(unit, dict(timings), roofline, kernels, errors, exponent is not None)

    def compute(self, runtime: str, first: CaseResult) -> Compute:
        """`first` is any of the probes' cases."""
        facts = {
            "networks": max(len(self.errors), 1),
            "probes": len(self.timings),
            "emulated": first.device.emulated,
            "runtime": runtime,
            "version": first.software.get(runtime),
            "threads": next(iter(self.timings.values())).threads if self.unit == "cpu" else None,
        }
        calibration = Calibration.model_validate(facts | self._accuracy())
        return self.roofline.with_unit(
            self.unit, calibration=calibration, corrections=self.kernels.corrections()
        )

    @property
    def bandwidth_gbps(self) -> float | None:
        streamed = [
            each.graph.weight_elements
            * ELEMENT_BYTES[nearest_precision(each.precision) or "fp32"]
            / each.latency_ms
            / 1e6
            for probe, each in self.timings.items()
            if probe.probe == "bandwidth"
        ]
        return max(streamed, default=None)

    @property
    def handoff_us(self) -> float | None:
        """To the CPU and back, with no bytes to move."""
        units = self.roofline.units
        is_measured = any(probe.planted for probe in self.timings)
        return units["cpu"].wake_us + units[self.unit].wake_us if is_measured else None

    def _accuracy(self) -> dict[str, object]:
        if len(self.errors) < MIN_CHECKED_NETWORKS:
            return {}
        by_precision: dict[Precision | None, list[float]] = defaultdict(list)
        for probe, error in self.errors.items():
            by_precision[nearest_precision(self.timings[probe].precision)].append(error)
        pooled = spread_percent(list(self.errors.values()))

        def spread(errors: list[float]) -> float:
            seen = max(pooled, 100 * np.expm1(np.abs(errors).max()))
            if len(errors) >= MIN_CHECKED_NETWORKS:
                seen = spread_percent(errors)
            # Where the speed drifts, its mean over these minutes is not its mean over all time.
            return tidy(100 * np.expm1(np.hypot(np.log1p(seen / 100), _NINE_IN_TEN * self.kernels.drift)))

        return {
            "error_percent": tidy(100 * np.median(np.abs(np.expm1(-np.array(list(self.errors.values())))))),
            "spread_percent": {name: spread(errors) for name, errors in by_precision.items()},
        }


def _clock_exponent(locked: list[Measurement], roofline: Compute) -> float | None:
    """The one under which the same probe is mispredicted alike at every clock. None if the clock hardly moved."""
    shares = [(each.clock_share or {}).get(each.unit) for each in locked]
    seen = [share for share in shares if share]
    if len(seen) < max(len(shares), 2) or max(seen) < _MIN_CLOCK_RANGE * min(seen):
        return None

    def scatter(exponent: float) -> float:
        trial = roofline.with_unit(locked[0].unit, clock_exponent=exponent)
        ratios = [
            each.latency_ms / predict(each.graph, trial, **each.conditions).latency_ms for each in locked
        ]
        return float(np.var(np.log(ratios)))

    return round(float(minimize_scalar(scatter, bounds=(0, 2), options={"xatol": 0.005}).x), 2)
