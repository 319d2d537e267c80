"""ncnn's releases. Each archive has one library, for both the CPU and Vulkan."""

from hilbench.libraries.artifacts import Artifact, Release, UnpublishedError
from hilbench.libraries.platforms import Platform

VERSION = "20260526"
_ADDRESS = "https://github.com/Tencent/ncnn/releases/download/{version}/ncnn-{version}-"
# No checksum file is published. Each digest is the one that at least two unrelated projects pin.
_ANDROID_SHA256 = "eb205b332274974511890903828451ae7a4c19c309f21431536e0a8c9f3dd0c1"
_UBUNTU_SHA256 = "69174c845eaf0e7b592f1e032b700d1b0ffda2915ebf69ee98b2d87411578d30"


def library(platform: Platform) -> Artifact:
    if platform.libc == "bionic":
        source = Release(f"{_ADDRESS}android-vulkan-shared.zip")
        member = f"*/{platform.architecture.android_abi}/lib/libncnn.so"
        return Artifact("ncnn", VERSION, source, (member,), sha256=_ANDROID_SHA256)
    if (platform.libc, platform.architecture.name) == ("glibc", "x86_64"):
        source = Release(f"{_ADDRESS}ubuntu-2204-shared.zip")
        # The name ends in the day of the build. The shorter names are symbolic links.
        return Artifact("ncnn", VERSION, source, ("*/lib/libncnn.so.1.*",), sha256=_UBUNTU_SHA256)
    raise UnpublishedError(
        f"an ncnn library for {platform}, as `library`: none is published. "
        "Build one with -DNCNN_SHARED_LIB=ON, or install ncnn's Python package on the device"
    )
