"""The processors that the helpers are built for, and what each tool calls them."""

from dataclasses import dataclass
from typing import Literal

from hilbench.errors import InputError

Libc = Literal["static", "glibc", "bionic"]


@dataclass(frozen=True)
class Architecture:
    name: str  # as zig has it
    android_abi: str
    machines: tuple[str, ...]  # of `uname -m`
    elf_machine: int
    gnu_triple: str
    ndk_triple: str
    float_abi: str = ""


@dataclass(frozen=True)
class Platform:
    """What decides which libraries a device needs."""

    architecture: Architecture
    libc: Libc
    soc: str | None = None

    def __str__(self) -> str:
        return (
            f"Android on {self.architecture.android_abi}"
            if self.libc == "bionic"
            else f"Linux on {self.architecture.name}"
        )


ARCHITECTURES = (
    Architecture("aarch64", "arm64-v8a", ("aarch64",), 183, "aarch64-linux-gnu", "aarch64-linux-android"),
    Architecture(
        "arm",
        "armeabi-v7a",
        ("armv7l", "armv8l"),
        40,
        "arm-linux-gnueabihf",
        "armv7a-linux-androideabi",
        "eabihf",
    ),
    Architecture("x86_64", "x86_64", ("x86_64",), 62, "x86_64-linux-gnu", "x86_64-linux-android"),
    Architecture("x86", "x86", ("i686", "i386"), 3, "i686-linux-gnu", "i686-linux-android"),
)

BY_ABI = {abi: each for each in ARCHITECTURES for abi in (each.android_abi, *each.machines)}
# A 64-bit kernel may run the programs of its 32-bit relative too.
NARROWER = {"aarch64": "arm", "x86_64": "x86"}


def architecture_of(abi: str | None) -> Architecture:
    if abi not in BY_ABI:
        said = f"is {abi!r}" if abi else "is unknown"
        raise InputError(f"the device's ABI {said}; the native helpers are built for {', '.join(BY_ABI)}")
    return BY_ABI[abi]
