"""The real thing: LiteRT's Android wheel, from the index that pip is configured with."""

import json
import sys

from hilbench.libraries import downloads, elf
from hilbench.libraries.platforms import BY_ABI, Platform
from hilbench.scenario.workload import Workload
from hilbench.workloads import runtime_named
from tests.conftest import require
from tests.rig import isolation


def test_litert_for_an_android_phone_comes_from_pypi_and_fits_its_pin():
    command = [sys.executable, "-m", "hilbench", "fetch", "litert", "--backend", "cpu", "--json"]
    fetched = isolation.run_with_network(command, capture_output=True, text=True, timeout=300)
    require("(from versions: none)" in fetched.stderr and "pip reaches no index that has litert-lm-api")
    assert fetched.returncode == 0, fetched.stderr

    arm64 = BY_ABI["arm64-v8a"]
    (wheel,) = runtime_named("litert").published(Workload(runtime="litert"), Platform(arm64, "bionic"))
    assert wheel.sha256 and [each["sha256"] for each in json.loads(fetched.stdout)["libraries"]] == [
        wheel.sha256
    ]
    binary = elf.read(downloads.files(wheel)[0])
    assert (binary.architecture, binary.libc) == (arm64, "bionic")
