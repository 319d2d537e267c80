"""Formats that other versions of the programs print. The logs here are written after their source code."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hilbench.workloads.logs import lines, recognise

TFLITE_START = "STARTING!\nGraph: [/data/m.tflite]\n"
TFLITE_TIMES = """Initialized session in 3.5ms.
Running benchmark for at least 1 iterations
count=2 first=900 curr=800 min=800 max=900 avg=850 std=50
Running benchmark for at least 50 iterations
count=50 first=700 curr=710 min=690 max=790 avg=712.5 std=9
"""
GPU_SPLIT = """Use gpu: [1]
ERROR: Following operations are not supported by GPU delegate:
CUSTOM TFLite_Detection_PostProcess: TFLite_Detection_PostProcess
GATHER: Operation is not supported.
90 operations will run on the GPU, and the remaining 10 operations will run on the CPU.
"""
XNNPACK_REST = """Replacing 90 out of 100 node(s) with delegate (TfLiteGpuDelegateV2) node, yielding 3 partitions.
Explicitly applied GPU delegate, and the model graph will be partially executed by the delegate w/ 2 delegate kernels.
Replacing 6 out of 12 node(s) with delegate (TfLiteXNNPackDelegate) node, yielding 3 partitions.
"""
CSV_PROFILE = """Operator-wise Profiling Info for Regular Benchmark Runs:
============================== Run Order ==============================
node type, first, avg_ms, %, cdf%, mem KB, times called, name
Convolution (NHWC, F32) IGEMM, 1.1, 0.5, 50%, 50%, 0, 2, Delegate/Convolution (NHWC, F32) IGEMM:0
SPLIT, 0.3, 0.25, 50%, 100%, 0, 1, [left, right]:7
"""
NCNN = "loop_count = 4\nnum_threads = 2\ngpu_device = {}\n     net  min =    1.00  max =    3.00  avg =    2.00\n"
NCNN_BANNER = "[0 Adreno (TM) 740]  fp16-p/s/u/a=1/1/1/1  int8-p/s/u/a=1/1/1/1\n"
OLD_PERF_TEST = """Total time cost:5.88
Total iterations:100
Average time cost:58.8 ms
Min Latency is 0.055sec
P99 Latency is 0.062sec
"""
ORT_PLACED = """Session creation time cost:0.5 s
[V:onnxruntime:, session_state.cc:1] Node(s) placed on [NnapiExecutionProvider]. Number of nodes: 2
[V:onnxruntime:, session_state.cc:2]   Nnapi_1_0 (NnapiExecutionProvider_Nnapi_1_0_0)
[V:onnxruntime:, session_state.cc:1] Node(s) placed on [CPUExecutionProvider]. Number of nodes: 1
[V:onnxruntime:, session_state.cc:2]   Resize (/up/Resize)
"""
QNN_TEXT = """Init Stats:
-----------
    NetRun: 2000 us
Execute Stats (Average):
------------------------
Total Inference Time:
---------------------
Graph 0 (net):
    NetRun: 2952 us
    Backend (Accelerator (execute) time): 2100 us
Execute Stats (Max):
Graph 0 (net):
    NetRun: 3100 us
"""
LLAMA = {
    "n_prompt": 0,
    "n_gen": 4,
    "avg_ns": 2e6,
    "avg_ts": 2000,
    "backends": "Vulkan,BLAS",
    "n_gpu_layers": 99,
}
MNN = """Forward type: OpenCL thread=4 precision=2 sparsity=0
--------> Benchmarking... loop = 10, warmup = 2
Don't support type 60, pool_3
[ - ] a.mnn    max =    3.000ms  min =    1.000ms  avg =    2.000ms
[ - ] b.mnn    max =    6.000ms  min =    4.000ms  avg =    5.000ms
"""
OMG = {
    "fail": 1,
    "op": [
        {"name": "a{", "result": "success", "type": "Add"},
        {"cause": [{"code": 1, "message": "no ]"}], "name": "b", "result": "failed", "type": "Erf"},
        *[{"name": "c", "result": "success", "type": "Mul"}] * 2,
    ],
    "total": 4,
}
NNAPI = """ModelBuilder::findBestDeviceForEachOperation(3) = 0 (google-edgetpu)
uid=2000(shell) benchmark identical 2 lines
ModelBuilder::findBestDeviceForEachOperation(94:7) = 1 (nnapi-reference)
"""


def outcomes(text):
    return [reading.outcome for _, reading in recognise(lines.plain(text))]


def only(text):
    (outcome,) = outcomes(text)
    return outcome


@pytest.mark.parametrize(
    "prefix",
    [
        "INFO: ",
        "\x1b[0;32mINFO: \x1b[m",
        "INFO: [./litert/tools/benchmark.h:85] ",
        "05-31 10:31:13.006 21767 21767 I tflite  : ",
        "2024-05-31 10:31:13.006123 +0800  shell 21767 21767 I tflite  : INFO: ",
        "05-31 10:31:13.006 I/tflite  (21767): ",
        "I/tflite  (21767): ",
        "I/tflite: ",
        "2020-09-28 17:01:29.526 12310-12310/org.example I/tflite: ",
        "2024-09-28 17:01:29.526 12310-12310 tflite                  org.example   I  ",
        "08-05 17:01:29.526  1234  1234 I A0ff00/tflite: ",
        "2025-01-02T03:04:05.1234567Z ",
    ],
)
def test_prefixes_change_nothing(prefix):
    text = TFLITE_START + GPU_SPLIT + TFLITE_TIMES + CSV_PROFILE

    assert only("".join(f"{prefix}{line}\r\n" for line in text.splitlines())) == only(text)


def test_benchmark_model_names_what_the_gpu_left():
    placement = only(TFLITE_START + GPU_SPLIT + TFLITE_TIMES).placement

    assert (placement.fallback, placement.delegated_share) == ("partial", 0.9)
    assert placement.unsupported == ["CUSTOM TFLite_Detection_PostProcess", "GATHER"]


def test_xnnpack_is_the_cpu():
    placement = only(TFLITE_START + XNNPACK_REST + TFLITE_TIMES).placement

    assert placement.operators == {"GPU": 90, "XNNPACK": 6, "CPU": 4}
    assert (placement.fallback, placement.delegated_share, placement.partitions) == ("partial", 0.9, 2)


@pytest.mark.parametrize(
    ("said", "fallback"),
    [
        ("", "none"),
        ("Use gpu: [1]\n", "unknown"),
        (
            "Use gpu: [1]\nExplicitly applied XNNPACK delegate, and the model graph will be completely executed",
            "unknown",
        ),
        ("Use gpu: [1]\nThe GPU delegate compile options are only supported on Android or iOS\n", "full"),
        ("Applied GPU delegate, and the model graph will be completely executed w/ the delegate.\n", "none"),
        (
            "NNAPI accelerator name: [nnapi-reference]\n"
            "Explicitly applied NNAPI delegate, and the model graph will be completely executed\n",
            "full",
        ),
    ],
)
def test_a_missing_line_is_unknown(said, fallback):
    assert only(f"{TFLITE_START}{said}\n{TFLITE_TIMES}").placement.fallback == fallback


def test_the_warm_up_is_never_taken_for_the_result():
    outcome = only(TFLITE_START + TFLITE_TIMES.rpartition("count=50")[0])

    assert (outcome.reported, outcome.warmup, outcome.startup.first) == (None, 2, 0.9)


def test_identical_samples_and_a_failure_after_the_summary():
    times = TFLITE_TIMES.rpartition("count=50")[0] + "count=50 curr=4(all same)\n"
    outcome = only(f"{TFLITE_START}{times}NN API returned error (5).\nBenchmarking failed.\n")

    assert (outcome.reported.n, outcome.reported.p99) == (50, 0.004)
    assert "ANEURALNETWORKS_OP_FAILED" in outcome.failure


def test_a_csv_profile_with_commas_in_its_names():
    rows = [(layer.name, layer.unit, layer.time_ms) for layer in only(CSV_PROFILE).layers]

    assert rows == [
        ("Delegate/Convolution (NHWC, F32) IGEMM:0", "XNNPACK", 1.0),
        ("[left, right]:7", "CPU", 0.25),
    ]


@pytest.mark.parametrize(("separator", "decimal_mark"), [(",", "."), (";", ",")])
def test_a_csv_profile_that_a_spreadsheet_padded(separator, decimal_mark):
    rows = [line.split(", ") for line in CSV_PROFILE.replace("NHWC, ", "").replace("left, ", "").split("\n")]
    text = "\n".join(separator.join(row + [""] * (9 - len(row))) for row in rows).replace(".", decimal_mark)

    assert [layer.time_ms for layer in only(text).layers] == [1.0, 0.25]


def test_benchmark_models_growth_in_memory_is_no_peak():
    text = f"{TFLITE_START}{TFLITE_TIMES}Peak memory footprint (MB): init=2.5 overall=3.5\n"
    assert (only(text).peak_memory_mb, only(text).metrics) == (None, {"memory_growth_mb": 3.5})

    assert (
        only(f"{text}Overall peak memory footprint (MB) via periodic monitoring: 9.5").peak_memory_mb == 9.5
    )


def test_benchmark_models_failure_has_its_reason():
    said = "ERROR: Encountered unresolved custom op: MaxUnpool.\nFailed to allocate tensors!\nBenchmarking failed."

    assert "MaxUnpool" in only(TFLITE_START + said).failure


def test_each_run_in_a_log_is_judged_alone():
    gpu, cpu = outcomes(TFLITE_START + GPU_SPLIT + TFLITE_TIMES + TFLITE_START + TFLITE_TIMES)
    assert (gpu.placement.fallback, cpu.placement.fallback) == ("partial", "none")

    runs = outcomes(NCNN_BANNER + NCNN.format(0) + NCNN.format(0) + NCNN_BANNER + NCNN.format(-1))
    assert [(run.placement.fallback, run.placement.delegate) for run in runs] == [
        ("none", "Vulkan"),
        ("full", "Vulkan"),
        ("none", None),
    ]


def test_benchncnn_rows_that_are_no_results():
    rows = "fopen b.param failed\n  b  min = 0.00  max = 0.00  avg = 0.00\n"
    rows += "  my c_int8  skipped (int8+GPU not supported)\n"
    good, unread, skipped, int8 = outcomes(
        f"{NCNN_BANNER}{NCNN.format(0)}{rows}d_int8 min = 1.00 max = 1.00 avg = 1.00"
    )

    assert not good.failure and "fopen" in unread.failure and "skipped" in skipped.failure
    assert int8.placement.fallback == "unknown"


def test_benchncnn_layers_leave_the_warm_up_out():
    settings, _, row = NCNN.format(-1).rpartition("     net")
    inferences = [
        f"Convolution  conv  {time_ms}ms    |\nReLU  relu  1.00ms    |\n" for time_ms in [90] * 8 + [2] * 4
    ]

    assert [layer.time_ms for layer in only(f"{settings}{''.join(inferences)}net{row}").layers] == [2, 1]


def test_onnxruntime_old_output_result_file_and_placement():
    old = only(OLD_PERF_TEST).reported
    assert (old.n, old.mean, old.min, old.p99, old.p50) == (100, 58.8, 55, 62, None)

    appended = "net,0.002,3669606,96,0\nnet,0.003,3669606,96,1\nnet,1e-05,0.004,3669606,96,0\n"
    assert [outcome.samples_ms for outcome in outcomes(appended)] == [(2, 3), (4,)]

    placement = only(ORT_PLACED).placement
    assert (placement.fallback, placement.delegated_share, placement.unsupported) == (
        "partial",
        None,
        ["Resize"],
    )


def test_qnn_text_and_several_graphs():
    outcome = only(QNN_TEXT)
    assert (outcome.reported.mean, outcome.reported.max, outcome.startup.init) == (2.952, 3.1, 2)

    rows = [
        f"1,EXECUTE,{time_us},US,NETRUN,ROOT,Graph {graph}: net"
        for graph, time_us in ((1, 5), (10, 7), (1, 6))
    ]
    assert [outcome.samples_ms for outcome in outcomes("\n".join(rows))] == [(0.005, 0.006), (0.007,)]


def test_qnn_text_gives_a_reading_for_each_report_and_graph():
    two_graphs = QNN_TEXT.replace(
        "Execute Stats (Max)", "Graph 1 (signs):\n  NetRun: 9000 us\nExecute Stats (Max)"
    )
    readings = [reading for _, reading in recognise(two_graphs + QNN_TEXT.replace("2000", "4000"))]

    assert [
        (each.model, each.outcome.reported.mean, each.outcome.reported.max, each.outcome.startup.init)
        for each in readings
    ] == [("net", 2.952, 3.1, 2), ("signs", 9, None, 2), ("net", 2.952, 3.1, 4)]
    assert [each.outcome.placement.delegate for each in readings] == ["QNN", None, "QNN"]


def test_numbers_that_a_spreadsheet_regrouped_are_not_misread():
    outcome = only(
        "1;EXECUTE;900;US;NETRUN;ROOT;Graph 0: net\n2;EXECUTE;12.064;US;NETRUN;ROOT;Graph 0: net\n"
    )

    assert not outcome.samples_ms and "12.064" in outcome.unmeasured


QNN_TABLE = [
    ["Msg Timestamp", "Message", "Time", "Unit of Measurement", "Timing Source", "Event Level", "Event Identifier"],
    ["1", "INIT", "3000", "US", "NETRUN", "ROOT", "null"],
    ["2", "EXECUTE", "900", "US", "NETRUN", "ROOT", "Graph 0: net"],
    ["2", "EXECUTE", "77", "CYCLES", "BACKEND", "SUB-EVENT", "conv (cycles)"],
    ["3", "EXECUTE", "1200", "US", "NETRUN", "ROOT", "Graph 0: net"],
]  # fmt: skip
LLAMA_TABLE = [
    ["model_filename", "n_prompt", "n_gen", "avg_ns", "avg_ts"],
    ["net", "0", "19", "2000000000", "9.5"],
]
SAVED_AS = {
    "the program's": ",".join,
    "reordered": lambda row: ",".join(reversed(row)),
    "with a column added": lambda row: ",".join([*row, "checked"]),
    "with an empty column": lambda row: ",".join([*row, ""]),
    "quoted": lambda row: ", ".join(f'"{cell}"' for cell in row),
    "tabs": "\t".join,
    "decimal commas": lambda row: ";".join(row).replace(".", ","),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_tables_as_spreadsheets_save_them(form):
    def reading(table):
        ((_, found),) = recognise("A title\n" + "\n".join(map(SAVED_AS[form], table)))
        return found

    qnn, llama = reading(QNN_TABLE), reading(LLAMA_TABLE)
    assert (qnn.model, qnn.outcome.samples_ms, qnn.outcome.startup.init) == ("net", (0.9, 1.2), 3)
    assert [(layer.name, layer.cycles) for layer in qnn.outcome.layers] == [("conv", 77)]
    assert (llama.model, llama.outcome.reported.mean, llama.outcome.metrics) == (
        "net",
        2000,
        {"tokens_per_s": 9.5},
    )


@pytest.mark.parametrize("form", ["quoted", "with an empty column", "tabs", "decimal commas"])
def test_a_result_file_as_spreadsheets_save_it(form):
    rows = [["net", seconds, "3669606", "96", str(run)] for run, seconds in enumerate(("0.002", "1.5"))]

    assert only("\n".join(map(SAVED_AS[form], rows))).samples_ms == (2, 1500)


@pytest.mark.parametrize(
    "row", ["Total,0.005,7339212,192,1", "net,n/a,3669606,96,2", "net,0.004,3669606,96,3"]
)
def test_a_result_file_with_a_row_that_is_not_the_next_run(row):
    outcome = only(f"net,0.002,3669606,96,0\nnet,0.003,3669606,96,1\n{row}\n")

    assert not outcome.samples_ms and row in outcome.unmeasured


def test_what_precedes_a_runs_figures_belongs_to_it():
    placed = ORT_PLACED.partition("\n")[2]
    figures = "Session creation time cost: 0.5 s\nAverage inference time cost: 2 ms\nP99 Latency: 0.003 s\n"
    plain, failed, partly = outcomes(f"{figures}QNN is not supported in this build\n{placed}{figures}")
    assert (plain.placement.fallback, plain.failure, plain.reported.p99) == ("unknown", None, 3)
    assert "QNN" in failed.failure
    assert (partly.placement.fallback, partly.failure, partly.reported.mean) == ("partial", None, 2)

    timed, unloaded = outcomes(
        "rknn_api/rknnrt version: 2.3\n0: Elapse Time = 2.50ms\nrknn_init fail! ret=-1\n"
    )
    assert (timed.samples_ms, timed.failure, unloaded.failure) == ((2.5,), None, "rknn_init fail! ret=-1")


def test_llama_bench_with_many_samples_on_one_line():
    samples = ", ".join(["1500000000"] * 1000)

    assert only(f'{{\n  "avg_ts": 2,\n  "samples_ns": [ {samples} ]\n}}').samples_ms == (1500,) * 1000


def test_llama_bench_says_which_test_is_damaged():
    good, damaged = outcomes(json.dumps(LLAMA) + "\n" + json.dumps(LLAMA).replace("}", ",}"))

    assert good.reported.mean == 2 and "damaged" in damaged.unmeasured


def test_llama_bench_in_each_format():
    sampled = LLAMA | {"samples_ns": [1e6, 3e6], "gpu_info": ""}
    cut_array = "ggml_vulkan: banner\n" + json.dumps([sampled, sampled], indent=2)[:-20]
    assert (only(cut_array).samples_ms, only(cut_array).placement.fallback) == ((1, 3), "full")

    row = {"build_commit": "abc"} | LLAMA
    from_csv = only(",".join(row) + "\n" + ",".join(f'"{value}"' for value in row.values()))
    assert (from_csv.reported.mean, from_csv.reported.p50, from_csv.placement.fallback) == (
        2,
        None,
        "unknown",
    )

    table = "| model | backend | test | t/s |\n|-|-|-|-:|\n| m | CPU | tg 128 | 9.50 \u00c2\u00b1 0.25 |\n"
    assert only(table).metrics == {"tokens_per_s": 9.5, "tokens_per_s_stdev": 0.25}


def test_mnn_blames_only_the_model_that_fell_back():
    first, second = outcomes(MNN)

    assert (first.placement.fallback, first.placement.unsupported) == ("partial", ["pool_3 (type 60)"])
    assert (second.placement.fallback, second.reported.min, second.reported.max) == ("unknown", 4, 6)


@pytest.mark.parametrize(
    ("said", "unsupported"),
    [
        ("Don't support type 60", "(type 60)"),
        ("Don't support type Interp memObject:1, up_2", "up_2 (type Interp)"),
        ("The Creator Don't support type Interp, memObject:1, up_2", "up_2 (type Interp)"),
        ("Don't support type [Interp], up_2", "up_2 (type Interp)"),
        ("[NNAPI] Don't support type Interp.", "(type Interp)"),
    ],
)
def test_each_mnn_backends_word_for_an_unsupported_operator(said, unsupported):
    placement = outcomes(MNN.replace("Don't support type 60, pool_3", said))[0].placement

    assert (placement.fallback, placement.unsupported) == ("partial", [unsupported])


def test_the_omg_report_whole_and_cut():
    whole, cut = only(json.dumps(OMG, indent=1)).placement, only(json.dumps(OMG)[:-40]).placement

    assert (whole.fallback, whole.delegated_share, whole.unsupported) == ("partial", 0.75, ["Erf"])
    assert (cut.fallback, cut.delegated_share, cut.unsupported) == ("partial", None, ["Erf"])


def test_nnapi_numbers_become_names_and_folded_lines_count():
    placement = only(NNAPI).placement

    assert placement.operators == {"google-edgetpu": 3, "nnapi-reference": 1}
    assert placement.unsupported == ["RESIZE_NEAREST_NEIGHBOR"]
    assert only(NNAPI + "**Execution failed**\ncpuFallbackFull\n").placement.fallback == "full"


SAMPLES = TFLITE_START + TFLITE_TIMES + GPU_SPLIT + XNNPACK_REST + CSV_PROFILE + NCNN_BANNER + NCNN.format(0)
SAMPLES += OLD_PERF_TEST + ORT_PLACED + QNN_TEXT + MNN + NNAPI + f"{json.dumps(LLAMA)}\n{json.dumps(OMG)}"
DAMAGE = st.tuples(
    st.sampled_from(SAMPLES.split("\n")), st.integers(0, 120), st.text('0 9.e-,;"[]{}=%\0\r', max_size=3)
)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(DAMAGE, max_size=30))
def test_damaged_logs_give_finite_times_or_none(damaged):
    for outcome in outcomes("\n".join(line[:at] + added + line[at:] for line, at, added in damaged)):
        figures = (
            outcome.reported.model_dump(include={"min", "mean", "max"}).values() if outcome.reported else ()
        )
        assert all(0 <= time_ms < float("inf") for time_ms in (*outcome.samples_ms, *filter(None, figures)))
