"""A case whose files are damaged is left out loudly, and never passes."""

import os
from pathlib import Path

import pytest

import hilbench
from hilbench.comparison import compare_runs
from hilbench.errors import ExitCode
from hilbench.report import FORMATS, export
from hilbench.results.folder import load_run
from hilbench.results.merge import merge_runs
from tests.report.synthetic import case, noisy, write_run


def first_lines(data, count):
    return b"".join(data.splitlines(keepends=True)[:count])


DAMAGE = {
    "empty": ("case.json", lambda data: b""),
    "cut": ("case.json", lambda data: data[:200]),
    "zeroed": ("case.json", lambda data: bytes(len(data))),
    "no case": ("case.json", lambda data: b"{}"),
    "another case": ("case.json", lambda data: data.replace(b"case-1", b"case-0")),
    "samples gone": ("samples.csv", None),
    "samples empty": ("samples.csv", lambda data: b""),
    "samples cut at a line's end": ("samples.csv", lambda data: first_lines(data, 30)),
    "last sample cut": ("samples.csv", lambda data: data[:-3]),
    "samples with a hole": ("samples.csv", lambda data: data[:300] + bytes(300) + data[600:]),
    "samples twice": ("samples.csv", lambda data: data + data.partition(b"\n")[2]),
    "a sample changed": ("samples.csv", lambda data: data[:-2] + b"\n"),
}


def two_cases(path, times_ms=None):
    return write_run(path, *(case(own, params={"n": n}) for n, own in enumerate([None, times_ms])))


def damaged(run, how, case_id="case-1"):
    name, change = DAMAGE[how]
    file = run.path / "cases" / case_id / name
    file.write_bytes(change(file.read_bytes())) if change else file.unlink()
    return load_run(run.path)


@pytest.mark.parametrize("how", DAMAGE)
def test_it_is_named_and_passes_on_neither_side(tmp_path, how):
    healthy, run = two_cases(tmp_path / "healthy"), damaged(two_cases(tmp_path / "run"), how)
    named = f"{Path('case-1', DAMAGE[how][0])} is damaged"

    assert ([each.id for each in run.cases], run.unfinished) == (["case-0"], 1)
    assert named in run.gaps[0]
    for comparison in (compare_runs(healthy, run), compare_runs(run, healthy)):
        assert [each.verdict for each in comparison.cases] == ["no-change"]
        assert comparison.exit_code == ExitCode.INCONCLUSIVE
        assert named in comparison.notes[0]


def test_a_regression_in_the_lost_samples_does_not_pass(tmp_path):
    baseline = two_cases(tmp_path / "baseline")
    slower = two_cases(tmp_path / "slower", [*noisy(10, 100), *noisy(20, 900)])
    assert compare_runs(baseline, slower).exit_code == ExitCode.FAILED
    file = slower.path / "cases/case-1/samples.csv"
    file.write_bytes(first_lines(file.read_bytes(), 101))

    comparison = compare_runs(baseline, load_run(slower.path))
    assert comparison.exit_code == ExitCode.INCONCLUSIVE
    assert "it has 100 of the case's 1000 samples" in comparison.notes[0]


def test_every_report_shows_the_healthy_cases(tmp_path):
    run = damaged(two_cases(tmp_path / "run"), "samples with a hole")
    reports = {name: export(run, name) for name in FORMATS}
    assert all("is damaged" in " ".join(reports[name].split()) for name in ("table", "md", "html", "junit"))
    assert '"unfinished": 1' in reports["json"]


def test_a_merged_run_lacks_it(tmp_path):
    merged = merge_runs([damaged(two_cases(tmp_path / "run"), "last sample cut")], tmp_path / "all")
    assert ([each.id for each in merged.cases], merged.unfinished) == (["case-0"], 1)


@pytest.mark.parametrize("how", ["empty", "last sample cut"])
def test_resume_measures_it_again(tmp_path, how):
    (tmp_path / "s.yaml").write_text(
        "workload: {runtime: command, run: 'echo 1 {params.n}', samples: {pattern: '\\d'}}\nsweep: {params.n: [1, 2]}\n"
        "conditions: {max_busy: off}"
    )
    first = hilbench.run(tmp_path / "s.yaml", "local", tmp_path / "run")
    kept = first.case_folder(first.cases[0]) / "case.json"
    written_ns = kept.stat().st_mtime_ns
    assert damaged(first, how, first.cases[1].id).gaps

    again = hilbench.run(tmp_path / "s.yaml", "local", tmp_path / "run", resume=True)
    assert ([each.latency_ms.mean for each in again.cases], again.gaps) == ([1, 1.5], [])
    assert kept.stat().st_mtime_ns == written_ns


def test_a_case_is_on_the_disk_before_it_is_marked_finished(tmp_path, monkeypatch):
    folder, synced = tmp_path / "cases" / "case-0", set()

    def fsync(descriptor):
        if not (folder / "case.json").exists():
            synced.add(os.fstat(descriptor)[1:7])  # from the inode to the size

    monkeypatch.setattr(os, "fsync", fsync)
    write_run(tmp_path, case())
    assert {file.name for file in folder.iterdir() if file.stat()[1:7] in synced} == {
        "case.json",
        "samples.csv",
        "telemetry.csv",
    }
