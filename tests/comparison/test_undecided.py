"""What a comparison says and allows where it cannot decide."""

import numpy as np
import pytest

from hilbench.comparison import compare_runs
from hilbench.errors import InputError
from hilbench.report.views.comparison import FORMATS
from tests.report.synthetic import case, write_run


@pytest.fixture
def run(tmp_path_factory):
    def make(spread, rounds=10, factor=1.0):
        """Its launches lie evenly within that spread, in a random order."""
        rng = np.random.default_rng(rounds)
        levels = rng.permutation(np.linspace(-spread, spread, rounds))
        times_ms = 10 * factor * np.exp(levels[:, None] + rng.normal(0, 0.01, (rounds, 20)))
        return write_run(tmp_path_factory.mktemp("run"), case(times_ms.ravel(), rounds=rounds))

    return make


@pytest.mark.parametrize(
    ("spreads", "side"), [((0.07, 0.005), "baseline"), ((0.005, 0.07), "candidate"), ((0.05, 0.05), "both")]
)
def test_it_names_the_limiting_side_and_rounds_that_do_decide(run, spreads, side):
    comparison = compare_runs(*map(run, spreads))
    [told] = comparison.as_json()["cases"]
    assert (comparison.exit_code, told["limited_by"]) == (4, side)
    assert told["ruled_out_pct"] == told["changes"]["p50"]["interval_pct"][1]
    assert "in P50 is ruled out" in told["reason"] and "--max-regression" in FORMATS["table"](comparison)
    needed = ({"baseline": 10, "candidate": 10} | told["rounds_needed"]).values()
    assert compare_runs(*map(run, spreads, needed)).cases[0].changes["p50"].verdict == "no-change"


@pytest.mark.parametrize(
    ("spread", "factor", "limit_pct", "code", "words"),
    [
        (0.05, 1.0, 20, 0, ["not enough data", "tolerated"]),
        (0.05, 1.0, 3, 4, ["not enough data"]),
        (0.005, 1.05, 10, 0, ["worse", "tolerated"]),
        (0.05, 1.15, 16, 4, ["worse"]),
        (0.005, 1.15, 10, 1, ["worse"]),
        (0.005, 1.0, 10, 0, ["no change"]),
    ],
)
def test_a_limit_passes_only_what_is_shown_to_be_under_it(run, spread, factor, limit_pct, code, words):
    comparison = compare_runs(run(spread), run(spread, factor=factor), max_regression_pct=limit_pct)
    assert (comparison.exit_code, comparison.cases[0].verdict_words) == (code, words)


def test_a_limit_below_the_smallest_effect_is_refused(run):
    with pytest.raises(InputError, match="Lower --min-effect too"):
        compare_runs(run(0.01), run(0.01), max_regression_pct=2)
