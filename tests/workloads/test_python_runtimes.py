"""Real models on the real ONNX Runtime, LiteRT and ncnn, through the runner on `local`."""

import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from onnxruntime.quantization import quantize_dynamic

from hilbench import formats
from hilbench.addresses import connector
from hilbench.errors import InputError
from hilbench.scenario.workload import Workload
from hilbench.workloads import runtime_named
from hilbench.workloads.ncnn.python import engine as ncnn
from hilbench.workloads.runner.loop import tensors
from hilbench.workloads.runner.loop.engine import RunnerJob
from tests.conftest import require
from tests.workloads import models
from tests.workloads.conftest import failure, finding, succeeded

# An external delegate that loads, and takes no operator.
IDLE_DELEGATE = """
static int prepare(void *context, void *delegate) { return 0; }
static void *delegate[16] = {0, prepare};
void *tflite_plugin_create_delegate(void) { return delegate; }
void tflite_plugin_destroy_delegate(void *unused) {}
"""


@pytest.fixture
def labelled(tmp_path):
    """Inputs, and labels that the fp32 model gets right but for the first four."""
    np.save(tmp_path / "examples.npy", models.EXAMPLES)
    labels = models.scores(models.EXAMPLES).argmax(axis=2).ravel()
    labels[:4] = (labels[:4] + 1) % models.CLASSES
    (tmp_path / "labels.txt").write_text("".join(f"image{n}.png {label}\n" for n, label in enumerate(labels)))
    reference = models.onnx_classifier(tmp_path / "fp32.onnx")
    return {"inputs": "examples.npy", "check": {"reference": reference, "labels": "labels.txt"}}


@pytest.mark.parametrize(
    ("runtime", "make", "file"),
    [
        ("onnxruntime", models.onnx_classifier, "a model's.onnx"),
        ("litert", models.tflite_classifier, "model.tflite"),
        ("ncnn", models.ncnn_classifier, "model.param"),
    ],
)
def test_times_profiles_and_checks_a_model(measure, tmp_path, labelled, runtime, make, file):
    workload = {"runtime": runtime, "model": make(tmp_path / file), "precision": "fp32", "layers": True}
    case = measure(workload | labelled)

    assert case.status != "failed", case.findings
    assert (case.latency_ms.n, case.warmup) == (6, 2)
    assert case.startup_ms.init > 0 and case.startup_ms.first > 0 and case.peak_memory_mb > 10
    assert case.placement.fallback == "none"
    assert case.layers[0].name.startswith("first") and case.layers[-1].name.startswith("second")
    assert all(layer.time_ms > 0 and layer.unit in ("CPU", "XNNPACK") for layer in case.layers)
    assert case.accuracy.max_error < 1e-4 and case.accuracy.top_k_agreement == 1
    assert case.accuracy.label_accuracy == 0.9
    assert [each["name"] for each in case.accuracy.inputs if each["boundary"]] == [
        "negative",
        "huge",
        "tiny",
        "nan",
    ]
    assert not finding(case, "wrong-output")


def test_int8_shows_its_error_and_a_wrong_model_is_suspect(measure, tmp_path, labelled):
    quantize_dynamic(tmp_path / "fp32.onnx", tmp_path / "int8.onnx")
    cases = measure(
        {"runtime": "onnxruntime", **labelled},
        onnx={"model": "int8.onnx", "precision": "int8"},
        tflite={
            "runtime": "litert",
            "model": models.tflite_classifier(tmp_path / "q.tflite", quantised=True),
        },
        wrong={"model": models.onnx_classifier(tmp_path / "wrong.onnx", second=models.W2[::-1])},
    )
    for name in ("onnx", "tflite"):
        assert 1e-3 < cases[name].accuracy.max_error < 0.5 and 0.99 < cases[name].accuracy.cosine < 1
    # Its fixed input range saturates, which the boundary inputs show without condemning it.
    assert finding(cases["tflite"], "wrong-output").severity == "note"
    assert finding(cases["wrong"], "wrong-output").severity == "suspect"
    assert cases["wrong"].accuracy.label_accuracy < 0.3


def test_fp16_overflows_on_huge_inputs(measure, tmp_path):
    half = models.onnx_doubler(tmp_path / "half.onnx", [1, 3, "h", "w"], TensorProto.FLOAT16)
    reference = models.onnx_doubler(tmp_path / "full.onnx", [1, 3, "h", "w"])
    case = measure(
        {"runtime": "onnxruntime", "model": half, "shape": "8x4x3", "check": {"reference": reference}}
    )

    overflows = {each["name"]: each["overflows"] for each in case.accuracy.inputs}
    assert overflows["huge"] > 0 and overflows["random"] == overflows["negative"] == 0
    assert "infinite" in finding(case, "wrong-output").message


def test_an_absent_accelerator_is_a_fallback_or_a_failure(measure, tmp_path):
    tflite = {"runtime": "litert", "model": models.tflite_classifier(tmp_path / "model.tflite")}
    cases = measure(
        {
            "runtime": "onnxruntime",
            "model": models.onnx_classifier(tmp_path / "model.onnx"),
            "backend": "npu",
        },
        no_provider={"backend": "xnnpack"},
        idle_provider={"accelerator": "AzureExecutionProvider"},  # it loads, and runs no standard operator
        no_npu=tflite,
        npu_or_cpu=tflite | {"options": {"cpu_fallback": True}},
        no_such_gpu={"runtime": "ncnn", "model": models.ncnn_classifier(tmp_path / "m.param")}
        | {"backend": "gpu", "accelerator": "Adreno"},
    )
    assert "has no provider for xnnpack" in failure(cases["no_provider"])
    assert "not accelerated" in failure(cases["no_npu"])
    assert "Vulkan device" in failure(cases["no_such_gpu"])
    for name in ("idle_provider", "npu_or_cpu"):
        assert (cases[name].status, cases[name].placement.fallback) == ("suspect", "full")


def test_an_absent_backend_or_a_broken_package_is_known_beforehand(tmp_path):
    (tmp_path / "ncnn.py").write_text("raise ImportError('libvulkan.so.1 cannot be opened')")
    old_litert = tmp_path / "ai_edge_litert"
    old_litert.mkdir()
    (old_litert / "__init__.py").touch()
    (old_litert / "interpreter.py").touch()
    shadowed = {"PYTHONPATH": str(tmp_path)}
    target = connector("local")()
    models_of = {
        "onnxruntime": models.onnx_classifier(tmp_path / "m.onnx"),
        "litert": models.tflite_classifier(tmp_path / "m.tflite"),
        "ncnn": models.ncnn_classifier(tmp_path / "m.param"),
    }

    def unavailable(runtime, **keys):
        return " ".join(
            runtime_named(runtime).unavailable(
                Workload(runtime=runtime, model=models_of[runtime], **keys), target
            )
        )

    try:
        assert "no provider for xnnpack" in unavailable("onnxruntime", backend="xnnpack")
        assert "no provider for OpenVINO" in unavailable("onnxruntime", accelerator="OpenVINO")
        assert "Vulkan device" in unavailable("ncnn", backend="gpu", accelerator="Adreno")
        assert "libvulkan.so.1" in unavailable("ncnn", env=shadowed)
        assert "2.1 or later" in unavailable("litert", cache=True, env=shadowed)
        assert not (unavailable("onnxruntime") or unavailable("ncnn") or unavailable("litert", cache=True))
    finally:
        target.close()


@pytest.mark.parametrize("location", ["веса 1.pb", f"data/{'w' * 200}"], ids=["beside", "below"])
def test_external_weights_go_with_their_model_and_into_its_cache(measure, tmp_path, location):
    model = models.onnx_classifier(tmp_path / "模型.onnx")
    (tmp_path / location).parent.mkdir(exist_ok=True)
    onnx.save(onnx.load(model), model, save_as_external_data=True, location=location)
    workload = {"runtime": "onnxruntime", "model": model, "cache": True}

    assert measure(workload).latency_ms.n == 6
    (tmp_path / location).unlink()
    with pytest.raises(InputError, match=f"keeps weights in {location}"):
        measure(workload)


def test_a_cached_litert_model_takes_the_size_of_each_input(measure, tmp_path):
    for side in (2, 9):
        np.save(tmp_path / f"{side}.npy", np.ones((1, side, side, 3), np.float32))
    model = models.tflite_doubler(tmp_path / "open.tflite", signature=[1, -1, -1, 3])
    case = measure(
        {"runtime": "litert", "model": model, "cache": True, "inputs": ["2.npy", "9.npy"], "check": True}
    )

    assert case.accuracy.max_error == 0


def test_ncnn_takes_token_ids_whose_shape_only_their_file_tells(tmp_path):
    model, table = tmp_path / "embed.param", np.arange(20, dtype=np.float32).reshape(10, 2)
    model.write_text("7767517\n2 2\nInput ids 0 1 ids\nEmbed embed 1 1 ids y 0=2 1=10 3=20\n")
    model.with_suffix(".bin").write_bytes(bytes(4) + table.tobytes())
    np.save(tmp_path / "ids.npy", [[1, 2, 7]])
    paths = [str(tmp_path / "ids.npy")]
    engine = ncnn.load(
        RunnerJob("ncnn", "outputs", str(model), str(tmp_path), precision="fp32", inputs=paths)
    )
    ((_, inputs),) = tensors.examples(engine.ports(), paths, None, None)

    assert engine.infer(tensors.stored(engine.ports(), inputs))[0].tolist() == [table[[1, 2, 7]].tolist()]


def test_an_ncnn_transformer_is_seen_to_be_quantised(tmp_path):
    (tmp_path / "q.param").write_text("7767517\n2 2\nInput x 0 1 x\nGemm gemm 1 1 x y 5=1 8=4 9=4 18=2\n")
    (tmp_path / "f.param").write_text("7767517\n2 2\nInput x 0 1 x\nGemm gemm 1 1 x y 5=1 8=4 9=4\n")

    assert [formats.stored_precision(tmp_path / f"{name}.param") for name in "qf"] == ["int8", "fp32"]


def test_a_delegate_that_takes_nothing_is_a_full_fallback(measure, tmp_path):
    require(not shutil.which("cc") and "there is no C compiler")
    build = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libidle.so"]
    subprocess.run(build, input=IDLE_DELEGATE, text=True, check=True)
    model = models.tflite_classifier(tmp_path / "model.tflite")
    case = measure({"runtime": "litert", "model": model, "backend": "npu", "delegate": "libidle.so"})

    assert (case.placement.fallback, case.placement.operators) == ("full", {"XNNPACK": 3})


@pytest.mark.rig
def test_ncnn_on_software_vulkan(measure, tmp_path):
    probe = "import ncnn; print(*(ncnn.get_gpu_info(n).device_name() for n in range(ncnn.get_gpu_count())))"
    devices = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True).stdout
    require("llvmpipe" not in devices and "Mesa's software Vulkan is not installed (mesa-vulkan-drivers)")
    model = models.ncnn_classifier(tmp_path / "model.param", relu_on_cpu=True)
    cases = measure(
        {"runtime": "ncnn", "model": model, "accelerator": "llvmpipe", "precision": "fp32"},
        vulkan={"backend": "vulkan", "layers": True, "check": True, "cache": True},
        gpu={"backend": "gpu"},
    )
    case = succeeded(cases["vulkan"])
    assert (case.placement.fallback, case.placement.unsupported) == ("partial", ["ReLU"])
    assert [layer.unit for layer in case.layers] == ["Vulkan", "CPU", "Vulkan"]
    assert case.accuracy.max_error < 1e-4 and case.cold_startup_ms.first > 0
    assert (cases["gpu"].status, cases["gpu"].placement.fallback) == ("suspect", "partial")
    assert "llvmpipe" in finding(cases["gpu"], "simulated").message


@pytest.mark.parametrize(
    ("runtime", "make", "file"),
    [("onnxruntime", models.onnx_classifier, "m.onnx"), ("litert", models.tflite_classifier, "m.tflite")],
)
def test_cold_and_warm_start_with_a_batch(measure, tmp_path, runtime, make, file):
    case = measure(
        {"runtime": runtime, "model": make(tmp_path / file), "cache": True, "batch": 3, "check": True}
    )

    assert case.cold_startup_ms.init > 0 and case.cold_startup_ms != case.startup_ms
    assert case.accuracy.max_error < 1e-4  # from the cache, which the check's launch finds too
    assert case.latency_per_item_ms.p50 == pytest.approx(case.latency_ms.p50 / 3)


def test_a_bad_model_or_input_fails_only_its_case(measure, tmp_path):
    (tmp_path / "junk.onnx").write_bytes(b"not a model")
    np.save(tmp_path / "short.npy", np.zeros((1, 5), np.float32))
    cases = measure(
        {"runtime": "onnxruntime", "model": models.onnx_doubler(tmp_path / "open.onnx", [1, "width"])},
        junk={"model": "junk.onnx"},
        no_shape={},
        mismatch={"shape": "1x7", "inputs": "short.npy"},
        good={"inputs": "short.npy"},
    )
    assert "Protobuf" in failure(cases["junk"])
    assert "give its size with `--shape " in failure(cases["no_shape"])
    assert "short.npy is 1x5" in failure(cases["mismatch"])
    assert cases["good"].latency_ms.n == 6


def test_without_counts_the_runner_goes_on_until_it_is_told_to_stop(measure, tmp_path):
    # On a busy machine, threads that wait for each other could use up the time limit.
    workload = {"runtime": "ncnn", "model": models.ncnn_classifier(tmp_path / "m.param"), "threads": 1}
    case = measure(workload, measure={})

    assert case.latency_ms.n >= 662 and case.peak_memory_mb
