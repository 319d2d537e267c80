"""What a decoder's graph leaves unsaid: the length of its context, and the sizes that its cache leaves open."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hilbench.errors import InputError
from hilbench.formats.onnx.outline import Outline
from hilbench.inputs.text import read_text

# Tables with a row for each position, and how many of their first rows are no position's.
_TABLES = {r"\b(wpe|position_embeddings)\.weight|^cos_cache$": 0, r"\bembed_positions\.weight": 2}


@dataclass(frozen=True)
class DecoderConfig:
    context: int | None
    sizes: dict[str, int]  # by the names that exporters give to dimensions


def read(model: Path) -> DecoderConfig:
    """From onnxruntime-genai's file or Hugging Face's, whose repositories keep the models in `onnx/`."""
    folder = model.absolute().parent
    genai = _section(_object_in(folder / "genai_config.json"), "model")
    hub = _object_in(folder / "config.json")
    if not hub and folder.name == "onnx":
        hub = _object_in(folder.with_name("config.json"))
    fields = hub | _section(hub, "text_config") | genai | _section(genai, "decoder")

    def first(*keys: str) -> int | None:
        return next((size for size in map(fields.get, keys) if isinstance(size, int) and size > 0), None)

    heads, width = first("num_attention_heads", "n_head"), first("hidden_size")
    sizes = {
        "kv_cache_dim": first("head_size", "head_dim") or (heads and width and width // heads),
        "batch_size x num_heads": heads,
    }
    context = first("context_length", "max_position_embeddings", "n_positions", "max_seq_len")
    return DecoderConfig(context, {name: size for name, size in sizes.items() if size})


def table_lengths(outline: Outline) -> Iterator[int]:
    """A model cannot look up more positions than its tables have, whatever a config says."""
    for name, shape in outline.weights.items():
        for pattern, offset in _TABLES.items():
            if len(shape) == 2 and re.search(pattern, name):
                yield shape[0] - offset


def _object_in(path: Path) -> dict[str, Any]:
    """The user did not name this file, so one that is absent or is something else is no error."""
    try:
        return _section({"": json.loads(read_text(path))}, "")
    except (InputError, ValueError, RecursionError):
        return {}


def _section(fields: dict[str, Any], key: str) -> dict[str, Any]:
    section = fields.get(key)
    return section if isinstance(section, dict) else {}
