import json
from dataclasses import replace

import pytest

import hilbench
from hilbench.comparison import compare_runs
from hilbench.comparison.collection import with_cases
from hilbench.comparison.gate import Gate
from hilbench.errors import InputError
from hilbench.report.views.comparison import FORMATS
from hilbench.results.findings import finding
from hilbench.results.folder import load_run
from hilbench.results.records import Latency, LockRecord
from tests.report.synthetic import EMULATOR, PHONE, case, noisy, write_run
from tests.rig.scenarios import model, write_scenario

SLOW = noisy(12, seed=1)


@pytest.fixture
def compare(tmp_path_factory):
    def compared(before, after, **options):
        runs = (write_run(tmp_path_factory.mktemp("run"), *cases) for cases in (before, after))
        comparison = compare_runs(*runs, **options)
        assert all(render(comparison) for render in FORMATS.values())
        return comparison

    return compared


def test_a_changed_model_still_compares_and_every_difference_is_named(tmp_path):
    def run(name, times_ms, version):
        lock = LockRecord(clock="gpu", requested="max", min_hz=version * 10**8, max_hz=version * 10**8)
        settings = {"workload": {"model": f"/{name}/net.onnx"}}
        one = case(
            times_ms, id=name, software={"model_sha256": str(version) * 64}, locks=[lock], settings=settings
        )
        facts = {"address": "A1", "build": f"b{version}", "gpu_driver_version": f"V@{version}"}
        return write_run(tmp_path / name, one, devices=[facts])

    comparison = compare_runs(run("a", noisy(), 1), run("b", SLOW, 2))
    [found] = json.loads(FORMATS["json"](comparison))["cases"]
    assert (comparison.exit_code, found["verdict"]) == (1, "worse")
    assert found["changes"]["p50"]["interval_pct"][0] < 20 < found["changes"]["p50"]["interval_pct"][1]
    assert {each["what"] for each in found["differences"]} == {
        "build",
        "gpu_driver_version",
        "model_sha256",
        "lock.gpu",
    }
    assert "lock.gpu: 100MHz -> 200MHz" in FORMATS["table"](comparison)
    assert 'failures="1"' in FORMATS["junit"](comparison)


@pytest.mark.parametrize(
    ("times_ms", "code", "allow", "exit_code"),
    [
        (None, "throttled", False, 4),
        (None, "throttled", True, 0),
        (SLOW, "throttled", False, 4),
        (SLOW, "throttled", True, 1),
        (SLOW, "fallback", False, 1),
        ([], "workload-failed", False, 1),
    ],
)
def test_a_suspect_or_failed_candidate_does_not_pass(compare, times_ms, code, allow, exit_code):
    after = case(times_ms, findings=[finding(code, "So it was.")])
    assert compare([case()], [after], allow_suspect=allow).exit_code == exit_code


def test_emulated_against_real_is_refused_unless_told(compare):
    with pytest.raises(InputError, match="--allow-emulated"):
        compare([case()], [case(device=EMULATOR)])
    allowed = compare([case()], [case(device=EMULATOR)], allow_emulated=True)
    assert (len(allowed.cases), allowed.exit_code) == (1, 0)
    assert all("emulated" in render(allowed).lower() for render in FORMATS.values())


def test_cases_match_by_name_parameters_and_kind_of_device(compare):
    twin, other = (
        PHONE.model_copy(update={"address": "B2", "model": model}) for model in ("Phone", "Tablet")
    )
    both = compare([case(), case(SLOW, device=twin)], [case(SLOW, device=twin), case()])
    assert [each.verdict for each in both.cases] == ["no-change"] * 2
    assert compare([case()], [case(device=twin)]).exit_code == 0
    assert "only in the baseline: net on B2" in FORMATS["table"](
        compare([case(), case(device=twin)], [case()])
    )
    for stranger in (case(device=other), case(name="other"), case(params={"lock.gpu": "max"})):
        unmatched = compare([case()], [stranger])
        assert (unmatched.exit_code, len(unmatched.only_in_baseline), len(unmatched.only_in_candidate)) == (
            4,
            1,
            1,
        )
    assert compare([case()], [case(SLOW, device=other, name="other")], by_params=True).exit_code == 1


def test_it_says_when_variation_between_launches_was_missed(compare):
    assert "between launches" in compare([case()], [case(rounds=5)]).notes[0]
    assert compare([case(rounds=5)], [case(rounds=5)]).notes == []


@pytest.mark.parametrize(("mean", "verdict"), [(10.5, "not-enough-data"), (15, "worse")])
def test_a_program_without_samples_is_judged_by_its_extremes(compare, mean, verdict):
    before, after = (
        case([], latency_ms=Latency(n=50, min=m - 1, mean=m, max=m + 1, source="program")) for m in (10, mean)
    )
    assert compare([before], [after]).cases[0].verdict == verdict


@pytest.mark.parametrize(
    ("gap", "said"),
    [
        ({"cases": ["case-0", "never-run"]}, "Unfinished cases: 1"),
        ({"missing_shards": [2]}, "Missing shards: 2"),
        ({"devices": [{"address": "B2", "error": "offline"}]}, "B2 dropped out: offline"),
    ],
)
def test_an_incomplete_candidate_is_inconclusive(tmp_path, gap, said):
    whole = write_run(tmp_path / "run", case())
    comparison = compare_runs(whole, replace(whole, manifest=whole.manifest.model_copy(update=gap)))
    assert comparison.exit_code == 4
    assert all(words in FORMATS["junit"](comparison) for words in ('errors="1"', said))


def test_a_gate_leaves_the_cases_that_closed_it_in_the_run(tmp_path):
    def run(build, times_ms):
        cases = case(params={"lock.gpu": "min"}), case(times_ms, params={"lock.gpu": "max"})
        return write_run(tmp_path / build, *cases, devices=[{"address": "A1", "build": build}])

    kept = load_run(Gate(run("old", noisy())).judge(run("new", noisy(12))).candidate.path)
    [answer] = kept.manifest.answers
    assert answer.sentence == (
        "Against old: regression (1 no change; 1 worse). Look at gpu=max (P50 +20.0%). What differs: build."
    )
    answers = [with_cases([kept], [word])[0].manifest.answers for word in ("gpu=min", "gpu=max")]
    assert answers == [[], [answer]]


def test_files_are_compared_by_their_content(tmp_path):
    def run(checkout, name, content, stored=True):
        (tmp_path / checkout).mkdir()
        (tmp_path / checkout / name).write_text(content)
        sections = {"workload": model(library=name), "measure": {"warmup": 1, "iterations": 12}}
        run = hilbench.run(
            write_scenario(tmp_path / checkout, **sections), "emu:reference", tmp_path / checkout / "run"
        )
        return run if stored else replace(run, cases=[run.cases[0].model_copy(update={"file_sha256": {}})])

    def differing(other):
        return [each.what for each in compare_runs(ours, other).cases[0].differences]

    ours = run("ours", "lib.so", "one")
    assert differing(run("moved", "lib.so", "one")) == differing(run("renamed", "lib2.so", "one")) == []
    assert differing(run("rebuilt", "lib.so", "two")) == ["workload.library_sha256"]
    # A run from before there were digests.
    assert differing(run("old", "lib.so", "one", stored=False)) == []
    assert differing(run("older", "lib2.so", "one", stored=False)) == ["workload.library"]


def test_python_callers_can_gate_a_run(tmp_path):
    def run(name, level, **options):
        sections = {"workload": model(), "lock": {"gpu": level}, "measure": {"warmup": 1, "iterations": 40}}
        return hilbench.run(write_scenario(tmp_path, **sections), "emu:reference", tmp_path / name, **options)

    baseline = run("baseline", "max")
    slower = run("slower", "min", baseline=baseline.path, min_effect_pct=5)
    assert (slower.cases[0].rounds, hilbench.exit_code(slower.cases, slower.manifest.answers)) == (10, 1)
    stored = json.loads((slower.path / "comparison.json").read_text())
    assert (stored["verdict"], stored["min_effect_pct"]) == ("regression", 5)
    with pytest.raises(InputError, match="--allow-emulated"):
        run("refused", "max", baseline=write_run(tmp_path / "real", case()))
    assert not (tmp_path / "refused").exists()


def test_a_switch_that_the_baselines_release_lacked_differs_only_when_on(compare):
    old, off, on = (case(settings={"workload": more}) for more in ({}, {"new": False}, {"new": True}))
    assert [len(compare([old], [new]).cases[0].differences) for new in (off, on)] == [0, 1]


@pytest.mark.parametrize(
    ("second_id", "by_params", "exit_code"),
    [("b-22", False, 4), ("b-22.device", False, 4), ("b-33", True, 4), ("c-33", False, 0), (None, False, 0)],
)
def test_a_case_that_the_baseline_lost_is_not_taken_for_a_new_one(tmp_path, second_id, by_params, exit_code):
    first = case(id="a-11", params={"n": "a"})
    write_run(tmp_path / "old", first, case(id="b-22", params={"n": "b"}))
    (tmp_path / "old/cases/b-22/case.json").unlink()
    others = [case(SLOW, id=second_id, params={"n": second_id[0]})] if second_id else []
    candidate = write_run(tmp_path / "new", first, *others)

    comparison = compare_runs(load_run(tmp_path / "old"), candidate, by_params=by_params)
    assert comparison.exit_code == exit_code
    assert ("The baseline is incomplete" in FORMATS["table"](comparison)) == bool(exit_code)


def test_a_case_may_have_been_in_a_shard_that_the_baseline_lacks(tmp_path):
    baseline = write_run(tmp_path / "old", case(), missing_shards=[2])
    assert compare_runs(baseline, write_run(tmp_path / "new", case(), case(params={"n": 2}))).exit_code == 4
