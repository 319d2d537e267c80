import json

import pytest

from hilbench.report import render
from hilbench.workloads.importing import import_log

RUN = """Resetting threadpool with num threads = {threads}
Model file /data/local/tmp/net.pte is loaded.
Using method forward
Model loaded in 31.250000 ms.
Iteration 1 of 3: 9.500000 ms
Iteration 2 of 3: 4.250000 ms
Iteration 3 of 3: 4.000000 ms
Model executed successfully 3 time(s) in 17.750000 ms.
"""
OWN_LOGGER = "I 00:00:00.012345 executorch:executor_runner.cpp:310] "
STATS_LOGGER = "I 00:00:02.860000 executorch:stats.h:177] "
LOGCAT = "03-04 10:11:12.131  4021  4021 I ExecuTorch: "
TIMES = {"model_load_start": 0, "model_load_end": 800, "inference_start": 810, "inference_end": 2860}
TIMES |= {"prompt_eval_end": 1060, "first_token": 1060}
OBSERVED = {"prompt_tokens": 50, "generated_tokens": 36}
OBSERVED |= {f"{name}_ms": 1_790_000_000_000 + time for name, time in TIMES.items()}
OBSERVER = f"PyTorchObserver {json.dumps(OBSERVED, separators=(',', ':'))}\n"
MEMORY = "RSS after finishing text generation: 912.500000 MiB (0 if unsupported)\n"
IN_WORDS = """\tPrompt Tokens: 50    Generated Tokens: 36
\tModel Load Time:\t\t0.800000 (seconds)
\tTotal inference time:\t\t2.050000 (seconds)\t\t Rate: \t17.560976 (tokens/second)
\t\tPrompt evaluation:\t0.250000 (seconds)\t\t Rate: \t200.000000 (tokens/second)
\t\tGenerated 36 tokens:\t1.800000 (seconds)\t\t Rate: \t20.000000 (tokens/second)
\tTime to first generated token:\t0.250000 (seconds)
"""


def prefixed(prefix, text):
    return "".join(prefix + line for line in text.splitlines(keepends=True))


@pytest.fixture
def imported(tmp_path):
    def read(text):
        (tmp_path / "log.txt").write_text(text)
        return import_log(tmp_path / "log.txt", tmp_path / "run")

    return read


@pytest.mark.parametrize("prefix", [OWN_LOGGER, LOGCAT])
def test_each_iteration_is_a_sample(prefix, imported):
    cases = imported(prefixed(prefix, RUN.format(threads=1) + RUN.format(threads=4))).cases

    assert [case.params for case in cases] == [{"model": "net.pte", "threads": n} for n in (1, 4)]
    for case in cases:
        assert (case.status, case.latency_ms.n, case.latency_ms.p50) == ("valid", 3, 4.25)
        assert (case.startup_ms.init, case.startup_ms.first, case.placement.fallback) == (
            31.25,
            9.5,
            "unknown",
        )


def test_an_older_program_gives_only_a_mean(imported):
    [case] = imported(OWN_LOGGER + "Model executed successfully 10 time(s) in 45.000000 ms.\n").cases
    assert (case.latency_ms.n, case.latency_ms.mean, case.latency_ms.p50) == (10, 4.5, None)


def test_lines_that_logcat_dropped_are_missed(imported):
    [case] = imported(prefixed(LOGCAT, RUN[RUN.index("Iteration 2") :])).cases
    assert (case.status, case.latency_ms.n, case.startup_ms.first) == ("suspect", 2, None)
    assert any("2 of the 3 runs" in item.message for item in case.findings)


@pytest.mark.parametrize(
    ("error", "said"),
    [
        ("Backend QnnBackend is not registered.", "Backend QnnBackend is not registered."),
        ("external_data_map is null", "name their .ptd file under `files`"),
        ("In function main(), assert failed (method.ok()): status 0x21", "status 0x21"),
    ],
)
def test_a_model_that_does_not_load_is_a_failure(error, said, imported):
    refusal = f"E 00:00:00.020000 executorch:method.cpp:88] {error}\n"
    [case] = imported(
        prefixed(OWN_LOGGER, RUN[: RUN.index("Model loaded")].format(threads=1)) + refusal
    ).cases
    assert case.status == "failed" and case.findings[0].message.endswith(said)


@pytest.mark.parametrize(
    "text",
    [
        f"{MEMORY}Once upon a time{OBSERVER}{prefixed(STATS_LOGGER, IN_WORDS)}",
        prefixed(LOGCAT, MEMORY + IN_WORDS),
    ],
)
def test_an_llm_runner_gives_its_rates_and_no_percentiles(text, imported):
    run = imported(text * 2)

    assert len(run.cases) == 2
    for case in run.cases:
        tokens = case.tokens
        assert (case.status, case.startup_ms.init, case.peak_memory_mb) == ("valid", 800, 912.5)
        assert (tokens.prefill_per_s, tokens.decode_per_s, case.metrics["tokens_per_s"]) == (200, 20, 20)
        assert (tokens.first_ms.mean, tokens.next_ms.mean, tokens.next_ms.n) == (250, 50, 36)
        assert {tokens.first_ms.p50, tokens.next_ms.p50, tokens.next_ms.p99, case.latency_ms.p50} == {None}
    assert "20.0" in render(run, "md")


def test_a_line_that_is_cut_off_in_a_number_gives_no_figure_from_it(imported):
    [case] = imported(OBSERVER[: OBSERVER.index("2860") + 2]).cases
    assert (case.status, case.tokens, case.startup_ms.init) == ("suspect", None, 800)
