"""LiteRT's published libraries, in sets that fit together."""

from hilbench.libraries.artifacts import Artifact, Maven, UnpublishedError, Wheel
from hilbench.libraries.platforms import Platform
from hilbench.scenario.workload import Workload
from hilbench.vocabulary import is_cpu

_GOOGLE_MAVEN = "https://dl.google.com/dl/android/maven2"

# LiteRT-LM's library has all of LiteRT in it. That is no promise of its makers', so the version stays pinned.
_WHEEL_VERSION = "0.18.1"
_WHEELS = {
    ("bionic", "aarch64"): (
        "android_23_arm64_v8a",
        14.2,
        "95826534a48f79a8fbcc6b47838d1a85cbfdebe7f1c7939d98780167a74fb1de",
    ),
    ("bionic", "x86_64"): (
        "android_23_x86_64",
        15.3,
        "1c7940aedcad3ea1946016bf4c457cc438bd9ebe508f52705174568ab1cd0338",
    ),
    ("glibc", "aarch64"): (
        "manylinux_2_27_aarch64",
        46.4,
        "9c0e02bf7596693d9adbf6bfbb1bf08ae60c61abf9fa22dff19e5afe6af276f2",
    ),
    ("glibc", "x86_64"): (
        "manylinux_2_27_x86_64",
        47.1,
        "b2fe9b9a87afe991a7b0d29615b0bfc3d41c7a0ac28e9c54436676482bca2e5b",
    ),
}
_CLASSIC_VERSION = "1.4.2"
_CLASSIC_SHA256 = "9b02cdf9db0a698b341b59e75c54ab8221d6304577cc43830d01024caf1fca74"


def libraries(workload: Workload, platform: Platform) -> list[Artifact]:
    if not is_cpu(workload.backend):
        raise UnpublishedError(f"LiteRT's libraries for `backend: {workload.backend}`, as `library`")
    if (key := (platform.libc, platform.architecture.name)) in _WHEELS:
        tag, size_mb, sha256 = _WHEELS[key]
        members = ("litert_lm/liblitert-lm.so",)
        return [
            Artifact("litert-lm-api", _WHEEL_VERSION, Wheel("litert-lm-api", tag), members, size_mb, sha256)
        ]
    if platform.libc != "bionic":
        raise UnpublishedError(f"a LiteRT library for {platform}, as `library`: none is published")
    source = Maven(_GOOGLE_MAVEN, "com.google.ai.edge.litert", "litert")
    members = (f"jni/{platform.architecture.android_abi}/libtensorflowlite_jni.so",)
    return [Artifact("litert", _CLASSIC_VERSION, source, members, sha256=_CLASSIC_SHA256)]
