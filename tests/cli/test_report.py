import json

import pytest

import hilbench
from tests.released.surface import invoke
from tests.report.synthetic import case, write_run


def test_a_real_run_by_ending_case_and_profile(cli, tmp_path):
    assert cli("run", "quickstart", "-n", 20, "-o", "run").code == 0
    [chosen] = cli("report", "run", "--case", "gpu=max", "--profile", "kirin", "-f", "json").cases
    [stored] = cli("report", "run", "--case", chosen["id"], "-f", "json").cases
    assert chosen["params"] == {"lock.gpu": "max"}
    assert chosen["prediction"]["latency_ms"] != stored["prediction"]["latency_ms"]
    assert cli("report", "run", "-o", "out/junit.xml").code == 0
    assert (tmp_path / "out/junit.xml").read_text().count("<testcase") == 4


@pytest.fixture
def measured(tmp_path, monkeypatch):
    """On a slow SoC, where it meets its bound on the ratio."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.yaml").write_text("input: 56x56x32\nlayers: [{op: conv, kernel: 3}]")
    (tmp_path / "s.yaml").write_text(
        "workload: {runtime: litert, model: net.yaml}\nmeasure: {warmup: 1, iterations: 20}\n"
        "lock: {cpu: max, ddr: max}\nexpect: {model_ratio: 1.2}\ndeny: [below-model]"
    )
    [stored] = hilbench.run("s.yaml", "emu:rk3566", "run").cases
    assert stored.expectations[0].verdict == "met"


def against(profile):
    return json.loads(invoke(f"report run --profile {profile} -f json")[1])["cases"][0]


def test_another_profile_gives_one_ratio_and_its_verdict(measured):
    found = against("reference")
    [expectation] = found["expectations"]
    assert (expectation["verdict"], expectation["value"]) == ("missed", found["prediction"]["ratio"])
    assert (found["status"], against("rk3566")["status"]) == ("suspect", "valid")


def test_a_model_file_that_changed_gets_no_prediction(measured, tmp_path):
    (tmp_path / "net.yaml").write_text("input: 8x8x3\nlayers: [{op: relu}]")
    found = against("rk3566")
    assert (found["prediction"], found["expectations"][0]["verdict"]) == (None, "inconclusive")
    assert "below-model" not in [item["code"] for item in found["findings"]]
    assert "net.yaml has changed since it was measured" in invoke("report run --profile rk3566 -f md")[1]


def test_a_console_without_block_characters_gets_ascii(cli, tmp_path):
    write_run(tmp_path / "run", case([10] * 400 + [20] * 200))
    shown = cli("report", "run", env={"PYTHONIOENCODING": "cp1252"}).out
    assert shown.isascii()
    assert "#        -" in shown


def test_bad_input_is_named_and_harms_nothing(cli, tmp_path):
    write_run(tmp_path / "run", case())
    before = (tmp_path / "run/run.json").read_text()
    mistakes = {
        ("-f", "htlm"): "Did you mean 'html'",
        ("-o", "run/run.json"): "own files",
        ("--case", "x"): "no case",
    }
    for arguments, cause in mistakes.items():
        refused = cli("report", "run", *arguments)
        assert (refused.code, cause in refused.err) == (2, True)
    assert (tmp_path / "run/run.json").read_text() == before
