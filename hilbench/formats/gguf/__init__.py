"""GGUF files, which hold llama.cpp's language models. Only the header is read."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from hilbench.formats.gguf.header import GgufHeader, GgufTensor, later_parts, read_header
from hilbench.formats.graph.builder import GraphError, Shape
from hilbench.formats.graph.decoder import (
    MAX_BLOCKS,
    NEEDS_TOKENS,
    CachedAttention,
    DecoderBlock,
    DecoderModel,
    Projection,
)

_BLOCK_TENSOR = re.compile(r"blk\.(\d{1,9})\.(.+)\.weight")
_BEFORE_ATTENTION = re.compile(r"attn_[qkv]")
# Every so many blocks see the whole context, and the others a window. llama.cpp knows these by name.
_WINDOW_PERIODS = {
    "gemma2": 2,
    "gpt-oss": 2,
    "cohere2": 4,
    "exaone4": 4,
    "olmo2": 4,
    "gemma3n": 5,
    "gemma3": 6,
    "plamo3": 8,
}


def read(path: Path, shape: Shape | None) -> NoReturn:
    raise GraphError(NEEDS_TOKENS)


def weights(path: Path) -> list[str]:
    return later_parts(path)


def read_decoder(path: Path) -> DecoderModel:
    header = read_header(path)
    # Without a head of its own, the model's logits come from the embedding's table.
    head = header.tensors.get("output.weight") or header.tensors.get("token_embd.weight")
    by_block: dict[int, list[GgufTensor]] = defaultdict(list)
    for tensor in header.tensors.values():
        if (match := _BLOCK_TENSOR.fullmatch(tensor.name)) and len(tensor.shape) > 1:
            by_block[int(match[1])].append(tensor)
    if not (head and len(head.shape) == 2 and by_block) or header.setting("attention.causal") is False:
        raise GraphError(f"it holds no decoder: its architecture is '{header.architecture}'")
    # The last blocks of some models only draft tokens for speculative decoding.
    count = header.size("block_count") - header.size("nextn_predict_layers", default=0)
    if count > MAX_BLOCKS:
        raise GraphError(f"more than the limit of {MAX_BLOCKS:,} blocks")
    if absent := [number for number in range(count) if number not in by_block]:
        raise GraphError(f"it says that it has {count} blocks, and has no weights for block {absent[0]}")
    blocks = tuple(_block(header, number, by_block[number]) for number in range(count))
    context_length = header.size("context_length", default=0) or None
    return DecoderModel(path.stem, blocks, _projection(header, head), context_length=context_length)


def _block(header: GgufHeader, number: int, tensors: Sequence[GgufTensor]) -> DecoderBlock:
    before = [_projection(header, each) for each in tensors if _BEFORE_ATTENTION.search(each.name)]
    after = [_projection(header, each) for each in tensors if not _BEFORE_ATTENTION.search(each.name)]
    attends = f"blk.{number}.attn_output.weight" in header.tensors
    return DecoderBlock(tuple(before), _attention(header, number) if attends else None, tuple(after))


def _projection(header: GgufHeader, tensor: GgufTensor) -> Projection:
    """A third axis counts experts, or else heads, which are all used."""
    depth, channels, copies = (*tensor.shape, 1)[:3]
    used = min(header.size("expert_used_count"), copies) if "_exps." in tensor.name else copies
    name = tensor.name.removeprefix("blk.").removesuffix(".weight")
    return Projection(name, depth, channels, tensor.weight_bytes, tensor.precision, copies, used)


def _attention(header: GgufHeader, block: int) -> CachedAttention | None:
    heads = header.size("attention.head_count", block, default=0)
    kv_heads = header.size("attention.head_count_kv", block, default=heads)
    if not (heads and kv_heads):
        return None
    window = _window(header, block)
    usual = header.size("embedding_length") // heads
    key, value = (header.size(f"attention.{side}_length", default=usual) for side in ("key", "value"))
    if window:
        key = header.size("attention.key_length_swa", default=key)
        value = header.size("attention.value_length_swa", default=value)
    return CachedAttention(heads, kv_heads, key, value, window=window)


def _window(header: GgufHeader, block: int) -> int | None:
    """llama.cpp ignores the window of an architecture for which it has no pattern, such as Phi-3."""
    key = "attention.sliding_window_pattern"
    if isinstance(header.setting(key), list):
        slides = bool(header.size(key, block, default=0))
    else:
        period = header.size(key, default=_WINDOW_PERIODS.get(header.architecture, 1))
        slides = not period or (block + 1) % period != 0
    return (slides and header.size("attention.sliding_window", default=0)) or None
