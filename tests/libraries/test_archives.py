import hashlib
import zipfile

import pytest

from hilbench.errors import InputError
from hilbench.libraries import archives
from hilbench.libraries.cache import cache_folder
from tests.rig.repository import Link, packed

KINDS = pytest.mark.parametrize("name", ["release.zip", "release.tar.gz"])


def archive(path, members):
    path.write_bytes(packed(path.name, members))
    return archives.Archive(path, hashlib.sha256(path.read_bytes()).hexdigest())


@KINDS
def test_a_link_between_libraries_becomes_a_copy(tmp_path, name):
    links = {"./bin/liba.so": Link("../lib/liba.so.1"), "./lib/liba.so.1": Link("liba.so.1.2")}
    release = archive(tmp_path / name, links | {"./lib/liba.so.1.2": b"code"})
    paths = release.unpacked(release.matching(["*/liba.so", "*/liba.so.1"]))
    assert [(path.name, path.is_symlink(), path.read_bytes()) for path in paths] == [
        ("liba.so", False, b"code"),
        ("liba.so.1", False, b"code"),
    ]


@KINDS
def test_paths_and_links_that_leave_the_archive_are_left_out(tmp_path, cache, name):
    (outside := tmp_path / "outside").write_text("untouched")
    paths = dict.fromkeys([str(outside), "../../../../outside", "a/../b", "..\\c", "C:/d"], b"x")
    links = {
        "absolute": Link(str(outside)),
        "up": Link("../outside"),
        "loop": Link("loop"),
        "dir": Link(".."),
    }
    release = archive(tmp_path / name, paths | links | {"dir/outside": b"x"})
    (only,) = release.unpacked(release.matching(["*"]))
    assert only.resolve().is_relative_to(cache) and outside.read_text() == "untouched"


@KINDS
@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"a": bytes(600), "b": bytes(600)}, "unpacks to more than"),
        ({"a": bytes(600), "b": Link("a")}, "unpacks to more than"),
        (dict.fromkeys("abcdef", b""), "more than 5 entries"),
    ],
)
def test_limits(tmp_path, monkeypatch, name, members, cause):
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 1000)
    monkeypatch.setattr(archives, "MAX_ENTRIES", 5)
    release = archive(tmp_path / name, members)
    with pytest.raises(InputError, match=cause):
        release.unpacked(release.matching(["*"]))


def test_a_damaged_member_of_the_users_archive_leaves_no_library(tmp_path, cache):
    (path := tmp_path / "own.aar").write_bytes(
        packed("", {"jni/x86/a.so": b"code"}).replace(b"code", b"c0de")
    )
    assert zipfile.is_zipfile(path)
    with pytest.raises(InputError, match=r"own\.aar cannot be read as an \.aar file: Bad CRC"):
        archives.libraries_in(path, "x86")
    assert list(cache.rglob("a.so")) == []


def test_where_the_cache_is(tmp_path, cache, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    assert cache_folder() == cache
    monkeypatch.delenv("HILBENCH_CACHE")
    assert cache_folder() == tmp_path / "xdg" / "hilbench"
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert cache_folder().is_relative_to(tmp_path) and "hilbench" in cache_folder().parts
