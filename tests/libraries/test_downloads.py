import dataclasses
import hashlib
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from hilbench.errors import InputError
from hilbench.libraries import downloads, transfers
from hilbench.libraries.artifacts import Artifact, Licence, Maven, Release, Wheel, all_overridden
from hilbench.libraries.downloads import DownloadError
from tests.rig.repository import packed

MEMBERS = {"jni/x86/liba.so": b"a" * 5000, "jni/x86/libb.so.1.32.0": b"b", "jni/arm/liba.so": b"arm"}
WANTED = ("jni/x86/libb.so*", "jni/x86/*")
MAVEN = Artifact("engine", "1.2", Maven("http://127.0.0.1:1/m2", "org.example.ai", "engine"), WANTED)
RELEASE = dataclasses.replace(MAVEN, source=Release("http://127.0.0.1:1/{version}/engine-{version}.tar.gz"))
WHEEL = dataclasses.replace(MAVEN, source=Wheel("example-engine", "android_23_arm64_v8a"))
PROPRIETARY = dataclasses.replace(MAVEN, licence=Licence("Example Licence", "see its POM"))


def obtain(*artifacts, confirm=pytest.fail, progress=lambda *_: None):
    return downloads.obtain(artifacts, confirm, progress)


def pinned(artifact, content):
    return dataclasses.replace(artifact, sha256=hashlib.sha256(content).hexdigest())


def stored(cache):
    return [path.name for path in cache.rglob("*") if path.is_file()]


@pytest.mark.parametrize("artifact", [MAVEN, RELEASE, WHEEL], ids=["maven", "release", "wheel"])
def test_members_come_in_the_order_of_the_patterns_and_are_downloaded_once(repository, artifact):
    content, steps = repository.publish(artifact, MEMBERS), []
    assert not downloads.is_cached(artifact)
    warnings = obtain(artifact, artifact, progress=lambda *step: steps.append(step))
    digest = hashlib.sha256(content).hexdigest()
    assert [digest in warning for warning in warnings] == [True] * (artifact is RELEASE)
    assert steps[-1] == (artifact, len(content), len(content))
    assert downloads.archive_sha256(artifact) == digest
    assert [path.name for path in downloads.files(artifact)] == ["libb.so.1.32.0", "liba.so"]
    repository.requests.clear()
    other = dataclasses.replace(artifact, members=("jni/arm/*",))
    assert (obtain(other), repository.requests) == ([], [])
    assert [path.read_bytes() for path in downloads.files(other)] == [b"arm"]


def test_without_a_mirror_it_asks_the_publisher_by_mavens_layout(repository, monkeypatch):
    artifact = dataclasses.replace(MAVEN, source=Maven(repository.url, "org.example.ai", "engine"))
    repository.publish(artifact, MEMBERS)
    monkeypatch.delenv("HILBENCH_MIRROR")
    obtain(artifact)
    path = "org/example/ai/engine/1.2/engine-1.2.aar"
    assert repository.requests == [path, f"{path}.sha256", f"{path}.sha1"]


def test_a_warm_cache_opens_no_archive_and_imports_no_http_client(repository, cache):
    repository.publish(MAVEN, MEMBERS)
    obtain(MAVEN)
    paths = downloads.files(MAVEN)
    (cache / "downloads" / MAVEN.path).write_bytes(b"never read")
    program = (
        "import sys; from hilbench.libraries.artifacts import *; from hilbench.libraries import downloads\n"
        f"print(*downloads.files({MAVEN!r}), *{{'pooch', 'requests'}} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == list(
        map(str, paths)
    )


FAULTS = {
    "404 Not Found": lambda repository: repository.files.clear(),
    "503 Service": lambda repository: repository.files.update({MAVEN.path: 503}),
    "was cut": lambda repository: repository.cut.add(MAVEN.path),
    ".sha1 file beside it has another": lambda repository: repository.files.update(
        {MAVEN.path: packed("other.aar", {"a": b"a"})}
    ),
    ".sha256 file beside it has another": lambda repository: repository.files.update(
        {f"{MAVEN.path}.sha256": b""}
    ),
    ".sha1 file cannot be had": lambda repository: repository.files.update({f"{MAVEN.path}.sha1": 500}),
    "cannot be read as an .aar": lambda repository: repository.files.update(
        {MAVEN.path: b"<html>Sign in to this network</html>", f"{MAVEN.path}.sha1": 404}
    ),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_bad_download_leaves_nothing_and_says_how_to_supply_the_file(repository, cache, cause):
    repository.publish(MAVEN, MEMBERS)
    FAULTS[cause](repository)
    with pytest.raises(DownloadError, match=f"{cause}.*{repository.url}/{MAVEN.path}.*hilbench fetch --from"):
        obtain(MAVEN)
    assert stored(cache) == []
    repository.files.clear()
    repository.cut.clear()
    repository.publish(MAVEN, MEMBERS)
    assert obtain(MAVEN) == []
    assert len(downloads.files(MAVEN)) == 2


@pytest.mark.parametrize("lost_bytes", [4, 60])
def test_a_release_that_was_cut_before_it_was_published_is_refused(repository, cache, lost_bytes):
    repository.files[RELEASE.path] = repository.publish(RELEASE, MEMBERS)[:-lost_bytes]
    with pytest.raises(DownloadError, match=r"cannot be read as a \.tar\.gz"):
        obtain(RELEASE)
    assert stored(cache) == []


def test_the_pin_counts_and_not_the_checksum_beside_the_file(repository, cache):
    content = repository.publish(MAVEN, MEMBERS)
    with pytest.raises(DownloadError, match="the pinned one is"):
        obtain(pinned(MAVEN, b"something else"))
    assert stored(cache) == []
    assert obtain(pinned(MAVEN, content)) == []
    assert not downloads.is_cached(pinned(MAVEN, b"something else"))


def test_a_checksum_may_be_in_capitals_and_name_its_file(repository):
    digest = hashlib.sha256(repository.publish(MAVEN, MEMBERS, checksums=())).hexdigest()
    repository.files[f"{MAVEN.path}.sha256"] = f"{digest.upper()}  engine-1.2.aar\r\n".encode()
    assert obtain(MAVEN) == []


def test_a_download_past_the_limit_is_refused(repository, cache, monkeypatch):
    monkeypatch.setattr(downloads, "MAX_DOWNLOAD_BYTES", 1000)
    repository.publish(MAVEN, MEMBERS)
    with pytest.raises(DownloadError, match="larger than the limit"):
        obtain(MAVEN)
    assert stored(cache) == []


def test_a_wheel_that_differs_from_the_indexs_hash_is_refused(repository, cache):
    repository.publish(WHEEL, MEMBERS)
    name = next(path for path in repository.files if path.endswith(".whl"))
    repository.files[name] = repository.files[name].replace(b"arm", b"ARM")
    with pytest.raises(DownloadError, match=r"(?i)pip says.*hash.*`pip download .*example-engine==1\.2`"):
        obtain(WHEEL)
    assert stored(cache) == []


def test_an_index_out_of_reach_is_told_without_pips_retries(repository, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}/simple")
        monkeypatch.setenv("PIP_RETRIES", "1")
        with pytest.raises(DownloadError, match=r"pip says: Connection refused\. ERROR"):
            obtain(WHEEL)


def test_an_environment_without_pip_is_told_how_to_get_it(repository, monkeypatch, tmp_path):
    monkeypatch.setattr(transfers.importlib.util, "find_spec", lambda _: None)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(DownloadError, match=r"ensurepip.*pipx inject.*uv tool"):
        obtain(WHEEL)


def test_an_unreachable_mirror_is_named_without_its_password(repository, monkeypatch):
    with type(repository)(monkeypatch) as closed:
        monkeypatch.setenv("HILBENCH_MIRROR", closed.url.replace("//", "//lab:secret@") + "/")
    with pytest.raises(DownloadError, match=f"Connection refused.*from {closed.url}/org/") as caught:
        obtain(MAVEN)
    assert "secret" not in str(caught.value)


def test_offline_nothing_is_asked_or_downloaded(repository, monkeypatch):
    repository.publish(MAVEN, MEMBERS)
    monkeypatch.setenv("HILBENCH_OFFLINE", "1")
    for attempt in (obtain, downloads.files):
        with pytest.raises(DownloadError, match=r"HILBENCH_OFFLINE.*fetch --from"):
            attempt(PROPRIETARY)
    assert repository.requests == []


def test_a_licence_is_asked_for_once_and_a_refusal_stops_only_its_own_downloads(repository):
    first, second, third = PROPRIETARY.at("2"), PROPRIETARY.at("3"), PROPRIETARY.at("4")
    questions = []
    for artifact in (MAVEN, first, second, third):
        repository.publish(artifact, MEMBERS)
    with pytest.raises(DownloadError, match=r"Example Licence.*--accept-licenses"):
        obtain(first, second, MAVEN, confirm=questions.append)
    assert len(questions) == 1 and "engine 2 and engine 3" in questions[0] and "see its POM" in questions[0]
    assert all(path.startswith(MAVEN.path) for path in repository.requests) and downloads.is_cached(MAVEN)
    obtain(first, confirm=lambda _: True)
    obtain(third)
    assert downloads.is_cached(first) and downloads.is_cached(third)


def test_a_variable_accepts_licences_too(repository, monkeypatch):
    repository.publish(PROPRIETARY, MEMBERS)
    monkeypatch.setenv("HILBENCH_ACCEPT_LICENSES", "0")
    with pytest.raises(DownloadError, match="--accept-licenses"):
        downloads.download(PROPRIETARY, lambda *_: None)
    monkeypatch.setenv("HILBENCH_ACCEPT_LICENSES", "1")
    obtain(PROPRIETARY)
    assert downloads.is_cached(PROPRIETARY)


def test_an_archive_damaged_in_the_cache_is_downloaded_again(repository, cache):
    content = repository.publish(MAVEN, MEMBERS)
    obtain(MAVEN)
    (cache / "downloads" / MAVEN.path).write_bytes(content[:-1])
    with pytest.raises(DownloadError, match="damaged in the cache"):
        downloads.files(MAVEN)
    obtain(MAVEN)
    assert downloads.files(MAVEN)[0].read_bytes() == b"b"


def test_a_member_that_is_not_there_is_answered_with_what_is(repository):
    artifact = dataclasses.replace(MAVEN, members=("jni/x86/liba.so", "jni/x86/libb.so"))
    repository.publish(artifact, MEMBERS)
    obtain(artifact)
    with pytest.raises(DownloadError, match=r"no jni/x86/libb\.so\. It has: .*libb\.so\.1\.32\.0"):
        downloads.files(artifact)


def test_runs_that_share_a_cold_cache_all_get_whole_files(repository, cache):
    content = bytes(range(256)) * 8000
    repository.publish(MAVEN, MEMBERS | {"jni/x86/liba.so": content})

    def run(_):
        obtain(MAVEN)
        return downloads.files(MAVEN)[1].read_bytes() == content

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(run, range(6)))
    assert sorted(stored(cache)) == [
        *("contents.json", "engine-1.2.aar", "engine-1.2.aar.sha256", "liba.so", "libb.so.1.32.0")
    ]


def test_another_version_has_no_pin_and_an_unknown_name_is_refused():
    artifact = dataclasses.replace(pinned(MAVEN, b""), size_mb=3)
    assert all_overridden([artifact], {"engine": "1.2", "gpu": "7"}, ["gpu"]) == [artifact]
    assert all_overridden([artifact], {"engine": "2.0"}) == [dataclasses.replace(MAVEN, version="2.0")]
    with pytest.raises(InputError, match=r"unknown library 'egnine'.*engine, gpu"):
        all_overridden([artifact], {"egnine": "2.0"}, ["gpu"])
