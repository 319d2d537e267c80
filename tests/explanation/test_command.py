"""`hilbench explain` as users type it, and its section in the reports."""

import platform
import re
import shlex
from pathlib import Path

import numpy as np
import onnx
import pytest
import yaml
from onnx import TensorProto, helper

import hilbench
from hilbench.explanation.explain import explain
from hilbench.explanation.trial import trial_scenario
from hilbench.report import render
from hilbench.report.terminal import as_text
from hilbench.report.views.explanation import view
from hilbench.results.findings import finding
from hilbench.results.folder import load_run
from hilbench.results.records import Placement
from tests.conftest import SHARED
from tests.explanation.cases import layers, timed
from tests.report.synthetic import case, write_run
from tests.rig.scenarios import write_scenario
from tests.workloads import models
from tests.workloads.onnx_runtime import graphs

ROOT = Path(__file__).parents[2]
FINISHED = (0, 4)  # whether a real case is valid is for the machine to say


def feed_forward(path, dtype):
    """A transformer's, with its GELU spelt out as exporters do."""
    weights = {"w": np.eye(64), "bias": np.ones(64), "root": np.sqrt(2), "one": 1, "half": 0.5}
    steps = ["MatMul x w a", "Add a bias b", "Div b root c", "Erf c d", "Add d one e", "Mul b e f"]
    nodes = [
        helper.make_node(op, inputs, [output], name=output)
        for op, *inputs, output in map(str.split, [*steps, "Mul f half g", "MatMul g w y"])
    ]
    stored = {
        name: np.array(value, helper.tensor_dtype_to_np_dtype(dtype)) for name, value in weights.items()
    }
    models.save_onnx(path, nodes, ["batch", "width"], stored, dtype)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="other CPUs have fp16 kernels")
def test_an_fp16_model_shows_its_casts_and_its_lost_fusion(cli, tmp_path):
    feed_forward(tmp_path / "model.onnx", TensorProto.FLOAT)
    feed_forward(tmp_path / "model_fp16.onnx", TensorProto.FLOAT16)
    options = ["--backend", "cpu", "--threads", "1", "--shape", "8x64", "--iterations", "5"]
    assert "hilbench explain slow" in cli("run", "model_fp16.onnx", "-d", "local", *options, "-o", "slow").out
    told = cli("explain", "slow", "--trial", "trial.yaml").out
    assert "Run the model in fp32 on this CPU." in told and f"model: {tmp_path / 'model.onnx'}" in told
    assert cli("run", "trial.yaml", "-o", "tried").code in FINISHED
    assert "Fusion lost: Gelu x1, with Erf in its place." in cli("explain", "tried", "--against", "fp32").out
    [fp16] = cli("explain", "tried", "--case", "as-run", "--against", "fp32", "--json").cases
    operators = {each["op"]: each for each in fp16["operators"]}
    assert [operators[op]["status"] for op in ("Cast", "Erf", "Gelu")] == ["came", "came", "went"]
    assert operators["Cast"]["change_ms"] == operators["Cast"]["time_ms"]
    times_ms = [each["time_ms"] for each in fp16["operators"]]
    assert times_ms == sorted(times_ms, reverse=True)
    assert sum(each["share"] for each in fp16["operators"]) == pytest.approx(1)


def test_the_operator_at_which_qualcomms_compiler_splits_a_graph_is_named(cli, tmp_path):
    pytest.importorskip("onnxruntime_qnn")
    graphs.convolutions(tmp_path / "split.onnx", "Hardmax")
    cli("run", "split.onnx", "-d", "local", "--backend", "npu", "--iterations", "3", "-o", "run")
    [told] = cli("explain", "run", "--json").cases
    assert {each["op"]: each["count"] for each in told["operators"]} == {"QNN partition": 2, "Hardmax": 1}
    [advice] = told["advice"]
    assert (advice["change"], advice["gain"]) == (
        "Replace Hardmax, so that the graph runs in one piece.",
        None,
    )


def test_layers_that_cannot_be_had_fail_a_case_only_if_they_were_demanded(cli, tmp_path):
    unchanged = helper.make_tensor_value_info("x", TensorProto.FLOAT, [4])
    graph = helper.make_graph([], "no layers", [unchanged], [unchanged])
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8),
        tmp_path / "n.onnx",
    )
    workload, sweep = {"runtime": "onnxruntime", "model": "n.onnx"}, {"workload.layers": ["Optional", True]}
    write_scenario(tmp_path, workload=workload, sweep=sweep, measure={"warmup": 0, "iterations": 3})
    cli("run", "scenario.yaml", "-d", "local", "-o", "run")
    optional, demanded = cli("explain", "run", "--json").cases
    assert (optional["status"] != "failed", demanded["status"]) == (True, "failed")
    assert "reported no layers" in optional["notes"][-1]


def test_a_run_without_layers_says_how_to_get_them(cli, tmp_path):
    net = models.onnx_classifier(tmp_path / "net.onnx")
    write_run(tmp_path / "run", timed(workload={"model": str(net)}))
    done = cli("explain", "run", "--trial", "trial.yaml")
    assert (done.code, "add `layers: true`" in done.out) == (0, True)
    assert yaml.safe_load((tmp_path / "trial.yaml").read_text())["workload"]["layers"] == "optional"


@pytest.mark.parametrize("name", ["imported", "paced", "pipeline", "single", "streams", "unfinished"])
def test_a_released_run_is_explained_and_its_advice_is_a_valid_scenario(name, tmp_path):
    run = load_run(ROOT / "tests/released/files/runs" / name)
    explanations = explain(run, run.cases, run)
    assert as_text(view(run, explanations, {})).count("(+0%)") == len(run.cases)
    for scenario in filter(None, (trial_scenario(each.case, each.advice) for each in explanations)):
        at_hand = re.sub("model: .*", f"model: {ROOT}/tests/released/files/unet.yaml", scenario)
        (tmp_path / "trial.yaml").write_text(at_hand)
        assert hilbench.load_scenario(tmp_path / "trial.yaml").cases()


def test_an_imported_log_gets_advice_but_no_scenario(cli):
    log = SHARED / "logs/benchmark_model/mi11-nnapi-partial-op-profile.txt"
    if not log.exists():
        pytest.skip("the logs are absent")
    cli("import", log, "-o", "run")
    [advice] = cli("explain", "run", "--json").cases[0]["advice"]
    assert advice["change"].startswith("Replace STRIDED_SLICE and RESIZE_NEAREST_NEIGHBOR")
    assert (advice["lines"], advice["scenario"], round(advice["gain_ms"])) == ("", None, 9)
    assert cli("explain", "run", "--trial", "trial.yaml").code == 2


@pytest.fixture
def two_faults(tmp_path):
    split = Placement(fallback="partial", unsupported=["<b>Odd</b>"], partitions=2)
    own = layers("QNN", Conv=6) + layers(**{"<b>Odd</b>": 4})
    cases = (
        timed(10, "split", layers=own, placement=split),
        timed(10, "resized", {"shape": [1, 8]}, layers=layers(Conv=2, Resize=6)),
        case([], params={"variant": "broken"}, findings=[finding("workload-failed", "It crashed.")]),
    )
    return write_run(tmp_path / "a run", *cases)


def test_the_command_that_it_suggests_works_and_spares_an_edited_trial(cli, two_faults, tmp_path):
    def suggested():
        return shlex.split(re.search(r"hilbench (explain .*--trial.*)", cli("explain", "a run").out)[1])

    first = suggested()
    assert [cli(*first).code, cli(*first).code] == [0, 0]
    edited = (tmp_path / "trial.yaml").read_text().replace("net.onnx", "edited.onnx")
    (tmp_path / "trial.yaml").write_text(edited)
    assert [cli(*first).code, cli(*suggested()).code] == [2, 0]
    assert (tmp_path / "trial.yaml").read_text() == edited


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nowhere"], "nowhere"),
        (["a run", "--against", "nowhere"], "there is no run folder 'nowhere'"),
        (["a run", "--against", "net"], "describes every case"),
        (["a run", "--against", "split", "--case", "split"], "the same cases"),
        (["a run", "--trial", "trial.yaml"], "Choose it with --case"),
        (["a run", "--case", "broken", "--trial", "trial.yaml"], "no case was measured"),
    ],
)
def test_a_mistake_is_named(arguments, cause, cli, two_faults):
    done = cli("explain", *arguments)
    assert (done.code, done.out) == (2, "") and cause in done.err


def test_a_damaged_case_does_not_hide_the_others(cli, two_faults):
    (two_faults.case_folder(two_faults.cases[0]) / "case.json").write_text('{"id": ')
    done = cli("explain", "a run", "--json")
    assert [each["label"] for each in done.cases] == ["resized", "broken"]
    assert done.cases[1]["notes"] == ["It crashed."] and "case-0" in done.err


def test_every_report_has_the_section_with_names_as_text(two_faults):
    table, markdown, page = (" ".join(render(two_faults, name).split()) for name in ("table", "md", "html"))
    for report in (table, markdown, page):
        assert "Where the time goes" in report and "Replace Resize, or give it a smaller tensor." in report
    assert "resized: Resize 75%, Conv 25%. No layer accounts for 20% of the latency." in table
    for report in (markdown, page):
        assert "Replace &lt;b&gt;Odd&lt;/b&gt;" in report and "<b>Odd" not in report
        assert "leaves 2.00 ms (20%) unaccounted for" in report


def test_a_report_with_nothing_to_explain_has_no_section(tmp_path):
    run = write_run(tmp_path / "run", timed())
    assert [name for name in ("table", "md", "html") if "Where the time goes" in render(run, name)] == []
