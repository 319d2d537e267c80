"""Which library a device gets, and the native runner on builds other than the installed one."""

import shutil
import subprocess
from pathlib import Path

import pytest

from hilbench.errors import InputError
from hilbench.libraries import downloads
from hilbench.libraries.artifacts import UnpublishedError
from hilbench.libraries.platforms import BY_ABI, Platform
from hilbench.scenario.workload import Workload
from hilbench.workloads.onnxruntime import published
from tests.native.conftest import android_phone, tool  # noqa: F401
from tests.rig import bionic
from tests.rig.repository import Repository
from tests.workloads import models
from tests.workloads.conftest import failure
from tests.workloads.onnx_runtime.conftest import ORT_LIBRARY

WITH_QNN = ["onnxruntime", "onnxruntime-qnn"]


def choice(abi, libc, soc=None, **keys):
    workload, platform = Workload(runtime="onnxruntime", **keys), Platform(BY_ABI[abi], libc, soc)
    return published.provider(workload, platform), published.libraries(workload, platform)


@pytest.mark.parametrize(
    ("device", "backend", "provider", "names"),
    [
        (("armeabi-v7a", "bionic"), "xnnpack", "Xnnpack", ["onnxruntime"]),
        (("arm64-v8a", "bionic", "SM8650"), "gpu", "WebGpu", ["onnxruntime"]),
        (("arm64-v8a", "bionic", "SM8650"), "npu", "QNN", [*WITH_QNN, "qnn-runtime"]),
        (("arm64-v8a", "bionic", "SM8250"), "npu", "Nnapi", ["onnxruntime"]),
        (("arm64-v8a", "bionic", "Tensor G3"), "npu", "Nnapi", ["onnxruntime"]),
        (("aarch64", "glibc"), "gpu", "WebGpu", ["onnxruntime", "onnxruntime-ep-webgpu"]),
        (("aarch64", "glibc"), "npu", "QNN", WITH_QNN),
        (("x86_64", "glibc"), "npu", "QNN", WITH_QNN),
    ],
)
def test_each_device_gets_a_set_for_its_backend(device, backend, provider, names):
    chosen, artifacts = choice(*device, backend=backend)

    assert (chosen, [each.name for each in artifacts]) == (provider, names)
    assert all(each.sha256 for each in artifacts)
    assert any(each.licence for each in artifacts) == (provider == "QNN")


@pytest.mark.parametrize(
    ("device", "keys", "cause"),
    [
        (("armv7l", "glibc"), {}, "none is published"),
        (("aarch64", "static"), {}, "none is published"),
        (("aarch64", "glibc"), {"backend": "xnnpack"}, "has Xnnpack"),
        (("arm64-v8a", "bionic"), {"accelerator": "CUDA"}, "has CUDA"),
        (("arm64-v8a", "bionic", "MT6989"), {"accelerator": "qnn"}, "this is MT6989"),
        (("x86_64", "glibc"), {"backend": "npu", "optional": True}, "simulator"),
        (("aarch64", "glibc"), {"backend": "npu", "optional": True}, "not known as one"),
    ],
)
def test_where_nothing_is_published_the_reason_is_given(device, keys, cause):
    with pytest.raises(UnpublishedError, match=cause):
        choice(*device, **keys)


def test_versions_replace_the_pins_and_a_misspelt_one_is_refused():
    _, (core,) = choice("arm64-v8a", "bionic", versions={"onnxruntime": "1.28.0", "qnn-runtime": "2.50.0"})
    assert core.path.endswith("onnxruntime-android-1.28.0.aar") and core.sha256 is None
    with pytest.raises(InputError, match="unknown library 'ort'"):
        choice("arm64-v8a", "bionic", versions={"ort": "1.28.0"})


def test_a_phone_without_python_runs_the_downloaded_archive(android_phone, measure, monkeypatch, tmp_path):  # noqa: F811
    (tmp_path / "glibc").mkdir()
    library = Path(shutil.copy(ORT_LIBRARY, tmp_path / "glibc/libonnxruntime.so.1"))  # as its header names it
    phone, versions = android_phone(library), {"onnxruntime": "9.9.9"}
    _, (archive,) = choice("x86_64", "bionic", versions=versions)
    with Repository(monkeypatch) as repository:
        repository.publish(archive, {"jni/x86_64/libonnxruntime.so": bionic.disguised(library, tmp_path)})
        downloads.download(archive, lambda *_: None)
    model = models.onnx_classifier(tmp_path / "m.onnx")
    workload = {"runtime": "onnxruntime", "model": model, "versions": versions, "check": {"boundary": False}}
    case = measure(workload, phone.address, {"warmup": 2, "iterations": 662})

    assert case.latency_ms.n == 662, case.findings
    assert case.accuracy.max_error < 1e-5
    assert case.software["libraries"]["onnxruntime"]["sha256"] == downloads.archive_sha256(archive)


def test_an_old_library_lacks_only_plugins_and_nnapi_is_kept_off_the_cpu(measure, tmp_path):
    library, flags = tmp_path / "libonnxruntime.so", tmp_path / "flags"
    paths = [f'-DREAL_LIBRARY="{ORT_LIBRARY}"', f'-DFLAGS_FILE="{flags}"']
    source = Path(__file__).with_name("other_build.c")
    subprocess.run([tool("cc"), "-shared", "-fPIC", *paths, source, "-o", library, "-ldl"], check=True)
    (plugin := tmp_path / "libonnxruntime_providers_webgpu.so").write_bytes(library.read_bytes())
    cases = measure(
        {"runtime": "onnxruntime", "model": models.onnx_classifier(tmp_path / "m.onnx"), "library": library},
        nnapi={"backend": "nnapi", "precision": "fp16"},
        plugin={"backend": "gpu", "library": [library, plugin]},
    )
    nnapi = cases["nnapi"]

    assert (nnapi.software["onnxruntime"], nnapi.latency_ms.n) == ("1.15.0", 6)
    assert (nnapi.status, nnapi.placement.fallback, nnapi.placement.delegate) == ("suspect", "full", "Nnapi")
    assert flags.read_text() == "5"  # NNAPI_FLAG_USE_FP16 and NNAPI_FLAG_CPU_DISABLED
    assert "needs ONNX Runtime 1.22 or later" in failure(cases["plugin"])
