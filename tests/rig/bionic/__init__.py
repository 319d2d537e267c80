"""A stand-in for Android's dynamic linker and C library, so that the programs built for phones can run in tests."""

import subprocess
import tempfile
from pathlib import Path

GLIBC_LINKER = "/lib64/ld-linux-x86-64.so.2"


def install(root):
    """Gives the file system at `root` a /system/bin/linker64 and the libraries of /system/lib64."""
    (folder := root / "system/lib64").mkdir()
    _link(folder / "libc.so", Path(__file__).with_name("libc.c"))
    _link(folder / "libm.so", "-lm")
    _link(folder / "libdl.so", "-ldl")
    (root / "system/bin/linker64").symlink_to(GLIBC_LINKER)
    # The linker looks in this cache before /usr/lib, where libc.so is a text file.
    subprocess.run(["/sbin/ldconfig", "-r", root, "/system/lib64"], check=True)


def disguised(library, folder):
    """A small library in `folder` that is Android's by its headers, and has all that the glibc `library` has.

    It loads `library` from where that is, so the phone needs `shared=[library.parent]`.
    """
    disguise = folder / f"{library.name.partition('.so')[0]}-android.so"
    with tempfile.TemporaryDirectory() as scratch:
        libc = _link(Path(scratch) / "libc.so", "-nostdlib")
        return _link(disguise, "-nostdlib", libc, library, f"-Wl,-rpath,{library.parent}")


def _link(library, *inputs):
    flags = ["-shared", "-fPIC", f"-Wl,-soname,{library.name}", "-Wl,--no-as-needed"]
    subprocess.run(["cc", *flags, "-xc", "/dev/null", "-xnone", *inputs, "-o", library], check=True)
    return library
