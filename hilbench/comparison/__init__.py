"""Runs set against each other: two for a gate, many for a history or a matrix of backends."""

from hilbench.comparison.change import MIN_EFFECT_PCT
from hilbench.comparison.runs import compare_runs
from hilbench.comparison.verdicts import Comparison

__all__ = ["MIN_EFFECT_PCT", "Comparison", "compare_runs"]
