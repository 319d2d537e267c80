"""The real ONNX Runtime on `local`, through the native runner and through the Python one."""

import numpy as np
import onnx
import pytest

from hilbench.errors import InputError
from tests.workloads import models
from tests.workloads.conftest import failure, finding
from tests.workloads.onnx_runtime import graphs

CHECK = {"check": {"boundary": False}}
OPEN = ("batch", 4, "height", "width")


def test_times_profiles_caches_and_checks_a_model_with_external_weights(measure, on, tmp_path):
    model = models.onnx_classifier(tmp_path / "a model's.onnx")
    onnx.save(onnx.load(model), model, save_as_external_data=True, location="weights.bin")
    np.save(tmp_path / "examples.npy", models.EXAMPLES[:3])
    keys = {"model": model, "inputs": "examples.npy", "layers": True, "cache": True, "threads": 3}
    case = measure(on("cpu") | keys | CHECK)

    assert case.status != "failed", case.findings
    assert (case.latency_ms.n, case.warmup, case.threads) == (6, 2, 3)
    assert case.startup_ms.init > 0 and case.cold_startup_ms.init > 0
    assert (case.placement.fallback, list(case.placement.operators)) == ("none", ["CPU"])
    assert case.layers[0].name.startswith("first") and case.layers[-1].name.startswith("second")
    assert len(case.accuracy.inputs) == 3 and case.accuracy.max_error < 1e-5
    assert (case.software.get("runner") == "native") == ("library" in on("cpu"))


def test_the_default_thread_count_is_the_one_that_the_library_chose(measure, on, tmp_path):
    # ONNX Runtime takes its default from this variable, which hilbench knows nothing of.
    keys = {"model": models.onnx_classifier(tmp_path / "m.onnx"), "env": {"ORT_INTRA_OP_NUM_THREADS": "5"}}
    assert measure(on("cpu") | keys).threads == 5


def test_qualcomms_compiler_takes_one_graph_whole_and_splits_another(measure, on, tmp_path):
    (tmp_path / "examples").mkdir()
    for side in (6, 8):
        example = np.random.default_rng(side).random((1, 4, side, side), np.float32)
        np.save(tmp_path / f"examples/{side}.npy", example)
    cases = measure(
        on("npu"),
        whole={"model": graphs.convolutions(tmp_path / "whole.onnx", shape=OPEN), "inputs": "examples"}
        | {"cache": True, "performance_profile": "burst", **CHECK},
        split={"model": graphs.convolutions(tmp_path / "split.onnx", "Hardmax"), "layers": True},
        quantised={"model": graphs.quantised_convolution(tmp_path / "quantised.onnx")},
        no_backend={"model": "split.onnx", "options": {"backend_path": "libAbsent.so"}},
        unasked={"model": "split.onnx", "optional": True},
    )
    whole, split, quantised = (cases[name] for name in ("whole", "split", "quantised"))

    assert (whole.placement.fallback, whole.placement.delegate) == ("none", "QNN"), whole.findings
    assert whole.placement.operators == {"QNN": 1}  # the cached context, in place of the three nodes
    assert len(whole.accuracy.inputs) == 2 and whole.accuracy.max_error < 1e-2
    assert (split.placement.fallback, split.placement.partitions) == ("partial", 2)
    assert "Not supported: Hardmax." in finding(split, "fallback").message
    assert [layer.op for layer in split.layers if layer.unit == "CPU"] == ["Hardmax"]
    assert (quantised.placement.fallback, quantised.placement.operators["CPU"]) == ("none", 2)
    assert not finding(quantised, "fallback")
    for case in (whole, split, quantised):
        assert case.status == "suspect" and "HTP simulator" in finding(case, "simulated").message
    assert cases["no_backend"].placement.fallback == "full"
    assert cases["no_backend"].placement.evidence[0].startswith("ERROR: QNN SetupBackend failed")
    assert cases["unasked"].latency_ms.n is None


def test_webgpu_on_a_software_adapter_is_checked_and_named(measure, on, mesa_25, tmp_path):
    cases = measure(
        on("gpu") | {"env": mesa_25},
        whole={"model": graphs.convolutions(tmp_path / "whole.onnx", shape=OPEN), "shape": "8x8x4"}
        | {"layers": True, "cache": True, **CHECK},
        split={"model": graphs.convolutions(tmp_path / "split.onnx", "Hardmax")},
        no_driver={"model": "split.onnx", "env": {"VK_ICD_FILENAMES": "/dev/null"}},
    )
    whole, split = cases["whole"], cases["split"]

    assert (whole.placement.fallback, whole.placement.delegate) == ("none", "WebGpu"), whole.findings
    assert whole.status == "suspect" and "llvmpipe" in finding(whole, "simulated").message
    assert whole.accuracy.max_error < 1e-4
    assert "WebGpu" in {layer.unit for layer in whole.layers}
    assert (split.placement.fallback, split.placement.unsupported) == ("partial", ["Hardmax"])
    assert split.placement.delegated_share is None  # the library counts four Transposes for the two Convs
    assert "WebGPU finds no GPU" in failure(cases["no_driver"])


def test_shape_still_means_the_open_input_once_that_is_fixed(measure, on, tmp_path):
    model = graphs.scaled(tmp_path / "m.onnx")
    # This provider loads, and takes no standard operator.
    case = measure(on("cpu") | {"backend": "npu", "accelerator": "azure", "model": model, "shape": "1x7"})

    assert (case.latency_ms.n, case.placement.fallback) == (6, "full"), case.findings
    assert case.placement.operators == {"CPU": 1}  # the Shape of a fixed input is folded away


def test_a_failure_names_its_cause(measure, on, tmp_path):
    (tmp_path / "damaged.onnx").write_bytes(b"\x08\x04\x3a\xff\xff")
    cases = measure(
        on("cpu") | {"model": models.onnx_classifier(tmp_path / "m.onnx")},
        damaged={"model": "damaged.onnx"},
        absent={"backend": "xnnpack"},
        option={"options": {"use_arena": 0}},
        session_key={"options": {"session.load_model_format": "ORT"}},
        dimension={"options": {"free_dimension.batch": "many"}},
    )
    assert "protobuf parsing failed" in failure(cases["damaged"]).lower()
    assert "Xnnpack" in failure(cases["absent"]) and "It has: Azure" in failure(cases["absent"])
    assert "use_arena is no session key" in failure(cases["option"])
    assert "ORT model verification failed" in failure(cases["session_key"])
    assert "free_dimension.batch has to be a whole number" in failure(cases["dimension"])


@pytest.mark.parametrize("runtime", ["onnxruntime", "onnxruntime_perf_test"])
@pytest.mark.parametrize("keys", [{"backend": "npu"}, {"accelerator": "qnn"}])
def test_hexagon_refuses_fp32(measure, tmp_path, runtime, keys):
    model = models.onnx_classifier(tmp_path / "m.onnx")
    with pytest.raises(InputError, match="Hexagon computes an fp32 model in fp16"):
        measure({"runtime": runtime, "model": model, "precision": "fp32", **keys})
