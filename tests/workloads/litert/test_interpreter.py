"""`runtime: litert` through the interpreter's C API, against a real library."""

import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from hilbench.errors import InputError
from hilbench.protocol import Info, Sample
from hilbench.workloads.runner import tensor_stream
from tests.native.conftest import decoded, run, tool
from tests.workloads import models
from tests.workloads.conftest import failure
from tests.workloads.litert.conftest import chain, succeeded


@pytest.fixture
def workload(runner, stand_in, tmp_path):
    model = models.tflite_classifier(tmp_path / "classifier.tflite")
    return {"runtime": "litert", "model": model, "library": stand_in("libtflite.so"), "runner": runner}


def test_a_trained_model_on_a_phone_without_python(
    make_phone, real_library, trained_model, measure, tmp_path
):
    tool("cc")
    # This library's allocator aborts unless it can read which CPUs there really are.
    (cpus := tmp_path / "sys/devices/system/cpu").mkdir(parents=True)
    (cpus / "possible").write_text(Path("/sys/devices/system/cpu/possible").read_text())
    phone = make_phone(plain_sys=tmp_path / "sys")
    with zipfile.ZipFile(tmp_path / "litert.aar", "w") as archive:
        archive.write(
            real_library, f"jni/{phone.device.profile.properties['ro.product.cpu.abi']}/liblitert.so"
        )
    workload = {
        "runtime": "litert",
        "model": trained_model,
        "library": "litert.aar",
        "check": {"boundary": False},
    }
    case = succeeded(measure(workload, phone.address, {"warmup": 2, "iterations": 100}))
    assert case.latency_ms.n == 100 and 0 < case.latency_ms.p50 <= case.latency_ms.p99
    assert case.startup_ms.init > 0 and case.startup_ms.first > 0 and case.peak_memory_mb > 1
    assert (case.placement.fallback, case.placement.delegate) == ("none", "XNNPACK")
    assert case.accuracy.cosine > 0.999999


def test_outputs_match_the_python_interpreter(runner, real_library, trained_model, tmp_path):
    images = np.random.default_rng(0).random((3, 1, 192, 192, 3), np.float32)
    (tmp_path / "in").write_bytes(tensor_stream.packed(images))
    files = ["--graph", trained_model, "--inputs", tmp_path / "in", "--outputs", tmp_path / "out"]
    assert run([runner, "outputs", "--library", real_library, *files]).returncode == 0

    interpreter, expected = Interpreter(str(trained_model)), []
    interpreter.allocate_tensors()
    for image in images:
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], image)
        interpreter.invoke()
        expected += [interpreter.get_tensor(output["index"]) for output in interpreter.get_output_details()]
    found = tensor_stream.unpacked((tmp_path / "out").read_bytes(), ["float32"] * len(expected))
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3, strict=True)
    assert np.abs(found[0] - found[2]).max() > 0.1


def test_quantised_outputs_are_checked_as_real_values(workload, measure, tmp_path):
    np.save(tmp_path / "examples.npy", models.EXAMPLES)
    quantised = models.tflite_classifier(tmp_path / "int8.tflite", quantised=True)
    check = {"reference": workload["model"], "boundary": False}
    case = succeeded(measure(workload | {"model": quantised, "inputs": "examples.npy", "check": check}))
    assert 0.99 < case.accuracy.cosine < 0.999999


def test_batch_cache_and_layers(workload, measure):
    cases = measure(
        workload,
        batched={"batch": 5, "threads": 2, "check": True},
        cached={"cache": True},
        builtin={"backend": "builtin", "layers": True},
        delegated={"layers": True},
    )
    assert succeeded(cases["batched"]).accuracy.cosine > 0.999999
    assert succeeded(cases["cached"]).cold_startup_ms.init > 0
    builtin, delegated = succeeded(cases["builtin"]).layers, succeeded(cases["delegated"]).layers
    assert [(layer.op, layer.unit) for layer in builtin] == [
        (op, "CPU") for op in ("FULLY_CONNECTED", "RELU", "FULLY_CONNECTED")
    ]
    assert all(layer.time_ms > 0 for layer in builtin)
    assert {layer.unit for layer in delegated} == {"XNNPACK"}


def test_paced_inferences(runner, real_library, workload, tmp_path):
    (tmp_path / "in").write_bytes(tensor_stream.packed(models.EXAMPLES[:1]))
    files = ["--library", real_library, "--graph", workload["model"], "--inputs", tmp_path / "in"]
    samples = decoded(run([runner, "time", *files, "--calls", 3000, "--rate", 1e5]).stdout, Sample)
    assert set(np.diff([sample.scheduled_ns for sample in samples])) == {10_000} and len(samples) == 3000


def test_delegates_get_their_options(workload, stand_in, measure, given):
    cases = measure(
        workload,
        gpu={"backend": "gpu"},
        cl={
            "backend": "opencl",
            "precision": "fp32",
            "cache": True,
            "performance_profile": "sustained_speed",
        },
        nnapi={"backend": "npu", "accelerator": "qti-dsp", "precision": "fp16", "cache": True}
        | {"performance_profile": "low_power"},
        qnn={"backend": "npu", "delegate": stand_in("libQnnTFLiteDelegate.so"), "options": {"log_level": 2}},
        older={"library": stand_in("libolder.so", "-DOLDER_XNNPACK"), "threads": 2, "precision": "fp16"},
    )
    assert given() == {
        "lossy=1 preference=0 flags=1 partitions=1 folder=- token=-",
        "lossy=0 preference=1 flags=11 partitions=1 folder=PATH token=model",
        "preference=0 name=qti-dsp folder=PATH token=model no_cpu=1 fp16=1 partitions=3",
        "backend_type=htp skel_library_dir=PATH log_level=2",
        "threads=2 flags=15 cache=-",
    }
    assert [(succeeded(case).placement.delegate, case.placement.fallback) for case in cases.values()] == [
        (delegate, "none") for delegate in ("GPU", "GPU", "NNAPI", "EXTERNAL", "XNNPACK")
    ]


def test_a_fallback_is_seen_without_a_log(workload, measure, tmp_path):
    cases = measure(
        workload | {"backend": "gpu"},
        partial={"model": chain(tmp_path / "two.tflite", "ADD", "ZEROS_LIKE")},
        full={"env": {"BEHAVIOUR": "idle"}},
    )
    assert (cases["partial"].placement.fallback, cases["partial"].placement.unsupported) == (
        "partial",
        ["ZEROS_LIKE"],
    )
    assert (cases["full"].placement.fallback, cases["full"].status) == ("full", "suspect")


def test_what_the_library_logs_on_android_gives_the_share(workload, measure):
    line = (
        "VERBOSE: Replacing 3 out of 4 node(s) with delegate (TfLiteQnnDelegate) node, yielding 2 partitions"
    )
    keys = {"backend": "npu", "delegate": workload["library"], "env": {"LOG": line}}
    placement = measure(workload | keys).placement
    assert (placement.fallback, placement.operators) == ("partial", {"EXTERNAL": 3, "CPU": 1})


def test_a_library_with_the_stable_api_alone(workload, stand_in, measure):
    hidden = ["InterpreterModifyGraphWithDelegate", "TensorGetDimsSignature", "XNNPackDelegateGetFlags"]
    hidden += ["InterpreterOptionsSetTelemetryProfiler"]
    library = stand_in("libstable.so", *(f"-Wl,--defsym,TfLite{name}=0" for name in hidden))
    cases = measure(
        workload | {"library": library, "backend": "gpu"},
        batched={"batch": 3, "check": True},
        refused={"env": {"BEHAVIOUR": "refuse"}},
    )
    assert cases["batched"].accuracy.cosine > 0.999999 and cases["batched"].placement.fallback == "unknown"
    assert "refused the model, or the library cannot run it" in failure(cases["refused"])


def test_failures_name_their_cause(workload, stand_in, measure, tmp_path):
    (tmp_path / "damaged.tflite").write_bytes(workload["model"].read_bytes()[:200])
    np.save(tmp_path / "wide.npy", np.zeros((1, 65), np.float32))
    float32 = schema.TensorType.FLOAT32
    tensors = [
        ("x", (1, 8), float32, None),
        ("w", np.ones((1, 8), "f"), float32, None),
        ("y", (1, 8), float32, None),
    ]
    models._tflite(tmp_path / "fixed.tflite", tensors, [("ADD", [0, 1], 2)])
    no_api = tmp_path / "libempty.so"
    subprocess.run(["cc", "-shared", "-xc", "/dev/null", "-o", no_api], check=True)
    external = {"backend": "npu", "delegate": stand_in("libnpu.so")}
    variants = {
        "`library` has no TfLiteVersion": {"library": no_api},
        "cannot be read as a .tflite file": {"model": "damaged.tflite"},
        "is 1x65, and input 'x:0' is 1x64": {"inputs": "wide.npy"},
        "could not be allocated. The library said:": {
            "model": "fixed.tflite",
            "shape": [1, 5],
            "backend": "builtin",
        },
        "would have more than": {"batch": 10**7},
        "no tflite_plugin_create_delegate": external | {"delegate": no_api},
        "could not be created. The library said: no NPU here": external | {"env": {"BEHAVIOUR": "absent"}},
        "GPU delegate refused the model": {"backend": "gpu", "env": {"BEHAVIOUR": "refuse"}},
        "wrote no cache": {"library": stand_in("libolder.so", "-DOLDER_XNNPACK"), "cache": True},
    }
    cases = measure(workload, **{f"v{number}": own for number, own in enumerate(variants.values())})
    for cause, case in zip(variants, cases.values(), strict=True):
        assert cause in failure(case)


@pytest.mark.parametrize(
    ("words", "content", "cause"),
    [
        (["--use_gpu", "true"], b"", "has no TfLiteGpuDelegateV2Create"),
        (["--use_nnapi", "true"], b"", "has no TfLiteNnapiDelegateCreate"),
        (["--library", "/dev/null"], b"", "cannot be loaded"),
        (["--newer_flag", "1"], b"", "no flag --newer_flag"),
        (["--calls"], b"", "usage"),
        ([], tensor_stream.packed(models.EXAMPLES[:1])[:-1], "ends too soon"),
        ([], tensor_stream.packed(models.EXAMPLES[:1].astype(np.float64)), "takes 256 bytes, not 512"),
        ([], b"\xff" * 8, "dimensions"),
    ],
    ids=range(8),
)
def test_the_runner_refuses(runner, real_library, workload, tmp_path, words, content, cause):
    (tmp_path / "in").write_bytes(content)
    files = ["--library", real_library, "--graph", workload["model"], "--inputs", tmp_path / "in"]
    done = run([runner, "time", *files, "--calls", 1, *words])
    assert done.returncode == 1
    assert cause in next(info.value for info in decoded(done.stdout, Info) if info.key == "error")


def test_damaged_outputs_are_refused():
    content = tensor_stream.packed([np.ones((2, 3), np.float32), np.array(7, np.int8)])
    assert [array.tolist() for array in tensor_stream.unpacked(content, ["float32", "int8"])] == [
        [[1] * 3] * 2,
        7,
    ]
    for damaged in (content + b"x", b"\xff" * 40, *(content[:size] for size in range(len(content)))):
        with pytest.raises(ValueError):
            tensor_stream.unpacked(damaged, ["float32", "int8"])


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"backend": "npu"}, "name the vendor's library"),
        ({"backend": "builtin", "cache": True}, "the native runner cannot set this"),
        ({"backend": "nnapi", "priority": "high"}, "no such setting"),
    ],
)
def test_what_the_runner_cannot_do_is_bad_input(workload, measure, keys, cause):
    with pytest.raises(InputError, match=cause):
        measure(workload | keys)


def test_a_scenario_for_phones_runs_on_the_host_in_python(workload, measure, tmp_path):
    (tmp_path / "litert.aar").touch()
    case = succeeded(measure({"runtime": "litert", "model": workload["model"], "library": "litert.aar"}))
    assert "python" in case.software


def test_a_phone_without_python_needs_a_download(phone, workload, scenario, cli, monkeypatch):
    monkeypatch.setenv("HILBENCH_OFFLINE", "1")
    done = cli("run", scenario({"runtime": "litert", "model": workload["model"]}), "-d", phone.address)
    assert done.code == 2 and "litert-lm-api" in done.err and "hilbench fetch" in done.err
