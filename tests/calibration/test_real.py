"""Real runtimes and Qualcomm's real compiler. Nothing here depends on the times that they take."""

import subprocess
import sys

import hilbench
from hilbench.calibration.network import Network
from hilbench.calibration.writers import write
from hilbench.model.compute import load_compute
from tests.rig.scenarios import write_scenario

SM8650 = {"soc_model": "57"}


def test_onnx_runtime_on_this_machine_shows_its_fusions_and_later_runs_find_the_profile(cli, tmp_path):
    arguments = "-d", "local", "--runtime", "onnxruntime", "--threads", 1, "--budget", "1s", "--json"
    found = cli("calibrate", *arguments, "-o", "mine.yaml").json

    assert {"conv+relu", "conv+batchnorm"} <= set(found["fuses"]) and "conv+prelu" not in found["fuses"]
    assert found["probes"] >= 8 and found["clock_exponent"] is None and not found["refused_precisions"]

    net = Network()
    net.unary(net.conv(net.input((8, 8, 8)), 8, 3), "tan")
    workload = {"runtime": "onnxruntime", "model": str(write(net, tmp_path / "new.onnx")), "threads": 2}
    (case,) = cli(
        "run", write_scenario(tmp_path, workload=workload, measure={"iterations": 5}), "-d", "local", "--json"
    ).cases
    prediction = case["prediction"]
    assert (prediction["label"], prediction["fitted_to_this_case"]) == ("rough", False)
    assert prediction["outside"][0] == "The cpu was calibrated with threads: 1, and this has 2."


def branched(net, x):
    """Two refused operators side by side cost one round trip, and a third after them another."""
    sides = [net.conv(net.unary(net.conv(x, 6), op), 6) for op in ("softsign", "sinh")]
    joined = net.unary(net.binary(*sides, "add"), "atan")
    return net.conv(net.unary(net.conv(joined, 6, 3), "erf"), 4)


def whole(net, x):
    return net.softmax(net.dense(net.global_pool(net.unary(net.conv(x, 6, 3, 2), "tan")), 5))


def test_qualcomms_compiler_splits_new_graphs_as_predicted(cli, tmp_path):
    arguments = "-d", "local", "--runtime", "onnxruntime", "--backend", "npu", "-o", "htp.yaml", "--json"
    found = cli("calibrate", *arguments, "--set", f"workload.options.soc_model={SM8650['soc_model']}").json
    assert "HTP simulator" in found["simulator"] and found["probes"] == 0 and found["dispatch_us"] is None
    assert "Hardmax" in found["unsupported_operators"] and "Conv" in found["supported_operators"]
    assert not load_compute(tmp_path / "htp.yaml").runtimes["onnxruntime"].units["npu"].calibration

    for build, partitions in ((branched, 3), (whole, 1)):
        net = Network()
        build(net, net.input((4, 12, 12)))
        model = write(net, tmp_path / f"{build.__name__}.onnx")
        workload = {"runtime": "onnxruntime", "backend": "npu", "model": str(model), "options": SM8650}
        scenario = write_scenario(tmp_path, workload=workload, measure={"warmup": 0, "iterations": 1})
        (case,) = hilbench.run(scenario, "local", tmp_path / build.__name__).cases
        plan = cli("model", "predict", model, "--profile", "htp.yaml", "--policy", "npu", "--json").json
        assert plan["partitions"] == case.placement.partitions == partitions
        assert plan["unsupported"] == sorted(case.placement.unsupported)


WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(["onnx", "onnxruntime", "ai_edge_litert", "ncnn"]))
from hilbench.cli import main
main()
"""


def test_litert_on_a_phone_without_root_needs_no_extra_and_leaves_no_probe(
    make_phone, published_libraries, tmp_path
):
    phone = make_phone("unrooted", root=None, real_cpus=True)
    arguments = "calibrate", "-d", phone.address, "--runtime", "litert", "--budget", "1s", "-o", "phone.yaml"
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_EXTRAS, *arguments], cwd=tmp_path, capture_output=True, text=True
    )

    assert done.returncode == 0, done.stderr
    assert load_compute(tmp_path / "phone.yaml").runtimes["litert"].units["cpu"].calibration.probes >= 8
    assert len(list(phone.path("/data/local/tmp").rglob("*.tflite"))) <= 1
