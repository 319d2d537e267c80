from tests.report.synthetic import case, write_run


def test_a_real_run_by_ending_case_and_profile(cli, tmp_path):
    assert cli("run", "quickstart", "-n", 20, "-o", "run").code == 0
    [chosen] = cli("report", "run", "--case", "gpu=max", "--profile", "kirin", "-f", "json").cases
    [stored] = cli("report", "run", "--case", chosen["id"], "-f", "json").cases
    assert chosen["params"] == {"lock.gpu": "max"}
    assert chosen["prediction"]["latency_ms"] != stored["prediction"]["latency_ms"]
    assert cli("report", "run", "-o", "out/junit.xml").code == 0
    assert (tmp_path / "out/junit.xml").read_text().count("<testcase") == 4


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
