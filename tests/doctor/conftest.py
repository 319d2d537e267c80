import pytest

from hilbench.doctor import examination


@pytest.fixture
def no_backends(monkeypatch):
    """They take most of the time."""
    monkeypatch.setattr(examination, "backend_trials", lambda emulated: ())
