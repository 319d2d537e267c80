"""What each helper is made of, and how a C compiler makes it."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hilbench.errors import InputError

SOURCES = Path(__file__).with_name("c")
FLAGS = ("-std=gnu11", "-O2", "-Wall", "-Wextra")
TIMEOUT_S = 600  # zig may first build a whole C library


@dataclass(frozen=True)
class Helper:
    name: str
    folders: tuple[Path, ...]
    libraries: tuple[str, ...]

    @property
    def file_name(self) -> str:
        return f"hilbench-{self.name}"

    @property
    def include_flags(self) -> list[str]:
        return [f"-I{folder}" for folder in self.folders]

    def files(self, pattern: str) -> list[Path]:
        return [file for folder in self.folders for file in sorted(folder.glob(pattern))]


_ENGINES = sorted(SOURCES.parent.parent.glob("workloads/*/c"))
SAMPLER = Helper("sampler", (SOURCES / "common", SOURCES / "sampler"), ("-lm",))
RUNNER = Helper("runner", (SOURCES / "common", SOURCES / "runner", *_ENGINES), ("-lm", "-ldl"))


def compile_to(program: Path, helper: Helper, compiler: Sequence[str]) -> None:
    """`compiler` is a command that takes gcc's flags."""
    run_tool(*compiler, *FLAGS, *helper.include_flags, *helper.files("*.c"), "-o", program, *helper.libraries)


def run_tool(*command: str | Path) -> None:
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=TIMEOUT_S)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"{command[0]} did not run to its end: {error}") from error
    if done.returncode:
        raise InputError(f"{command[0]} said: {done.stderr.strip()[-1000:]}")
