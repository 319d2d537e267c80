"""A case whose optional backend is there in one run and not in another."""

import pytest

import hilbench
from hilbench.comparison import compare_runs
from hilbench.comparison.gate import Gate
from hilbench.comparison.history import history_of
from hilbench.comparison.matrix import matrix_of
from hilbench.report.terminal import as_text
from hilbench.report.views import history
from hilbench.results.findings import finding
from hilbench.results.folder import load_run
from hilbench.results.records import Accuracy
from tests.report.synthetic import case, noisy, write_run


def on(backend, times_ms, **more):
    workload = {"runtime": "litert", "model": "net.tflite", "backend": backend, "optional": True}
    return case(times_ms, params={"workload.backend": backend}, settings={"workload": workload}, **more)


@pytest.fixture
def night(tmp_path_factory):
    def run(npu_ms):
        if npu_ms:
            npu = on("npu", noisy(npu_ms), accuracy=Accuracy(cosine=1.0))
        else:
            npu = on("npu", [], status="skipped", findings=[finding("backend-absent", "No driver.")])
        return write_run(tmp_path_factory.mktemp("night"), on("cpu", noisy()), npu)

    return run


def test_a_backend_that_has_gone_does_not_pass(night):
    comparison = Gate(night(2), allow_suspect=True).judge(night(None))
    assert (comparison.exit_code, comparison.cases[1].reason) == (4, "the candidate was skipped. No driver.")
    judged = load_run(comparison.candidate.path)
    assert hilbench.exit_code(judged.cases, judged.manifest.answers) == 4
    assert "backend=npu (skipped)" in judged.manifest.answers[0].sentence


def test_one_that_was_never_there_does_not_stop_a_pass(night):
    comparison = Gate(night(None)).judge(night(None))
    assert (comparison.exit_code, comparison.tally) == (0, "1 no change; 1 skipped")
    judged = load_run(comparison.candidate.path)
    assert hilbench.exit_code(judged.cases, judged.manifest.answers) == 0


def test_one_that_is_new_cannot_be_judged(night):
    assert compare_runs(night(None), night(2)).cases[1].verdict == "not-enough-data"


def test_a_history_says_once_that_it_went_and_judges_across_the_gap(night):
    runs = [night(npu_ms) for npu_ms in (None, 2, None, None, 3)]
    found = history_of(runs)
    assert [point.verdict for point in found.cases[1].points] == [None, None, None, None, "worse"]
    shown = as_text(history.view(found))
    assert shown.count("skipped in") == shown.count(f"skipped in {runs[2].path.name}: No driver.") == 1


def test_a_matrix_no_longer_allows_it(night):
    def rulings(*npu_ms):
        (cell,) = matrix_of(list(map(night, npu_ms))).cells
        return [(each.backend, each.reason or each.ruling) for each in cell.backends]

    assert rulings(None, 2) == [("npu", "allow"), ("cpu", "allow")]
    assert rulings(2, None) == [("cpu", "allow"), ("npu", "backend-absent")]
    assert rulings(None) == [("cpu", "allow")]
