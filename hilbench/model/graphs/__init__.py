"""Networks from files. A format is one module with `read(path, shape)`, and one line in `_READERS`."""

import importlib
from functools import lru_cache
from pathlib import Path

from hilbench.errors import InputError
from hilbench.model.graphs.builder import GraphError, batched
from hilbench.model.graphs.graph import Graph, Layer

__all__ = ["Graph", "Layer", "load_graph"]

_READERS = {".onnx": "onnx", ".tflite": "tflite", ".param": "ncnn", ".yaml": "table", ".yml": "table"}


def load_graph(path: Path, shape: tuple[int, ...] | None = None, batch: int = 1) -> Graph:
    """`shape` replaces the input's own: width x height x channels, or all the axes of the file's tensor.

    A `batch` above 1 replaces the file's own.
    """
    if not path.is_file():
        raise InputError(f"{path}: there is no such model file")
    if path.suffix.lower() not in _READERS:
        raise InputError(f"{path}: the scheduler model reads only {', '.join(_READERS)} files")
    if not 1 <= batch <= 1_000_000:
        raise InputError(f"a batch is from 1 to 1,000,000 items, not {batch}")
    try:
        graph = _read(path, shape, _version(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except GraphError as error:
        raise InputError(f"{path}: {error}") from error
    return graph if batch == 1 else batched(graph, batch)


@lru_cache(64)
def _read(path: Path, shape: tuple[int, ...] | None, version: object) -> Graph:
    """A sweep asks for the same graph in every case."""
    graph: Graph = importlib.import_module(f"{__name__}.{_READERS[path.suffix.lower()]}").read(path, shape)
    return graph


def _version(path: Path) -> object:
    """With its start, since a small file can be written twice within one tick of the file system's clock."""
    status = path.stat()
    with path.open("rb") as file:
        return status.st_ino, status.st_size, status.st_mtime_ns, file.read(1 << 16)
