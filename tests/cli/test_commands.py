import json
import re
import shlex
import subprocess
import sys

import jsonschema
import pytest
import yaml

import hilbench
from hilbench.cli import COMMANDS
from hilbench.errors import MissingExtraError
from hilbench.inputs import shipped
from tests.rig.scenarios import command, model, write_scenario


def test_help_loads_nothing_heavy():
    script = "import sys, hilbench.cli; sys.argv[1:] = ['--help']\n"
    script += "try: hilbench.cli.main()\nfinally: print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert set(COMMANDS) <= set(loaded)
    assert not {"numpy", "pydantic", "adbutils", "yaml"} & set(loaded)


@pytest.mark.parametrize(
    "name", [*(name for name in COMMANDS if name != "model"), "model predict", "model fit"]
)
def test_every_command_has_help_with_an_example(name, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["hilbench", *name.split(), "--help"])
    with pytest.raises(SystemExit, match="0"):
        hilbench.cli.main()
    shown = capsys.readouterr().out
    assert shown.count(f"hilbench {name}") > 1
    assert not re.search(r"<\w+[]>[]", shown)  # a Python type, such as <bool> or <list[Path]>
    assert "{" not in shown.partition("\n")[0]


def test_a_wrong_guess_is_told_the_right_command(cli, tmp_path):
    (tmp_path / "net.onnx").touch()
    assert "hilbench run net.onnx" in cli("net.onnx").err
    assert "use `hilbench ab`" in cli("compare", "net.onnx", "net.onnx").err
    assert "`hilbench report RUN -o FILE`" in cli("run", "quickstart", "--dry-run", "-o", "page.html").err


def test_help_groups_the_commands_by_job(cli):
    sections = dict(re.findall(r"^(\w[\w ]*):\n((?:  .*\n)+)", cli("--help").out, re.M))
    commands = {job: re.findall(r"^  ([a-z]+)", text, re.M) for job, text in sections.items()}
    assert commands["Measure"][0] == "run" and "ab" in commands["Catch a regression"]
    assert commands["Other"] == ["schema"]


def test_completion_offers_commands_and_options(cli):
    def complete(words):
        env = {
            "_HILBENCH_COMPLETE": "complete_bash",
            "COMP_WORDS": words,
            "COMP_CWORD": str(words.count(" ")),
        }
        return cli(env=env).out.split()

    assert complete("hilbench in") == ["init", "inspect"]
    assert complete("hilbench run --dry") == ["--dry-run"]


def test_run_and_report_print_the_same_summary(cli, tmp_path):
    ran = cli("run", "quickstart", "--json")
    (folder,) = (tmp_path / "reports").iterdir()
    assert ran.code == 0
    assert ran.json == cli("report", folder, "--format", "json").json
    case = ran.cases[2]
    assert (ran.json["format"], case["params"], case["device"]["emulated"]) == (
        1,
        {"lock.gpu": "680MHz"},
        True,
    )
    assert {"n", "min", "mean", "max", "p50", "p95", "p99"} <= set(case["latency_ms"])
    assert (
        yaml.safe_load((folder / "resolved.yaml").read_text())["cases"][2]["settings"]["measure"][
            "iterations"
        ]
        == 700
    )
    assert cli("report", folder, "-o", "report.pdf").code == 2
    assert "[4/4] gpu=max: valid" in ran.err


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["run"], 2, "give a model file, a scenario"),
        (["rnu"], 2, "Did you mean 'run'?"),
        (["run", "quikstart"], 2, "Did you mean 'quickstart'?"),
        (["run", "quickstart", "-d", "emu:rk3589"], 2, "Did you mean 'rk3588'?"),
        (["run", "quickstart", "--lock", "gpu=min"], 2, "is swept"),
        (["run", "quickstart", "--lock", "npu=fast"], 2, "--lock lock.npu: 'fast' is not"),
        (["run", "quickstart", "-d", "emu:unrooted"], 3, "needs root"),
        (["run", "-d", "emu:reference", "--", "true"], 2, "runs no programs"),
        (["run", "-d", "local", "-n", "2", "--", "exit 3"], 1, "failed"),
        (["lock", "-d", "emu:reference", "gpu"], 2, "is not CLOCK=LEVEL"),
        (["lock", "-d", "emu:reference", "gpu=680"], 2, "a number alone is in Hz"),
        (
            ["lock", "-d", "emu:reference", "cpu.big=1GHz..2GHz", "ddr=governor:performance"],
            0,
            "ends with the command",
        ),
    ],
)
def test_exit_codes(cli, arguments, code, words):
    done = cli(*arguments)
    assert (done.code, words in done.err) == (code, True), done.err


def test_a_sweep_of_a_hidden_clock_asks_for_root(tmp_path):
    scenario = write_scenario(tmp_path, workload=model(), sweep={"lock.gpu": "all"})
    with pytest.raises(hilbench.InputError, match="no steps of 'gpu', and locking a clock needs root"):
        hilbench.run(scenario, "emu:unrooted", tmp_path / "run")


def test_a_runtimes_refusal_has_its_line(cli, tmp_path):
    done = cli("run", write_scenario(tmp_path, workload=command("true", precision="int8")), "-d", "local")
    assert done.code == 2
    assert "scenario.yaml:4: workload.precision: the command runtime has no such setting" in done.err


def test_a_model_that_cannot_be_read_is_found_before_a_folder_is_made(cli, tmp_path):
    (tmp_path / "bad.onnx").write_text("junk")
    scenario = write_scenario(
        tmp_path, workload={"runtime": "onnxruntime", "model": "bad.onnx"}, device="emu:reference"
    )
    assert [cli("run", scenario, *more).code for more in (["--dry-run"], ["-o", "run"])] == [2, 2]
    assert not (tmp_path / "run").exists()


def test_a_missing_extra_names_its_packages():
    assert str(MissingExtraError("Mounting", "fuse")).endswith('-m pip install "mfusepy>=3"')


def test_inspect_says_what_cannot_be_controlled(cli):
    shown = " ".join(cli("inspect", "-d", "emu:snapdragon-8-gen-3").out.split())
    assert all(words in shown for words in ("(emulated)", "a floor", "No lock.npu", "skin-msm-therm 27.0"))


@pytest.mark.parametrize(("kind", "folder"), [("scenario", "scenarios"), ("profile", "devices")])
def test_the_json_schema_accepts_the_shipped_files_and_no_typo(cli, kind, folder):
    schema = json.loads(cli("schema", kind).out)
    validator = jsonschema.validators.validator_for(schema)(schema)
    validator.check_schema(schema)
    for name in shipped.names(folder):
        data = yaml.safe_load(shipped.find(folder, name).read_text())
        validator.validate(data)
    with pytest.raises(jsonschema.ValidationError):
        validator.validate(data | {"measure" if kind == "scenario" else "thermal": {"tpyo": 1}})


def test_the_address_of_a_saved_device_can_be_typed_as_it_is_shown(cli):
    shown = cli("inspect", "-d", "emu:rk3588", "--save", "my board.yaml").err
    assert shlex.split(shown.partition("Try it with:")[2]) == ["-d", "emu:my board.yaml"]


def test_watch_shows_no_thermal_cap_on_a_cool_cpu(cli):
    shown = cli("watch", "-d", "emu:reference", "-n", "1", env={"FORCE_COLOR": "1", "TERM": "xterm"}).out
    assert re.search(r"cpu\.big +499 +499 +2803 +none", shown)
