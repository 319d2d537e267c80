"""The stock programs over a real adbd, against stand-ins that check their arguments as the real ones do."""

import numpy as np
import onnx
import pytest

import hilbench
from tests.workloads import models
from tests.workloads.conftest import failure, finding, succeeded


def mode(name):
    return {"env": {"STAND_IN": name}}


def test_benchmark_model_on_each_delegate(measure, stand_ins, tmp_path):
    workload = {
        "runtime": "benchmark_model",
        "program": stand_ins.program("benchmark_model"),
        "model": models.tflite_doubler(tmp_path / "it's a $(model).tflite"),
    }
    qnn = {"backend": "npu", "delegate": stand_ins.file("libQnnTFLiteDelegate.so")}
    cases = measure(
        workload,
        stand_ins.address,
        gpu={"backend": "opencl", "precision": "fp32", "cache": True, "layers": True},
        nnapi={
            "backend": "npu",
            "accelerator": "qti-dsp",
            "performance_profile": "burst",
            "priority": "normal",
        },
        qnn=qnn | {"performance_profile": "burst", "options": {"log_level": 1}},
        unused={"backend": "gpu", **mode("unused")},
        redone={"backend": "nnapi", **mode("redone")},
        after_redone={"backend": "nnapi"},
        too_old={"precision": "fp16"},
    )
    gpu = succeeded(cases["gpu"])
    assert (gpu.latency_ms.n, gpu.latency_ms.mean, gpu.latency_ms.p99, gpu.latency_ms.max) == (
        6,
        5,
        None,
        5.9,
    )
    assert (gpu.cold_startup_ms.init, gpu.startup_ms.init) == (90, 7)
    assert [(layer.unit, layer.time_ms) for layer in gpu.layers] == [("GPU", 5)]
    delegates = [
        succeeded(cases[name]).placement.delegate for name in ("gpu", "nnapi", "qnn", "after_redone")
    ]
    assert delegates == ["GPU", "NNAPI", "EXTERNAL", "NNAPI"]
    for name in ("unused", "redone"):
        assert (cases[name].status, cases[name].placement.fallback) == ("suspect", "full")
    assert "--xnnpack_force_fp16" in failure(cases["too_old"])

    cold, timed, profiled, nnapi, external = stand_ins.calls("benchmark_model")[:5]
    assert "--num_runs=1" in cold and {"--gpu_backend=cl", "--gpu_precision_loss_allowed=false"} <= set(timed)
    assert "--enable_op_profiling=true" in set(profiled) - set(timed)
    assert {"--nnapi_execution_preference=fast_single_answer", "--nnapi_execution_priority=medium"} <= set(
        nnapi
    )
    assert external[-1].endswith(";htp_performance_mode:2;log_level:1")


def test_benchmark_model_launches_and_outputs(measure, stand_ins, tmp_path):
    stand_ins.phone.install("benchmark_model", stand_ins.script("benchmark_model"))
    workload = {"runtime": "benchmark_model", "model": models.tflite_doubler(tmp_path / "model.tflite")}
    cases = measure(
        workload,
        stand_ins.address,
        launches={"launches": True},
        right={"check": True},
        wrong={"check": {"boundary": False}, **mode("wrong")},
    )
    latency = succeeded(cases["launches"]).latency_ms
    assert (latency.source, latency.n) == ("launches", 6) and latency.min < latency.p50 < latency.p99
    assert succeeded(cases["right"]).accuracy.max_error == 0
    assert "50% of the reference" in finding(cases["wrong"], "wrong-output").message


def test_the_compiled_model_build_and_the_apk(measure, stand_ins, tmp_path):
    cases = measure(
        {"runtime": "benchmark_model", "model": models.tflite_doubler(tmp_path / "model.tflite")}
        | {"program": stand_ins.program("compiled_benchmark_model")},
        stand_ins.address,
        gpu={"backend": "gpu", "precision": "fp16"},
        npu={"backend": "npu"},
        apk={"backend": "gpu", "program": stand_ins.file("benchmark.apk", "org.tensorflow.lite.benchmark")},
    )
    gpu = succeeded(cases["gpu"])
    assert (gpu.latency_ms.n, gpu.latency_ms.mean, gpu.startup_ms.init) == (6, 3.25, 40.25)
    assert (gpu.placement.fallback, gpu.placement.delegated_share) == ("partial", 0.75)
    assert cases["npu"].placement.fallback == "full"
    assert (succeeded(cases["apk"]).latency_ms.n, cases["apk"].placement.delegate) == (6, "GPU")


def test_onnxruntime_perf_test(measure, stand_ins, tmp_path):
    whole = onnx.load(models.onnx_doubler(tmp_path / "model.onnx", ["n", 3, "h", "w"]))
    onnx.save(
        whole, tmp_path / "split.onnx", save_as_external_data=True, location="weights", size_threshold=0
    )
    cases = measure(
        {"runtime": "onnxruntime_perf_test", "program": stand_ins.program("ort_perf")}
        | {"model": "model.onnx", "shape": "8x4x3"},
        stand_ins.address,
        cpu={"cache": True, "layers": True, "args": "-s"},
        npu={"backend": "npu", "performance_profile": "burst", "options": {"session.x": 1}},
        unused={"backend": "nnapi", **mode("unused")},
        weights_apart={"model": "split.onnx", "cache": True},
    )
    cpu = succeeded(cases["cpu"])
    # Seven runs of 1 to 7 ms: the program's own warm-up run and the first of these make two.
    assert (cpu.latency_ms.n, cpu.latency_ms.min, cpu.latency_ms.p99) == (6, 2, 7)
    assert (cpu.cold_startup_ms.init, cpu.startup_ms.init) == (250, 10)
    assert [(layer.name, layer.time_ms) for layer in cpu.layers] == [("conv", 0.5)]
    assert (cases["npu"].placement.delegated_share, cases["npu"].placement.partitions) == (0.8, 2)
    assert (cases["unused"].status, cases["unused"].placement.fallback) == ("suspect", "full")
    npu = stand_ins.calls("ort_perf")[3]
    assert {"backend_path|libQnnHtp.so htp_performance_mode|burst", "session.x|1", "h:4", "w:8"} <= set(npu)
    assert "external_initializers_file_name|compiled.onnx.data" in " ".join(stand_ins.calls("ort_perf")[-2])


def test_benchncnn(measure, stand_ins):
    cases = measure(
        {
            "runtime": "benchncnn",
            "program": stand_ins.program("benchncnn"),
            "model": stand_ins.file("m.param"),
        }
        | {"shape": "320x240x3", "backend": "gpu", "threads": 2},
        stand_ins.address,
        gpu={"options": {"powersave": "big"}},
        layers={"layers": True, **mode("layers")},
        no_layers={"layers": True},
        no_vulkan=mode("no-vulkan"),
        unknown_layer=mode("unknown-layer"),
        old=mode("old"),
        software=mode("software"),
        software_accepted={"backend": "vulkan", **mode("software")},
    )
    assert (succeeded(cases["gpu"]).latency_ms.mean, cases["gpu"].placement.fallback) == (10, "none")
    arguments = stand_ins.calls("benchncnn")[0]
    assert (arguments[:5], arguments[6]) == (["6", "2", "2", "0", "0"], "shape=[320,240,3]")
    assert cases["layers"].placement.unsupported == ["ArgMax"]
    assert "NCNN_BENCHMARK" in failure(cases["no_layers"])
    assert cases["no_vulkan"].placement.fallback == "full"
    assert "Swish2" in failure(cases["unknown_layer"])
    assert "ran its own models" in failure(cases["old"])
    assert [cases[name].status for name in ("software", "software_accepted")] == ["suspect", "valid"]


@pytest.fixture
def checked_nhwc(tmp_path):
    """An NCHW reference for a converted model that takes NHWC."""
    np.save(tmp_path / "image.npy", np.random.default_rng(0).random((1, 4, 4, 3), np.float32))
    reference = models.onnx_doubler(tmp_path / "reference.onnx", [1, 3, 4, 4])
    return {"inputs": "image.npy", "check": {"reference": reference, "channels_last": True}}


def test_qnn_net_run(measure, stand_ins, tmp_path, checked_nhwc):
    (tmp_path / "lib").mkdir()
    stand_ins.file("lib/libQnnHtp.so")
    cases = measure(
        {
            "runtime": "qnn-net-run",
            "program": stand_ins.program("qnn_net_run"),
            "model": stand_ins.file("m.bin"),
        }
        | {
            "viewer": stand_ins.program("qnn_profile_viewer"),
            "backend": "npu",
            "files": "lib",
            "inputs": "image.npy",
        },
        stand_ins.address,
        npu={"performance_profile": "burst", "layers": True, **checked_nhwc},
        unsupported=mode("unsupported"),
    )
    case = succeeded(cases["npu"])
    assert (case.latency_ms.n, case.latency_ms.min, case.startup_ms.init, case.startup_ms.first) == (
        6,
        3,
        42,
        1,
    )
    assert (case.placement.fallback, case.layers[0].cycles, case.accuracy.max_error) == ("none", 4321, 0)
    assert "Graph Finalize failure" in failure(cases["unsupported"])


def test_rknn_benchmark(measure, stand_ins, tmp_path, checked_nhwc):
    np.save(tmp_path / "doubles.npy", np.ones((1, 4, 4, 3), np.float64, order="F"))
    cases = measure(
        {
            "runtime": "rknn_benchmark",
            "program": stand_ins.program("rknn_benchmark"),
            "model": stand_ins.file("m.rknn"),
        },
        stand_ins.address,
        {"warmup": 7, "iterations": 4},
        cores={"accelerator": "all", **checked_nhwc},
        doubles={"inputs": "doubles.npy"},
        run_error=mode("run-error"),
    )
    case = succeeded(cases["cores"])
    assert (case.latency_ms.n, case.latency_ms.min, case.accuracy.max_error) == (4, 3, 0)
    assert case.placement.fallback == "unknown" and stand_ins.calls("rknn_benchmark")[0][2:] == ["6", "7"]
    assert succeeded(cases["doubles"]).latency_ms.n == 4
    assert "run error" in failure(cases["run_error"])


def test_mnn_and_mindspore(measure, stand_ins):
    def workload(runtime, model):
        return {
            "runtime": runtime,
            "program": stand_ins.program(runtime),
            "model": stand_ins.file(model),
        }

    mnn = workload("mnn", "m.mnn") | {"backend": "gpu", "files": stand_ins.file("libMNN.so")}
    mindspore = workload("mindspore", "m.ms") | {"backend": "npu"}
    cases = measure(
        {},
        stand_ins.address,
        mnn=mnn | {"precision": "fp32"},
        mnn_unused=mnn | {"options": {"gpu_mode": 68}} | mode("unused"),
        mnn_half=mnn | {"backend": "cpu", "precision": "fp16", "threads": 2},
        mindspore=mindspore | {"precision": "fp16", "shape": "32x16x3", "layers": True},
        mindspore_unused=mindspore | mode("unused"),
    )
    assert (succeeded(cases["mnn"]).latency_ms.max, cases["mnn"].placement.fallback) == (9, "unknown")
    assert [call[1:] for call in stand_ins.calls("mnn")] == [
        ["6", "2", "3", "4", "1"],
        ["6", "2", "3", "68", "2"],
        ["6", "2", "0", "2", "2"],
    ]
    assert "computed in fp32" in finding(cases["mnn_half"], "not-applied").message
    assert (succeeded(cases["mindspore"]).startup_ms.init, len(cases["mindspore"].layers)) == (61.5, 1)
    assert "--inputShapes=1,16,32,3" in stand_ins.calls("mindspore")[0]
    assert cases["mnn_unused"].placement.fallback == cases["mindspore_unused"].placement.fallback == "full"


def test_a_hang_or_a_crash_fails_its_case_and_the_sweep_goes_on(scenario, stand_ins, tmp_path):
    workload = {"runtime": "mnn", "program": stand_ins.program("mnn"), "model": stand_ins.file("m.mnn")}
    variants = {name: {"workload": mode(name)} for name in ("hang", "segfault", "fine")}
    variants["hang"]["measure"] = {"timeout": 4}
    run = hilbench.run(scenario(workload, variants=variants), stand_ins.address, tmp_path / "run")

    hung, crashed, fine = run.cases
    assert "timeout" in failure(hung) and "SIGSEGV" in failure(crashed) and succeeded(fine)
    for case in (hung, crashed):
        assert case.placement.fallback == "unknown"
        assert "last words" in (run.path / "cases" / case.id / "output.txt").read_text()


def test_everything_missing_is_listed_at_once(scenario, stand_ins, tmp_path):
    foreign = tmp_path / "benchncnn"
    foreign.write_bytes(b"\x7fELF".ljust(18, b"\0") + (243).to_bytes(2, "little"))
    variants = {
        "qnn": {
            "runtime": "qnn-net-run",
            "model": stand_ins.file("m.bin"),
            "backend": "npu",
            "inputs": "m.bin",
        },
        "ncnn": {
            "runtime": "benchncnn",
            "model": stand_ins.file("m.param"),
            "shape": "8x8x3",
            "program": foreign,
        },
        "app": {"runtime": "app", "app": {"package": "org.example.absent", "activity": ".Main"}},
    }
    path = scenario({}, variants={name: {"workload": workload} for name, workload in variants.items()})
    with pytest.raises(hilbench.InputError) as raised:
        hilbench.run(path, stand_ins.address, tmp_path / "run")

    for lacking in (
        "qnn-net-run: name it",
        "qnn-profile-viewer",
        "a build of benchncnn",
        "org.example.absent",
    ):
        assert lacking in str(raised.value)
