"""What `pip install .` gives a user. Building it takes a while, so these tests share one installation."""

import json
import os
import platform
import shutil
import sys
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from hilbench.libraries import elf
from hilbench.libraries.platforms import BY_ABI
from hilbench.protocol import Sample
from tests.native.conftest import decoded, packaged, run, tool, zig
from tests.rig import bionic

PROJECT = Path(__file__).resolve().parents[2]
ANDROID_LINKERS = {
    "aarch64": "/system/bin/linker64",
    "armv7l": "/system/bin/linker",
    "x86_64": "/system/bin/linker64",
}
FIND_HELPERS = """
import sys
from hilbench import native
from hilbench.libraries.platforms import BY_ABI, Platform
platform = Platform(BY_ABI[sys.argv[1]], sys.argv[2])
print(native.runner_on(platform), native.sampler_on(platform), sep="\\n")
"""

WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(["ai_edge_litert", "litert_lm", "ncnn", "onnx", "onnxruntime", "ziglang"]))
from hilbench.cli import main
main()
"""

pytestmark = [pytest.mark.rig, pytest.mark.xdist_group("wheel")]


def succeed(argv, **options):
    done = run(argv, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The folder of an installation from an sdist."""
    folder = tmp_path_factory.mktemp("installation")
    zig()
    packaged("hatchling", "hatchling")
    succeed([sys.executable, "-m", "hatchling", "build", "-t", "sdist", "-d", folder / "sdist"], cwd=PROJECT)
    (sdist,) = (folder / "sdist").iterdir()
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir", "--no-compile"]
    succeed(
        [sys.executable, "-m", "pip", "install", *offline, "--target", folder / "site", sdist], cwd=folder
    )
    return folder / "site"


def helpers_in(site, machine, libc):
    """As the installed hilbench finds them with no compiler on the PATH, and without zig or any other package."""
    found = succeed([sys.executable, "-S", "-c", FIND_HELPERS, machine, libc], cwd=site, env={"PATH": ""})
    return list(map(Path, found.splitlines()))


def check_android_headers(program, machine):
    assert set(elf.read(program).needed) == {"libc.so", "libm.so", "libdl.so"}
    with program.open("rb") as file:
        image = ELFFile(file)
        assert image["e_type"] == "ET_DYN"
        assert next(image.iter_segments("PT_INTERP")).get_interp_name() == ANDROID_LINKERS[machine]
        assert {segment["p_align"] for segment in image.iter_segments("PT_LOAD")} == {16384}
        assert not list(image.iter_segments("PT_TLS"))
        tags = {tag["d_tag"] for tag in next(image.iter_segments("PT_DYNAMIC")).iter_tags()}
        assert "DT_HASH" in tags and "DT_TEXTREL" not in tags


def newest_glibc_needed(program):
    with program.open("rb") as file:
        needs = ELFFile(file).get_section_by_name(".gnu.version_r").iter_versions()
        names = [version.name.removeprefix("GLIBC_") for _, versions in needs for version in versions]
    return max(tuple(map(int, name.split("."))) for name in names)


def qemu(machine):
    if machine == platform.machine():
        return []
    return [tool(f"qemu-{BY_ABI[machine].name}"), "-L", f"/usr/{BY_ABI[machine].gnu_triple}"]


def check_both_run(launcher, runner, sampler):
    paced = succeed([*launcher, sampler, "launches", "--calls", 3, "--rate", 200, "--", "true"])
    first, second, third = (sample.scheduled_ns for sample in decoded(paced, Sample))
    assert second - first == third - second == 5_000_000
    done = run([*launcher, runner, "describe", "--library", "libm.so.6", "--graph", "model.tflite"])
    assert "`library` has no TfLiteVersion" in done.stderr


def test_an_installation_has_the_helpers_for_phones_and_boards(site, tmp_path):
    for machine in ANDROID_LINKERS:
        for_android, for_glibc = helpers_in(site, machine, "bionic"), helpers_in(site, machine, "glibc")
        for program in for_android + for_glibc:
            assert program.is_relative_to(site) and os.access(program, os.X_OK)
            assert elf.read(program).architecture == BY_ABI[machine]
        for program in for_android:
            check_android_headers(program, machine)
        assert max(map(newest_glibc_needed, for_glibc)) <= (2, 17)
        check_both_run(qemu(machine), *for_glibc)

    bionic.build_libraries(tmp_path / "lib64", tool("aarch64-linux-gnu-gcc"))
    linker = ["/usr/aarch64-linux-gnu/lib/ld-linux-aarch64.so.1", "--library-path", tmp_path / "lib64"]
    check_both_run([*qemu("aarch64"), *linker], *helpers_in(site, "aarch64", "bionic"))


def test_an_installation_without_extras_or_compiler_measures_a_model_on_a_stock_phone(
    site, make_phone, published_libraries, tmp_path
):
    phone = make_phone("unrooted", root=None, real_cpus=True)
    # Only the downloads, so that no helper that another test built can stand in for the installation's.
    shutil.copytree(published_libraries / "downloads", tmp_path / "cache/downloads", copy_function=os.link)
    env = os.environ | {"HILBENCH_CACHE": str(tmp_path / "cache"), "PYTHONPATH": str(site), "PATH": ""}

    for model in (
        packaged("mediapipe", "mediapipe/modules/face_landmark/face_landmark.tflite"),
        packaged("onnx", "onnx/backend/test/data/light/light_squeezenet.onnx"),
    ):
        arguments = ["run", model, "-d", phone.address, "--threads", "1", "-n", "662", "--json"]
        done = run([sys.executable, "-c", WITHOUT_EXTRAS, *arguments], timeout=300, cwd=tmp_path, env=env)
        cpu, *others = json.loads(done.stdout or pytest.fail(done.stderr))["cases"]
        assert (cpu["latency_ms"]["n"], cpu["conditions"]["uid"], cpu["accuracy"]) == (662, 2000, None)
        assert [case["status"] for case in others] == ["skipped", "skipped"]
    assert not (tmp_path / "cache/native").exists()
