"""A model of a few kilobytes for each runtime, made of operators that every accelerator takes."""

import functools
import tempfile
from pathlib import Path

from hilbench.calibration.network import Network
from hilbench.calibration.writers import write
from hilbench.examples import LlamaSizes, write_llama
from hilbench.libraries.cache import cache_folder, creating

SUFFIXES = (".tflite", ".onnx", ".param", ".gguf")

_DECODER = LlamaSizes(1, width=128, feed_forward=128, heads=2, kv_heads=2, vocabulary=64, context=256)


def tiny_model(suffix: str) -> Path:
    """In the cache, so that the reference outputs of one examination serve the next."""
    return _stored(suffix, cache_folder() / "doctor")


@functools.cache
def _stored(suffix: str, folder: Path) -> Path:
    with tempfile.TemporaryDirectory() as scratch:
        (_write_decoder if suffix == ".gguf" else _write_convolution)(Path(scratch, f"tiny{suffix}"))
        for file in Path(scratch).iterdir():
            with creating(folder / file.name) as draft:
                draft.write_bytes(file.read_bytes())
    return folder / f"tiny{suffix}"


def _write_convolution(path: Path) -> None:
    net = Network()
    net.unary(net.conv(net.input((8, 16, 16)), 8, kernel=3), "relu")
    write(net, path)


def _write_decoder(path: Path) -> None:
    write_llama(path, _DECODER)
