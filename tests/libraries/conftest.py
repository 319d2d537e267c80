import pytest

from tests.rig.repository import Repository


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HILBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("HILBENCH_ACCEPT_LICENSES", raising=False)
    return tmp_path / "cache"


@pytest.fixture
def repository(monkeypatch):
    with Repository(monkeypatch) as started:
        yield started
