"""Compiling a helper, once for each compiler and each version of the sources."""

import contextlib
import hashlib
import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hilbench.errors import InputError, install_command
from hilbench.native.architectures import Architecture
from hilbench.native.compilers import Compiler

SOURCES = Path(__file__).with_name("c")
FLAGS = ("-std=gnu11", "-O2", "-Wall", "-Wextra")
TIMEOUT_S = 600  # zig first builds its C library


@dataclass(frozen=True)
class Helper:
    name: str
    sources: tuple[str, ...]
    libraries: tuple[str, ...]


_COMMON = ("timing.c", "records.c")
SAMPLER = Helper("sampler", ("sampler.c", "nodes.c", *_COMMON), ("-lm",))
RUNNER = Helper(
    "runner",
    ("runner.c", "settings.c", "tflite.c", "delegates.c", "tensors.c", "steps.c", *_COMMON),
    ("-lm", "-ldl"),
)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "hilbench" / "native"


def cached(helper: Helper, architecture: Architecture, compilers: Sequence[Compiler]) -> Path:
    """`helper`, from the first of `compilers` that has built it or can."""
    if not compilers:
        raise InputError(
            f"no C compiler here can build the native {helper.name} for {architecture.name}. Install "
            f"{architecture.gnu_triple}-gcc, or the 'zig' extra: {install_command('zig')}"
        )
    sources = b"".join(file.read_bytes() for file in sorted(SOURCES.glob("*.[ch]")))
    programs = {}
    for compiler in compilers:
        digest = hashlib.sha256(repr((compiler, FLAGS, helper)).encode() + sources).hexdigest()[:16]
        programs[compiler] = cache_folder() / f"{architecture.name}-{digest}" / f"hilbench-{helper.name}"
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
    sources = [str(SOURCES / name) for name in helper.sources]
    command = [*compiler, *FLAGS, *sources, "-o", str(program), *helper.libraries]
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=TIMEOUT_S)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"{compiler[0]} did not run to its end: {error}") from error
    if done.returncode:
        raise InputError(f"{' '.join(compiler)} said: {done.stderr.strip()[-1000:]}")


@contextlib.contextmanager
def creating(path: Path) -> Iterator[Path]:
    """A draft that becomes `path` once it is whole, since runs on several devices share the cache."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            yield (draft := Path(folder) / path.name)
            draft.replace(path)
    except OSError as error:
        raise InputError(f"{path} cannot be written ({error.strerror}): set XDG_CACHE_HOME") from error
