"""The C compilers on this host that can build for a device."""

import importlib.util
import os
import platform
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from hilbench.libraries.platforms import BY_ABI, Architecture, Libc

Compiler = tuple[str, ...]  # a command, with the flags that choose the target

ANDROID_API = 21
OLDEST_GLIBC = "2.17"
NDK_VARIABLES = ("ANDROID_NDK_HOME", "ANDROID_NDK_ROOT", "ANDROID_NDK")
SDK_VARIABLES = ("ANDROID_HOME", "ANDROID_SDK_ROOT")
SDK_FOLDERS = ("~/Android/Sdk", "~/Library/Android/sdk", "~/AppData/Local/Android/Sdk")


def compilers_for(architecture: Architecture, libcs: Sequence[Libc]) -> list[Compiler]:
    """Best first."""
    return [
        compiler
        for libc in libcs
        for compiler in (_ndk(architecture) if libc == "bionic" else _linux(architecture, libc))
    ]


def _linux(architecture: Architecture, libc: Libc) -> Iterator[Compiler]:
    linking = ("-static",) if libc == "static" else ()
    native = sys.platform == "linux" and BY_ABI.get(platform.machine()) == architecture
    if native and (own := shutil.which("cc") or shutil.which("gcc") or shutil.which("clang")):
        yield (own, *linking)
    # Unlike a cross gcc, zig can build for a glibc older than the host's.
    if importlib.util.find_spec("ziglang"):
        abi = architecture.float_abi
        system = f"musl{abi}" if libc == "static" else f"gnu{abi}.{OLDEST_GLIBC}"
        yield (
            sys.executable,
            "-m",
            "ziglang",
            "cc",
            "-target",
            f"{architecture.name}-linux-{system}",
            *linking,
        )
    if not native and (cross := shutil.which(f"{architecture.gnu_triple}-gcc")):
        yield (cross, *linking)


def _ndk(architecture: Architecture) -> Iterator[Compiler]:
    named = [Path(folder) for name in NDK_VARIABLES if (folder := os.environ.get(name))]
    sdks = [*filter(None, map(os.environ.get, SDK_VARIABLES)), *map(os.path.expanduser, SDK_FOLDERS)]
    installed = sorted((ndk for sdk in sdks for ndk in Path(sdk).glob("ndk/*")), key=_version, reverse=True)
    for ndk in named + installed:
        for tools in ndk.glob("toolchains/llvm/prebuilt/*/bin"):
            if clang := shutil.which("clang", path=tools):
                target = f"--target={architecture.ndk_triple}{ANDROID_API}"
                # Some devices have 16 kB pages, which NDKs before r28 do not allow for.
                yield (clang, target, "-fPIE", "-pie", "-Wl,-z,max-page-size=16384")
                return


def _version(ndk: Path) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", ndk.name)]
