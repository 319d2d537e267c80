import itertools
import json
import shutil
from pathlib import Path

import pytest

import hilbench
from tests.conftest import require

QUICK = {"warmup": 2, "iterations": 6, "timeout": 60}
STAND_INS = Path(__file__).with_name("stand_ins")


@pytest.fixture
def scenario(tmp_path):
    """`scenario(workload, variants=...)` writes a scenario file. JSON is YAML too."""
    numbers = itertools.count()

    def write(workload, measure=QUICK, **sections):
        path = tmp_path / f"scenario-{next(numbers)}.yaml"
        conditions = {"max_busy": "off", "screen": "keep", "brightness": "keep"}
        document = {"workload": workload, "measure": measure, "conditions": conditions, **sections}
        path.write_text(json.dumps(document, default=str, indent=1))
        return path

    return write


@pytest.fixture
def measure(scenario):
    """`measure(workload, device, **variants)` gives the one case, or the cases by variant."""

    def run(workload, device="local", measure=QUICK, **variants):
        sections = {"variants": {name: {"workload": own} for name, own in variants.items()}}
        path = scenario(workload, measure, **sections)
        cases = hilbench.run(path, device, path.with_suffix("")).cases
        return {case.params["variant"]: case for case in cases} if variants else cases[0]

    return run


def finding(case, code):
    return next((item for item in case.findings if item.code == code), None)


def failure(case):
    assert case.status == "failed", case.findings
    return finding(case, "workload-failed").message


def succeeded(case):
    assert case.status == "valid", [item for item in case.findings if item.severity != "note"]
    return case


class StandIns:
    """A rig phone with Android's tools, and stand-ins for the stock programs."""

    def __init__(self, phone, folder):
        self.phone, self.address, self.folder = phone, phone.address, folder
        shutil.copytree(STAND_INS, phone.path("system/stand_ins"))
        for name in ("calls.jsonl", "logcat"):  # both root and the shell user write to them
            phone.path(f"data/local/tmp/{name}").touch()
            phone.path(f"data/local/tmp/{name}").chmod(0o666)
        for tool in ("am", "pm", "logcat", "log", "pidof", "run-as"):
            phone.install(tool, self.script("android"))

    def script(self, name):
        header = "#!/usr/bin/python3 -IBS\nimport sys; sys.path.append('/system/stand_ins')\n"
        return header + (STAND_INS / f"{name}.py").read_text()

    def program(self, name):
        """A file on the host, for `program:`."""
        return self.file(name, self.script(name))

    def file(self, name, content="content"):
        (self.folder / name).write_text(content)
        return self.folder / name

    def calls(self, program):
        """The arguments of each start of `program`."""
        noted = self.phone.path("data/local/tmp/calls.jsonl").read_text().splitlines()
        return [call[1:] for call in map(json.loads, noted) if call[0] == program]


@pytest.fixture
def stand_ins(phone, tmp_path):
    require(not Path("/usr/bin/python3").exists() and "the stand-ins need /usr/bin/python3")
    return StandIns(phone, tmp_path)
