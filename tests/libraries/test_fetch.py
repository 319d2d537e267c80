"""`hilbench fetch`, for a runtime whose archives the test makes."""

import dataclasses
import hashlib
import json
import shutil

import pytest
from typer.testing import CliRunner

from hilbench.cli import fetch as command
from hilbench.errors import InputError
from hilbench.libraries import downloads
from hilbench.libraries.artifacts import (
    MAVEN_CENTRAL,
    Artifact,
    Maven,
    Release,
    UnpublishedError,
    Wheel,
    all_overridden,
)
from hilbench.libraries.platforms import BY_ABI, Platform
from hilbench.workloads import built_in_runtimes
from hilbench.workloads.catalogue import Need, catalogue, has_downloads, supply
from hilbench.workloads.qnn import published as qualcomm
from tests.rig.repository import packed

CONTENT = {"jni/arm64-v8a/libengine.so": b"arm64", "jni/x86/libengine.so": b"x86"}
PINNED = packed("engine.aar", CONTENT)
DELEGATE = Artifact(
    "qnn-litert-delegate",
    "2.50.0",
    Maven(MAVEN_CENTRAL, "com.qualcomm.qti", "qnn-litert-delegate"),
    ("jni/arm64-v8a/libQnnTFLiteDelegate.so",),
    licence=qualcomm.LICENCE,
)


def engine(abi="arm64-v8a"):
    source = Maven("http://127.0.0.1:1", "org.example", "engine")
    return Artifact("engine", "1.0", source, (f"jni/{abi}/*",), sha256=hashlib.sha256(PINNED).hexdigest())


class Engine:
    name, keys = "engine", frozenset({"versions"})

    def problems(self, workload):
        return [("backend", "it has only the units")]

    def published(self, workload, platform):
        if workload.backend == "gpu" or platform.libc != "bionic":
            raise UnpublishedError("nobody has built it")
        npu = [DELEGATE] if workload.backend == "npu" else []
        if npu:
            qualcomm.require_htp(platform)
        return all_overridden([engine(platform.architecture.android_abi), *npu], workload.versions)


@pytest.fixture
def fetch(repository, monkeypatch):
    monkeypatch.setattr(command, "built_in_runtimes", lambda: [Engine()])
    repository.files[engine().path] = PINNED
    repository.publish(DELEGATE, {"jni/arm64-v8a/libQnnTFLiteDelegate.so": b"qnn"})
    return lambda *words: CliRunner().invoke(command.app, list(map(str, words)), catch_exceptions=False)


def names(result):
    return [f"{each['name']} {each['version']}" for each in json.loads(result.stdout)["libraries"]]


def test_with_no_device_it_is_for_an_arm64_phone_and_says_what_it_leaves_out(fetch):
    result = fetch("--json")
    assert names(result) == ["engine 1.0"] and downloads.files(engine())[0].read_bytes() == b"arm64"
    for said in ("Android on arm64-v8a", "Downloading engine 1.0", "gpu: nobody has built it", "--soc"):
        assert said in result.stderr


def test_qualcomms_libraries_take_the_flag_once(fetch, repository):
    with pytest.raises(InputError, match="--accept-licenses"):
        fetch("--soc", "SM8650")
    assert downloads.is_cached(engine()) and DELEGATE.path not in repository.requests
    assert names(fetch("--soc", "SM8650", "--accept-licenses", "--json"))[1] == "qnn-litert-delegate 2.50.0"
    repository.publish(DELEGATE.at("2.51.0"), {"jni/arm64-v8a/libQnnTFLiteDelegate.so": b"newer"})
    assert "delegate 2.51.0" in fetch("--soc", "qualcomm", "--versions", "qnn-litert-delegate=2.51.0").stdout


def test_a_device_gives_the_abi_and_the_soc(fetch, make_phone):
    phone = make_phone("snapdragon-8-gen-3")
    phone.install("linker64", "")
    result = fetch("-d", phone.address, "--accept-licenses", "--json")
    assert "Android on arm64-v8a with SM8650" in result.stderr and len(names(result)) == 2


def test_a_lab_takes_another_hosts_downloads_and_needs_no_network(
    fetch, repository, cache, tmp_path, monkeypatch
):
    fetch("--soc", "SM8650", "--accept-licenses")
    shutil.move(cache / "downloads", tmp_path / "stick")
    monkeypatch.setenv("HILBENCH_CACHE", str(tmp_path / "lab"))
    monkeypatch.setenv("HILBENCH_OFFLINE", "1")
    repository.requests.clear()
    assert len(names(fetch("--from", tmp_path / "stick", "--json"))) == 2
    assert len(names(fetch("--soc", "SM8650", "--json"))) == 2 and repository.requests == []
    assert downloads.files(engine("x86"))[0].read_bytes() == b"x86"


def test_a_file_is_known_by_its_digest_or_as_another_version_by_its_name(fetch, tmp_path):
    (tmp_path / "download.zip").write_bytes(PINNED)
    (newer := tmp_path / "engine-2.0-rc1 (1).aar").write_bytes(packed("", {"jni/x86/libengine.so": b"new"}))
    result = fetch("--from", tmp_path / "download.zip", "--from", newer, "--json")
    assert (
        names(result) == ["engine 1.0", "engine 2.0-rc1"] and 'versions: {engine: "2.0-rc1"}' in result.stderr
    )
    assert downloads.files(engine("x86").at("2.0-rc1"))[0].read_bytes() == b"new"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("engine-1.0.aar", packed("", CONTENT | {"more": b""}), "is not engine 1.0: .*the pinned one is"),
        ("engine-2.0.aar", PINNED[:-30], "is not engine 2.0: .*cannot be read"),
        ("engine-2.0.aar", packed("", {"classes.jar": b""}), "is not engine 2.0: .*It has: classes.jar"),
        ("engine-gpu-1.0.aar", packed("", {}), "is none of the archives.*engine-1.0.aar"),
    ],
    ids=["changed", "cut", "no library", "another archive"],
)
def test_a_wrong_file_is_refused_by_name_and_the_others_are_taken(
    fetch, tmp_path, cache, name, content, cause
):
    (folder := tmp_path / "stick").mkdir()
    (folder / name).write_bytes(content)
    (folder / "right.aar").write_bytes(PINNED)
    with pytest.raises(InputError, match=f"{name} {cause}"):
        fetch("--from", folder)
    assert [path.read_bytes() for path in cache.rglob("*.aar")] == [PINNED]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--abi arm64", "unknown ABI 'arm64'.*arm64-v8a"),
        ("--abi linux-aarch64", "nothing of that is published for Linux on aarch64"),
        ("--abi x86_64", "engine 1.0 cannot be used.*no jni/x86_64"),
        ("--abi x86 -d local", "leave out --abi"),
        ("-d emu:reference", "emulated"),
        ("mnn", "nothing is published for mnn.*engine"),
        ("--backend dsp", "unknown backend"),
        ("--versions 2.0", "NAME=VERSION"),
        ("--versions engine=../2", "NAME=VERSION"),
        ("--versions motor=2", "unknown library 'motor'.*engine"),
        ("--from absent.aar", "absent.aar: no such file"),
    ],
)
def test_bad_arguments(fetch, words, cause):
    with pytest.raises(InputError, match=cause):
        fetch(*words.split())


def test_an_archive_that_one_runtime_pins_is_not_taken_unverified_for_another(tmp_path):
    class Unpinned(Engine):
        def published(self, workload, platform):
            return all_overridden([engine().at("0.9")], workload.versions)

    (changed := tmp_path / "engine-1.0.aar").write_bytes(packed("", CONTENT | {"more": b""}))
    needs = [Need(runtime, "cpu", Platform(BY_ABI["x86"], "bionic")) for runtime in (Unpinned(), Engine())]
    with pytest.raises(InputError, match="the pinned one is"):
        supply(changed, needs)


@pytest.mark.parametrize(
    ("abi", "libc", "soc"),
    [
        ("arm64-v8a", "bionic", "SM8750"),
        ("arm64-v8a", "bionic", "MT6989"),
        ("armeabi-v7a", "bionic", None),
        ("x86_64", "glibc", None),
    ],
)
def test_each_real_archive_is_known_by_its_name_when_supplied_by_hand(tmp_path, abi, libc, soc):
    runtimes, platform = filter(has_downloads, built_in_runtimes()), Platform(BY_ABI[abi], libc, soc)
    needs = [Need(runtime, backend, platform) for runtime in runtimes for backend in ("cpu", "gpu", "npu")]
    artifacts = catalogue(needs, {}).artifacts
    assert artifacts
    for artifact in artifacts:
        (file := tmp_path / artifact.file_name).write_bytes(b"cut")
        with pytest.raises(InputError, match=f"is not {artifact}: "):
            CliRunner().invoke(command.app, ["--from", str(file)], catch_exceptions=False)


def test_a_backend_that_takes_other_archives_can_be_named(monkeypatch):
    monkeypatch.setenv("HILBENCH_OFFLINE", "1")
    with pytest.raises(InputError, match=r"^litert [\d.]+ is not in the cache.*\.aar"):
        CliRunner().invoke(command.app, ["litert", "--backend", "nnapi"], catch_exceptions=False)


WHEEL = Wheel("my-engine", "manylinux_2_27_x86_64")
RELEASE = Release("https://example.org/{version}/llama-{version}-bin-arm64.tar.gz")


@pytest.mark.parametrize(
    ("source", "name", "version"),
    [
        (WHEEL, "my_engine-0.2-py3-none-manylinux_2_27_x86_64.whl", "0.2"),
        (WHEEL, "my_engine-0.2-cp312-cp312-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl", "0.2"),
        (WHEEL, "my_engine-0.2-manylinux_2_27_x86_64.whl", "0.2"),
        (WHEEL, "my_engine-0.2-py3-none-android_23_x86_64.whl", None),
        (RELEASE, "llama-b12-bin-arm64.tar(1).gz", "b12"),
        (RELEASE, "llama-b12-bin-arm64-snapdragon.tar.gz", None),
    ],
)
def test_the_version_in_a_published_name(source, name, version):
    assert dataclasses.replace(engine(), source=source).version_in(name) == version
