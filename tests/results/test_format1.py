"""Files as format 1 wrote them. They are never regenerated: every later release must open them whole."""

import json
import shutil
from pathlib import Path

import pytest

import hilbench
from hilbench.errors import InputError

FROZEN = Path(__file__).parent / "format1"


def holds(now, then):
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def test_a_run_folder_opens_whole():
    (stored,) = (json.loads(path.read_text()) for path in FROZEN.glob("run/cases/*/case.json"))
    run = hilbench.load_run(FROZEN / "run")
    summary = json.loads(hilbench.render(run, "json"))
    assert holds(summary["cases"], [stored])
    assert holds(run.manifest.model_dump(mode="json"), json.loads((FROZEN / "run/run.json").read_text()))
    assert "met the 2000 ms deadline" in hilbench.render(run, "html")


def test_a_scenario_runs_on_a_captured_profile(tmp_path):
    (case,) = hilbench.run(FROZEN / "scenario.yaml", f"emu:{FROZEN / 'profile.yaml'}", tmp_path / "run").cases
    assert (case.id, case.status) == (hilbench.load_run(FROZEN / "run").cases[0].id, "valid")


@pytest.mark.parametrize(
    ("text", "words"), [('{"format": 2}', "has format 2"), ("{", "is damaged"), ("[]", "is damaged")]
)
def test_a_later_or_damaged_run_is_refused_by_name(tmp_path, text, words):
    shutil.copytree(FROZEN / "run", tmp_path / "run")
    (tmp_path / "run/run.json").write_text(text)
    with pytest.raises(InputError, match=words):
        hilbench.load_run(tmp_path / "run")
