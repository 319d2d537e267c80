"""The stock programs themselves. Each test skips unless its program is on the PATH."""

import os
import shutil

import numpy as np
import onnx
import pytest

from tests.conftest import require
from tests.workloads import models
from tests.workloads.conftest import failure, finding, succeeded

pytestmark = pytest.mark.rig


def real(runtime, executable=None, **keys):
    if not shutil.which(executable or runtime):
        # Only llama-bench can be had from a package registry, so only that one must be there in CI.
        (require if runtime == "llama-bench" else pytest.skip)(f"{executable or runtime} is not on the PATH")
    return {"runtime": runtime, **keys}


def timed(case):
    """The models are so small that their times may be implausible."""
    assert not finding(case, "workload-failed"), case.findings
    return case.latency_ms.source, case.latency_ms.n


def test_benchmark_model(measure, tmp_path):
    workload = real("benchmark_model", model=models.tflite_classifier(tmp_path / "it's a, b.tflite"))
    (tmp_path / "junk.tflite").write_text("junk")
    cases = measure(
        workload,
        checked={"batch": 4, "check": True, "layers": True},
        reshaped={"model": models.tflite_doubler(tmp_path / "m.tflite"), "shape": "8x6x3", "check": True},
        launches={"launches": True},
        unknown_flag={"args": "--no_such_flag=1"},
        junk={"model": "junk.tflite"},
    )
    checked = cases["checked"]
    assert (timed(checked), checked.warmup, checked.placement.fallback) == (("program", 6), 2, "none")
    assert checked.layers and checked.accuracy.max_error < 1e-4
    assert cases["reshaped"].accuracy.max_error == 0
    assert timed(cases["launches"]) == ("launches", 6)
    assert "--no_such_flag" in failure(cases["unknown_flag"])
    assert "Failed to load model" in failure(cases["junk"]) and cases["junk"].placement.fallback == "unknown"


def test_onnxruntime_perf_test(measure, tmp_path):
    workload = real("onnxruntime_perf_test", model=models.onnx_classifier(tmp_path / "m.onnx"), cache=True)
    weights = {"save_as_external_data": True, "location": "split.onnx.data", "size_threshold": 0}
    onnx.save(onnx.load(workload["model"]), tmp_path / "split.onnx", **weights)
    cases = measure(
        workload,
        layers={"batch": 4, "layers": True},
        weights_apart={"model": "split.onnx"},
        misspelt={"backend": "gpu", "accelerator": "cudda", "cache": False},
    )
    assert timed(cases["layers"]) == timed(cases["weights_apart"]) == ("samples", 6)
    assert cases["layers"].cold_startup_ms.init > 0 and "CPU" in {
        layer.unit for layer in cases["layers"].layers
    }
    assert "usage" in failure(cases["misspelt"])


def test_benchncnn(measure, tmp_path):
    workload = real(
        "benchncnn", model=models.ncnn_classifier(tmp_path / "m.param"), shape=str(models.FEATURES)
    )
    (tmp_path / "new.param").write_text(workload["model"].read_text().replace("ReLU", "Unheard"))
    cases = measure(workload, cpu={"threads": 1}, launches={"launches": True}, new={"model": "new.param"})

    assert (timed(cases["cpu"]), timed(cases["launches"])) == (("program", 6), ("launches", 6))
    assert "Unheard" in failure(cases["new"])


def test_mnn(measure):
    workload = real("mnn", "benchmark.out")
    model = os.environ.get("MNN_MODEL") or pytest.skip("MNN_MODEL names no .mnn file")
    cases = measure(
        workload | {"model": model},
        cpu={"threads": 1},
        launches={"launches": True},
        absent={"backend": "nnapi"},
    )

    assert (timed(cases["cpu"]), timed(cases["launches"])) == (("program", 6), ("launches", 6))
    assert (cases["cpu"].placement.fallback, cases["absent"].placement.fallback) == ("none", "full")


def test_llama_bench(measure, tmp_path):
    workload = real("llama-bench", model="tiny.gguf", threads=1, prompt_tokens=8, generated_tokens=4)
    gguf = pytest.importorskip("gguf")
    writer, width, words = gguf.GGUFWriter(tmp_path / "tiny.gguf", "llama"), 64, 128
    sizes = {"context_length": 256, "embedding_length": width, "block_count": 1, "feed_forward_length": width}
    for key, value in (sizes | {"head_count": 2, "vocab_size": words, "layer_norm_rms_eps": 1e-5}).items():
        getattr(writer, f"add_{key}")(value)
    writer.add_tokenizer_model("no_vocab")
    square = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
    shapes = {"token_embd": (words, width), **{f"blk.0.{name}": (width, width) for name in square}}
    for name, shape in (
        shapes | dict.fromkeys(("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"), width)
    ).items():
        writer.add_tensor(f"{name}.weight", np.full(shape, 0.01, np.float32))
    for step in (
        writer.write_header_to_file,
        writer.write_kv_data_to_file,
        writer.write_tensors_to_file,
        writer.close,
    ):
        step()
    (tmp_path / "junk.gguf").write_text("junk")
    cases = measure(
        workload,
        cpu={},
        hidden_gpu={"backend": "gpu", "env": {"GGML_VK_VISIBLE_DEVICES": "", "CUDA_VISIBLE_DEVICES": ""}},
        junk={"model": "junk.gguf"},
        no_device={"backend": "npu", "accelerator": "Absent0"},
    )
    cpu = succeeded(cases["cpu"])
    assert (
        cpu.latency_ms.n == 6
        and 12e3 / cpu.latency_ms.max <= cpu.metrics["tokens_per_s"] <= 12e3 / cpu.latency_ms.min
    )
    assert cases["hidden_gpu"].placement.fallback == "full"
    assert "invalid device: Absent0" in failure(cases["no_device"])
    assert "failed to load model" in failure(cases["junk"])
