"""llama.cpp's releases for Android, and the files of one that a program needs."""

import functools
from pathlib import Path

from hilbench.libraries import elf
from hilbench.libraries.artifacts import Artifact, Release, UnpublishedError
from hilbench.libraries.platforms import Platform
from hilbench.vocabulary import unit_of
from hilbench.workloads.qnn.published import hexagon_version, is_qualcomm

NAME = "llama.cpp"
TAG = "b11756"
_ADDRESS = (
    "https://github.com/ggml-org/llama.cpp/releases/download/{version}/llama-{version}-bin-android-arm64"
)
# No checksum file is published. These are the digests of GitHub's release API, as another project records them.
_PLAIN_SHA256 = "ee8ea11d367b4118e5468dfdc243b95a6a793d1d6e4b1158034ce0e3362c119f"
_SNAPDRAGON_SHA256 = "b6f08d2595c1395c1b33ccf68ad5a2836ae4fd89aa7aa7ad4c494051cd6cb70d"
# The Snapdragon build's CPU code takes i8mm, which came to flagships with V69, and its NPU code starts at V73.
_OLDEST_HEXAGON = {"gpu": 69, "npu": 73}


def release(executable: str, backend: str | None, platform: Platform) -> Artifact:
    """The plain build for the CPU, since it chooses its kernels for the device. Its first member is the program."""
    if (platform.libc, platform.architecture.name) != ("bionic", "aarch64"):
        raise UnpublishedError(f"hilbench downloads llama.cpp for Android on arm64-v8a, not for {platform}")
    members, unit = (f"*/{executable}", "*/lib*.so"), unit_of(backend)
    if unit not in _OLDEST_HEXAGON:
        return Artifact(NAME, TAG, Release(f"{_ADDRESS}.tar.gz"), members, 76, _PLAIN_SHA256)
    if backend in ("vulkan", "cuda"):
        raise UnpublishedError(
            f"llama.cpp's releases for Android reach the GPU through OpenCL, not {backend}"
        )
    oldest = _OLDEST_HEXAGON[unit]
    if not is_qualcomm(platform.soc) or (hexagon_version(platform.soc) or oldest) < oldest:
        raise UnpublishedError(
            f"llama.cpp's release for the {unit.upper()} is for Snapdragons with Hexagon V{oldest} or later, "
            f"and this SoC is {platform.soc or 'unknown'}"
        )
    return Artifact(NAME, TAG, Release(f"{_ADDRESS}-snapdragon.tar.gz"), members, 57, _SNAPDRAGON_SHA256)


@functools.cache
def libraries_for(program: Path, *libraries: Path) -> tuple[Path, ...]:
    """Those that it links, directly or not, and the backends, which ggml looks for as it starts."""
    by_name = {path.name: path for path in libraries}
    needed = [
        program,
        *(path for path in libraries if path.name.startswith("libggml-") and "-rpc" not in path.name),
    ]
    for path in needed:  # it grows as it is walked
        links = () if elf.is_for_hexagon(path) else elf.read(path).needed
        needed += [by_name[name] for name in links if name in by_name and by_name[name] not in needed]
    return tuple(needed[1:])
