import pytest

from tests.released.surface import copy_of_files


@pytest.fixture
def files(tmp_path, monkeypatch):
    """The working folder is a copy of `files/`, which release 0.1.0 wrote or read. They are never regenerated."""
    monkeypatch.chdir(copy_of_files(tmp_path))
