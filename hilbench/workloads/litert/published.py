"""LiteRT's published libraries, in sets that fit together.

The Maven archives' pins are digests on which two or more other projects agree.
"""

import dataclasses
import re

from hilbench.libraries.artifacts import Artifact, Maven, UnpublishedError, Wheel, all_overridden
from hilbench.libraries.platforms import Platform
from hilbench.scenario.workload import Workload
from hilbench.workloads.litert import options
from hilbench.workloads.qnn import published as qualcomm

_GOOGLE_MAVEN = "https://dl.google.com/dl/android/maven2"

_LM_VERSION = "0.18.1"  # that its library has all of LiteRT in it is no promise of its makers'
_DESKTOP_VERSION = "2.4.1"
_DELEGATES_VERSION = "1.4.2"
_NPU_VERSION = "2.3.0"
_QNN_FOR = {(2, 3): "2.50.0", (2, 4): "2.52.0"}

_WHEEL_TAGS = {
    ("bionic", "aarch64"): "android_23_arm64_v8a",
    ("bionic", "x86_64"): "android_23_x86_64",
    ("glibc", "aarch64"): "manylinux_2_27_aarch64",
    ("glibc", "x86_64"): "manylinux_2_27_x86_64",
}
# Each archive's name, version and platform, with its size in MB and its SHA-256.
_PINS = """
litert-lm-api 0.18.1 android_23_arm64_v8a 14.2 95826534a48f79a8fbcc6b47838d1a85cbfdebe7f1c7939d98780167a74fb1de
litert-lm-api 0.18.1 android_23_x86_64 15.3 1c7940aedcad3ea1946016bf4c457cc438bd9ebe508f52705174568ab1cd0338
litert-lm-api 0.18.1 manylinux_2_27_aarch64 46.4 9c0e02bf7596693d9adbf6bfbb1bf08ae60c61abf9fa22dff19e5afe6af276f2
litert-lm-api 0.18.1 manylinux_2_27_x86_64 47.1 b2fe9b9a87afe991a7b0d29615b0bfc3d41c7a0ac28e9c54436676482bca2e5b
ai-edge-litert 2.4.1 manylinux_2_27_aarch64 16.6 27e7758ff1f233a38f45919bd1f628f6ff34ca43b4ff9e513f31a0e7f114f2e6
ai-edge-litert 2.4.1 manylinux_2_27_x86_64 21.1 45c2ca46719a26dd4ead7910362053567c29ad86ec4152efcb97eb066477a1bc
litert 1.4.2 aar ? 9b02cdf9db0a698b341b59e75c54ab8221d6304577cc43830d01024caf1fca74
litert 2.3.0 aar 7.6 9508c6e9142646f0f2bc1fe68b3925fb470ee7ddd29114540339a04a8ab189dc
litert-gpu 2.3.0 aar 4.7 173a4c3813601f7e9542f4e6a49e237775e2f9ce1e0948f35407098bffb1824f
litert-npu-runtime-qualcomm 2.3.0 aar 0.5 55aa22e89b7decb9e2f56548188b9e8c42cc8f7a828e2ec4a17715079b313679
litert-npu-runtime-mediatek 2.3.0 aar ? 949fcd3a40d597f07473eb8d6b4d89ab6343b5a8fd2d21c118e2855e613c4587
litert-npu-runtime-google-tensor 2.3.0 aar ? 5f38ab3de4b99ef75edf13c595cf0c090b10a82d9697f5b55703409757e786f7
"""
_ROWS = [line.split() for line in _PINS.strip().split("\n")]

# Those that LiteRT lists as supported. An optional case downloads nothing for the vendors' other SoCs.
_SUPPORTED = {
    "mediatek": r"mt(6895|6897|6983|6985|6989|6991|6993|8171|8188|8189|8196)",
    "google-tensor": r"tensor g([3-9]|\d\d)",
}


def libraries(workload: Workload, platform: Platform) -> list[Artifact]:
    names = [qualcomm.RUNTIME, *(row[0] for row in _ROWS)]
    return list(map(_pinned, all_overridden(_chosen(workload, platform), workload.versions, names)))


def _chosen(workload: Workload, platform: Platform) -> list[Artifact]:
    if options.is_for_own_npu(workload):
        return _for_npu(workload, platform)
    own_gpu = options.is_for_own_gpu(workload)
    tag = _WHEEL_TAGS.get((platform.libc, platform.architecture.name))
    # LiteRT-LM's library reaches the GPU through OpenCL on Android and WebGPU elsewhere, and has no NNAPI.
    needs_delegate = options.uses_nnapi(workload) or (
        own_gpu and (workload.backend == "opengl" or workload.performance_profile is not None)
    )
    if platform.libc == "bionic" and (needs_delegate or not tag or "litert" in workload.versions):
        return _archives(workload.versions.get("litert", _DELEGATES_VERSION), own_gpu, platform)
    if not tag:
        raise UnpublishedError(f"no LiteRT library is published for {platform}: name yours as `library`")
    if needs_delegate or (workload.backend == "opencl" and platform.libc == "glibc"):
        raise UnpublishedError(
            f"LiteRT's published libraries have NNAPI, OpenCL and OpenGL only for Android, not for {platform}"
        )
    # Only this one can time layers on WebGPU.
    if platform.libc == "glibc" and (
        "ai-edge-litert" in workload.versions or (own_gpu and workload.layers is True)
    ):
        names = ["libLiteRt.so", *["libLiteRtWebGpuAccelerator.so"] * own_gpu]
        members = tuple(f"ai_edge_litert/{name}" for name in names)
        return [Artifact("ai-edge-litert", _DESKTOP_VERSION, Wheel("ai-edge-litert", tag, "3.12"), members)]
    members = ("litert_lm/liblitert-lm.so",)
    return [Artifact("litert-lm-api", _LM_VERSION, Wheel("litert-lm-api", tag), members)]


def _archives(version: str, with_gpu: bool, platform: Platform) -> list[Artifact]:
    has_gpu_inside = (2, 0) <= _release(version) < (2, 3)
    names = ["litert", *["litert-gpu"] * (with_gpu and not has_gpu_inside)]
    return [_archive(name, version, platform) for name in names]


def _for_npu(workload: Workload, platform: Platform) -> list[Artifact]:
    if (platform.libc, platform.architecture.name) != ("bionic", "aarch64"):
        raise UnpublishedError(
            f"LiteRT's NPU libraries are published for Android on arm64-v8a, not {platform}"
        )
    version, vendor = workload.versions.get("litert", _NPU_VERSION), _vendor(platform.soc)
    if _release(version) < min(_QNN_FOR):
        raise UnpublishedError(f"LiteRT's NPU libraries are published from {_NPU_VERSION}, not for {version}")
    chosen = [_archive(name, version, platform) for name in ("litert", f"litert-npu-runtime-{vendor}")]
    if vendor == "qualcomm":
        fitting = _QNN_FOR.get(_release(version), _QNN_FOR[max(_QNN_FOR)])
        return [*chosen, qualcomm.qnn_runtime(platform, workload.versions.get(qualcomm.RUNTIME, fitting))]
    if workload.optional and not re.search(_SUPPORTED[vendor], str(platform.soc), re.IGNORECASE):
        raise UnpublishedError(f"LiteRT does not list the NPU of {platform.soc} as supported")
    return chosen  # these vendors' own runtimes are part of the phone


def _vendor(soc: str | None) -> str:
    if qualcomm.is_qualcomm(soc):
        return "qualcomm"
    if re.search(r"\bmt\d{4}", soc or "", re.IGNORECASE):
        return "mediatek"
    if "tensor" in (soc or "").lower():
        return "google-tensor"
    this = f"this is {soc}" if soc else "the device does not name its SoC"
    raise UnpublishedError(f"LiteRT's NPU libraries are for Qualcomm, MediaTek and Google Tensor, and {this}")


def _archive(name: str, version: str, platform: Platform) -> Artifact:
    source = Maven(_GOOGLE_MAVEN, "com.google.ai.edge.litert", name)
    return Artifact(name, version, source, (f"jni/{platform.architecture.android_abi}/*.so",))


def _release(version: str) -> tuple[int, int]:
    major, minor = (*map(int, re.findall(r"\d+", version)), 0, 0)[:2]
    return major, minor


def _pinned(artifact: Artifact) -> Artifact:
    kind = artifact.source.platform if isinstance(artifact.source, Wheel) else "aar"
    for *key, size_mb, sha256 in _ROWS:
        if key == [artifact.name, artifact.version, kind]:
            return dataclasses.replace(
                artifact, sha256=sha256, size_mb=None if size_mb == "?" else float(size_mb)
            )
    return artifact
