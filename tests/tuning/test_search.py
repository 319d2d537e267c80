import math

import pytest

from benchmarks.tune_search import attempt, rugged, smooth
from hilbench.tuning.answer import pareto_front
from hilbench.tuning.search import FIRST_CALLS, Rejection, Search, Trial


def searched(values, outcome=lambda index, calls: None, limit=None, costs=None):
    """A search without noise, and the trials that it asked for. `costs` must stay within `limit`."""
    asked = []

    def measure(index, calls):
        asked.append((index, calls))
        excess = math.log(costs[index] / limit) if limit else -1.0
        trial = Trial(values[index], calls or 100, 1.0, calls or 110, spread=0.02, excess=excess)
        return outcome(index, calls) or trial

    search = Search(len(values))
    search.run(measure)
    return search, asked


@pytest.mark.parametrize("space", [smooth, rugged])
@pytest.mark.parametrize("seed", range(2))
def test_it_comes_near_the_best_in_a_quarter_of_a_sweeps_calls(space, seed):
    loss, share = attempt(space, seed)
    assert loss <= 0.02 and share <= 0.25


def test_clear_losers_get_one_look_and_the_best_two_a_confirmation():
    search, asked = searched([9.0, 1.0, 5.0, 2.0])
    assert sorted(asked[:4]) == [(index, FIRST_CALLS) for index in range(4)]
    assert asked[4:] == [(1, None), (3, None)]
    assert search.winner.index == 1 and search.settled


def test_one_lucky_look_does_not_win():
    def lucky(index, calls):
        return Trial(0.97, calls, 1.0, calls, spread=0.02) if (index, calls) == (0, FIRST_CALLS) else None

    assert searched([1.2, 1.0, 1.1], lucky)[0].winner.index == 1


def test_a_leader_that_fails_its_confirmation_gives_way():
    search, _ = searched(
        [1.0, 2.0, 3.0], lambda i, calls: Rejection("no") if (i, calls) == (0, None) else None
    )
    assert search.winner.index == 1 and search.standings[0].rejection == "no"


def test_the_winner_is_the_best_within_the_bounds():
    search, asked = searched([1.0, 2.0, 3.0, 4.0], limit=10, costs=[20, 10.2, 9.8, 5])
    assert search.winner.index == 2
    assert [calls for index, calls in asked if index == 0] == [FIRST_CALLS]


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
    assert [name for _, _, name in pareto_front(points)] == ["a", "b", "c"]
