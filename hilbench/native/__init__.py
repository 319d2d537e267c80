"""Two small C programs, built on demand for a device: the sampler, and the runner of the runtimes' C APIs."""

from collections.abc import Sequence
from pathlib import Path

from hilbench.errors import InputError
from hilbench.libraries.platforms import Libc, Platform


def sampler_for(
    abi: str | None, android: bool, prebuilt: Path | None = None, required: bool = False
) -> Path | None:
    """A sampler for `abi`, which is Android's `ro.product.cpu.abi` or `uname -m`, or None if none can be built."""
    from hilbench.libraries import elf
    from hilbench.libraries.platforms import architecture_of
    from hilbench.native import build
    from hilbench.native.compilers import compilers_for

    if prebuilt:
        elf.require_fit(prebuilt, abi)
        return prebuilt
    try:
        architecture = architecture_of(abi)
        # A static program needs nothing of the device but its kernel, so Android can do without the NDK.
        libcs: list[Libc] = ["bionic", "static"] if android else ["static"]
        return build.cached(build.SAMPLER, architecture, compilers_for(architecture, libcs))
    except InputError:
        if required:
            raise
        return None


def runner_for(library: Path) -> Path:
    """A runner that can load `library`: one for the same processor and the same C library."""
    from hilbench.libraries import elf
    from hilbench.native import build
    from hilbench.native.compilers import NDK_VARIABLES, compilers_for

    binary = elf.read(library)
    if binary.architecture is None or binary.libc is None:
        raise InputError(
            f"hilbench cannot build for the processor or the C library of {library.name}: "
            "name a runner of your own as `runner`"
        )
    compilers = compilers_for(binary.architecture, [binary.libc])
    if binary.libc == "bionic" and not compilers:
        raise InputError(
            f"{library.name} is for Android, so building its runner takes the NDK: "
            f"set {NDK_VARIABLES[0]}, or name a prebuilt one as `runner`"
        )
    return build.cached(build.RUNNER, binary.architecture, compilers)


def runner_on(platform: Platform) -> Path:
    from hilbench.native import build
    from hilbench.native.compilers import compilers_for

    return build.cached(
        build.RUNNER, platform.architecture, compilers_for(platform.architecture, [platform.libc])
    )


def sampler_argv(program: str, paths: Sequence[str], whole: Sequence[str], rate_hz: float) -> tuple[str, ...]:
    """Ticks with the first line of each of `paths`, or with every line of those in `whole`."""
    nodes = (word for path in paths for word in (("--whole", path) if path in whole else (path,)))
    return (program, "nodes", str(rate_hz), *nodes)


def timer_argv(
    program: str, argv: Sequence[str], calls: int | None, stop_file: str, pacing: Sequence[str] = ()
) -> tuple[str, ...]:
    """A sample for each launch of `argv`. A launch that fails ends the timer, with its status."""
    return (program, "launches", *loop_flags(calls, stop_file, pacing), "--", *argv)


def loop_flags(calls: int | None, stop_file: str, pacing: Sequence[str] = ()) -> tuple[str, ...]:
    return (*(() if calls is None else ("--calls", str(calls))), "--stop-file", stop_file, *pacing)
