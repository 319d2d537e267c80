"""Compiling a helper, once for each compiler and each version of the sources."""

import hashlib
import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hilbench.errors import InputError, install_command
from hilbench.libraries.cache import cache_folder, creating
from hilbench.libraries.platforms import Architecture
from hilbench.native.compilers import Compiler

SOURCES = Path(__file__).with_name("c")
FLAGS = ("-std=gnu11", "-O2", "-Wall", "-Wextra")
TIMEOUT_S = 600  # zig first builds its C library


@dataclass(frozen=True)
class Helper:
    name: str
    folders: tuple[Path, ...]
    libraries: tuple[str, ...]

    def files(self, pattern: str) -> list[Path]:
        return [file for folder in self.folders for file in sorted(folder.glob(pattern))]


_ENGINES = sorted(SOURCES.parent.parent.glob("workloads/*/c"))
SAMPLER = Helper("sampler", (SOURCES / "common", SOURCES / "sampler"), ("-lm",))
RUNNER = Helper("runner", (SOURCES / "common", SOURCES / "runner", *_ENGINES), ("-lm", "-ldl"))


def cached(helper: Helper, architecture: Architecture, compilers: Sequence[Compiler]) -> Path:
    """`helper`, from the first of `compilers` that has built it or can."""
    if not compilers:
        raise InputError(
            f"no C compiler here can build the native {helper.name} for {architecture.name}. Install "
            f"{architecture.gnu_triple}-gcc, or the 'zig' extra: {install_command('zig')}"
        )
    sources = b"".join(file.read_bytes() for file in helper.files("*.[ch]"))
    programs = {}
    for compiler in compilers:
        digest = hashlib.sha256(repr((compiler, FLAGS, helper)).encode() + sources).hexdigest()[:16]
        programs[compiler] = (
            cache_folder() / "native" / f"{architecture.name}-{digest}" / f"hilbench-{helper.name}"
        )
    if built := next(filter(os.path.isfile, programs.values()), None):
        return built
    failures = []
    for compiler, program in programs.items():
        try:
            with creating(program) as draft:
                compile_to(draft, helper, (*compiler, "-s"))
            return program
        except InputError as error:
            failures.append(str(error))
    raise InputError(f"the native {helper.name} could not be built: {'; '.join(dict.fromkeys(failures))}")


def compile_to(program: Path, helper: Helper, compiler: Compiler) -> None:
    sources = [*(f"-I{folder}" for folder in helper.folders), *map(str, helper.files("*.c"))]
    command = [*compiler, *FLAGS, *sources, "-o", str(program), *helper.libraries]
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=TIMEOUT_S)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"{compiler[0]} did not run to its end: {error}") from error
    if done.returncode:
        raise InputError(f"{' '.join(compiler)} said: {done.stderr.strip()[-1000:]}")
