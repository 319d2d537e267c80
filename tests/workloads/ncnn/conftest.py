import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.conftest import require
from tests.native import conftest as native

android_phone = native.android_phone


def _built(folder, *flags):
    require(not shutil.which("cc") and "there is no C compiler")
    source, library = Path(__file__).with_name("stand_in.c"), folder / "libncnn.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-w", *flags, source, "-o", library], check=True)
    folder.chmod(0o755)  # for a phone's shell user
    return library


@pytest.fixture(scope="session")
def real_ncnn():
    """No package registry has ncnn's C library, so CI has none."""
    return Path(
        os.environ.get("HILBENCH_NCNN_LIBRARY") or pytest.skip("HILBENCH_NCNN_LIBRARY names no libncnn.so")
    )


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    """The real library where there is one, and else the stand-in."""
    named = os.environ.get("HILBENCH_NCNN_LIBRARY")
    return Path(named) if named else _built(tmp_path_factory.mktemp("ncnn"))


@pytest.fixture
def spare_library(tmp_path):
    return _built(tmp_path, "-DSPARE")
