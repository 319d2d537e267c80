"""Data flows one way, so no package may import one that comes after it."""

import re
from pathlib import Path

import hilbench

LAYERS = (
    *("errors", "vocabulary", "protocol", "inputs", "profile", "libraries", "native", "transport"),
    *("results", "formats", "model", "scenario"),
    *(
        "device",
        "emulator",
        "addresses",
        "analysis",
        "tracing",
        "workloads",
        "starter",
        "experiments",
        "measure",
    ),
    *("tuning", "comparison", "report", "lab", "api", "cli"),
)


def test_imports_go_one_way():
    root, backwards = Path(hilbench.__file__).parent, []
    for path in set(root.rglob("*.py")) - set(root.glob("__*")):
        own = path.relative_to(root).parts[0].removesuffix(".py")
        imported = re.findall(
            r"(?m)^\s*(?:from|import) hilbench(?:\.| import )([a-z]+)", path.read_text("utf-8")
        )
        backwards += [f"{path} imports {name}" for name in imported if LAYERS.index(name) > LAYERS.index(own)]
    assert backwards == []
