"""Building a helper that the installation lacks, once for each compiler and each version of the sources."""

import hashlib
import os
from pathlib import Path

from hilbench.errors import InputError, install_command
from hilbench.libraries.cache import cache_folder, creating
from hilbench.libraries.platforms import Platform
from hilbench.native import android, wheel
from hilbench.native.build import Helper
from hilbench.native.compilers import compilers_for


def cached(helper: Helper, platform: Platform) -> Path:
    """`helper`, from the first compiler that has built it or can."""
    compilers = compilers_for(platform)
    if not compilers:
        gcc = "" if platform.libc == "bionic" else f"{platform.architecture.gnu_triple}-gcc, or "
        raise InputError(
            f"no C compiler here can build the native {helper.name} for {platform}. "
            f"Install {gcc}the 'zig' extra: {install_command('zig')}"
        )
    sources = b"".join(file.read_bytes() for file in _ingredients(helper))
    programs = {}
    for compiler in compilers:
        digest = hashlib.sha256(repr((compiler, helper)).encode() + sources).hexdigest()[:16]
        programs[compiler] = (
            cache_folder() / "native" / f"{wheel.folder_name(platform)}-{digest}" / helper.file_name
        )
    if built := next(filter(os.path.isfile, programs.values()), None):
        return built
    failures = []
    for compiler, program in programs.items():
        try:
            with creating(program) as draft:
                compiler.build([helper], draft.parent)
            return program
        except InputError as error:
            failures.append(str(error))
    raise InputError(f"the native {helper.name} could not be built: {'; '.join(dict.fromkeys(failures))}")


def _ingredients(helper: Helper) -> list[Path]:
    recipes = Path(__file__).parent.glob("*.py")  # they hold the flags
    return [*helper.files("*.[ch]"), android.START, *sorted([*android.HEADERS.rglob("*.h"), *recipes])]
