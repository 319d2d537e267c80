"""LiteRT's CompiledModel build of `benchmark_model`, and its logs as people paste them."""

import re

import pytest

from hilbench.workloads.litert import benchmark_model_log
from hilbench.workloads.logs import lines
from tests.workloads import models

XNNPACK = "Replacing 9 out of 9 node(s) with delegate (TfLiteXNNPackDelegate) node, yielding 1 partitions\n"
DISPATCH = "Replacing 2 out of 5 node(s) with delegate (DispatchDelegate) node, yielding 4 partitions\n"
SPLIT = "Partitioned subgraph<0>, selected 197 ops, from a total of 200 ops. resulted in 2 partitions.\n"
NO_PLUGIN = "WARNING: [compiled_model.cc:129] Failed to apply compiler plugins: "
TIMINGS = """INFO: Initialized session in 8.5ms.
INFO: Running benchmark for at least 1 iterations
INFO: count=7 first=5000 curr=2000 min=1900 max=5000 avg=2400 std=300
INFO: Running benchmark for at least 50 iterations
INFO: count=60 first=2000 curr=2000 min=1900 max=2600 avg=2100 std=90
INFO: Inference timings in us: Init: 8500, First inference: 5000, Warmup (avg): 2400, Inference (avg): 2100
"""
SUMMARY = """====================
 BENCHMARK RESULTS
====================
Model initialization:  8.50 ms
Warmup (first):        5.00 ms
Warmup (avg):          2.40 ms (7 runs)
Inference (avg):       2.10 ms (60 runs)
Inference (median):    2.05 ms
Inference (p5):        1.95 ms
Inference (p95):       2.50 ms
"""


def read(text):
    return benchmark_model_log.read(lines.plain(text))


@pytest.mark.parametrize(
    ("said", "fallback", "delegate", "share"),
    [
        (SPLIT + DISPATCH, "partial", "NPU", 0.985),
        (SPLIT + SPLIT + DISPATCH, "partial", "NPU", 0.985),
        (DISPATCH, "partial", "NPU", None),
        (DISPATCH.replace("2 out of 5", "1 out of 1"), "none", "NPU", 1),
        (SPLIT + "dispatch_library_path: /x\nPlugin errs: Qualcomm\n" + XNNPACK, "full", "NPU", 0),
        (NO_PLUGIN + "No compiler plugin found\n", "full", "NPU", 0),
        (NO_PLUGIN + "Compiler plugin is not configured\n" + XNNPACK, "unknown", None, None),
        ("GPU accelerator could not be loaded and registered.\n" + XNNPACK, "unknown", None, None),
        ("$ benchmark_model --graph=m.tflite --use_gpu=true\n" + XNNPACK, "full", "GPU", 0),
        ("$ benchmark_model --graph=m.tflite --use_gpu=true\n", "unknown", "GPU", None),
        (XNNPACK.replace("TfLiteXNNPackDelegate", "YNNPackDelegate"), "unknown", None, None),
    ],
)
def test_placement(said, fallback, delegate, share):
    (reading,) = read(said + TIMINGS)
    placement = reading.outcome.placement
    assert (placement.fallback, placement.delegate, placement.delegated_share) == (fallback, delegate, share)


@pytest.mark.parametrize("run", [TIMINGS, SUMMARY, XNNPACK + TIMINGS + SUMMARY.partition("ms\n")[2]])
def test_excerpts_of_several_runs_stay_apart(run):
    slower = run.replace("2100", "2300").replace("2.10", "2.30").replace("8.5", "9.5").replace("8500", "9500")
    outcomes = [reading.outcome for reading in read(run + slower + XNNPACK)]
    assert [(each.startup.init, each.reported.mean, each.reported.n, each.warmup) for each in outcomes] == [
        (8.5, 2.1, 60, 7),
        (9.5, 2.3, 60, 7),
    ]


def test_each_run_keeps_its_own_command():
    text = "".join(
        f"$ ./benchmark_model --graph=a/{name}.tflite {flag}\nINFO: STARTING!\n{XNNPACK}{TIMINGS}{SUMMARY}"
        for name, flag in (("one", "--num_threads=4"), ("two", "--use_gpu=true"))
    )
    assert [(each.model, each.settings) for each in read(text)] == [
        ("one.tflite", {"threads": 4}),
        ("two.tflite", {"backend": "gpu"}),
    ]


def test_the_python_tools_percentiles():
    reported = read(SUMMARY)[0].outcome.reported
    assert (reported.p50, reported.p95, reported.p99) == (2.05, 2.5, None)


@pytest.mark.parametrize(
    ("pattern", "spacing"),
    [
        (r"(?<=[a-z)]): +(?=\d)", ":"),
        (r"(?<!INFO:) +", "\t"),
        (r"(?<=\w)=", " = "),
        (r" ms", "ms"),
        (", ", ","),
    ],
)
@pytest.mark.parametrize("text", [TIMINGS, SUMMARY])
def test_spacing_changes_nothing(text, pattern, spacing):
    assert read(re.sub(pattern, spacing, text)) == read(text) != []


def test_an_idle_accelerator_and_a_performance_mode(measure, stand_ins, tmp_path):
    cases = measure(
        {"runtime": "benchmark_model", "model": models.tflite_doubler(tmp_path / "model.tflite")}
        | {"program": stand_ins.program("compiled_benchmark_model"), "env": {"STAND_IN": "idle"}},
        stand_ins.address,
        gpu={"backend": "gpu"},
        npu={"backend": "npu", "performance_profile": "burst"},
    )
    for name, case in cases.items():
        assert (case.status, case.placement.fallback, case.placement.delegate) == (
            "suspect",
            "full",
            name.upper(),
        )
    assert "--qualcomm_htp_performance_mode=burst" in stand_ins.calls("compiled_benchmark_model")[-1]
