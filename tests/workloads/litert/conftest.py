import functools
import subprocess
from pathlib import Path

import pytest
from ai_edge_litert import schema_py_generated as schema

from hilbench.native import build
from tests.native import conftest as native
from tests.workloads import models

built, real_library, trained_model = native.built, native.real_library, native.trained_model


def linked(source, library, path, *flags):
    """A stand-in from this folder, whose functions hide those of the real `library` that it links."""
    command = [native.tool("cc"), "-shared", "-fPIC", *flags, Path(__file__).with_name(source)]
    subprocess.run(
        [*command, "-Wl,--no-as-needed", library, f"-Wl,-rpath,{library.parent}", "-o", path], check=True
    )
    return path


def chain(path, *operators):
    """XNNPACK and the GPU have ADD and TANH, and neither has ZEROS_LIKE."""
    tensors = [(f"t{index}", (1, 8), schema.TensorType.FLOAT32, None) for index in range(len(operators) + 1)]
    nodes = [(name, [index] * (2 if name == "ADD" else 1), index + 1) for index, name in enumerate(operators)]
    return models._tflite(path, tensors, nodes)


def succeeded(case, *allowed):
    """The small models here take a microsecond or two."""
    codes = {item.code for item in case.findings if item.severity != "note"}
    assert codes <= {"implausibly-fast", *allowed}, case.findings
    return case


@pytest.fixture(scope="session")
def stand_in(real_library, tmp_path_factory):
    """Also a light way to reach the real library, which is too big to be copied for every test."""

    @functools.cache
    def make(name, *flags):
        return linked("stand_in.c", real_library, tmp_path_factory.mktemp("stand-in") / name, *flags)

    return make


@pytest.fixture
def runner(built):
    """Built with sanitizers."""
    return built(build.RUNNER, "cc", *native.SANITIZED)


@pytest.fixture
def given(tmp_path):
    """What the stand-ins of the timed launches printed."""
    return lambda: {
        line.removeprefix("given: ")
        for path in tmp_path.rglob("output.txt")
        for line in path.read_text().split("\n")
        if line.startswith("given: ")
    }
