import math
import random
from dataclasses import replace

import pytest

from benchmarks.tune_search import attempt, rugged, smooth
from hilbench.tuning.answer import pareto_front
from hilbench.tuning.gaussian_process import coordinates_of, posterior
from hilbench.tuning.search import SCREENING_CALLS, Rejection, Search, Trial


def searched(values, outcome=lambda index, calls: None, limit=None, costs=None, launch=0):
    """A search without noise, and the trials that it asked for. `costs` must stay within `limit`."""
    asked = []

    def measure(index, calls):
        asked.append((index, calls))
        violation = math.log(costs[index] / limit) if limit else -1.0
        trial = Trial(
            values[index], calls or 100, 1.0, launch + (calls or 110), spread=0.02, violation=violation
        )
        return outcome(index, calls) or trial

    search = Search([{"x": index} for index in range(len(values))])
    search.run(measure)
    return search, asked


@pytest.mark.parametrize("space", [smooth, rugged])
@pytest.mark.parametrize("seed", range(2))
def test_it_comes_near_the_best_in_a_quarter_of_a_sweeps_calls(space, seed):
    loss, share = attempt(space, seed)
    assert loss <= 0.02 and share <= 0.25


def test_where_launches_are_costly_it_still_finds_the_bottom_of_a_bowl_in_a_quarter():
    loss, share = attempt(smooth, 0, launch_calls=110)
    assert loss <= 0.02 and share <= 0.25


def test_where_the_settings_follow_no_pattern_it_takes_longer_rather_than_miss():
    values = [1.01**rank for rank in random.Random(0).sample(range(60), 60)]
    search, _ = searched(values, launch=110)
    assert search.winner.value <= 1.02 and search.spent_s > 0.25 * search.sweep_s


@pytest.mark.parametrize("launch", [0, 110])
def test_only_costly_launches_leave_settings_untried_and_never_the_best_within_the_bounds(launch):
    values, costs = [1.05**-index for index in range(100)], [1.05**index for index in range(100)]
    search, _ = searched(values, limit=1.05**40.5, costs=costs, launch=launch)
    assert search.winner.index == 40
    assert any(candidate.is_untried for candidate in search.candidates) == bool(launch)


def test_a_costly_launch_is_used_for_more_calls():
    _, asked = searched([1.0, 1.5, 2.0], launch=80)
    assert [calls for _, calls in asked[:3]] == [SCREENING_CALLS, 20, 20]


def test_the_posterior_follows_numbers_by_their_order_and_keeps_names_apart():
    settings = [{"backend": name, "size": 2**power} for name in ("gpu", "cpu", "npu") for power in range(9)]
    known = {index: index % 9 + 10.0 * (index // 9) for index in range(18) if index != 4}
    fitted = posterior(coordinates_of(settings), known)
    assert fitted.mean[4] == pytest.approx(4, abs=0.2)
    assert fitted.stdev[22] > 5 * fitted.stdev[4]


def test_clear_losers_get_one_look_and_the_best_two_a_confirmation():
    search, asked = searched([9.0, 1.0, 5.0, 2.0])
    assert sorted(asked[:4]) == [(index, SCREENING_CALLS) for index in range(4)]
    assert asked[4:] == [(1, None), (3, None)]
    assert search.winner.index == 1 and search.settled


def test_one_lucky_look_does_not_win():
    def lucky(index, calls):
        return Trial(0.97, calls, 1.0, calls, spread=0.02) if (index, calls) == (0, SCREENING_CALLS) else None

    assert searched([1.2, 1.0, 1.1], lucky)[0].winner.index == 1


def test_a_short_trials_lead_is_believed_less_than_a_long_ones():
    short, long = Trial(0.96, 4, 1.0, 4, spread=0.05), Trial(0.97, 100, 1.0, 100, spread=0.05)
    search = Search([{"x": index} for index in range(10)])
    for candidate, trial in zip(
        search.candidates, [short, long, *[replace(short, value=1.0)] * 8], strict=True
    ):
        candidate.add(trial)
    assert search.ranking()[0].index == 0
    search._shrink(search._call_variance())
    assert [candidate.index for candidate in search.ranking()[:2]] == [1, 0]


def test_a_leader_that_fails_its_confirmation_gives_way():
    search, _ = searched(
        [1.0, 2.0, 3.0], lambda i, calls: Rejection("no") if (i, calls) == (0, None) else None
    )
    assert search.winner.index == 1 and search.candidates[0].rejection == "no"


def test_the_winner_is_the_best_within_the_bounds():
    search, asked = searched([1.0, 2.0, 3.0, 4.0], limit=10, costs=[20, 10.2, 9.8, 5])
    assert search.winner.index == 2
    assert [calls for index, calls in asked if index == 0] == [SCREENING_CALLS]


def test_there_may_be_no_winner():
    search, _ = searched([1.0, 2.0], limit=10, costs=[30, 20])
    assert search.winner is None and search.ranking()[0].index == 1
    search, _ = searched([1.0, 2.0], lambda index, calls: Rejection("no"))
    assert search.winner is None and not search.ranking()


def test_equals_are_not_raced_for_ever():
    search, _ = searched([1.0] * 200)
    assert search.winner and not search.settled and search.spent_s <= 0.25 * 200 * 110


def test_the_front_holds_what_nothing_beats_on_both_axes():
    points = [(3, 1, "c"), (1, 5, "a"), (2, 5, "worse a"), (2, 2, "b"), (2, 3, "worse b"), (4, 1, "worse c")]
    assert [name for _, _, name in pareto_front(points, lambda point: point[:2])] == ["a", "b", "c"]
