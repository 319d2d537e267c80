from hilbench.results.findings import finding
from tests.report.synthetic import case, noisy, write_run


def test_it_finds_a_step_and_a_creep_but_not_a_throttled_night(cli, tmp_path):
    for night, median_ms in enumerate([10, 14, 10, 12, 12, 12.24, 12.5]):
        findings = [finding("throttled", "Hot.")] if night == 1 else []
        moving = case(noisy(median_ms, seed=night), params={"lock.gpu": "max"}, findings=findings)
        steady = case(noisy(seed=night), params={"lock.gpu": "min"})
        devices = [{"address": "A1", "build": "new" if night >= 3 else "old"}]
        write_run(tmp_path / "reports" / f"night{9 - night}", moving, steady, devices=devices)
    moving, steady = (
        [run["verdict"] == "worse" for run in each["runs"]] for each in cli("history", "--json").cases
    )
    assert (moving, any(steady)) == ([False, False, False, True, False, False, True], False)
    shown = cli("history", "reports", "--case", "gpu=max").out
    assert "worse in night6: P50 +" in shown
    assert "build: old -> new" in shown
    assert "suspect in night8, not judged: throttled" in shown
    assert "gpu=min" not in shown


def test_a_folder_without_runs_is_bad_input(cli):
    refused = cli("history", ".")
    assert (refused.code, "has none in it" in refused.err) == (2, True)


def test_damage_is_left_out_loudly_and_the_healthy_runs_are_shown(cli, tmp_path):
    net = case(settings={"workload": {"model": "net.tflite"}})
    runs = [write_run(tmp_path / "reports" / name, net).path for name in "abcd"]
    (runs[1] / "run.json").write_text("")
    (runs[2] / "cases/case-0/case.json").write_text("")
    shown = cli("history", "--json")
    assert (shown.code, len(shown.cases[0]["runs"]), len(shown.json["left_out"])) == (0, 2, 2)
    assert "run.json is damaged" in shown.err and "case.json is damaged" in shown.err
    listed = cli("matrix", "--json")
    assert (listed.code, len(listed.json["rules"])) == (4, 1)
    assert cli("history", runs[1]).code == cli("merge", runs[0], runs[1], "-o", "all").code == 2
