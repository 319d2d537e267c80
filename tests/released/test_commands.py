"""The released command line: today's has all that it had."""

import sys

import pytest

from hilbench.cli import main
from tests.released.surface import flags, frozen, invoke, json_keys, lost, schema_keys


def test_commands_and_flags():
    assert lost(frozen("flags"), flags()) == {}


@pytest.mark.parametrize("kind", ["scenario", "profile"])
def test_keys_and_their_choices(kind):
    assert lost(frozen(kind), schema_keys(kind)) == {}


@pytest.mark.parametrize(("line", "keys"), frozen("json").items(), ids=list(frozen("json")))
def test_json_keys(files, monkeypatch, line, keys):
    monkeypatch.setenv("ADBUTILS_ADB_PATH", "no-adb")  # so that `devices` starts no adb server
    assert lost(keys, json_keys(invoke(line)[1])) == {}


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("run unfinished.yaml -o new", 0),
        ("report runs/single", 0),
        ("import failed.txt -o new", 1),
        ("run missed.yaml -o new", 1),
        ("run absent.yaml", 2),
        ("run unfinished.yaml --no-such-flag", 2),
        ("run unfinished.yaml -o runs/single", 2),
        ("run single.yaml -d emu:unrooted -o new", 3),
        ("merge runs/unfinished -o new", 4),
        ("trace atrace.txt --expect-fusion", 4),
    ],
)
def test_exit_codes(files, monkeypatch, line, code):
    monkeypatch.setattr(sys, "argv", ["hilbench", *line.split()])
    with pytest.raises(SystemExit) as stop:
        main()
    assert stop.value.code == code
