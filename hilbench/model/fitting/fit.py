"""A calibrated profile, and how well it predicts networks that it was not fitted to."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import stdtrit

from hilbench.errors import InputError
from hilbench.formats.graph.kinds import plain_name
from hilbench.inputs.digests import digest_of
from hilbench.model.compute import DIGEST_LENGTH, Calibration, Compute
from hilbench.model.corrections import Kernels
from hilbench.model.costs import Array, efficiencies, link_gbps
from hilbench.model.fitting.fallbacks import FallbackSearch
from hilbench.model.fitting.measurement import Measurement
from hilbench.model.fitting.priors import Prior, prior_for
from hilbench.model.fitting.solver import UNKNOWNS
from hilbench.model.predict import pose, predict
from hilbench.model.terms import MEMORY, TERMS, TOKEN_TERMS
from hilbench.vocabulary import UNITS, Unit, nearest_precision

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

    def by_runtime(self) -> dict[str | None, "Fit"]:
        runtimes = dict.fromkeys(check.measurement.graph.runtime for check in self.checks)
        return {
            runtime: Fit(
                self.compute.for_runtime(runtime),
                [check for check in self.checks if check.measurement.graph.runtime == runtime],
            )
            for runtime in runtimes
        }

    def sent_back(self, name: Unit) -> dict[str, int]:
        """The operators that the unit does not take, and how many of its measured networks have each."""
        networks = {
            check.measurement.network: {plain_name(layer.op) for layer in check.measurement.graph.layers}
            for check in self.checks
            if check.measurement.unit == name
        }
        return {
            op: sum(plain_name(op) in operators for operators in networks.values())
            for op in self.compute.units[name].unsupported_operators
        }

    def as_json(self) -> dict[str, Any]:
        return {
            "units": self._units(),
            "runtimes": {runtime: each._units() for runtime, each in self.by_runtime().items() if runtime},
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

    def _units(self) -> dict[str, Any]:
        return {
            name: unit.calibration.model_dump(mode="json")
            | {"unsupported_operators": list(self.sent_back(name))}
            for name, unit in self.compute.units.items()
            if unit.calibration
        }


class UnitFit:
    """One unit fitted to any subset of its measurements. With `keep_peaks`, only efficiencies move."""

    def __init__(
        self, measurements: Sequence[Measurement], start: Compute, prior: Prior, keep_peaks: bool = False
    ) -> None:
        self.measurements = measurements
        self._name = measurements[0].unit
        self._covariance = prior.covariance(self._name)
        self._keep_peaks = keep_peaks
        self._has_tokens = any(measurement.phase for measurement in measurements)
        self._search = FallbackSearch(
            measurements, start, prior.typical.units[self._name].unsupported_operators
        )

    def without(self, *networks: str) -> Compute:
        used = np.array([measurement.network not in networks for measurement in self.measurements])
        start, solution = self._search.solve(used, self._covariance)
        return rescaled(start, self._name, solution.unknowns, self._keep_peaks, self._has_tokens)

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


def fit(measurements: Sequence[Measurement], base: Compute | None = None, prior: Prior | None = None) -> Fit:
    """Starts from `base`, which keeps its peaks and its unmeasured units, or else from the prior."""
    if not measurements:
        raise InputError("there is no measurement to fit")
    if len(socs := sorted({measurement.soc for measurement in measurements if measurement.soc})) > 1:
        raise InputError(f"a profile is of one SoC, and these runs are of {' and '.join(socs)}")
    runtimes = Counter(measurement.graph.runtime for measurement in measurements)
    # The profile's general costs are those of the runtime with the most measurements, and of tables of layers.
    leading = None if None in runtimes else runtimes.most_common(1)[0][0]
    fits = {
        runtime: _fit_runtime(
            [each for each in measurements if each.graph.runtime == runtime],
            base and base.for_runtime(runtime),
            prior,
        )
        for runtime in runtimes
    }
    apart = base.runtimes if base else {}
    compute = (
        base if base and leading in apart else fits[leading].compute.model_copy(update={"runtimes": apart})
    )
    for runtime, each in fits.items():
        if runtime and (runtime != leading or runtime in apart):
            compute = compute.with_runtime(runtime, each.compute)
    return Fit(compute, [check for each in fits.values() for check in each.checks])


def _fit_runtime(measurements: Sequence[Measurement], base: Compute | None, prior: Prior | None) -> Fit:
    prior = prior or prior_for(measurements)
    compute = starting_profile(measurements, prior.typical, base).model_copy(update={"runtimes": {}})
    checks: list[Check] = []
    # The CPU goes first, since it runs what the others cannot.
    for name in UNITS:
        if own := [measurement for measurement in measurements if measurement.unit == name]:
            compute = compute.with_unit(name, calibration=None)  # its threads are not these measurements'
            unit_fit = UnitFit(own, compute, prior, keep_peaks=base is not None and name in base.units)
            checks += (own_checks := unit_fit.cross_validate())
            compute = unit_fit.without()
            compute = compute.with_unit(name, calibration=_calibration(own_checks, compute))
    return Fit(compute, checks)


def _calibration(checks: Sequence[Check], compute: Compute) -> Calibration:
    measurements = [check.measurement for check in checks]
    errors = [check.error for check in checks if check.error is not None]
    files = [Path(network) for network in dict.fromkeys(each.network for each in measurements)]
    kernels = set()
    for each in measurements:
        problem = pose(each.graph, compute, **each.conditions)
        labels = Kernels.of(problem.graph.layers, problem.costs[each.unit].layer_precisions).labels
        kernels |= {f"{precision} {kernel}" for precision, kind, kernel in labels if kind != "input"}
    spread = spread_percent(np.log1p(errors).tolist()) if errors else None
    precisions = {nearest_precision(each.precision) or "fp32" for each in measurements}
    return Calibration(
        networks=len(files),
        error_percent=tidy(100 * statistics.median(map(abs, errors))) if errors else None,
        emulated=any(each.emulated for each in measurements),
        spread_percent={} if spread is None else dict.fromkeys(sorted(precisions), spread),
        runtime=measurements[0].graph.runtime,
        models=tuple(digest_of(file)[:DIGEST_LENGTH] for file in files if file.is_file()),
        kernels=tuple(sorted(kernels)),
    )


def rescaled(
    start: Compute, name: Unit, unknowns: Array, keep_peaks: bool = False, has_tokens: bool = False
) -> Compute:
    """`start` with one unit slower by the solver's factors."""
    unit, slower = start.units[name], dict(zip(UNKNOWNS, np.exp(unknowns), strict=True))
    # Latencies show only peak times efficiency. Where the peaks are unknown, two efficiencies stay as they are.
    arithmetic, memory = (1.0, 1.0) if keep_peaks else (slower["pointwise"], slower["weights"])
    efficiency = efficiencies(start, name)
    gbps = unit.gbps if keep_peaks else tidy(link_gbps(start, name) / memory)
    if not keep_peaks and gbps > start.memory.usable_gbps:
        wider = start.memory.model_copy(update={"gbps": tidy(1.001 * gbps / start.memory.usable)})
        start = start.model_copy(update={"memory": wider})
    return start.with_unit(
        name,
        gflops={key: tidy(peak / arithmetic / slower[key]) for key, peak in unit.gflops.items()},
        gbps=gbps,
        dispatch_us=tidy(unit.dispatch_us * slower["dispatch"]),
        wake_us=unit.wake_us if name == "cpu" else tidy(unit.wake_us * slower["wake"]),
        call_us=unit.call_us and tidy(unit.call_us * slower["call"]),
        readback_gbps=unit.readback_gbps and tidy(unit.readback_gbps / slower["readback"]),
        efficiency={
            term: tidy(efficiency[term] / slower[term] * (memory if term in MEMORY else arithmetic))
            for term in TERMS
            if math.isfinite(efficiency[term])
            and (has_tokens or term not in TOKEN_TERMS or term in unit.efficiency)
        },
    )


def starting_profile(
    measurements: Sequence[Measurement], typical: Compute, base: Compute | None = None
) -> Compute:
    """The base's units, and the typical ones for the rest of what was measured."""
    measured = {measurement.unit for measurement in measurements}
    # Which of the operators that usually go back do so here is for the fit to say.
    units = {
        name: unit.model_copy(update={"unsupported_operators": ()})
        for name, unit in typical.units.items()
        if name == "cpu" or name in measured
    }
    threads = max(measurement.threads or 1 for measurement in measurements)
    units["cpu"] = units["cpu"].model_copy(update={"cores": threads})
    units |= base.units if base else {}
    for name in measured:
        # A factor cannot move a cost that is not there.
        unit, usual = units[name], typical.units[name]
        overheads = {
            key: getattr(unit, key) or getattr(usual, key)
            for key in ("dispatch_us", "wake_us", "call_us", "readback_gbps")
        }
        units[name] = unit.model_copy(update=overheads | {"efficiency": usual.efficiency | unit.efficiency})
    return (base or typical).model_copy(
        update={"units": {name: units[name] for name in UNITS if name in units}}
    )


def spread_percent(errors: Sequence[float]) -> float:
    """What nine in ten further errors should be within, from held-out ones as logarithms of ratios.

    A few errors seldom show the tail, so it is at least what Student's t would give for their size.
    """
    sizes = np.abs(errors)
    typical = np.median(sizes) * stdtrit(len(sizes), 0.95) / stdtrit(len(sizes), 0.75)
    return tidy(100 * math.expm1(max(typical, np.quantile(sizes, 0.9, method="higher"))))


def tidy(value: float) -> float:
    """Four digits, within what a profile may hold."""
    return float(f"{min(max(value, 1e-9), 1e9):.4g}")
