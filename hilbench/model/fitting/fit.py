"""A calibrated profile, and how well it predicts networks that it was not fitted to."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hilbench.errors import InputError
from hilbench.model.compute import Calibration, Compute, UnitProfile, prior
from hilbench.model.costs import DISPATCH, Array, efficiencies, link_gbps
from hilbench.model.fitting.measurement import Measurement
from hilbench.model.fitting.solver import PRECISION, WAKE, Solver
from hilbench.model.predict import predict
from hilbench.model.terms import MEMORY, TERMS, TOKEN_TERMS
from hilbench.vocabulary import PRECISIONS, UNITS, Unit

MAX_FOLDS = 40


@dataclass(frozen=True)
class Check:
    """`held_out_ms` is the prediction of a fit without this network; None if there was no other."""

    measurement: Measurement
    held_out_ms: float | None

    @property
    def error(self) -> float | None:
        return None if self.held_out_ms is None else self.held_out_ms / self.measurement.latency_ms - 1


@dataclass(frozen=True)
class Fit:
    compute: Compute
    checks: Sequence[Check]

    def as_json(self) -> dict[str, Any]:
        fitted = {name: unit.calibration for name, unit in self.compute.units.items()}
        return {
            "units": {name: calibration.model_dump() for name, calibration in fitted.items() if calibration},
            "measurements": [
                {
                    "model": check.measurement.network,
                    "unit": check.measurement.unit,
                    "latency_ms": check.measurement.latency_ms,
                    "held_out_ms": check.held_out_ms,
                }
                | ({"phase": check.measurement.phase} if check.measurement.phase else {})
                for check in self.checks
            ],
        }


class UnitFit:
    """One unit fitted to any subset of its measurements. With `keep_peaks`, only efficiencies move."""

    def __init__(self, measurements: Sequence[Measurement], start: Compute, keep_peaks: bool = False) -> None:
        self.measurements = measurements
        self._name = measurements[0].unit
        self._start = start
        self._keep_peaks = keep_peaks
        self._has_tokens = any(measurement.phase for measurement in measurements)
        self._solver = Solver(measurements, start)

    def without(self, *networks: str) -> Compute:
        used = np.array([measurement.network not in networks for measurement in self.measurements])
        return rescaled(self._start, self._name, self._solver.solve(used), self._keep_peaks, self._has_tokens)

    def cross_validate(self) -> list[Check]:
        networks = list(dict.fromkeys(measurement.network for measurement in self.measurements))
        if len(networks) < 2:
            return [Check(measurement, None) for measurement in self.measurements]
        folds = [self.without(*networks[first::MAX_FOLDS]) for first in range(min(len(networks), MAX_FOLDS))]
        fold_of = {network: folds[place % MAX_FOLDS] for place, network in enumerate(networks)}
        return [
            Check(item, predict(item.graph, fold_of[item.network], **item.conditions).latency_ms)
            for item in self.measurements
        ]


def fit(measurements: Sequence[Measurement], base: Compute | None = None) -> Fit:
    """Starts from `base`, which keeps its peaks and its unmeasured units, or else from the prior."""
    if not measurements:
        raise InputError("there is no measurement to fit")
    if len(socs := sorted({measurement.soc for measurement in measurements if measurement.soc})) > 1:
        raise InputError(f"a profile is of one SoC, and these runs are of {' and '.join(socs)}")
    compute = _start(measurements, base)
    checks: list[Check] = []
    # The CPU goes first, since it runs what the others cannot.
    for name in UNITS:
        if own := [measurement for measurement in measurements if measurement.unit == name]:
            unit_fit = UnitFit(own, compute, keep_peaks=base is not None and name in base.units)
            checks += (own_checks := unit_fit.cross_validate())
            errors = [abs(check.error) for check in own_checks if check.error is not None]
            calibration = Calibration(
                networks=len({measurement.network for measurement in own}),
                error_percent=_tidy(100 * statistics.median(errors)) if errors else None,
                emulated=any(measurement.emulated for measurement in own),
            )
            compute = _changed(unit_fit.without(), name, calibration=calibration)
    return Fit(compute, checks)


def rescaled(
    start: Compute, name: Unit, unknowns: Array, keep_peaks: bool = False, has_tokens: bool = False
) -> Compute:
    """`start` with one unit slower by the solver's factors."""
    unit, slower = start.units[name], np.exp(unknowns)
    by_term = dict(zip(TERMS, slower[DISPATCH + 1 : WAKE], strict=True))
    by_precision = dict(zip(PRECISIONS, slower[PRECISION], strict=True))
    # Latencies show only peak times efficiency. Where the peaks are unknown, two efficiencies stay as they are.
    arithmetic, memory = (1.0, 1.0) if keep_peaks else (by_term["pointwise"], by_term["weights"])
    efficiency = efficiencies(start, name)
    gbps = unit.gbps if keep_peaks else _tidy(link_gbps(start, name) / memory)
    if not keep_peaks and gbps > start.memory.usable_gbps:
        wider = start.memory.model_copy(update={"gbps": _tidy(1.001 * gbps / start.memory.usable)})
        start = start.model_copy(update={"memory": wider})
    return _changed(
        start,
        name,
        gflops={key: _tidy(peak / arithmetic / by_precision[key]) for key, peak in unit.gflops.items()},
        gbps=gbps,
        dispatch_us=_tidy(unit.dispatch_us * slower[DISPATCH]),
        wake_us=unit.wake_us if name == "cpu" else _tidy(unit.wake_us * slower[WAKE]),
        efficiency={
            term: _tidy(efficiency[term] / by_term[term] * (memory if term in MEMORY else arithmetic))
            for term in TERMS
            if has_tokens or term not in TOKEN_TERMS or term in unit.efficiency
        },
    )


def _start(measurements: Sequence[Measurement], base: Compute | None) -> Compute:
    measured = {measurement.unit for measurement in measurements}
    typical = {name: unit for name, unit in prior().units.items() if name == "cpu" or name in measured}
    threads = max(measurement.threads or 1 for measurement in measurements)
    typical["cpu"] = typical["cpu"].model_copy(update={"cores": threads})
    units = typical | (base.units if base else {})
    for name in measured:
        # A factor cannot move a zero.
        overheads = {
            key: getattr(units[name], key) or getattr(typical[name], key)
            for key in ("dispatch_us", "wake_us")
        }
        units[name] = units[name].model_copy(update=overheads)
    return (base or prior()).model_copy(
        update={"units": {name: units[name] for name in UNITS if name in units}}
    )


def _changed(compute: Compute, name: Unit, **changes: object) -> Compute:
    unit: UnitProfile = compute.units[name].model_copy(update=changes)
    return compute.model_copy(update={"units": compute.units | {name: unit}})


def _tidy(value: float) -> float:
    """Four digits, within what a profile may hold."""
    return float(f"{min(max(value, 1e-9), 1e9):.4g}")
