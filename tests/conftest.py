import json
import os
import platform
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from filelock import FileLock

from tests.rig import isolation

SHARED = Path(__file__).resolve().parents[2] / "shared"

MESA_25 = isolation.ADBD_ROOT.with_name("mesa")
RIG_PROGRAMS = isolation.ADBD_ROOT.with_name("bin")


def pytest_configure(config):
    isolation.isolate()
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        # A background job ignores Ctrl-C, and so would every command that a test interrupts.
        signal.signal(signal.SIGINT, signal.default_int_handler)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # other threads would only spin, in hundreds of processes
    os.environ["HILBENCH_SHARED_CPUS"] = "1"  # tests run side by side, so `contended` stays a note
    os.environ["PATH"] += f"{os.pathsep}{RIG_PROGRAMS}"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The second tier: what needs more than pip can install. Other tests of it carry the mark themselves."""
    for item in items:
        if {"make_phone", "mesa_25", "browse"} & set(item.fixturenames):
            item.add_marker("rig")


def require(reason):
    """Skip for `reason`, if there is one. In CI the rig must run, so there it fails."""
    if reason:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def shared_by_workers(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(autouse=True)
def private_surroundings(tmp_path_factory, monkeypatch):
    """Each test has `local` to itself, and a heartbeat that a loaded machine does not miss."""
    monkeypatch.setenv("HILBENCH_DEVICE_DIR", str(tmp_path_factory.mktemp("device")))
    monkeypatch.setenv("HILBENCH_PROFILES", str(tmp_path_factory.mktemp("profiles")))
    monkeypatch.setenv("HILBENCH_HEARTBEAT_S", "20")
    monkeypatch.delenv("HILBENCH_SAMPLER", raising=False)
    # With one cache, each native helper is built once.
    monkeypatch.setenv("XDG_CACHE_HOME", str(shared_by_workers(tmp_path_factory) / "cache"))
    for name in ("CACHE", "OFFLINE", "MIRROR", "ACCEPT_LICENSES"):
        monkeypatch.delenv(f"HILBENCH_{name}", raising=False)
    monkeypatch.delenv("ANDROID_SERIAL", raising=False)


@pytest.fixture
def importable(monkeypatch):
    """`importable(folder)` lasts for one test, so the next may have another module of the same name."""
    names = []

    def add(folder):
        monkeypatch.syspath_prepend(folder)
        names.extend(path.stem for path in Path(folder).glob("*.py"))

    yield add
    for name in names:
        sys.modules.pop(name, None)


@pytest.fixture
def make_phone():
    """`make_phone(profile="reference", root="adbd")` gives a tests.rig.phone.Phone; use its `address`."""
    require(isolation.why_no_adbd())
    from tests.rig.phone import Phone

    phones = []

    def make(*arguments, **options):
        phones.append(Phone(*arguments, **options))
        return phones[-1]

    yield make
    for phone in phones:
        phone.close()


@pytest.fixture
def phone(make_phone):
    return make_phone()


@pytest.fixture
def published_libraries(tmp_path_factory, monkeypatch):
    """A cache with LiteRT and ONNX Runtime for the rig's phones, fetched from PyPI once for all workers."""
    cache = shared_by_workers(tmp_path_factory) / "published"
    monkeypatch.setenv("HILBENCH_CACHE", str(cache))
    fetch = ["fetch", "litert", "onnxruntime", "--abi", f"linux-{platform.machine()}", "--backend", "cpu"]
    with FileLock(cache.with_suffix(".lock")):
        isolation.run_with_network([sys.executable, "-m", "hilbench", *fetch], check=True)
    monkeypatch.setenv("HILBENCH_OFFLINE", "1")
    return cache


@pytest.fixture(scope="session")
def mesa_25(tmp_path_factory):
    """The `env` that gives a workload on `local` the software Vulkan driver of Mesa 25."""
    driver = next(MESA_25.glob("usr/lib/*/libvulkan_lvp.so"), None)
    require(driver is None and "Mesa 25 is missing: run tests/rig/setup.sh")
    manifest = tmp_path_factory.mktemp("mesa") / "lavapipe.json"
    icd = {"library_path": str(driver), "api_version": "1.4.0"}
    manifest.write_text(json.dumps({"file_format_version": "1.0.0", "ICD": icd}))
    return {"VK_ICD_FILENAMES": str(manifest)}


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)

    @property
    def cases(self):
        return self.json["cases"]


@pytest.fixture
def cli(tmp_path):
    """`cli("run", ...)` runs the real command in the test's folder."""
    from tests.rig.command import run_command

    def run(*arguments, env=None):
        done = Finished(*run_command(list(map(str, arguments)), tmp_path, env))
        assert "Traceback" not in done.err, done.err
        return done

    return run
