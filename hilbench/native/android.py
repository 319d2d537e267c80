"""Building for Android without the NDK.

zig has clang and lld, but no bionic. The helpers are therefore compiled against the declarations in c/android/include,
and linked against empty libraries that only have their names. The device's dynamic linker supplies the real ones.
"""

import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hilbench.libraries.platforms import NARROWER, Architecture
from hilbench.native.build import FLAGS, SOURCES, Helper, run_tool

API_LEVEL = 21
HEADERS = SOURCES / "android" / "include"
START = SOURCES / "android" / "start.c"

_LIBRARY_OF_HEADER = {"math.h": "libm.so", "dlfcn.h": "libdl.so"}
_DECLARED_FUNCTION = re.compile(r"^\w[\w *]*?(\w+)\(.*\);$", re.MULTILINE)
_LINKER_FLAGS = (
    *("-pie", "-s", "--gc-sections", "--eh-frame-hdr"),
    "--hash-style=both",  # Android 5 reads only the older kind
    *("-z", "now"),
    *("-z", "max-page-size=16384", "-z", "common-page-size=16384"),  # some devices have 16 kB pages
)


@dataclass(frozen=True)
class AndroidCompiler:
    zig: Path
    architecture: Architecture

    def build(self, helpers: Sequence[Helper], folder: Path) -> None:
        narrow = self.architecture.name in NARROWER.values()
        interpreter = "/system/bin/linker" if narrow else "/system/bin/linker64"
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            system = [self._compile(START, scratch / "start.o"), *self._stub_libraries(scratch)]
            if narrow:
                system.append(self._builtins(scratch))
            for helper in helpers:
                objects = [
                    self._compile(source, scratch / f"{index}.o", *helper.include_flags)
                    for index, source in enumerate(helper.files("*.c"))
                ]
                output = ("--dynamic-linker", interpreter, "-o", folder / helper.file_name)
                run_tool(self.zig, "ld.lld", *_LINKER_FLAGS, *objects, *system, *output)

    def _compile(self, source: Path, output: Path, *flags: str) -> Path:
        target = f"--target={self.architecture.ndk_triple}{API_LEVEL}"
        # zig's folder has the headers that belong to the compiler, such as stdint.h.
        headers = ("-nostdinc", "-isystem", self.zig.parent / "lib" / "include", "-isystem", HEADERS)
        run_tool(self.zig, "clang", target, *headers, "-fPIC", *FLAGS, *flags, "-c", source, "-o", output)
        return output

    def _stub_libraries(self, scratch: Path) -> Iterator[Path]:
        for library, symbols in imports().items():
            source = scratch / f"{library}.c"
            source.write_text("".join(map(_definition, symbols)))
            stubs = self._compile(source, scratch / f"{library}.o", "-w", "-fno-builtin")
            run_tool(self.zig, "ld.lld", "-shared", "-soname", library, stubs, "-o", scratch / library)
            yield scratch / library

    def _builtins(self, scratch: Path) -> Path:
        """A 32-bit processor calls functions to divide and convert 64-bit numbers."""
        archive, source = scratch / "builtins.a", self.zig.parent / "lib" / "compiler_rt.zig"
        system = "androideabi" if self.architecture.name == "arm" else "android"
        target = ("-target", f"{self.architecture.name}-linux-{system}")
        # They bring a memcpy and a memset that hide bionic's. Built for size, those go byte by byte.
        flags = ("-OReleaseFast", "-fPIC", "-ffunction-sections", "-fno-compiler-rt")
        run_tool(
            self.zig, "build-lib", source, *target, *flags, "--cache-dir", scratch, f"-femit-bin={archive}"
        )
        return archive


def imports() -> dict[str, list[str]]:
    """What a helper may take from each of bionic's libraries."""
    symbols = {"libc.so": ["__libc_init", "__sF"]}
    for header in sorted(HEADERS.rglob("*.h")):
        library = _LIBRARY_OF_HEADER.get(header.name, "libc.so")
        symbols.setdefault(library, []).extend(_DECLARED_FUNCTION.findall(header.read_text("utf-8")))
    return symbols


def _definition(symbol: str) -> str:
    return f"char {symbol}[1];\n" if symbol == "__sF" else f"void {symbol}(void) {{}}\n"
