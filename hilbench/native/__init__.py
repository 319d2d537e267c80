"""Two small C programs for a device: the sampler, and the runner of the runtimes' C APIs."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from hilbench.errors import InputError
from hilbench.libraries.platforms import Platform

if TYPE_CHECKING:
    from hilbench.native.build import Helper


def sampler_on(platform: Platform) -> Path:
    from hilbench.native import build

    return _program(build.SAMPLER, platform)


def runner_on(platform: Platform) -> Path:
    from hilbench.native import build

    if platform.libc == "static":
        raise InputError(
            "the device has neither glibc nor Android's C library: name your own runner as `runner`"
        )
    return _program(build.RUNNER, platform)


def runner_for(library: Path) -> Path:
    """A runner that can load `library`: one for the same processor and the same C library."""
    from hilbench.libraries import elf

    binary = elf.read(library)
    if binary.architecture is None or binary.libc is None:
        raise InputError(
            f"hilbench cannot build for the processor or the C library of {library.name}: "
            "name a runner of your own as `runner`"
        )
    return runner_on(Platform(binary.architecture, binary.libc))


def _program(helper: "Helper", platform: Platform) -> Path:
    from hilbench.native import wheel

    installed = wheel.PROGRAMS / wheel.folder_name(platform) / helper.file_name
    if installed.is_file():
        return installed
    from hilbench.native import on_demand

    return on_demand.cached(helper, platform)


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
