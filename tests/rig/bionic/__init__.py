"""A stand-in for Android's dynamic linker and C library, so that the programs built for phones can run in tests."""

import subprocess
import tempfile
from pathlib import Path

GLIBC_LINKER = "/lib64/ld-linux-x86-64.so.2"


def install(root):
    """Gives the file system at `root` a /system/bin/linker64 and the libraries of /system/lib64."""
    build_libraries(root / "system/lib64")
    (root / "system/bin/linker64").symlink_to(GLIBC_LINKER)
    # The linker looks in this cache before /usr/lib, where libc.so is a text file.
    subprocess.run(["/sbin/ldconfig", "-r", root, "/system/lib64"], check=True)


def build_libraries(folder, compiler="cc"):
    """For a 64-bit processor."""
    folder.mkdir()
    for name, content in {
        "libc.so": Path(__file__).with_name("libc.c"),
        "libm.so": "-lm",
        "libdl.so": "-ldl",
    }.items():
        _link(folder / name, content, compiler=compiler)


def disguised(library, folder):
    """A small library in `folder` that is Android's by its headers, and has all that the glibc `library` has.

    It loads `library` from where that is, so the phone needs `shared=[library.parent]`.
    """
    disguise = folder / f"{library.name.partition('.so')[0]}-android.so"
    with tempfile.TemporaryDirectory() as scratch:
        libc = _link(Path(scratch) / "libc.so", "-nostdlib")
        return _link(disguise, "-nostdlib", libc, library, f"-Wl,-rpath,{library.parent}")


def _link(library, *inputs, compiler="cc"):
    flags = ["-shared", "-fPIC", f"-Wl,-soname,{library.name}", "-Wl,--no-as-needed"]
    subprocess.run([compiler, *flags, "-xc", "/dev/null", "-xnone", *inputs, "-o", library], check=True)
    return library
