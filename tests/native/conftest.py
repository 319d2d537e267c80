import importlib.metadata
import platform
import shutil
import subprocess
import zlib
from pathlib import Path

import pytest
from filelock import FileLock

from hilbench.native import build
from hilbench.protocol import Decoder
from tests.conftest import require, shared_by_workers

STRICT = ("-Werror", "-Wconversion", "-Wshadow")
SANITIZED = ("-g", "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all")


def tool(name):
    require(not shutil.which(name) and f"{name} is not installed")
    return name


def zig():
    return packaged("ziglang", "ziglang/zig")


def packaged(package, path):
    """A file of a PyPI package that need not be importable."""
    try:
        return Path(importlib.metadata.distribution(package).locate_file(path))
    except importlib.metadata.PackageNotFoundError:
        return require(f"{package} is not installed")


def decoded(text, kind):
    decoder = Decoder()
    return [event for line in text.split("\n") for event in decoder.decode(line) if isinstance(event, kind)]


def run(argv, timeout=120, **options):
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, timeout=timeout, **options)
    assert "Sanitizer" not in done.stderr and "runtime error" not in done.stderr, done.stderr
    return done


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """`built(helper, compiler, *flags)` is that helper, built once for all workers, with warnings as errors."""
    folder = shared_by_workers(tmp_path_factory)

    def make(helper, compiler, *flags):
        program = folder / f"built-{zlib.crc32(repr((helper, compiler, flags)).encode())}" / helper.name
        program.parent.mkdir(exist_ok=True)
        with FileLock(program.with_name("lock")):
            if not program.exists():
                build.compile_to(program, helper, (tool(compiler), *STRICT, *flags))
        return program

    return make


@pytest.fixture(scope="session")
def real_library():
    return packaged("litert-lm-api", "litert_lm/liblitert-lm.so")


@pytest.fixture(scope="session")
def trained_model():
    return packaged("mediapipe", "mediapipe/modules/face_landmark/face_landmark.tflite")


@pytest.fixture
def android_phone(make_phone):
    """`android_phone(*libraries)` is a phone without root that runs the Android helpers.

    It can load those glibc libraries, each through `tests.rig.bionic.disguised`.
    """
    require(platform.machine() != "x86_64" and "the stand-in for bionic is for x86-64")
    tool("cc")
    zig()
    return lambda *libraries: make_phone(
        root=None, bionic=True, real_cpus=True, shared={library.parent for library in libraries}
    )
