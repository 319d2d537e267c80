"""The C compilers on this host that can build for a device."""

import importlib.util
import platform as host
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hilbench.libraries.platforms import BY_ABI, NARROWER, Platform
from hilbench.native.android import AndroidCompiler
from hilbench.native.build import Helper, compile_to

OLDEST_GLIBC = "2.17"


@dataclass(frozen=True)
class LinuxCompiler:
    command: tuple[str, ...]  # with the flags that choose the target

    def build(self, helpers: Sequence[Helper], folder: Path) -> None:
        for helper in helpers:
            compile_to(folder / helper.file_name, helper, (*self.command, "-s"))


Compiler = AndroidCompiler | LinuxCompiler


def compilers_for(platform: Platform) -> list[Compiler]:
    """Best first. gcc needs a glibc as new as its own on the device, but links statically far sooner than zig."""
    zig, gcc = zig_for(platform), _gcc_for(platform)
    return [each for each in ((gcc, zig) if platform.libc == "static" else (zig, gcc)) if each]


def zig_for(platform: Platform) -> Compiler | None:
    package = importlib.util.find_spec("ziglang")
    if not package or not package.origin:
        return None
    zig = Path(package.origin).with_name("zig.exe" if sys.platform == "win32" else "zig")
    name, float_abi = platform.architecture.name, platform.architecture.float_abi
    if platform.libc == "bionic":
        return AndroidCompiler(zig, platform.architecture)
    if platform.libc == "static":
        return LinuxCompiler((str(zig), "cc", "-target", f"{name}-linux-musl{float_abi}", "-static"))
    # zig takes seconds to compile the builtins, which only 32-bit code calls.
    builtins = () if name in NARROWER.values() else ("-rtlib=none",)
    return LinuxCompiler(
        (str(zig), "cc", "-target", f"{name}-linux-gnu{float_abi}.{OLDEST_GLIBC}", *builtins)
    )


def _gcc_for(platform: Platform) -> Compiler | None:
    if platform.libc == "bionic":
        return None
    is_host = sys.platform == "linux" and BY_ABI.get(host.machine()) == platform.architecture
    names = ("cc", "gcc", "clang") if is_host else (f"{platform.architecture.gnu_triple}-gcc",)
    program = next(filter(None, map(shutil.which, names)), None)
    linking = ("-static",) if platform.libc == "static" else ()
    return LinuxCompiler((program, *linking)) if program else None
