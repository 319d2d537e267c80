"""What a run prints by default, and that what it advises can be done."""

import shlex

import pytest
import typer

import hilbench
from hilbench.cli.calibrate import app as calibrate_app
from hilbench.cli.run_summary import print_run
from hilbench.results.findings import finding
from hilbench.results.records import Layer
from tests.report.synthetic import case, noisy, write_run
from tests.rig.scenarios import model, write_scenario
from tests.workloads.models import onnx_doubler

SHORT = {"device": "emu:reference", "measure": {"warmup": 0, "iterations": 20}}


def advised(text):
    return [shlex.split(line)[1:] for line in text.splitlines() if line.startswith("  hilbench ")]


def test_the_quickstart_fits_one_screen_and_its_commands_work(cli):
    done = cli("run", "quickstart", "-o", "my run")

    assert len((done.out + done.err).splitlines()) <= 24
    assert "Try `backend: npu`." in done.out and "few-samples" not in done.out
    *others, everything = (cli(*command) for command in advised(done.out))
    assert all(each.code == 0 for each in others)
    assert "few-samples" in everything.out and "measured over predicted 1.00" in everything.out


def test_verbose_shows_what_the_report_does(cli, tmp_path):
    done = cli("run", write_scenario(tmp_path, workload=model(), **SHORT), "-v", "-o", "run")

    assert done.out.startswith(cli("report", "run").out)


def test_a_backend_that_was_tried_is_not_advised(cli, tmp_path):
    sweep = {"workload.backend": ["cpu", "gpu", "npu"], "workload.precision": ["fp16"]}
    done = cli("run", write_scenario(tmp_path, workload=model(), sweep=sweep, **SHORT))

    assert done.code == 0 and "Try `backend" not in done.out


@pytest.mark.parametrize(
    ("found", "is_shown"),
    [
        (finding("throttled", "The message."), True),
        (finding("not-applied", "The message."), True),
        (finding("made-up-inputs", "The message.", set_to_one=["length"]), True),
        (finding("made-up-inputs", "The message.", set_to_one=["batch_size"]), False),
        (finding("outliers", "The message."), False),
        (finding("outliers", "The message.", severity="suspect"), True),
    ],
)
def test_only_findings_that_change_the_reading_are_shown(tmp_path, capsys, found, is_shown):
    print_run(write_run(tmp_path / "run", case(noisy(n=20), findings=[found])), as_json=False)

    assert ("The message." in capsys.readouterr().out) == is_shown


def test_an_estimate_leads_to_a_calibration_that_can_be_had(cli, tmp_path):
    onnx_doubler(tmp_path / "net.onnx", [1, 3, 256, 256])
    options = ["--backend", "cpu", "--threads", "1", "--profile", "reference", "--warmup", "0", "-n", "3"]
    done = cli("run", "net.onnx", "-d", "local", *options)

    (calibrate,) = (command for command in advised(done.out) if command[0] == "calibrate")
    assert calibrate[1:7] == ["-d", "local", "--runtime", "onnxruntime", "--threads", "1"]
    assert "Try `backend" not in done.out
    typer.main.get_command(calibrate_app).make_context("calibrate", calibrate[1:])  # raises if it is refused


@pytest.mark.parametrize(
    ("workload", "is_advised"), [({"model": "net.tflite"}, True), ({"run": "false"}, False)]
)
def test_a_model_that_fails_leads_to_the_doctor(tmp_path, capsys, workload, is_advised):
    failed = case([], findings=[finding("workload-failed", "It crashed.")], settings={"workload": workload})
    print_run(write_run(tmp_path / "run", failed), as_json=False)

    assert (["doctor", "-d", "A1"] in advised(capsys.readouterr().out)) == is_advised


def test_an_open_size_leads_to_the_shape_and_not_to_the_doctor(cli, tmp_path):
    onnx_doubler(tmp_path / "net.onnx", [1, "length"])
    done = cli("run", "net.onnx", "-d", "local", "--backend", "cpu")

    assert "--shape length=N" in " ".join((done.out + done.err).split())
    assert "doctor" not in done.out + done.err


def test_a_long_layer_name_is_cut_to_one_line(tmp_path):
    name = "/encoder/layer.0/attention/self/" * 4 + "MatMul_7"
    layer = Layer(
        name=name, op="FusedMatMulWithALongName", unit="cpu", time_ms=1, transfer_ms=1, cycles=10**9
    )
    table = hilbench.render(write_run(tmp_path / "run", case(noisy(n=20), layers=[layer])), "table")

    (row,) = (line for line in table.splitlines() if "/encoder" in line or "Mul_7" in line)
    assert "…" in row and "Mul_7 " in row and row.endswith("1000000000")


@pytest.mark.parametrize(
    ("sections", "is_advised"),
    [
        ({}, True),
        ({"measure": {"iterations": 3}}, False),
        ({"experiment": "soak", "measure": {"duration": 1}}, False),
    ],
)
def test_rounds_are_advised_only_where_they_can_be_had(cli, tmp_path, sections, is_advised):
    scenario = write_scenario(tmp_path, workload=model(), **SHORT | sections)

    assert ("`--rounds 5`" in cli("run", scenario, "-v").out) == is_advised
    assert (cli("run", scenario, "--rounds", "5", "--dry-run").code == 0) == is_advised


def test_a_pipeline_with_a_duration_is_told_to_count(cli, tmp_path):
    streams = {name: {"workload": model()} for name in "ab"}
    done = cli(
        "run", write_scenario(tmp_path, experiment="pipeline", streams=streams, measure={"duration": 5})
    )

    assert done.code == 2 and "a pipeline is measured by `iterations`, not by `duration`" in done.err
