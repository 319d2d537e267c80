"""Model files. A format is one row in `FORMATS`, and one module where hilbench can look inside it.

That module has `read(path, shape)` for the graph. It may have `read_decoder(path)`, `stored_precision(path)`,
`vocabularies(path)`, and `weights(path)` for the names of the files beside the model that belong to it. A format's
library is imported late.
"""

import functools
import importlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hilbench.errors import InputError
from hilbench.formats.graph import Graph
from hilbench.formats.graph.builder import GraphError, batched
from hilbench.formats.graph.decoder import DecoderModel
from hilbench.formats.graph.shapes import hashable
from hilbench.inputs.units import GivenShape
from hilbench.vocabulary import Precision


@dataclass(frozen=True)
class ModelFormat:
    runtime: str  # what runs it, unless a scenario says otherwise
    module: str | None = None
    extra: str | None = None  # lets the host run it, for a reference
    weights_beside: bool = False  # its module has `weights`, which must work without the extra


FORMATS = {
    ".onnx": ModelFormat("onnxruntime", "onnx", extra="onnx", weights_beside=True),
    ".ort": ModelFormat("onnxruntime", extra="onnx"),
    ".tflite": ModelFormat("litert", "tflite", extra="litert"),
    ".param": ModelFormat("ncnn", "ncnn", extra="ncnn", weights_beside=True),
    ".gguf": ModelFormat("llama.cpp", "gguf", weights_beside=True),
    ".litertlm": ModelFormat("litert-lm"),
    ".pte": ModelFormat("executorch", extra="executorch"),
    ".mnn": ModelFormat("mnn"),
    ".ms": ModelFormat("mindspore"),
    ".rknn": ModelFormat("rknn_benchmark"),
    ".dlc": ModelFormat("qnn-net-run"),
    # A table of layers, which only an emulated device can run.
    ".yaml": ModelFormat("litert", "table"),
    ".yml": ModelFormat("litert", "table"),
}


def format_of(path: Path) -> ModelFormat | None:
    return FORMATS.get(path.suffix.lower())


def runtime_of(path: Path) -> str | None:
    """The one that the file was made for. A table of layers is of none."""
    known = format_of(path)
    return known.runtime if known and known.module != "table" else None


def load_graph(path: Path, shape: GivenShape | None = None, batch: int = 1) -> Graph:
    """`shape` replaces the input's own: width x height x channels, or all the axes of the file's tensor.

    It may also give sizes by the names of dimensions or inputs. A `batch` above 1 replaces the file's own.
    """
    if not 1 <= batch <= 1_000_000:
        raise InputError(f"a batch is from 1 to 1,000,000 items, not {batch}")
    graph: Graph = _read(path, "read", hashable(shape))
    graph = replace(graph, runtime=runtime_of(path))
    return graph if batch == 1 else batched(graph, batch)


def load_decoder(path: Path) -> DecoderModel | None:
    """None for a model that is no language model with a KV cache."""
    decoder: DecoderModel | None = _read(path, "read_decoder")
    return decoder and replace(decoder, runtime=runtime_of(path))


def _read(path: Path, function: str, *arguments: object) -> Any:
    if not path.is_file():
        raise InputError(f"{path}: there is no such model file")
    if not _module(path):
        readable = ", ".join(suffix for suffix, each in FORMATS.items() if each.module)
        raise InputError(f"{path}: the scheduler model reads only {readable} files")
    try:
        return _ask(path, _version(path), function, *arguments)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except GraphError as error:
        raise InputError(f"{path}: {error}") from error


def stored_precision(path: Path) -> Precision | None:
    """None where that cannot be told. A float TFLite file computes in fp32."""
    try:
        precision: Precision | None = _ask(path, _version(path), "stored_precision")
    except Exception:  # The library is absent, or the file is damaged, which the runtime will report.
        return None
    return precision


def vocabularies(path: Path) -> dict[str, int]:
    """For each input that holds token ids, how many tokens there are. Empty where that cannot be told."""
    try:
        return dict(_ask(path, _version(path), "vocabularies") or {})
    except Exception:  # The library is absent, or the file is damaged, which the runtime will report.
        return {}


def weight_files(path: Path) -> list[Path]:
    """Where the model says that its weights are, whether or not they are there."""
    known = format_of(path)
    if not (known and known.weights_beside and path.is_file()):
        return []
    names = _ask(path, _version(path), "weights")
    return [path.parent / name for name in names]


def with_weights(path: Path) -> list[Path]:
    """`path`, and the files or folders beside it that hold its weights."""
    beside = dict.fromkeys(
        path.with_name(file.relative_to(path.parent).parts[0]) for file in weight_files(path)
    )
    return [path, *(file for file in beside if file.exists())]


def _module(path: Path) -> str | None:
    known = format_of(path)
    return known.module if known else None


@functools.lru_cache(256)
def _ask(path: Path, version: object, function: str, *arguments: object) -> Any:
    """The answer of the format's module, if it has one. A sweep asks the same in every case."""
    module = _module(path) and importlib.import_module(f"{__name__}.{_module(path)}")
    return getattr(module, function)(path, *arguments) if hasattr(module, function) else None


def _version(path: Path) -> object:
    """With its start, since a small file can be written twice within one tick of the file system's clock."""
    status = path.stat()
    with path.open("rb") as file:
        return status.st_ino, status.st_size, status.st_mtime_ns, file.read(1 << 16)
