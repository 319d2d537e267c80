"""A language model written as a few sizes under `decoder:` in a YAML file."""

from typing import Annotated

from gguf import GGML_QUANT_SIZES
from pydantic import AfterValidator, Field, model_validator

from hilbench.formats.gguf.header import precision_of_storage, weight_bytes_of
from hilbench.formats.graph.decoder import MAX_BLOCKS, CachedAttention, DecoderBlock, DecoderModel, Projection
from hilbench.inputs import schema
from hilbench.inputs.document import Document
from hilbench.inputs.names import unknown
from hilbench.inputs.schema import Count, Schema

FORMAT = 1

_STORAGES = [storage.name.lower() for storage in GGML_QUANT_SIZES]
_ALIASES = {"fp32": "f32", "fp16": "f16"}


def _storage(name: str) -> str:
    name = _ALIASES.get(name.lower(), name.lower())
    if name not in _STORAGES:
        raise ValueError(unknown("type of weight", name, _STORAGES))
    return name.upper()


Size = Annotated[Count, Field(ge=1, le=10**7)]
Storage = Annotated[str, AfterValidator(_storage)]


class DecoderSizes(Schema):
    blocks: Annotated[Count, Field(ge=1, le=MAX_BLOCKS)]
    width: Size
    feed_forward: Size
    vocabulary: Size
    heads: Size
    kv_heads: Size | None = None
    head_size: Size | None = None
    gated: bool = True
    experts: Size = 1
    experts_used: Size | None = None
    window: Size | None = None
    full_attention_every: Size | None = None
    context_length: Size | None = None
    weights: Storage = "F16"
    output_weights: Storage | None = None
    cache: Storage = "F16"

    @model_validator(mode="after")
    def _sizes_agree(self) -> "DecoderSizes":
        if self.heads % (self.kv_heads or 1):
            raise ValueError(f"{self.heads} heads cannot share {self.kv_heads} kv_heads evenly")
        if not self.head_size and self.width % self.heads:
            raise ValueError(f"{self.heads} heads do not divide a width of {self.width}: give `head_size`")
        if self.experts > 1 and not self.experts_used:
            raise ValueError("`experts` needs `experts_used`, the number that each token meets")
        if (self.experts_used or 1) > self.experts:
            raise ValueError(f"a token cannot use {self.experts_used} of {self.experts} `experts`")
        if self.full_attention_every and not self.window:
            raise ValueError("`full_attention_every` needs a `window` for the other blocks")
        return self


class DecoderTable(Schema):
    format: Count = FORMAT
    name: str | None = None
    decoder: DecoderSizes


def read(document: Document, default_name: str) -> DecoderModel:
    schema.check_format(document, FORMAT)
    table = schema.validate(DecoderTable, document.data, document)
    sizes = table.decoder
    blocks = tuple(_block(sizes, number) for number in range(sizes.blocks))
    head = _projection("output", sizes.width, sizes.vocabulary, sizes.output_weights or sizes.weights)
    return DecoderModel(table.name or default_name, blocks, head, context_length=sizes.context_length)


def _block(sizes: DecoderSizes, number: int) -> DecoderBlock:
    def matrix(name: str, depth: int, channels: int, *experts: int) -> Projection:
        return _projection(f"{number}.{name}", depth, channels, sizes.weights, *experts)

    width, hidden, heads = sizes.width, sizes.feed_forward, sizes.heads
    kv_heads, head_size = sizes.kv_heads or heads, sizes.head_size or width // heads
    experts = sizes.experts, sizes.experts_used or 1
    sees_all = sizes.full_attention_every and (number + 1) % sizes.full_attention_every == 0
    window = None if sees_all else sizes.window
    return DecoderBlock(
        (
            matrix("attn_q", width, heads * head_size),
            matrix("attn_k", width, kv_heads * head_size),
            matrix("attn_v", width, kv_heads * head_size),
        ),
        CachedAttention(heads, kv_heads, head_size, head_size, weight_bytes_of(sizes.cache), window),
        (
            matrix("attn_output", heads * head_size, width),
            *([matrix("ffn_gate", width, hidden, *experts)] if sizes.gated else []),
            matrix("ffn_up", width, hidden, *experts),
            matrix("ffn_down", hidden, width, *experts),
        ),
    )


def _projection(name: str, depth: int, channels: int, storage: str, *experts: int) -> Projection:
    return Projection(
        name, depth, channels, weight_bytes_of(storage), precision_of_storage(storage), *experts
    )
