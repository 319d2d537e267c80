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
        ("0: Elapse Time = 1e99ms\n", 2),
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


TFLITE = (
    "STARTING!\n{}\nInitialized session in 1ms.\nInference timings in us: Init: 1, Inference (avg): 900\n"
)
MNN = "Forward type: {} thread={} precision={}\n[ - ] m    max = 3.000 ms  min = 1.000 ms  avg = 2.000 ms\n"


@pytest.mark.parametrize(
    ("log", "params"),
    [
        (
            TFLITE.format("Graph: [m]") + TFLITE.format("Use gpu: [1]\nLoading model from: /data/m"),
            [{"backend": "cpu"}, {"backend": "gpu"}],
        ),
        (
            "| model | size | fa | test | t/s |\n| m | 1 | 0 | pp8 | 9.50 ± 0.25 |\n| m | 2 | 1 | pp8 | 7.00 ± 0.50 |",
            [{"test": "pp8", "fa": "0"}, {"test": "pp8", "fa": "1"}],
        ),
        (
            MNN.format("OpenCL", 4, 2) + MNN.format("OpenCL", 68, 1),
            [{"gpu_mode": 4, "precision": "fp16"}, {"gpu_mode": 68, "precision": "fp32"}],
        ),
    ],
)
def test_settings_that_differ_become_parameters(tmp_path, log, params):
    (tmp_path / "log.txt").write_text(log, encoding="utf-8")
    cases = import_log(tmp_path / "log.txt", tmp_path / "run").cases

    assert [case.params for case in cases] == [{"model": "m"} | own for own in params]


def test_models_with_names_in_another_script_are_no_repeats(tmp_path):
    log = NCNN.format(threads=1).replace("../../net", "检测").replace("other", "分类")
    (tmp_path / "log.txt").write_text(log, encoding="utf-8")
    cases = import_log(tmp_path / "log.txt", tmp_path / "run").cases

    assert [case.params for case in cases] == [{"model": "检测"}, {"model": "分类"}]
    assert cases[0].id != cases[1].id


@pytest.mark.parametrize(("content", "cause"), [(b"", "empty"), (bytes(range(256)) * 9, "nothing in it")])
def test_what_is_no_log_is_refused(tmp_path, content, cause):
    (tmp_path / "log").write_bytes(content)

    with pytest.raises(InputError, match=cause):
        import_log(tmp_path / "log", tmp_path / "run")
