import pytest

from hilbench.errors import InputError
from hilbench.workloads.importing import import_log

NCNN = """loop_count = 8
num_threads = {threads}
gpu_device = -1
       ../../net  min =    1.25  max =    3.50  avg =    2.00
           other  min =    4.00  max =    6.00  avg =    5.00
"""


def test_a_windows_log_becomes_a_run_that_can_be_reported(cli, tmp_path):
    coloured = NCNN.format(threads=2).replace("other", "\x1b[1mother\x1b[0m").replace("\n", "\r\n")
    (tmp_path / "log.txt").write_text(coloured, encoding="utf-16", newline="")
    done = cli("import", "log.txt", "-o", "run", "--json")

    assert done.code == 0
    assert [case["params"] for case in done.cases] == [{"model": "../../net"}, {"model": "other"}]
    assert done.cases[0]["latency_ms"].items() >= {"n": 8, "mean": 2, "max": 3.5, "p99": None}.items()
    assert sorted(path.name for path in (tmp_path / "run/cases").iterdir()) == ["net", "other"]
    assert cli("report", "run", "--format", "json").cases == done.cases


@pytest.mark.parametrize(
    ("log", "code"),
    [
        ("STARTING!\nFailed to apply GPU delegate.\nBenchmarking failed.\n", 1),
        ("nothing of the kind\n", 2),
        ("STARTING!\nGraph: [m.tflite]\nLoaded mo", 4),
    ],
)
def test_exit_codes(cli, tmp_path, log, code):
    (tmp_path / "log.txt").write_text(log)

    assert cli("import", "log.txt", "-o", "run").code == code
    assert (tmp_path / "run").exists() == (code != 2)


def test_runs_of_one_model_are_told_apart(tmp_path):
    (tmp_path / "log.txt").write_text("".join(NCNN.format(threads=threads) for threads in (1, 4, 4)))
    cases = import_log(tmp_path / "log.txt", tmp_path / "run").cases

    assert [case.params for case in cases[1::2]] == [
        {"model": "other", "threads": 1},
        {"model": "other", "threads": 4},
        {"model": "other", "threads": 4, "repeat": 2},
    ]


@pytest.mark.parametrize(("content", "cause"), [(b"", "empty"), (bytes(range(256)) * 9, "nothing in it")])
def test_what_is_no_log_is_refused(tmp_path, content, cause):
    (tmp_path / "log").write_bytes(content)

    with pytest.raises(InputError, match=cause):
        import_log(tmp_path / "log", tmp_path / "run")
