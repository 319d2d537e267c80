"""The shipped scenarios run, and the manual agrees with the code."""

import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest
import typer

import hilbench
from hilbench.cli import app
from hilbench.inputs import shipped
from hilbench.inputs.document import parse_document
from hilbench.profile import profile_in
from hilbench.results.findings import CATALOGUE
from hilbench.scenario.load import Header, scenario_from
from hilbench.scenario.settings import Settings
from tests.workloads.models import onnx_classifier

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
_FILE = re.compile(
    r"[\w./-]+\.(?:onnx|pte|tflite|param|gguf|litertlm|npy|txt|apk|aar|so|sh|bin|py)\b|tools/[\w-]+"
)


def blocks(language):
    return [
        pytest.param(text, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, text in enumerate(re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL))
    ]


@pytest.mark.parametrize(
    "name", [name for name in shipped.names("scenarios") if name not in ("tune", "quickstart")]
)
def test_a_shipped_scenario_runs(name, tmp_path):
    """`tune` is for that command, and the tests of the command line run the quickstart."""
    run = hilbench.run(name, output=tmp_path / "run")
    assert hilbench.exit_code(run.cases, run.manifest.answers) == 0
    assert bool(run.manifest.answers) == bool(hilbench.load_scenario(name).header.experiment)


@pytest.mark.parametrize(
    "text",
    [block for block in blocks("yaml") if re.search(r"^(workload|streams|nodes):", block.values[0], re.M)],
)
def test_a_scenario_or_profile_in_the_manual_is_valid(text, tmp_path):
    text = text.replace("hf://", "")  # so that nothing is downloaded
    shutil.copytree(shipped.folder("scenarios") / "models", tmp_path / "models")
    for name in _FILE.findall(text):
        (tmp_path / name.lstrip("/")).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name.lstrip("/")).touch()
    document = parse_document(text, "the manual", tmp_path)
    if "nodes" in document.data:
        assert profile_in(document).nodes.clocks
    else:
        assert scenario_from(document).cases()


@pytest.mark.parametrize("text", blocks("(?:sh|bash|console|yaml)"))
def test_a_command_in_the_manual_has_the_options_that_it_uses(text):
    root = typer.main.get_command(app)
    for line in re.findall(r"(?:^|[ /])hilbench ([a-z]\S* ?[^#>|&\n]*)", re.sub(r"#.*", "", text), re.M):
        words = shlex.split(line.split(" -- ")[0].rstrip("\\"))
        command = root
        while hasattr(command, "resolve_command"):
            _, command, words = command.resolve_command(typer.Context(command), words)
        known = {
            name for parameter in command.params for name in (*parameter.opts, *parameter.secondary_opts)
        }
        assert {word.split("=")[0] for word in words if re.match(r"--?[a-z]", word)} <= known | {"--help"}, (
            line
        )


@pytest.mark.parametrize("text", blocks("python"))
def test_python_in_the_manual_runs(text, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    onnx_classifier(tmp_path / "net.onnx")
    exec(text, {})
    assert capsys.readouterr().out


def test_the_manuals_runtime_runs(tmp_path, importable):
    page = (ROOT / "docs/adding-a-runtime.md").read_text()
    block = dict(re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL))
    ((group, points),) = tomllib.loads(block["toml"])["project"]["entry-points"].items()
    files = {
        "my_runtime.py": block["py"],
        "plugin-1.dist-info/METADATA": "Name: plugin\nVersion: 1\n",
        "plugin-1.dist-info/entry_points.txt": f"[{group}]\n"
        + "".join(f"{k} = {v}\n" for k, v in points.items()),
        "tools/mybench": '#!/bin/sh\necho "arena: 12.5 MB"\nfor n in $(seq "$4"); do echo "run $n: $n.0 ms"; done\n',
        "net.bin": "weights",
        "scenario.yaml": block["yaml"],
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    importable(tmp_path)
    (case,) = hilbench.run(tmp_path / "scenario.yaml", "local", tmp_path / "run").cases

    assert (case.latency_ms.n, case.latency_ms.min, case.warmup) == (700, 11, 10)
    assert [(each.metric, each.verdict) for each in case.expectations] == [("metrics.arena_mb", "met")]


def test_every_finding_and_key_is_in_the_manual():
    findings = (ROOT / "docs/findings.md").read_text()
    scenarios = "".join((ROOT / "docs" / name).read_text() for name in ("scenarios.md", "language-models.md"))
    assert set(re.findall(r"^\| `([a-z-]+)`", findings, re.M)) == set(CATALOGUE)
    sections = [
        Header,
        *(
            Settings.model_fields[name].annotation
            for name in ("measure", "qos", "load", "conditions", "requires", "hooks", "expect")
        ),
    ]
    assert [key for section in sections for key in section.model_fields if f"`{key}`" not in scenarios] == []


def anchors(page):
    """As GitHub makes them from the headings."""
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(link, source):
    file, _, anchor = link.partition("#")
    target = source.parent / file if file else source
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)", page.read_text())
    assert [link for link in links if not leads_somewhere(link, page)] == []


def test_the_sources_pointers_to_the_manual_lead_somewhere():
    source = "".join(file.read_text() for file in (ROOT / "hilbench").rglob("*.py"))
    pointers = set(re.findall(r"(?<!'s )\bdocs/[\w/-]+\.md(?:#[\w-]+)?", source))  # not "ncnn's docs/..."

    assert pointers
    assert [pointer for pointer in pointers if not leads_somewhere(pointer, ROOT / "README.md")] == []
