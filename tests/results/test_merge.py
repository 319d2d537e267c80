import pytest

from hilbench.errors import InputError
from hilbench.report import render
from hilbench.results.merge import merge_runs
from hilbench.results.records import Answer
from hilbench.results.samples import read_samples
from tests.report.synthetic import PHONE, case, noisy, write_run


def shard(folder, index, count=3, fingerprint="same"):
    cases = [case(noisy(n + 1, 20), id=f"c{n}") for n in range(index - 1, 7, count)]
    return write_run(folder / f"{index}-of-{count}", *cases, shard=(index, count), fingerprint=fingerprint)


def test_shards_come_back_in_the_scenarios_order(tmp_path):
    merged = merge_runs([shard(tmp_path, index) for index in (3, 1, 2)], tmp_path / "all")
    assert [each.id for each in merged.cases] == [f"c{n}" for n in range(7)]
    assert [round(read_samples(merged, each).latency_ms.mean()) for each in merged.cases] == list(range(1, 8))
    assert (merged.manifest.shard, merged.manifest.fingerprint, merged.manifest.missing_shards) == (
        None,
        "same",
        [],
    )


@pytest.mark.parametrize("format_name", ["table", "md", "junit"])
def test_a_missing_shard_is_named_in_reports(tmp_path, format_name):
    merged = merge_runs([shard(tmp_path, 1), shard(tmp_path, 3)], tmp_path / "all")
    assert "Missing shards: 2" in render(merged, format_name)


def test_a_late_shard_completes_an_earlier_merge(tmp_path):
    part = merge_runs([shard(tmp_path, 1), shard(tmp_path, 3)], tmp_path / "part")
    whole = merge_runs([part, shard(tmp_path, 2)], tmp_path / "all")
    assert (len(whole.cases), whole.manifest.missing_shards) == (7, [])
    with pytest.raises(InputError, match="different scenarios"):
        merge_runs([part, shard(tmp_path / "other", 2, fingerprint="other")], tmp_path / "mixed")


@pytest.mark.parametrize(
    ("other", "cause"), [({"fingerprint": "other"}, "different scenarios"), ({"count": 2}, "one of 3 shards")]
)
def test_shards_that_do_not_belong_together_are_refused(tmp_path, other, cause):
    with pytest.raises(InputError, match=cause):
        merge_runs([shard(tmp_path, 1), shard(tmp_path, 2, **other)], tmp_path / "all")


def test_one_case_on_two_devices_is_kept_twice_but_not_on_one(tmp_path):
    answer = Answer(experiment="soak", sentence="It held.", cases=["case-0"])
    first, again = write_run(tmp_path / "a", case()), write_run(tmp_path / "b", case())
    other = write_run(
        tmp_path / "c", case(device=PHONE.model_copy(update={"address": "B2"})), answers=[answer]
    )
    merged = merge_runs([first, other], tmp_path / "all")
    assert [each.device.address for each in merged.cases] == ["A1", "B2"]
    assert merged.manifest.answers[0].cases == [merged.cases[1].id]
    with pytest.raises(InputError, match="both have the case case-0 on A1"):
        merge_runs([first, again], tmp_path / "twice")


def test_a_failed_merge_leaves_nothing_and_harms_no_run(tmp_path):
    runs = [shard(tmp_path, 1), shard(tmp_path, 2)]
    with pytest.raises(InputError, match="already holds a run"):
        merge_runs(runs, runs[0].path)
    (runs[1].path / "resolved.yaml").write_text("[")
    with pytest.raises(InputError, match=r"resolved\.yaml is damaged"):
        merge_runs(runs, tmp_path / "all")
    assert list((tmp_path / "all").iterdir()) == []
    assert len(read_samples(runs[0], runs[0].cases[0])) == 20
