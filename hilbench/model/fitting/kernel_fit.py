"""A roofline's corrections, learnt from latencies that are each the sum of many kernels.

The logarithms of the kernels' factors are a Gaussian process. A latency's logarithm is not linear in them, so
the posterior is found by Gauss-Newton steps, and taken as Gaussian there.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from hilbench.formats.graph import GraphLayer
from hilbench.model.compute import Compute
from hilbench.model.corrections import Corrections, Covariance, Kernels
from hilbench.model.costs import Array, link_gbps
from hilbench.model.fitting.measurement import Measurement
from hilbench.model.policies import HEURISTICS
from hilbench.model.predict import pose
from hilbench.model.timeline import simulate
from hilbench.vocabulary import ELEMENT_BYTES

# The likeliest for the probes of ONNX Runtime and of LiteRT on one x86-64 core.
COVARIANCE = Covariance(
    length_scales=(8, 10, 10, 7, 5, 0.4, 3, 25, 1.7, 70, 0.3),
    kind=0.1,
    kernel=0.8,
    single=0.85,
    joint=0.17,
    own=0.01,
    across_kernels=0.65,
    across_precisions=0.8,
)

_CALL_ELEMENTS = 30_000  # a call is first taken to cost as much as copying these
_STEPS = 7
# Standard deviations of a latency's logarithm, among which the likeliest are chosen: from launch to launch, and
# in what the device's speed drifts by over some `_DRIFT_LAUNCHES`.
_NOISES = (0.01, 0.02, 0.04, 0.07, 0.11, 0.18, 0.3)
_DRIFTS = (0.0, 0.03, 0.06, 0.12)
_DRIFT_LAUNCHES = 10
_OUTLIER_DEVIATIONS = 2.5


class KernelSum(NamedTuple):
    """A latency by the roofline alone: its kernels' times, and what no correction moves."""

    kernels: Kernels
    times_ms: Array
    fixed_ms: float

    @classmethod
    def of(cls, measurement: Measurement, roofline: Compute) -> "KernelSum":
        unit, problem = measurement.unit, pose(measurement.graph, roofline, **measurement.conditions)
        timeline, layers = simulate(problem, HEURISTICS[unit](problem)), problem.graph.layers
        own = np.array([slot.unit == unit for slot in timeline.slots])
        own &= [layer.kind != "input" for layer in layers]
        kernels = Kernels.of(layers, problem.costs[unit].layer_precisions)[own]
        times_ms = np.array(problem.time_ms[unit])[own]
        fixed_ms = max(timeline.latency_ms() - times_ms.sum(), 0.0)
        if unit != "cpu":
            return cls(kernels, times_ms, fixed_ms)
        # The call itself, and converting a probe's large input and output, must not be charged to its few layers.
        precision = problem.costs[unit].precision
        sizes = {
            "input": sum(layer.output_elements for layer in layers if layer.kind == "input"),
            "output": sum(layers[index].output_elements for index in problem.graph.outputs),
            "call": _CALL_ELEMENTS,
        }
        depth = {"input": layers[1].depth, "output": layers[-1].contiguous, "call": 1}
        is_image = any(layer.kind in ("conv", "pointwise", "depthwise") for layer in layers)
        ends = [
            GraphLayer(end, f"{end}{'image' * is_image}", "input", (), 0, size, size, contiguous=depth[end])
            for end, size in sizes.items()
        ]
        ends_ms = np.array(list(sizes.values())) * ELEMENT_BYTES[precision] / link_gbps(roofline, unit) / 1e6
        return cls(
            Kernels.joined([kernels, Kernels.of(ends, [precision] * len(ends))]),
            np.append(times_ms, ends_ms),
            fixed_ms,
        )


class KernelFit:
    """For measurements of one unit, in the order in which they were taken.

    `held_out_errors` has log(measured / predicted) for each, from all the others.
    """

    def __init__(
        self, measurements: Sequence[Measurement], roofline: Compute, covariance: Covariance = COVARIANCE
    ) -> None:
        self._roofline, self._covariance = roofline, covariance
        sums = [KernelSum.of(each, roofline) for each in measurements]
        self._kernels, columns = Kernels.joined([each.kernels for each in sums]).distinct()
        rows = np.repeat(np.arange(len(sums)), [len(each.kernels) for each in sums])
        self._times_ms = sparse.csr_array((np.concatenate([each.times_ms for each in sums]), (rows, columns)))
        self._fixed_ms = np.array([each.fixed_ms for each in sums])
        self._measured = np.log([each.latency_ms for each in measurements])
        self._kinds = self._kernels.by_kind()
        self._solve()

    def corrections(self) -> Corrections:
        kept = self._kernels.labels[:, 1] != "input"
        return Corrections.of(self._covariance, self._kernels[kept], self._weights[kept])

    def outlook(self, unmeasured: Measurement) -> tuple[float, float]:
        """Its predicted milliseconds, and how much measuring it would tell: the variance of their logarithm."""
        kernels, times_ms, fixed_ms = KernelSum.of(unmeasured, self._roofline)
        total_ms, prior_variance, shared = fixed_ms, 0.0, np.zeros(len(self._kernels))
        for kind, rows in kernels.by_kind().items():
            known = self._kinds.get(kind, rows[:0])
            alike = self._covariance.between(kernels[rows], self._kernels[known])
            corrected_ms = times_ms[rows] * np.exp(alike @ self._weights[known])
            total_ms += corrected_ms.sum()
            prior_variance += (
                corrected_ms @ self._covariance.between(kernels[rows], kernels[rows]) @ corrected_ms
            )
            shared[known] = corrected_ms @ alike
        with_measured = self._shares @ shared
        return total_ms, float(prior_variance - with_measured @ self._inverse @ with_measured) / total_ms**2

    def _solve(self) -> None:
        priors = [
            (rows, self._covariance.between(self._kernels[rows], self._kernels[rows]))
            for rows in self._kinds.values()
        ]
        launches = np.arange(len(self._measured))
        drifting = np.exp(-np.abs(np.subtract.outer(launches, launches)) / _DRIFT_LAUNCHES)
        logarithms, distrust = np.zeros(len(self._kernels)), np.ones(len(launches))
        self.noise, self.drift = _NOISES[-2], 0.0
        for step in range(_STEPS):
            corrected_ms = self._times_ms * np.exp(logarithms)
            predicted_ms = corrected_ms.sum(axis=1) + self._fixed_ms
            self._shares = shares = sparse.csr_array(corrected_ms / predicted_ms[:, None])
            targets = self._measured - np.log(predicted_ms) + shares @ logarithms
            with_kernels = np.zeros(shares.shape)
            for rows, prior in priors:
                with_kernels[:, rows] = shares[:, rows] @ prior
            signal = shares @ with_kernels.T

            def total(
                noise: float, drift: float, signal: Array = signal, distrust: Array = distrust
            ) -> Array:
                return np.asarray(signal + drift**2 * drifting + np.diag(noise**2 * distrust))

            if step == _STEPS // 2:
                deviances = {
                    pair: _deviance(total(*pair), targets) for pair in itertools.product(_NOISES, _DRIFTS)
                }
                self.noise, self.drift = min(deviances, key=deviances.__getitem__)
            self._inverse = np.linalg.inv(total(self.noise, self.drift))
            dual, precision = self._inverse @ targets, np.diag(self._inverse)
            self._weights = shares.T @ dual
            logarithms += np.clip(with_kernels.T @ dual - logarithms, -1.5, 1.5)
            if step >= _STEPS // 2:
                # A launch that something disturbed counts for less.
                excess = (dual / precision) ** 2 / _OUTLIER_DEVIATIONS**2 - 1 / precision
                distrust = np.maximum(distrust + excess / self.noise**2, 1)
        # A later run cannot know how the speed has drifted, so the held-out prediction must not either.
        others = dual - self._inverse * (dual / precision)[:, None]
        self.held_out_errors: Array = targets - (signal * others).sum(axis=1)


def _deviance(covariance: Array, values: Array) -> float:
    lower = linalg.cholesky(covariance, lower=True)
    whitened = linalg.solve_triangular(lower, values, lower=True)
    return float(whitened @ whitened + 2 * np.log(np.diag(lower)).sum())
