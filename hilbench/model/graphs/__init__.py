"""Networks from files. A format is one module with `read(path, shape)`, and one line in `_READERS`."""

import importlib
from pathlib import Path

from hilbench.errors import InputError
from hilbench.model.graphs.builder import GraphError, batched
from hilbench.model.graphs.graph import Graph, Layer

__all__ = ["Graph", "Layer", "load_graph"]

_READERS = {".onnx": "onnx", ".tflite": "tflite", ".param": "ncnn", ".yaml": "table", ".yml": "table"}


def load_graph(path: Path, shape: tuple[int, ...] | None = None, batch: int = 1) -> Graph:
    """`shape` replaces the input's own: width x height x channels, or all the axes of the file's tensor."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such model file")
    if path.suffix.lower() not in _READERS:
        raise InputError(f"{path}: the scheduler model reads only {', '.join(_READERS)} files")
    if not 1 <= batch <= 1_000_000:
        raise InputError(f"a batch is from 1 to 1,000,000 items, not {batch}")
    reader = importlib.import_module(f"{__name__}.{_READERS[path.suffix.lower()]}")
    try:
        graph: Graph = reader.read(path, shape)
    except GraphError as error:
        raise InputError(f"{path}: {error}") from error
    return graph if batch == 1 else batched(graph, batch)
