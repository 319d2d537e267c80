import textwrap
from pathlib import Path

import pytest

from hilbench.inputs import shipped
from hilbench.model.compute import load_compute
from hilbench.model.graphs import load_graph

LATENCY = Path(__file__).parents[3] / "shared" / "latency"


@pytest.fixture(scope="session")
def reference():
    return load_compute(shipped.folder("devices") / "compute" / "reference.yaml")


@pytest.fixture(scope="session")
def example():
    return lambda name, **keywords: load_graph(
        shipped.folder("scenarios") / "models" / f"{name}.yaml", **keywords
    )


@pytest.fixture
def write(tmp_path):
    def written(name, text):
        (tmp_path / name).write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return tmp_path / name

    return written


@pytest.fixture
def table(write):
    """A graph from an input's shape and rows in YAML's flow style."""
    return lambda shape, *rows: load_graph(
        write("table.yaml", f"input: {shape}\nlayers: [{', '.join(rows)}]")
    )


@pytest.fixture(scope="session")
def latency_folder():
    if not LATENCY.is_dir():
        pytest.skip("needs the measurements in ../shared/latency")
    return LATENCY
