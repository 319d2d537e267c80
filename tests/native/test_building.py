import importlib.util
import platform
import subprocess
import sys
import zipfile
from importlib.machinery import ModuleSpec

import pytest

from hilbench.errors import InputError
from hilbench.libraries import elf
from hilbench.libraries.archives import libraries_in
from hilbench.libraries.platforms import BY_ABI, Platform, architecture_of
from hilbench.native import build, runner_for, runner_on, sampler_on
from tests.native.conftest import run, tool

HOST = Platform(BY_ABI[platform.machine()], "glibc")


@pytest.fixture
def bare_host(tmp_path, monkeypatch):
    """No compiler and an empty cache. `bare_host(path, script)` adds a program; those in `bin` are on the PATH."""
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name: None if name == "ziglang" else find_spec(name)
    )
    monkeypatch.delenv("HILBENCH_CACHE", raising=False)
    for name, folder in {"PATH": "bin", "XDG_CACHE_HOME": "cache"}.items():
        monkeypatch.setenv(name, str(tmp_path / folder))

    def install(path, script):
        (program := tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
        return program

    return install


# A compiler whose product is its own command line.
ECHO = 'for word; do [ "$last" = -o ] && echo "$0 $*" >"$word"; last=$word; done'


@pytest.fixture(scope="module")
def android_library(tmp_path_factory):
    """An arm library that links `libc.so`, as Android's do."""
    folder, compiler = tmp_path_factory.mktemp("android"), tool("arm-linux-gnueabihf-gcc")
    empty = [compiler, "-shared", "-nostdlib", "-Wl,--no-as-needed", "-xc", "/dev/null", "-xnone"]
    subprocess.run([*empty, "-Wl,-soname,libc.so", "-o", folder / "libc.so"], check=True)
    subprocess.run([*empty, folder / "libc.so", "-o", folder / "libtflite.so"], check=True)
    return folder / "libtflite.so"


@pytest.mark.rig
@pytest.mark.parametrize(("abi", "name"), [("arm64-v8a", "aarch64"), ("armv7l", "arm")])
def test_a_board_with_another_c_library_gets_a_static_sampler_and_no_runner(abi, name):
    tool(f"{BY_ABI[abi].gnu_triple}-gcc")
    board = Platform(BY_ABI[abi], "static")
    program = sampler_on(board)
    assert elf.read(program) == elf.Binary(BY_ABI[abi], needed=())
    assert (
        "@hb sample" in run([tool(f"qemu-{name}"), program, "launches", "--calls", "1", "--", "true"]).stdout
    )
    with pytest.raises(InputError, match=r"neither glibc.*`runner`"):
        runner_on(board)


@pytest.mark.rig
@pytest.mark.parametrize("abi", ["aarch64", "armv7l"])
def test_the_runner_builds_for_arm_and_looks_for_the_api(built, abi):
    architecture = BY_ABI[abi]
    runner = built(build.RUNNER, f"{architecture.gnu_triple}-gcc")
    qemu = [tool(f"qemu-{architecture.name}"), "-L", f"/usr/{architecture.gnu_triple}"]
    done = run([*qemu, runner, "describe", "--library", "libm.so.6", "--graph", "model.tflite"])
    assert "`library` has no TfLiteVersion" in done.stderr


def test_a_build_is_kept_until_the_sources_change(bare_host, tmp_path, monkeypatch):
    (source := tmp_path / "sampler.c").write_text("before")
    monkeypatch.setattr(build, "SAMPLER", build.Helper("sampler", (tmp_path,), ()))
    bare_host("bin/cc", ECHO)
    first = sampler_on(HOST)
    bare_host("bin/cc", "echo asked again >&2; exit 1")
    assert sampler_on(HOST) == first and first.is_relative_to(tmp_path / "cache")
    source.write_text("after")
    with pytest.raises(InputError, match="asked again"):
        sampler_on(HOST)


def test_without_a_compiler_the_error_says_what_to_install(bare_host):
    with pytest.raises(InputError, match=r"no C compiler.*-gcc, or .*pip install .ziglang"):
        sampler_on(HOST)


def test_a_compiler_that_fails_is_quoted_and_the_next_is_tried(bare_host, tmp_path, monkeypatch):
    zig = bare_host("ziglang/zig", f"{ECHO}; echo no space >&2; exit 1")
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: ModuleSpec(name, None, origin=str(zig)))
    board = Platform(BY_ABI["armv7l"], "glibc")
    with pytest.raises(InputError, match="no space"):
        sampler_on(board)
    assert not list((tmp_path / "cache").rglob("hilbench-sampler"))
    gcc = bare_host("bin/arm-linux-gnueabihf-gcc", ECHO)
    assert sampler_on(board).read_text().startswith(str(gcc))


def test_a_cache_that_cannot_be_written(bare_host, tmp_path):
    bare_host("bin/cc", ECHO)
    (tmp_path / "cache").write_text("a file")
    with pytest.raises(InputError, match="XDG_CACHE_HOME"):
        sampler_on(HOST)


@pytest.mark.parametrize(
    ("abi", "cause"), [("x86", "no C compiler"), ("../mips", "is '../mips'"), (None, "unknown")]
)
def test_no_sampler_can_be_built(bare_host, abi, cause):
    with pytest.raises(InputError, match=cause):
        sampler_on(Platform(architecture_of(abi), "bionic"))


@pytest.mark.rig
def test_an_android_library_takes_zig_and_no_other_compiler(android_library, bare_host):
    bare_host("bin/arm-linux-gnueabihf-gcc", ECHO)
    with pytest.raises(InputError, match=r"runner for Android on armeabi-v7a\. Install the 'zig' extra"):
        runner_for(android_library)


@pytest.mark.rig
def test_a_prebuilt_sampler_has_to_suit_the_device(android_library, bare_host, tmp_path):
    for abi in ("armeabi-v7a", "aarch64", None):
        assert elf.require_fit(android_library, abi).processor == "arm"
    with pytest.raises(InputError, match="built for arm, and the device is x86_64"):
        elf.require_fit(android_library, "x86_64")
    with pytest.raises(InputError, match="No such file"):
        elf.require_fit(tmp_path / "absent", "x86_64")


@pytest.mark.rig
def test_a_damaged_library_is_bad_input(android_library, tmp_path):
    whole, damaged = android_library.read_bytes(), tmp_path / "damaged.so"
    for content in (b"", b"text", whole[:30], whole[:100], whole[:28] + b"\xff" * 4 + whole[32:]):
        damaged.write_bytes(content)
        with pytest.raises(InputError, match="not a program or library"):
            runner_for(damaged)


def test_an_archive_gives_only_the_libraries_of_one_abi(tmp_path):
    archive = tmp_path / "litert.aar"
    with zipfile.ZipFile(archive, "w") as members:
        for name in ("jni/x86/a.so", "jni/arm64-v8a/a.so", "jni/arm64-v8a/../../b.so", "classes.jar"):
            members.writestr(name, name)
    assert [(path.name, path.read_text()) for path in libraries_in(archive, "arm64-v8a")] == [
        ("a.so", "jni/arm64-v8a/a.so")
    ]
    with pytest.raises(InputError, match=r"no library for '\.\.'. Its ABIs: arm64-v8a, x86"):
        libraries_in(archive, "..")
    archive.write_bytes(archive.read_bytes()[:50])
    with pytest.raises(InputError, match=r"cannot be read as an \.aar"):
        libraries_in(archive, "x86")


def test_importing_the_package_loads_none_of_the_building():
    loaded = run([sys.executable, "-c", "import sys, hilbench.native; print(*sys.modules)"]).stdout.split()
    assert [name for name in loaded if name.startswith("hilbench.native")] == ["hilbench.native"]
