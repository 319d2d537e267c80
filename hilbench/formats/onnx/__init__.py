"""ONNX files. Finding their weights needs no `onnx` package, so that a model can be pushed without one."""

import mmap
import re
from pathlib import Path

from hilbench.formats.graph import Graph
from hilbench.formats.graph.decoder import DecoderModel
from hilbench.formats.onnx.outline import read_outline
from hilbench.inputs.units import GivenShape
from hilbench.vocabulary import Precision

# A tensor's `external_data` entry in protobuf's encoding, up to the length of the file's name. Searching for it
# finds the tensors of subgraphs and attributes too.
_LOCATION = re.compile(rb"\x0a\x08location\x12([\x80-\xff]?[\x00-\x7f])")
_ENTRY_START = re.compile(rb"\x6a[\x80-\xff]?[\x00-\x7f]\Z")


def read(path: Path, shape: GivenShape | None) -> Graph:
    from hilbench.formats.onnx import graph

    return graph.read(path, shape)


def read_decoder(path: Path) -> DecoderModel | None:
    from hilbench.formats.onnx import decoder

    return decoder.read(path)


def stored_precision(path: Path) -> Precision:
    """Importing the `onnx` package would take over a second."""
    return read_outline(path).precision


def vocabularies(path: Path) -> dict[str, int]:
    """Most image models are spared the import and the parsing."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if content.find(b"Gather") < 0 and content.find(b"EmbedLayerNormalization") < 0:
            return {}
    from hilbench.formats.onnx import lookups

    return lookups.vocabularies(path)


def weights(path: Path) -> list[str]:
    """ONNX Runtime refuses any that lie outside the model's folder."""
    if not path.stat().st_size:
        return []
    names = []
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        for match in _LOCATION.finditer(content):
            length = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(match[1]))
            if _ENTRY_START.search(content[max(match.start() - 3, 0) : match.start()]):
                names.append(Path(content[match.end() : match.end() + length].decode(errors="replace")))
    return [
        str(name)
        for name in dict.fromkeys(names)
        if name.parts and not name.anchor and ".." not in name.parts
    ]
