"""What a runtime cannot do is refused by name, before any device is touched."""

import hashlib

import pytest

from hilbench.scenario.workload import Workload
from hilbench.workloads import runtime_named
from tests.workloads import models

APP = {"package": "org.example.app"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    models.onnx_classifier(folder / "m.onnx")
    models.tflite_classifier(folder / "m.tflite")
    models.tflite_classifier(folder / "q.tflite", quantised=True)
    models.ncnn_classifier(folder / "m.param")
    for name in ("bare.param", "m.mnn", "m.ms", "m.gguf", "m.bin", "libvx.so", "tool.apk", "words.txt"):
        (folder / name).write_text("some words")
    (folder / "compiled").write_text("use_npu")
    return folder


def problems(folder, **keys):
    workload = Workload.model_validate(keys, context={"folder": folder})
    return dict(runtime_named(workload.runtime).problems(workload))


@pytest.mark.parametrize(
    ("runtime", "model", "keys", "refused", "cause"),
    [
        ("onnxruntime", "m.tflite", {}, "model", "loads .onnx"),
        ("onnxruntime", "m.onnx", {"backend": "gpuu"}, "backend", "Did you mean 'gpu'"),
        ("onnxruntime", "m.onnx", {"precision": "int8"}, "precision", "not quantised"),
        ("onnxruntime", "m.onnx", {"precision": "fp16"}, "precision", "is fp32"),
        ("onnxruntime", "m.onnx", {"performance_profile": "burst"}, "performance_profile", "only QNN"),
        ("onnxruntime", "m.onnx", {"scheduler": {"min_segment": 2}}, "scheduler", "no such setting"),
        ("onnxruntime", "m.onnx", {"launches": True}, "launches", "no such setting"),
        ("onnxruntime", "m.onnx", {"sha256": "a" * 64}, "sha256", "another file"),
        (
            "onnxruntime",
            "m.onnx",
            {"check": {"labels": "words.txt"}, "inputs": "m.bin"},
            "check",
            "words.txt:1",
        ),
        ("litert", "q.tflite", {"precision": "fp32"}, "precision", "is quantised"),
        ("litert", "q.tflite", {"check": True}, "check", "fp32 original"),
        ("litert", "m.tflite", {"check": {"reference": "q.tflite"}}, "check", "not an fp32 model"),
        ("litert", "m.tflite", {"delegate": "libvx.so"}, "backend", "which unit"),
        ("litert", "m.tflite", {"backend": "builtin", "cache": True}, "cache", "only for XNNPACK"),
        ("ncnn", "m.param", {"batch": 2}, "batch", "no such setting"),
        ("ncnn", "bare.param", {"check": True}, "check", "zeros"),
        ("benchmark_model", "m.tflite", {"backend": "npu"}, "backend", "vendor's library"),
        ("benchmark_model", "m.tflite", {"backend": "gpu", "priority": "high"}, "priority", "GPU delegate"),
        ("benchmark_model", "m.tflite", {"backend": "opengl", "cache": True}, "cache", "GPU delegate"),
        (
            "benchmark_model",
            "m.tflite",
            {"backend": "npu", "delegate": "libvx.so", "cache": True},
            "cache",
            "options",
        ),
        (
            "benchmark_model",
            "m.tflite",
            {"backend": "nnapi", "program": "compiled"},
            "backend",
            "CompiledModel",
        ),
        ("benchmark_model", "m.tflite", {"program": "tool.apk", "cache": True}, "cache", "sandbox"),
        ("benchmark_model", "m.tflite", {"inputs": "words.txt"}, "inputs", "10 bytes"),
        ("onnxruntime_perf_test", "m.onnx", {"shape": "1x9"}, "shape", "fixed at"),
        (
            "onnxruntime_perf_test",
            "m.onnx",
            {"backend": "nnapi", "accelerator": "x"},
            "accelerator",
            "choose",
        ),
        ("benchncnn", "m.param", {}, "shape", "needs this key"),
        ("benchncnn", "m.param", {"shape": "64", "precision": "fp32"}, "precision", "no such setting"),
        ("qnn-net-run", "m.bin", {"backend": "npu"}, "inputs", "does not make up"),
        ("mnn", "m.mnn", {"layers": True}, "layers", "no such setting"),
        ("mnn", "m.mnn", {"backend": "gpu", "threads": 1}, "threads", "gpu_mode"),
        ("mnn", "m.mnn", {"options": {"gpu_mode": 68}}, "options", "OpenCL or Vulkan"),
        ("onnxruntime_perf_test", "m.onnx", {"options": {"use_arena": 0}}, "options", "session's keys"),
        ("llama-bench", "m.gguf", {"args": "-r 3"}, "args", "measure.iterations"),
        ("mindspore", "m.ms", {"batch": 2}, "batch", "shape"),
        ("app", None, {"app": APP | {"apk": "tool.apk"}}, "app", "only watches"),
        ("app", "m.bin", {"app": APP | {"activity": ".Main"}}, "model", "{model}"),
    ],
)
def test_refused_by_name(folder, runtime, model, keys, refused, cause):
    found = problems(folder, runtime=runtime, model=model, **keys)

    assert list(found) == [refused] and cause in found[refused]


def test_the_right_digest_and_switches_that_are_off_pass(folder):
    digest = hashlib.sha256((folder / "m.mnn").read_bytes()).hexdigest().upper()

    assert not problems(folder, runtime="mnn", model="m.mnn", sha256=digest, cache=False, check=False)


def test_another_package_adds_a_runtime(tmp_path, importable):
    metadata = tmp_path / "plugin-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: plugin\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[hilbench.runtimes]\nmine = my_runtime:Mine\n")
    source = "from hilbench.workloads.command import CommandRuntime\nclass Mine(CommandRuntime):\n    name = 'mine'\n"
    (tmp_path / "my_runtime.py").write_text(source)
    importable(tmp_path)

    assert problems(tmp_path, runtime="mine") == {"run": "the mine runtime needs this key"}
