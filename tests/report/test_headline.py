import pytest

from hilbench.report import render
from hilbench.results.findings import finding, reweigh
from hilbench.results.records import Checks, ExpectationResult
from tests.report.synthetic import case, noisy, write_run

BOTH = Checks(clocks="verified", heat="verified")
HEAT = Checks(heat="verified")
BUSY = finding("busy-device", "The CPUs were 100% busy before the case.")


def told(tmp_path, *cases, format_name="table"):
    numbered = [case(noisy(n=20), params={"n": n}, **fields) for n, fields in enumerate(cases)]
    return " ".join(render(write_run(tmp_path / format_name, *numbered), format_name).split())


@pytest.mark.parametrize(
    ("cases", "word", "verified"),
    [
        ([{"checks": BOTH}], "pass", "Verified: clocks, heat."),
        ([{}], "pass, unverified", "Not verified: clocks, heat."),
        ([{"checks": HEAT}], "pass, clocks unverified", "Verified: heat. Not verified: clocks."),
        (
            [{"checks": BOTH}, {"checks": HEAT}],
            "pass, clocks unverified",
            "Verified: clocks in 1 of 2 cases, heat. Not verified: clocks in 1 of 2 cases.",
        ),
        ([{"checks": BOTH}, {"status": "skipped"}], "pass", "Verified: clocks, heat."),
        (
            [{"checks": Checks(clocks="verified", heat="violated")}],
            "pass, heat unverified",
            "Verified: clocks. Not held: heat.",
        ),
        ([{"checks": BOTH, "findings": [BUSY]}], "pass, on a busy device", "Verified: clocks, heat."),
        ([{"checks": BOTH, "findings": reweigh([BUSY], [BUSY.code], [])}], "pass", "Verified: clocks, heat."),
        ([{"status": "suspect"}], "inconclusive", "Not verified: clocks, heat."),
    ],
)
def test_the_headline_says_what_was_verified(tmp_path, cases, word, verified):
    table, markdown = told(tmp_path, *cases), told(tmp_path, *cases, format_name="md")
    assert f" {word}. {len(cases)} case" in table and table.endswith(verified)
    assert f"**{word.capitalize()}.**" in markdown and verified in markdown


@pytest.mark.parametrize("format_name", ["table", "md", "html"])
def test_results_come_first_and_a_note_on_every_case_is_said_once(tmp_path, format_name):
    met = ExpectationResult(metric="p50", bound="<= 99ms", value=10.0, verdict="met")
    both = {"findings": [finding("unlocked", "No clock was locked.")], "expectations": [met]}
    report = told(tmp_path, both, both, {"status": "skipped"}, format_name=format_name)

    assert report.index("P99") < report.index("Findings")
    assert report.count("No clock was locked.") == 1
    assert "2 expectations: 2 met." in report
    assert "99ms" not in report.partition("Findings")[2].partition("</section>")[0]
    assert 'class="badge pass"' not in report


def test_a_note_on_every_case_in_other_figures_is_shown_for_one(tmp_path):
    cases = [{"findings": [finding("outliers", f"{count} samples lie far out.")]} for count in (2, 3, 4)]
    report = told(tmp_path, *cases)
    assert "In every case, with its own figures. For n=0: 2 samples lie far out." in report
    assert "3 samples" not in report


def test_notes_that_differ_in_more_than_figures_are_not_passed_off_as_one(tmp_path):
    messages = ["input_1 was made up.", "input_2 was made up."]
    report = told(tmp_path, *({"findings": [finding("made-up-inputs", text)]} for text in messages))
    assert all(f"n={at}: {text}" in report for at, text in enumerate(messages))
