"""A secret reaches the workload, and neither the run folder nor the screen."""

import json
import shutil

import pytest
import yaml

import hilbench
from hilbench.comparison import compare_runs
from hilbench.inputs import secrets
from hilbench.inputs.secrets import MASK, is_secret, left_to_the_host
from hilbench.report import FORMATS, export
from hilbench.report.views import comparison
from hilbench.results.merge import merge_runs
from hilbench.tuning.winner import winner_yaml
from tests.released.surface import FILES
from tests.rig.scenarios import command, write_scenario

WRITTEN, HOSTS = "hf-written-0123", "from the host's {n} $HOME"
QUICK = {"measure": {"warmup": 0, "iterations": 2}, "conditions": {"max_busy": "off"}}


@pytest.fixture(autouse=True)
def fresh_process(monkeypatch):
    monkeypatch.setattr(secrets, "_known", [])


def everything_in(run):
    """Its files' names and content, and every report of it."""
    files = [f"{file} {file.read_text()}" for file in run.path.rglob("*") if file.is_file()]
    return "\n".join([*files, *(str(export(run, name)) for name in FORMATS)])


@pytest.mark.parametrize(
    "name",
    "HF_TOKEN token TOKEN_2 GITHUBTOKEN API_KEY APIKEY apiKey KEY API_KEY_PROD API_KEYS API_TOKENS "  # noqa: SIM905
    "AWS_SECRET_ACCESS_KEY CLIENT_SECRET PGPASSWORD DB_PASSWD GOOGLE_CREDENTIALS "
    "OPENAIKEY MASTERKEY SIGNINGKEY COMMONKEY HF_TOKENS PASSWORDHASH APIKEYPROD MONKEY_TOKEN".split(),
)
def test_a_name_that_says_secret(name):
    assert is_secret(name)


@pytest.mark.parametrize(
    "name",
    "TOKENIZERS_PARALLELISM MAX_TOKENS MAX_NEW_TOKENS N_TOKENS maxToken EOS_TOKEN_ID TOKEN_COUNT "  # noqa: SIM905
    "KEYBOARD MONKEY CACHE_KEY KEY_CACHE_TYPE KEY_FILE SECRETARY PWD LD_LIBRARY_PATH "
    "PROMPT_TOKENS TOKENS_PER_SECOND KEYFRAME_INTERVAL MONKEY_SEED HOTKEY".split(),
)
def test_a_name_that_does_not(name):
    assert not is_secret(name)


def test_the_workload_gets_what_the_run_does_not_keep(tmp_path, monkeypatch):
    monkeypatch.setenv("LAB_LOGIN", HOSTS)
    env = {"HF_TOKEN": WRITTEN, "PIN_KEY": 98765, "LOGIN": {"from_host": "LAB_LOGIN"}, "MAX_TOKENS": 77}
    line = f'echo "$HF_TOKEN $PIN_KEY $LOGIN" >{tmp_path}/seen; echo "$HF_TOKEN $LOGIN"; exit {{n}}'
    path = write_scenario(tmp_path, workload=command(line, env=env), sweep={"params.n": [0, 3]}, **QUICK)
    run = hilbench.run(path, "local", tmp_path / "run")

    assert (tmp_path / "seen").read_text() == f"{WRITTEN} 98765 {HOSTS}\n"
    assert [each.status for each in run.cases] == ["valid", "failed"]
    assert run.cases[1].findings[0].message.endswith(f"status 3: {MASK} {MASK}")
    assert run.cases[0].workload["env"] == env | {"HF_TOKEN": MASK, "PIN_KEY": MASK, "MAX_TOKENS": "77"}
    kept = everything_in(run)
    assert [text for text in (WRITTEN, "from the host", "PIN_KEY: 98765") if text in kept] == []

    (tmp_path / "seen").unlink()
    (run.case_folder(run.cases[0]) / "case.json").unlink()
    hilbench.run(path, "local", tmp_path / "run", resume=True)
    assert (tmp_path / "seen").read_text() == f"{WRITTEN} 98765 {HOSTS}\n"


def test_a_swept_secret_names_no_folder_and_its_cases_still_match(tmp_path):
    sections = {
        "workload": command("true"),
        "sweep": {"workload.env.API_KEY": [f"{WRITTEN}a", f"{WRITTEN}b"]},
        "variants": {"one": {"workload": {"env": {"PASSWORD": "tiny1"}}}},
    }
    run = hilbench.run(write_scenario(tmp_path, **sections, **QUICK), "local", tmp_path / "run")
    assert len({each.params["workload.env.API_KEY"] for each in run.cases}) == 2
    assert len(compare_runs(run, run).cases) == 2
    assert "hf-written" not in everything_in(run) and "tiny1" not in everything_in(run)


def test_a_released_folders_secret_is_not_printed_or_merged(tmp_path):
    def released(name, secret):
        folder = shutil.copytree(FILES / "runs/single", tmp_path / name)
        (file,) = folder.glob("cases/*/case.json")
        stored = json.loads(file.read_text())
        stored["settings"]["workload"]["env"] = {"HF_TOKEN": secret, "MODE": name}
        file.write_text(json.dumps(stored))
        file.with_name("output.txt").write_text(f"logging in with {secret}\n")
        resolved = yaml.safe_load((folder / "resolved.yaml").read_text())
        resolved["scenario"]["workload"]["env"] = {"HF_TOKEN": secret}
        (folder / "resolved.yaml").write_text(yaml.safe_dump(resolved))
        return hilbench.load_run(folder)

    old, new = released("old", f"{WRITTEN}a"), released("new", f"{WRITTEN}b")
    shown = "\n".join(render(compare_runs(old, new)) for render in comparison.FORMATS.values())
    assert "workload.env.MODE: old -> new" in shown
    assert WRITTEN not in shown + hilbench.render(old, "json")
    assert WRITTEN not in everything_in(merge_runs([old], tmp_path / "merged"))


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ({"from_host": "NOT_SET_HERE"}, "the host's environment has no variable NOT_SET_HERE"),
        ({"from": "HOME"}, "expected a value, or {from_host: NAME}"),
        (MASK, "a secret was masked here"),
    ],
)
def test_nothing_runs_without_the_value(tmp_path, value, cause):
    with pytest.raises(hilbench.InputError) as refused:
        hilbench.load_scenario(write_scenario(tmp_path, workload=command("true", env={"KEY": value})))
    assert f"scenario.yaml:5: workload.env.KEY: {cause}" in str(refused.value)


def test_a_scenario_to_pass_on_takes_its_secrets_from_the_host(tmp_path, monkeypatch):
    written = {"workload": command("true", env={"KEY": "a", "N": 1}), "sweep": {"workload.env.TOKEN": ["b"]}}
    monkeypatch.setenv("KEY", "c")
    monkeypatch.setenv("TOKEN", "d")
    (case,) = hilbench.load_scenario(write_scenario(tmp_path, **left_to_the_host(written))).cases()
    assert case.settings.workload.env == {"KEY": "c", "N": "1", "TOKEN": "d"}


def test_a_winner_takes_its_secret_from_the_host(tmp_path, monkeypatch):
    monkeypatch.delenv("HF_TOKEN", raising=False)
    workload = command("true", env={"HF_TOKEN": WRITTEN})
    scenario = hilbench.load_scenario(write_scenario(tmp_path, workload=workload, sweep={"params.n": [1, 2]}))
    (tmp_path / "winner.yaml").write_text(text := winner_yaml(scenario, scenario.cases()[:1], "local"))
    assert WRITTEN not in text
    with pytest.raises(hilbench.InputError, match="no variable HF_TOKEN"):
        hilbench.load_scenario(tmp_path / "winner.yaml")
