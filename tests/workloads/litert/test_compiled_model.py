"""LiteRT's CompiledModel API, against real libraries. Its GPU is WebGPU on Mesa's software Vulkan driver."""

import functools
import subprocess
from pathlib import Path

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from hilbench.errors import InputError
from hilbench.workloads.runner import tensor_stream
from tests.conftest import require
from tests.native.conftest import packaged, run
from tests.workloads import models
from tests.workloads.conftest import failure, finding
from tests.workloads.litert.conftest import chain, linked, succeeded

BRIEF = {"warmup": 1, "iterations": 3, "timeout": 120}
CHECK = {"boundary": False}


@pytest.fixture(scope="session")
def litert():
    """It has no interpreter, and its GPU accelerator is a library of its own."""
    return packaged("ai-edge-litert", "ai_edge_litert/libLiteRt.so")


@pytest.fixture(scope="session")
def spy(litert, tmp_path_factory):
    @functools.cache
    def make(*hidden):
        flags = [f"-Wl,--defsym,LiteRt{name}=0" for name in hidden]
        return linked("spy.c", litert, tmp_path_factory.mktemp("spy") / "libspy.so", "-std=gnu11", *flags)

    return make


@pytest.fixture
def on_cpu(runner, litert, tmp_path):
    model = models.tflite_classifier(tmp_path / "classifier.tflite")
    return {"runtime": "litert", "model": model, "library": [litert], "runner": runner}


@pytest.fixture(params=["native", "python"])
def on_gpu(request, on_cpu, litert, mesa_25):
    workload = {"runtime": "litert", "model": on_cpu["model"], "backend": "gpu", "env": mesa_25}
    libraries = [litert, litert.with_name("libLiteRtWebGpuAccelerator.so")]
    return workload if request.param == "python" else on_cpu | workload | {"library": libraries}


def verdict(case):
    placement = succeeded(case, "simulated").placement
    return placement.fallback, placement.delegated_share, placement.unsupported


def test_the_cpu_with_a_library_that_has_no_interpreter(on_cpu, measure, tmp_path):
    np.save(tmp_path / "examples.npy", models.EXAMPLES)
    quantised = models.tflite_classifier(tmp_path / "int8.tflite", quantised=True)
    cases = measure(
        on_cpu,
        batched={"batch": 5, "threads": 2, "check": True, "layers": True},
        cached={"cache": True},
        builtin={"backend": "builtin", "layers": True},
        int8={"model": quantised, "inputs": "examples.npy", "check": CHECK | {"reference": on_cpu["model"]}},
    )
    batched = succeeded(cases["batched"])
    assert batched.accuracy.cosine > 0.999999 and (batched.threads, cases["cached"].threads) == (2, 1)
    assert {layer.unit for layer in batched.layers} == {batched.placement.delegate} == {"XNNPACK"}
    assert succeeded(cases["cached"]).cold_startup_ms.init > 0
    assert [(layer.op, layer.unit) for layer in succeeded(cases["builtin"]).layers] == [
        (op, "CPU") for op in ("FULLY_CONNECTED", "RELU", "FULLY_CONNECTED")
    ]
    assert 0.99 < succeeded(cases["int8"]).accuracy.cosine < 0.999999


@pytest.mark.parametrize("library", ["litert", "real_library"])
def test_the_threads_are_really_used(runner, request, library, tmp_path):
    """The two libraries call the CPU's group of options by different names."""
    (tmp_path / "in").write_bytes(tensor_stream.packed(models.EXAMPLES[:1]))
    argv = [
        runner,
        "time",
        "--engine",
        "litert-compiled-model",
        "--library",
        request.getfixturevalue(library),
    ]
    argv += [
        "--graph",
        models.tflite_classifier(tmp_path / "m.tflite"),
        "--inputs",
        tmp_path / "in",
        "--rate",
        "9",
    ]

    def threads(count):
        with subprocess.Popen([*argv, "--num_threads", count], stdout=subprocess.PIPE, text=True) as process:
            next(line for line in process.stdout if "first_ms" in line)
            tasks = list(Path(f"/proc/{process.pid}/task").iterdir())
            process.kill()
        return len(tasks)

    assert threads("3") - threads("1") == 2


def test_inputs_and_outputs_keep_the_main_graphs_order(runner, litert, tmp_path):
    """The model's first signature is for another graph, and the second lists its tensors the other way round."""
    tensors = [(name, (1, 8), schema.TensorType.FLOAT32, None) for name in ("z", "a", "sum", "difference")]
    path = models._tflite(tmp_path / "m.tflite", tensors, [("ADD", [0, 1], 2), ("SUB", [0, 1], 3)])
    model = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
    model.subgraphs += schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0).subgraphs
    for graph, inputs in zip(model.subgraphs, ([0, 1], [1, 0]), strict=True):
        graph.inputs, graph.outputs = inputs, [2, 3]

    def named(*indices):
        return [schema.TensorMapT(tensors[index][0], index) for index in indices]

    model.signatureDefs = [schema.SignatureDefT(named(1, 0), named(3, 2), f"s{1 - i}", i) for i in (1, 0)]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())
    examples = [np.full((rows, 8), value, "f") for rows, value in ((1, 5), (1, 2), (3, 1), (3, 4))]
    (tmp_path / "in").write_bytes(tensor_stream.packed(examples))
    files = ["--graph", path, "--inputs", tmp_path / "in", "--outputs", tmp_path / "out"]
    assert (
        run([runner, "outputs", "--engine", "litert-compiled-model", "--library", litert, *files]).returncode
        == 0
    )
    found = tensor_stream.unpacked((tmp_path / "out").read_bytes(), ["float32"] * 4)
    assert [(len(each), *set(each.flat)) for each in found] == [(1, 7), (1, 3), (3, 5), (3, -3)]


def test_the_gpu_takes_a_model_whole_or_in_part(on_gpu, measure, tmp_path):
    split = chain(tmp_path / "split.tflite", "ADD", "TANH", "ADD", "ZEROS_LIKE")
    cases = measure(
        on_gpu,
        "local",
        BRIEF,
        whole={"precision": "fp32", "batch": 2, "check": CHECK},
        split={"model": split, "layers": True, "batch": 3},
        strict={"model": split, "options": {"cpu_fallback": False}},
    )
    whole = cases["whole"]
    assert verdict(whole) == ("none", 1, []) and whole.placement.delegate == "GPU"
    assert whole.accuracy.max_error < 1e-5 and whole.latency_ms.n == 3 and whole.threads == 1
    assert whole.status == "suspect" and "llvmpipe" in finding(whole, "simulated").message
    assert "llvmpipe" in whole.placement.accelerators[0]
    assert verdict(cases["split"]) == ("partial", 0.75, ["ZEROS_LIKE"])
    *first, last = cases["split"].layers
    assert {layer.unit for layer in first} == {"GPU"} and (last.op, last.unit) == ("ZEROS_LIKE", "CPU")
    assert not any("LITERT" in layer.op for layer in first)
    assert "whole model" in failure(cases["strict"]) or "not accelerated" in failure(cases["strict"])


@pytest.mark.parametrize("on_gpu", ["python"], indirect=True)
def test_the_package_needs_a_sign_of_the_gpu_or_leave_to_fall_back(on_gpu, measure, tmp_path):
    cases = measure(
        on_gpu | {"model": chain(tmp_path / "inner.tflite", "ZEROS_LIKE", "TANH", "ZEROS_LIKE")},
        "local",
        BRIEF,
        unseen={},
        allowed={"options": {"cpu_fallback": True}},
    )
    assert "`options: {cpu_fallback: true}` lets the CPU" in failure(cases["unseen"])
    assert verdict(cases["allowed"]) == ("partial", 1 / 3, ["ZEROS_LIKE"])


@pytest.mark.rig
def test_a_driver_that_is_too_old_fails_the_case_or_skips_it(on_gpu, measure):
    driver = next(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json"), None)
    require(not driver and "mesa-vulkan-drivers is not installed")
    if '.230"' not in driver.read_text():  # the Vulkan release that Mesa 22.3 was built with
        pytest.skip("the system's Mesa is not version 22")
    cases = measure(on_gpu | {"env": {"VK_ICD_FILENAMES": driver}}, named={}, optional={"optional": True})
    assert "No adapters found" in failure(cases["named"])
    assert cases["optional"].status == "skipped" and "llvmpipe" in cases["optional"].findings[0].message


@pytest.mark.parametrize("on_gpu", ["native"], indirect=True)
def test_one_library_for_cpu_and_gpu(on_gpu, real_library, measure, tmp_path):
    """LiteRT-LM's has no delegation metrics, and cannot time layers on WebGPU."""
    cases = measure(
        on_gpu | {"library": real_library},
        "local",
        BRIEF,
        half={"precision": "fp16", "check": CHECK, "cache": True},
        split={"model": chain(tmp_path / "split.tflite", "ADD", "ZEROS_LIKE"), "layers": True},
        opencl={"backend": "opencl"},
    )
    assert verdict(cases["half"]) == ("none", 1, []) and 1e-5 < cases["half"].accuracy.max_error < 0.05
    assert (cases["split"].placement.fallback, cases["split"].placement.delegated_share) == ("partial", 0.5)
    assert "cannot time layers on the GPU" in failure(cases["split"])
    assert "has no opencl" in failure(cases["opencl"])


@pytest.mark.parametrize("on_gpu", ["native"], indirect=True)
def test_a_library_that_tells_no_placement(on_gpu, spy, measure, tmp_path):
    silent = spy("CompiledModelGetDelegationMetrics", "CompiledModelIsNonCpuFullyAccelerated")
    cases = measure(
        on_gpu | {"library": [silent, on_gpu["library"][1]]},
        "local",
        BRIEF,
        whole={},
        no_accelerator={"library": silent},
    )
    assert verdict(cases["whole"]) == ("none", 1, []) and cases["whole"].placement.accelerators
    assert (cases["no_accelerator"].placement.fallback, cases["no_accelerator"].status) == ("full", "suspect")
    # Each of the five inferences of the one timed launch on the GPU waited for it.
    waits = [path.read_text().count("locked to read") for path in tmp_path.rglob("output.txt")]
    assert sorted(waits) == [0, 5]


def test_the_npu_gets_its_folders_and_options(on_cpu, spy, measure, given, tmp_path):
    for name in ("libLiteRtDispatch_Qualcomm.so", "libLiteRtDispatch_MediaTek.so"):
        (tmp_path / name).write_text("LiteRT cannot load this, and the runner must not try")
    cases = measure(
        on_cpu | {"library": spy(), "backend": "npu", "files": "libLiteRtDispatch_Qualcomm.so"},
        idle={"performance_profile": "burst", "cache": True, "threads": 2},
        compiled_here={"env": {"NPU_NODES": 2}},
        compiled_before={"env": {"NPU_NODES": 3}},
        other_vendor={"files": "libLiteRtDispatch_MediaTek.so", "performance_profile": "burst"},
    )
    assert given() == {
        "environment 24=5 22=PATH 0=PATH 1=PATH",
        "environment 24=5 22=PATH 0=PATH 1=PATH 18=PATH",
        "qualcomm htp_performance_mode = 2",
        "xnnpack num_threads = 1",
        "xnnpack num_threads = 2",
    }
    assert (cases["idle"].placement.delegate, cases["idle"].placement.fallback) == ("NPU", "full")
    assert cases["compiled_here"].placement.operators == {"NPU": 2, "CPU": 1}
    assert verdict(cases["compiled_before"]) == ("partial", None, [])
    assert "only a Qualcomm NPU" in failure(cases["other_vendor"])


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"backend": "npu", "precision": "fp32"}, "computes in fp16"),
        ({"backend": "npu", "precision": "fp32", "library": [], "runner": None}, "computes in fp16"),
        ({"backend": "npu", "precision": "fp32", "delegate": "libQnnTFLiteDelegate.so"}, "computes in fp16"),
        ({"backend": "gpu", "options": {"cpu_fallback": "maybe"}}, "cannot set this"),
    ],
)
def test_what_cannot_be_honoured_is_bad_input(on_cpu, measure, tmp_path, keys, cause):
    (tmp_path / "libQnnTFLiteDelegate.so").touch()
    with pytest.raises(InputError, match=cause):
        measure(on_cpu | keys)
