"""Learning from latencies alone which operators a runtime sends back to the CPU.

Each operator that goes back costs a round trip, so the networks that have it are slow in step with how often they
do. The likeliest operators are tried one at a time, and one is kept if it makes the latencies far more probable.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from hilbench.formats.graph.kinds import plain_name
from hilbench.model.compute import Compute
from hilbench.model.costs import Array, native_precision
from hilbench.model.fitting.measurement import Measurement
from hilbench.model.fitting.observations import Observation, observe
from hilbench.model.fitting.solver import Solution, Solver
from hilbench.model.predict import as_run

Operators = frozenset[str]

# Logarithms of how much more probable the latencies must become: to send an operator back, which is one
# guess among dozens, and to drop the assumption that one goes back.
_EVIDENCE_TO_ADD = 4.0
_EVIDENCE_TO_DROP = 1.0
_SUSPECTS = 2
# An operator that would explain less of an error than this, as a logarithm, is not worth a solution.
_MIN_SCORE = 0.15


class FallbackSearch:
    """For measurements of one unit. `usual` are the operators that go back unless the latencies say otherwise."""

    def __init__(
        self, measurements: Sequence[Measurement], start: Compute, usual: Sequence[str] = ()
    ) -> None:
        self._measurements = measurements
        self._start = start
        self._name = measurements[0].unit
        unit = start.units[self._name]
        precisions = Counter(native_precision(unit, each.precision) for each in measurements)
        self._precision = precisions.most_common(1)[0][0]
        self._counts = [
            Counter(layer.op for layer in as_run(each.graph, each.options).layers if unit.takes(layer))
            for each in measurements
        ]
        # A runtime's own word, or its timing of the layers, is better evidence than a total.
        reported = [each.without_fallback or bool(each.layers) for each in measurements]
        taken = {op for counts, known in zip(self._counts, reported, strict=True) if known for op in counts}
        operators = {op for counts in self._counts for op in counts} - taken
        self._candidates = [] if self._name == "cpu" else sorted(operators)
        stated = set(map(plain_name, unit.unsupported_operators))
        self._usual = frozenset(op for op in usual if plain_name(op) not in stated and not any(reported))
        self._occurrences = np.array([[counts[op] for op in self._candidates] for counts in self._counts])
        self._observations: dict[tuple[int, Operators], list[Observation]] = {}
        self._solvers: dict[Operators, Solver] = {}

    def solve(self, used: NDArray[np.bool_], covariance: Array) -> tuple[Compute, Solution]:
        """The starting profile with the operators that go back, and the solution that goes with it."""
        # Measurements of one network share whatever the model gets wrong about it.
        networks = {each.network for each, is_used in zip(self._measurements, used, strict=True) if is_used}
        repeats = used.sum() / len(networks)
        present = {
            op
            for op, count in zip(self._candidates, self._occurrences[used].sum(axis=0), strict=True)
            if count
        }

        @cache
        def solution(refused: Operators) -> Solution:
            return self.solver(refused).solve(used, covariance)

        def loss(refused: Operators) -> float:
            added, dropped = len(refused - self._usual), len(self._usual - refused)
            return float(
                solution(refused).loss + repeats * (added * _EVIDENCE_TO_ADD + dropped * _EVIDENCE_TO_DROP)
            )

        best = self._usual
        while True:
            rivals = [best - {op} for op in sorted(best & present)]
            rivals += [best | {op} for op in self._suspects(solution(best).errors, used) if op not in best]
            winner = min([best, *rivals], key=loss)
            if winner == best:
                return self._refusing(best), solution(best)
            best = winner

    def solver(self, refused: Operators = frozenset()) -> Solver:
        if refused not in self._solvers:
            groups = [self._observe(index, refused) for index in range(len(self._measurements))]
            self._solvers[refused] = Solver(groups, self._name, self._precision)
        return self._solvers[refused]

    def _suspects(self, errors: Array, used: NDArray[np.bool_]) -> list[str]:
        """The operators whose round trips would follow the errors most closely."""
        latency_ms = np.array([each.latency_ms for each in self._measurements])
        effects = self._occurrences[used] / latency_ms[used, None]
        scores = errors[used] @ effects / np.maximum(np.linalg.norm(effects, axis=0), 1e-30)
        return [
            self._candidates[index] for index in np.argsort(-scores)[:_SUSPECTS] if scores[index] > _MIN_SCORE
        ]

    def _observe(self, index: int, refused: Operators) -> list[Observation]:
        key = index, refused.intersection(self._counts[index])
        if key not in self._observations:
            self._observations[key] = observe(self._measurements[index], self._refusing(key[1]))
        return self._observations[key]

    def _refusing(self, refused: Operators) -> Compute:
        stated = self._start.units[self._name].unsupported_operators
        return self._start.with_unit(self._name, unsupported_operators=(*stated, *sorted(refused)))
