def test_the_shards_of_a_real_run_merge_into_the_whole(cli):
    for index in (1, 2):
        assert cli("run", "quickstart", "-n", 20, "--shard", f"{index}/2", "-o", f"shards/{index}").code == 0
    merged = cli("merge", "shards", "-o", "all", "--json")
    assert merged.code == 0
    assert [case["params"]["lock.gpu"] for case in merged.cases] == ["min", "422MHz", "680MHz", "max"]
    part = cli("merge", "shards/2", "-o", "part", "--json")
    assert (part.code, part.json["missing_shards"]) == (4, [1])
