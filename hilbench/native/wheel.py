"""The helpers that a wheel brings along.

The build hook imports this before hilbench's dependencies are there, so it must need only the standard library.
"""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hilbench.errors import MissingExtraError
from hilbench.libraries.platforms import BY_ABI, Libc, Platform
from hilbench.native.build import RUNNER, SAMPLER
from hilbench.native.compilers import zig_for

PROGRAMS = Path(__file__).with_name("programs")  # a checkout has no such folder, so none is ever out of date

_LIBCS: tuple[Libc, ...] = ("bionic", "glibc")
PLATFORMS = [Platform(BY_ABI[abi], libc) for abi in ("armv7l", "aarch64", "x86_64") for libc in _LIBCS]


def folder_name(platform: Platform) -> str:
    return f"{platform.architecture.name}-{platform.libc}"


def build_programs(destination: Path) -> None:
    """Fills `destination` with what becomes `PROGRAMS`."""

    def build_for(platform: Platform) -> None:
        if not (compiler := zig_for(platform)):
            raise MissingExtraError("building a wheel", "zig")
        (folder := destination / folder_name(platform)).mkdir(parents=True)
        compiler.build((RUNNER, SAMPLER), folder)

    with ThreadPoolExecutor() as pool:
        list(pool.map(build_for, PLATFORMS))
