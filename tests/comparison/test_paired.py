"""Pairs of launches: their intervals, the rule that stops them, and two variants of a stored run."""

import math

import numpy as np
import pytest
from scipy import integrate, stats

from benchmarks import paired_power
from hilbench import compare_variants
from hilbench.comparison.disturbances import disturbances
from hilbench.comparison.paired import EFFECT_SIZE_SD, Pairs, critical_t, paired_changes, round_figures
from hilbench.comparison.variants import PairedTest
from hilbench.errors import InputError
from hilbench.measure.pairing import order_in_pair
from hilbench.report.views.comparison import FORMATS
from hilbench.results.findings import finding
from hilbench.results.records import CaseResult, Latency
from tests.report.synthetic import PHONE, case, write_run

CASE = CaseResult(id="case", name="net", device=PHONE, status="valid")


def pairs(shifts):
    return Pairs(np.full(len(shifts), 10.0), 10 * np.exp(shifts))


def launches(factor, rounds=20, seed=0):
    """Of 30 calls each, on a device that slows down by a third."""
    rng = np.random.default_rng(seed)
    levels = np.linspace(0, 0.3, rounds) + rng.normal(0, 0.005, rounds)
    return 10 * factor * np.exp(levels[:, None] + rng.normal(0, 0.02, (rounds, 30))).ravel()


def variant(name, factor=1.0, rounds=20, more=None, **fields):
    params = {"variant": name} | (more or {})
    return case(launches(factor, rounds, len(name)), params=params, rounds=rounds, **fields)


@pytest.mark.parametrize("count", [6, 25])
def test_the_sequential_margin_is_where_the_bayes_factor_reaches_its_limit(count):
    t = critical_t(count, 0.025, is_sequential=True)

    def density(effect):
        return stats.nct.pdf(t, count - 1, effect * math.sqrt(count)) * stats.norm.pdf(
            effect, scale=EFFECT_SIZE_SD
        )

    effects = np.linspace(-1, 8, 300)
    assert integrate.trapezoid(density(effects), effects) / stats.t.pdf(t, count - 1) == pytest.approx(
        40, 0.01
    )


def test_an_interval_holds_at_every_look_where_a_fixed_one_does_not():
    def ever_misses(shifts, is_sequential):
        looks = (
            paired_changes({"p50": pairs(shifts[:n])}, 3, 1, is_sequential)
            for n in (5, 7, 10, 14, 20, 28, 40, 60)
        )
        return any(low > 0 or high < 0 for low, high in (each["p50"].interval_pct for each in looks) if low)

    trials = np.random.default_rng(5).normal(0, 0.05, (100, 60))
    sequential, fixed = (np.mean([ever_misses(shifts, kind) for shifts in trials]) for kind in (True, False))
    assert sequential <= 0.025 < 0.05 < fixed


def test_under_drift_pairs_decide_in_a_third_of_the_time_in_which_separate_runs_cannot():
    noise = paired_power.Noise()
    rates, seconds = paired_power.ab_rates(noise, 10)
    assert paired_power.is_good(*rates), rates
    assert not paired_power.is_good(*paired_power.separate_rates(noise, 3, 3 * seconds))


def test_the_order_is_balanced_in_every_two_pairs_and_random_between_them():
    firsts = np.array([order_in_pair("seed", pair)[0] for pair in range(200)]).reshape(-1, 2)
    assert (firsts.sum(axis=1) == 1).all() and 35 < firsts[:, 0].sum() < 65


def test_a_disturbed_launch_does_not_move_the_change():
    shifts = np.random.default_rng(1).normal(0, 0.005, 14)
    shifts[3] = 1.0
    change = paired_changes({"p50": pairs(shifts)}, 3)["p50"]
    assert (change.verdict, abs(change.change_pct) < 0.5) == ("no-change", True)


def test_a_tail_that_looks_worse_keeps_an_unchanged_case_going():
    calm, spread = np.linspace(-0.002, 0.002, 6), np.linspace(-0.1, 0.1, 6)
    test = PairedTest()
    rows = [
        test.judge(CASE, CASE, {"p50": pairs(calm), "p95": pairs(spread + tail)}) for tail in (0, 0.15, 1)
    ]
    assert [(row.verdict, test.wants_more(row)) for row in rows] == [
        ("no-change", False),
        ("no-change", True),
        ("worse", False),
    ]


def test_a_launch_gives_only_the_figures_that_it_has_calls_for():
    def names(**fields):
        return list(round_figures(CASE.model_copy(update=fields)))

    full = {"mean": 1, "p50": 1, "p95": 2, "p99": 3}
    assert [names(latency_ms=Latency(n=n, **full)) for n in (19, 20, 100)] == [
        ["p50"],
        ["p50", "p95"],
        ["p50", "p95", "p99"],
    ]
    assert names(latency_ms=Latency(mean=1)) == ["mean"]
    assert names(metrics={"tokens_per_s": 9, "tokens_per_s_stdev": 1}) == ["metrics.tokens_per_s"]


def test_a_speed_that_falls_is_worse():
    found = paired_changes({"metrics.tokens_per_s": pairs(np.linspace(-0.11, -0.1, 6))}, 3)
    [change] = found.values()
    assert (change.verdict, change.ruled_out_pct) == ("worse", -change.interval_pct[0])


def test_variants_of_a_stored_run_are_paired_by_round_and_by_their_other_parameters(tmp_path):
    cases = [
        variant(name, factor, more={"workload.threads": threads})
        for name, factors in (("fp32", (1, 2)), ("int8 <b>", (1.05, 2)))
        for threads, factor in enumerate(factors, 1)
    ]
    comparison = compare_variants(write_run(tmp_path, *cases), "FP32", "variant=int8 <b>")
    assert [(label, row.verdict) for label, row in comparison.labelled] == [
        ("threads=1", "worse"),
        ("threads=2", "no-change"),
    ]
    first = comparison.as_json()["cases"][0]
    assert (comparison.exit_code, first["pairs"], len(first["pair_changes_pct"]["p50"])) == (1, 20, 20)
    assert first["changes"]["p50"]["change_pct"] == pytest.approx(5, abs=0.7)
    assert "threads=1: P50 in 20 pairs" in FORMATS["table"](comparison)
    assert "<b>" not in FORMATS["md"](comparison) + FORMATS["junit"](comparison)


def test_variants_of_one_launch_each_cannot_be_decided(tmp_path):
    comparison = compare_variants(write_run(tmp_path, variant("a", rounds=1), variant("bb", 2, 1)), "a", "bb")
    assert (comparison.exit_code, "Measure in more rounds" in comparison.cases[0].reason) == (4, True)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (("a", "c"), "no case is described by 'c'"),
        (("a", "net"), "both describe a"),
        ((), "not made by `ab`"),
    ],
)
def test_words_that_name_no_two_variants_are_refused(tmp_path, words, said):
    with pytest.raises(InputError, match=said):
        compare_variants(write_run(tmp_path, variant("a", rounds=3), variant("b", rounds=3)), *words)


@pytest.mark.parametrize(
    ("code", "rounds", "deny", "exit_code"),
    [
        ("throttled", [2, 9], [], 0),
        ("throttled", [2, 9], ["throttled"], 4),
        ("throttled", [2, 3, 4, 9], [], 4),
        ("wrong-output", [1], [], 4),
    ],
)
def test_only_a_few_disturbed_launches_are_excused(tmp_path, code, rounds, deny, exit_code):
    doubted = variant("bb", findings=[finding(code, "So it was.", rounds=rounds)], settings={"deny": deny})
    comparison = compare_variants(write_run(tmp_path, variant("a"), doubted), "a", "bb")
    assert comparison.exit_code == exit_code
    assert any("disturbed (throttled)" in note for note in comparison.notes) == (exit_code == 0)


@pytest.mark.parametrize(
    ("in_a", "deny", "pilots", "is_shared"),
    [(8, [], 1, True), (7, [], 1, False), (8, ["throttled"], 1, False), (8, [], 0, False)],
)
def test_heat_is_excused_where_it_struck_both_sides_of_ab_alike(in_a, deny, pilots, is_shared):
    def side(launches, **settings):
        hot = finding("throttled", "So it was.", rounds=list(range(2, 2 + launches)))
        return CASE.model_copy(update={"findings": [hot], "status": "suspect", "settings": settings})

    old, new = side(in_a, deny=deny), side(16)
    found = disturbances(old, new, 20, pilots)
    assert {found.excused_in(each).status for each in (old, new)} == {"valid" if is_shared else "suspect"}
