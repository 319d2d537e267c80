import itertools

import numpy as np

import hilbench
from hilbench.comparison import compare_runs
from hilbench.comparison.history import history_of, without_layers
from hilbench.report.terminal import as_text
from hilbench.report.views.history import view
from hilbench.results.findings import finding
from tests.report.synthetic import PHONE, case, noisy, write_run


def night(folder, number, median_ms, **fields):
    """Three launches that lie 4% apart."""
    times_ms = noisy(median_ms, 300, seed=number) * np.repeat([0.96, 1, 1.04], 100)
    return write_run(folder / f"night{number}", case(times_ms, rounds=3, **fields))


def verdicts(runs):
    """Of each run against the one before: by `history`, and by `compare`."""
    [own] = history_of(runs).cases
    return [p.verdict for p in own.points[1:]], [
        compare_runs(*p).cases[0].verdict for p in itertools.pairwise(runs)
    ]


def test_a_long_history_does_not_hide_what_compare_calls_a_regression(tmp_path):
    runs = [night(tmp_path, number, 15 if number == 39 else 10) for number in range(40)]
    by_history, by_compare = verdicts(runs)
    assert by_history == by_compare == ["not-enough-data"] * 38 + ["worse"]
    shown = as_text(view(history_of(runs)))
    assert "worse in night39: P50 +" in shown
    assert shown.count("not enough data") == 38


def test_a_slowdown_that_a_fallback_explains_is_a_regression_in_both(tmp_path):
    runs = [night(tmp_path, 0, 10), night(tmp_path, 1, 15, findings=[finding("fallback", "On the CPU.")])]
    assert verdicts(runs) == (["worse"], ["worse"])
    assert compare_runs(*runs).exit_code == 1


def test_cases_are_matched_as_compare_matches_them(tmp_path):
    renamed, twin = PHONE.model_copy(update={"soc": "chip v2"}), PHONE.model_copy(update={"address": "B2"})
    assert verdicts([night(tmp_path, 0, 10), night(tmp_path, 1, 15, device=renamed)]) == (
        ["worse"],
        ["worse"],
    )
    both = [write_run(tmp_path / name, case(), case(noisy(20), device=twin)) for name in "ab"]
    assert [[p.verdict for p in each.points] for each in history_of(both).cases] == [[None, "no-change"]] * 2


def test_the_layers_play_no_part(tmp_path):
    run = hilbench.run("quickstart", output=tmp_path / "run")
    reduced = without_layers(run)
    assert run.cases[0].prediction["layers"] and not reduced.cases[0].prediction["layers"]
    assert history_of([reduced] * 2).as_json() == history_of([run] * 2).as_json()


def test_a_long_history_lists_its_last_runs_and_every_change(tmp_path):
    before, after = (write_run(tmp_path / f"night{n}", case(noisy(10 + 5 * n))) for n in (0, 1))
    shown = as_text(view(history_of([before, *[after] * 120])))
    assert (shown.count("night1 "), "The last 100 runs" in shown) == (100, True)
    assert "worse in night1: P50 +" in shown
