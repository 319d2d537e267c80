"""Data flows one way, so no package may import one that comes after it."""

import ast
import re
from collections import defaultdict
from pathlib import Path

import pytest

import hilbench

ROOT = Path(hilbench.__file__).parent

LAYERS = (
    *("errors", "vocabulary", "protocol", "inputs", "profile", "libraries", "native", "transport"),
    *("results", "formats", "hub", "scenario"),
    *("model", "device", "emulator", "addresses", "tracing", "workloads"),
    # `import_log` was released in workloads/, and builds its results as `measure` does.
    *("analysis", "workloads.importing", "starter", "experiments", "comparison", "measure", "tuning"),
    *("calibration", "examples", "explanation"),
    *("doctor", "report", "lab", "api", "cli"),
)
MEASURE = (
    *(
        "progress",
        "resuming",
        "stopping",
        "counters",
        "telemetry",
        "tokens",
        "launch",
        "preconditions",
        "plan",
        "controls",
        "hooks",
    ),
    *(
        "session",
        "passes",
        "length",
        "attempt",
        "case",
        "budget",
        "worklist",
        "pairing",
        "run",
        "ab",
        "dry_run",
    ),
)


def imports():
    """Each module of the package, with each that it imports."""
    for path in sorted(set(ROOT.rglob("*.py")) - set(ROOT.glob("__*"))):
        own, text = ".".join(path.relative_to(ROOT).with_suffix("").parts), path.read_text("utf-8")
        found = re.findall(r"(?m)^\s*(?:from|import) hilbench(?:\.| import )([a-z][\w.]*)", text)
        yield from ((own, name) for name in found)


def is_within(module, package):
    return f"{module}.".startswith(f"{package}.")


def test_imports_go_one_way():
    def layer(module):
        return max(place for place, name in enumerate(LAYERS) if is_within(module, name))

    assert [(own, name) for own, name in imports() if layer(name) > layer(own)] == []


def test_measure_reads_from_the_top_down():
    def place(module):
        return MEASURE.index(module.removeprefix("measure."))

    inside = [pair for pair in imports() if all(module.startswith("measure.") for module in pair)]
    assert [(own, name) for own, name in inside if place(name) > place(own)] == []


@pytest.mark.parametrize(("package", "allowed"), [("results", set()), ("scenario", {"scenario.scheduler"})])
def test_the_model_knows_no_findings_run_folders_or_scenarios(package, allowed):
    assert {
        name for own, name in imports() if is_within(own, "model") and is_within(name, package)
    } == allowed


def test_no_two_classes_share_a_name():
    homes = defaultdict(list)
    for path in sorted(ROOT.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(path.relative_to(ROOT).as_posix())
    shared = {name: paths for name, paths in homes.items() if len(paths) > 1}
    assert shared == {}
