import numpy as np
import pytest

from benchmarks.compare_power import one_launch, rates, ten_rounds
from hilbench.comparison.change import changes, overall
from hilbench.comparison.estimates import from_samples
from tests.report.synthetic import noisy


def side(times_ms, rounds=1):
    return from_samples(times_ms, np.arange(len(times_ms)) * rounds // len(times_ms))


@pytest.mark.parametrize("draw", [one_launch, ten_rounds])
def test_false_alarms_are_rare_and_a_three_percent_slowdown_is_caught(draw):
    _, false_alarms, caught, _ = rates(draw, 300)
    assert false_alarms <= 0.05
    assert caught >= 0.90


@pytest.mark.parametrize(
    ("factor", "n", "verdict"),
    [(1.1, 1000, "worse"), (0.9, 1000, "better"), (1.01, 1000, "no-change"), (2, 5, "not-enough-data")],
)
def test_verdicts(factor, n, verdict):
    assert overall(changes(side(noisy(n=n)), side(noisy(10 * factor, n, seed=1)), 3)) == verdict


def test_a_thin_tail_leaves_an_unchanged_p50_unchanged():
    found = changes(side(noisy(n=100)), side(noisy(n=100, seed=1)), 3)
    assert (found["p99"].verdict, found["p99"].interval_pct) == ("not-enough-data", (None, None))
    assert overall(found) == "no-change"


def test_a_slower_tail_alone_is_a_regression():
    times_ms = noisy(seed=1)
    times_ms[::10] *= 2
    found = changes(side(noisy()), side(times_ms), 3)
    assert (found["p50"].verdict, overall(found)) == ("no-change", "worse")


def with_stalls(rng):
    """P99 flips between a usual call and a stall."""
    return noisy(seed=rng) * np.where(rng.random(1000) < 0.01, 3, 1), np.ones(1000, int)


def with_uneven_launches(rng):
    return noisy(seed=rng) * np.repeat(np.exp(rng.normal(0, 0.05, 5)), 200), np.arange(1000) // 200


@pytest.mark.parametrize("draw", [with_stalls, with_uneven_launches])
def test_false_alarms_stay_rare_where_the_noise_is_awkward(draw):
    assert rates(draw, 300)[1] <= 0.05


def test_launches_that_differ_fool_blocks_but_not_rounds():
    before, after = (
        noisy(seed=s) * np.repeat(levels, 200)
        for s, levels in enumerate(([1] * 5, [1.1, 0.9, 1.1, 0.95, 1.1]))
    )
    assert overall(changes(side(before, 5), side(after, 5), 3)) == "not-enough-data"
    assert overall(changes(side(before[:200]), side(after[:200]), 3)) == "worse"


def test_more_cases_widen_the_interval():
    sides = side(noisy()), side(noisy(seed=1))
    alone, among = (changes(*sides, 3, count)["p50"].interval_pct for count in (1, 100))
    assert among[0] < alone[0] < alone[1] < among[1]


def test_a_coarse_timer_raises_no_alarm():
    before, after = np.tile([10.0] * 51 + [11.0] * 49, 10), np.tile([10.0] * 49 + [11.0] * 51, 10)
    assert changes(side(before), side(after), 3)["p50"].verdict == "not-enough-data"
    assert overall(changes(side(np.zeros(50)), side(np.zeros(50)), 3)) == "no-change"
