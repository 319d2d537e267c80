from tests.report.synthetic import case, noisy, write_run


def test_the_exit_code_gates_on_the_smallest_effect(cli, tmp_path):
    write_run(tmp_path / "a", case())
    write_run(tmp_path / "b", case(noisy(10.5, seed=1)))
    gated = cli("compare", "a", "b", "--json")
    assert (gated.code, gated.json["format"], gated.json["verdict"]) == (1, 1, "regression")
    assert cli("compare", "a", "b", "--min-effect", "10%", "-o", "change.md").code == 0
    assert "| net | no change |" in (tmp_path / "change.md").read_text()
    refused = cli("compare", "a", "b", "--min-effect", "much")
    assert (refused.code, "not a number" in refused.err) == (2, True)
