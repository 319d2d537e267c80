"""Each guide is followed as it is written. With UPDATE_GUIDES=1, the output that it shows is written anew."""

import os
import re
import shlex
import sys
import tomllib
from pathlib import Path

import pytest

import hilbench
from tests.rig import isolation

ROOT = Path(__file__).parent.parent
GUIDES = ROOT / "docs/guides"
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
PACKAGES_OF_EXTRAS = {re.match(r"[\w-]+", each)[0] for own in EXTRAS.values() for each in own}

_BLOCK = re.compile(r"(?:as `(?P<file>[\w.-]+)`:\n\n)?```(?P<language>\w+)\n(?P<text>.*?)```", re.DOTALL)
_HEADINGS = re.compile(r"^(.*)\n +─+$", re.MULTILINE)


@pytest.fixture
def follow(cli, tmp_path, monkeypatch):
    """`follow(page)` saves its files and runs its commands. Real timings may be too noisy for a verdict."""
    if is_update := bool(os.environ.get("UPDATE_GUIDES")):
        monkeypatch.delenv("HILBENCH_SHARED_CPUS")  # as a reader has it

    def run(line, is_real):
        program, *arguments = shlex.split(line, comments=True)
        if program == "pip":
            assert arguments[0] == "install" and set(arguments[1:]) <= PACKAGES_OF_EXTRAS
            return ""
        assert program == "hilbench"
        done = cli(*arguments)
        code = int(stated[1]) if (stated := re.search(r"# exits (\d)", line)) else 0
        assert done.code in (code, *[4] * is_real), done.out + done.err
        return done.out.replace("\u00a0", " ")

    def follow(page, is_real=False, runs_sh=True):
        def step(block):
            if block["file"]:
                (tmp_path / block["file"]).write_text(block["text"])
            elif block["language"] == "sh" and runs_sh:
                for line in block["text"].splitlines():
                    run(line, is_real)
            elif block["language"] == "console":
                new = ""
                for line, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block["text"], re.MULTILINE):
                    printed = run(line, is_real)
                    assert is_update or says_the_same(shown, printed, is_real), printed
                    new += f"$ {line}\n{printed}"
                return f"```console\n{new}```"
            return block[0]

        text = _BLOCK.sub(step, page.read_text())
        if is_update:
            page.write_text(text)

    return follow


def says_the_same(shown, printed, is_real):
    """But for the figures. A real device's findings vary too, so there only the tables' headings must agree."""

    def words(text):
        lines = "\n".join(_HEADINGS.findall(text)) if is_real else text
        return re.findall(r"[A-Za-z]+", lines)

    return words(shown) == words(printed) != []


@pytest.mark.parametrize("name", ["ci", "throttling", "gpu-sweep"])
def test_a_guide_on_the_emulator(follow, name):
    follow(GUIDES / f"{name}.md")


def test_the_readmes_example(follow, cli):
    assert "`hilbench example mobilenet.tflite`" in (ROOT / "README.md").read_text()
    cli("example", "mobilenet.tflite")
    follow(ROOT / "README.md", runs_sh=False)


def test_the_guide_for_a_phone(follow, make_phone, published_libraries, monkeypatch, tmp_path):
    phone = make_phone("unrooted", root=None, real_cpus=True)
    for name, value in phone.env.items():
        monkeypatch.setenv(name, value)
    follow(GUIDES / "phone.md", is_real=True)

    cpu = hilbench.load_run(tmp_path / "first").cases[0]
    assert (cpu.device.address, cpu.conditions["uid"], cpu.software["runner"]) == (
        phone.serial,
        2000,
        "native",
    )
    assert cpu.accuracy.cosine > 0.9999


def test_the_guide_to_a_slow_model(follow, tmp_path):
    follow(GUIDES / "slow.md", is_real=True)

    tried = {
        case.params["variant"]: case.workload["backend"]
        for case in hilbench.load_run(tmp_path / "tried").cases
    }
    assert (tried["as-run"], tried["xnnpack"]) == ("builtin", "cpu")


@pytest.mark.rig
def test_the_guide_to_precisions(follow, monkeypatch, tmp_path):
    page = GUIDES / "precision.md"
    download = "import sys, hilbench.hub; [*map(hilbench.hub.on_this_machine, sys.argv[1:])]"
    addresses = set(re.findall(r"hf://\S+", page.read_text()))
    done = isolation.run_with_network(
        [sys.executable, "-c", download, *addresses], capture_output=True, text=True
    )
    if done.returncode:
        pytest.skip(f"the models cannot be had here: {done.stderr.splitlines()[-1]}")
    monkeypatch.setenv("HILBENCH_OFFLINE", "1")
    follow(page, is_real=True)

    cosines = [case.accuracy.cosine for case in hilbench.load_run(tmp_path / "precision").cases]
    assert min(cosines[:2]) > 0.9999 and 0.9 < max(cosines[2:]) < 0.9999


def test_the_readme_has_the_test_command_of_ci():
    readme = (ROOT / "README.md").read_text()
    (command,) = (line for line in readme.splitlines() if "pytest" in line)

    assert command in (ROOT / ".ci/run").read_text().splitlines()


def test_the_readme_links_every_page():
    readme = (ROOT / "README.md").read_text()
    pages = [page.relative_to(ROOT).as_posix() for page in ROOT.glob("docs/**/*.md")]

    assert [page for page in pages if f"]({page}" not in readme] == []
