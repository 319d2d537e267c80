"""ONNX Runtime's published libraries, in sets that fit together."""

import dataclasses

from hilbench.libraries.artifacts import (
    MAVEN_CENTRAL,
    Artifact,
    Maven,
    UnpublishedError,
    Wheel,
    all_overridden,
)
from hilbench.libraries.platforms import Platform
from hilbench.scenario.workload import Workload
from hilbench.workloads.onnxruntime import options
from hilbench.workloads.onnxruntime.python import providers
from hilbench.workloads.qnn import published as qualcomm

# Both plugins take any ONNX Runtime from 1.24.4 on. Qualcomm's needs the QNN that it was built with.
_VERSIONS = {
    "onnxruntime": "1.32.0",
    "onnxruntime-ep-webgpu": "0.4.0",
    "onnxruntime-qnn": "2.7.0",
    qualcomm.RUNTIME: "2.51.0",
}
_ANDROID_SHA256 = {
    "onnxruntime": "8e8dbb412ed4939675a157702f0c1e3621b436a645af7f7244536ac20bfad628",
    "onnxruntime-qnn": "ecd36df222e2a947ceb13bdd6fec181d1f1841b40379e21ce519830f2fbd562a",
}
# By project and processor: the oldest glibc, the size in MB and the SHA-256.
_WHEELS = {
    "onnxruntime": {
        "aarch64": ("2_28", 23.2, "e36c187006e7a7c8b8d6d57f1a209dd63f52430dca6c282b177718ad6b841054"),
        "x86_64": ("2_28", 27.8, "99e1074c4b2197accd5073052a465361be17b89c093b8ffb6e6bd8f986c52df8"),
    },
    "onnxruntime-ep-webgpu": {
        "aarch64": ("2_28", 6.1, "17f660db53b1a509c63e721ac6784a2daa1c4e91a968523ee9986505ee5b0a55"),
        "x86_64": ("2_28", 6.9, "5d8c961eda91a88961cad1fb7621f389f006b18497d6ea9ecf96f729f066cbfb"),
    },
    "onnxruntime-qnn": {
        "aarch64": ("2_34", 88.8, "40f6f8ab76a877b36c875122caf46189f810e52a1e7c2f75e431dfb7714168b8"),
        "x86_64": ("2_35", 100.5, "6feb735e2910127febd9c24c1be0f541bcaf688a90028b7efe55d12aca214c13"),
    },
}
_QNN_PLUGIN = "libonnxruntime_providers_qnn.so"


def provider(workload: Workload, platform: Platform) -> str:
    """The one that published libraries have for the backend. NNAPI is all there is for other makers' NPUs."""
    if workload.backend == "npu" and not workload.accelerator and platform.libc == "bionic":
        try:
            qualcomm.require_htp(platform)
        except UnpublishedError:
            return "Nnapi"
    return providers.for_c_api(workload.backend, workload.accelerator)


def libraries(workload: Workload, platform: Platform) -> list[Artifact]:
    chosen = _for_android if platform.libc == "bionic" else _for_linux
    return all_overridden(chosen(workload, platform), workload.versions, list(_VERSIONS))


def _for_android(workload: Workload, platform: Platform) -> list[Artifact]:
    folder = f"jni/{platform.architecture.android_abi}"
    source = Maven(MAVEN_CENTRAL, "com.microsoft.onnxruntime", "onnxruntime-android")
    core = _archive("onnxruntime", source, f"{folder}/libonnxruntime.so", size_mb=59.3)
    name = provider(workload, platform)
    if name in ("CPU", "Xnnpack", "Nnapi", "WebGpu"):
        return [core]
    if name != "QNN":
        raise _unpublished(name, platform)
    runtime = qualcomm.qnn_runtime(platform, (_VERSIONS | workload.versions)[qualcomm.RUNTIME])
    if options.qnn_backend(workload) == "gpu":
        runtime = dataclasses.replace(
            runtime, members=(f"{folder}/libQnnSystem.so", f"{folder}/libQnnGpu.so")
        )
    source = Maven(MAVEN_CENTRAL, "com.qualcomm.qti", "onnxruntime-android-qnn")
    return [core, _archive("onnxruntime-qnn", source, f"{folder}/{_QNN_PLUGIN}"), runtime]


def _for_linux(workload: Workload, platform: Platform) -> list[Artifact]:
    if platform.libc != "glibc" or platform.architecture.name not in _WHEELS["onnxruntime"]:
        raise UnpublishedError(f"an ONNX Runtime library for {platform}, as `library`: none is published")
    core = _wheel("onnxruntime", platform, "onnxruntime/capi/libonnxruntime.so*")
    name = provider(workload, platform)
    if name == "CPU":
        return [core]
    if name == "WebGpu":
        return [core, _wheel("onnxruntime-ep-webgpu", platform, "*/libonnxruntime_providers_webgpu.so")]
    if name != "QNN":
        raise _unpublished(name, platform)
    return [core, _qnn_wheel(workload, platform)]


def _qnn_wheel(workload: Workload, platform: Platform) -> Artifact:
    """It has QNN itself too. A board is taken at the scenario's word, since few name their SoC."""
    is_simulator = platform.architecture.name == "x86_64"
    if workload.is_optional and is_simulator:
        raise UnpublishedError(f"for {platform} there is only Qualcomm's simulator of an NPU")
    if workload.is_optional and not qualcomm.is_qualcomm(platform.soc):
        raise UnpublishedError(
            "the NPU's libraries are for Qualcomm's SoCs, and this one is not known as one"
        )
    if options.qnn_backend(workload) == "gpu":
        names = ["libQnnGpu.so"]
    elif is_simulator:
        names = ["libQnnHtp.so"]
    else:
        hexagon = qualcomm.hexagon_version(platform.soc) or "[0-9][0-9]"
        names = ["libQnnHtp.so", "libQnnHtpPrepare.so", f"libQnnHtpV{hexagon}S*.so"]
    members = [f"onnxruntime_qnn/{name}" for name in (_QNN_PLUGIN, "libQnnSystem.so", *names)]
    wheel = _wheel("onnxruntime-qnn", platform, *members, *["onnxruntime_qnn.libs/*"] * is_simulator)
    return dataclasses.replace(wheel, licence=qualcomm.LICENCE)


def _archive(name: str, source: Maven, member: str, size_mb: float | None = None) -> Artifact:
    return Artifact(name, _VERSIONS[name], source, (member,), size_mb, _ANDROID_SHA256[name])


def _wheel(project: str, platform: Platform, *members: str) -> Artifact:
    glibc, size_mb, sha256 = _WHEELS[project][platform.architecture.name]
    source = Wheel(project, f"manylinux_{glibc}_{platform.architecture.name}")
    return Artifact(project, _VERSIONS[project], source, members, size_mb, sha256)


def _unpublished(name: str, platform: Platform) -> UnpublishedError:
    return UnpublishedError(f"no published ONNX Runtime for {platform} has {name}: name one as `library`")
