"""Recognising a decoder with a KV cache, and which of its inputs is what. ONNX has only conventions for that."""

import functools
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from hilbench.errors import InputError
from hilbench.formats.graph.builder import GraphError
from hilbench.formats.onnx.outline import Declared, Outline, read_outline
from hilbench.workloads.onnxruntime import decoder_config
from hilbench.workloads.onnxruntime.python.plan import LENGTH, Feed, FeedingPlan

_ROLES = {
    "input_ids": "tokens",
    "attention_mask": "mask",
    "position_ids": "positions",
    "cache_position": "positions",
    "token_type_ids": "zeros",
    "num_logits_to_keep": "ones",
    "logits_to_keep": "ones",
    "use_cache_branch": "has_past",
}
_COUNTING_TYPES = ("int32", "int64", "float32", "bool")
# What follows the prefix is the same for an input and the output that feeds it.
_PAST = re.compile(r"past(?:_key_values?)?([\w.]*)", re.ASCII)
_PRESENT = re.compile(r"presents?(?:_key_values?)?([\w.]*)", re.ASCII)
_OF_ENCODER = re.compile(r"encoder|cross|^decoder_input_ids$")
_LENGTH_AXIS = re.compile(r"past|seq|len", re.IGNORECASE)
_EXPORT_ADVICE = "`optimum-cli export onnx --task text-generation-with-past` makes one that has"
_MOST_TOKENS = 1 << 20  # where nothing tells the context


class NoDecoderError(InputError):
    """The cause reads on from the file's name."""


@dataclass(frozen=True)
class OnnxDecoder:
    feeds: tuple[Feed, ...]  # a cache's length is LENGTH
    logits: Declared
    context: int  # the most tokens that it can hold
    takes_one_token: bool  # so it cannot read a prompt in one step
    writable: frozenset[str]  # the caches that the model can extend in place

    @property
    def vocabularies(self) -> dict[str, int]:
        """For making up a prompt. One token over and over would keep a mixture of experts to a few of them."""
        size = ("", *self.logits.shape)[-1]
        return {"input_ids": size} if isinstance(size, int) else {}

    def plan(self, prompt_tokens: int, generated_tokens: int, in_place: bool) -> FeedingPlan:
        def sized(feed: Feed) -> Feed:
            if feed.role != "cache":
                return feed
            is_buffer = in_place and feed.name in self.writable
            length = prompt_tokens + generated_tokens if is_buffer else 0
            shape = tuple(length if size == LENGTH else size for size in feed.shape)
            return replace(feed, role="buffer" if is_buffer else "cache", shape=shape)

        step = 1 if self.takes_one_token else prompt_tokens
        return FeedingPlan(
            tuple(map(sized, self.feeds)), self.logits.name, prompt_tokens, generated_tokens, step
        )


def read_decoder(model: Path, sizes: Mapping[str, int] | None = None) -> OnnxDecoder:
    """`sizes` are those of open dimensions, by name. Raises NoDecoderError."""
    if model.suffix.lower() != ".onnx":
        raise NoDecoderError("is no .onnx file, and only those can generate")
    try:
        status = model.stat()
        outline = _outline(model, (status.st_ino, status.st_size, status.st_ctime_ns))
    except (GraphError, OSError) as error:
        raise NoDecoderError(f"cannot be read: {error}") from error
    _require_decoder(outline)
    config = decoder_config.read(model)
    presents = {_suffix(_PRESENT, each.name): each.name for each in outline.outputs}
    feeds = tuple(
        _cache(each, presents, config.sizes | dict(sizes or {})) if _is_past(each) else _counted(each)
        for each in outline.inputs
    )
    if not any(feed.role == "cache" and LENGTH in feed.shape for feed in feeds):
        raise NoDecoderError("has a cache of a fixed length, and hilbench can feed only one that grows")
    [tokens] = (each for each in outline.inputs if each.name == "input_ids")
    context = min(_MOST_TOKENS, *decoder_config.table_lengths(outline), config.context or _MOST_TOKENS)
    return OnnxDecoder(feeds, _logits(outline), context, tokens.shape[-1:] == (1,), _writable(outline, feeds))


@functools.lru_cache(16)
def _outline(model: Path, version: object) -> Outline:
    return read_outline(model)


def _is_past(port: Declared) -> bool:
    return bool(_PAST.fullmatch(port.name))


def _suffix(pattern: re.Pattern[str], name: str) -> str | None:
    match = pattern.fullmatch(name)
    return match and match[1].strip("._")


def _require_decoder(outline: Outline) -> None:
    names = [each.name for each in outline.inputs]
    if foreign := next(filter(_OF_ENCODER.search, names), None):
        raise NoDecoderError(f"is part of an encoder-decoder model: its input '{foreign}' needs the encoder")
    if "inputs_embeds" in names:
        raise NoDecoderError("takes `inputs_embeds`, which another model has to make from each token")
    if "input_ids" not in names:
        raise NoDecoderError(f"is no language model: it has no `input_ids`, and takes {_listed(names)}")
    if not any(map(_is_past, outline.inputs)):
        raise NoDecoderError(
            f"takes no KV cache, only {_listed(names)}. An encoder is timed with `shape` in place of the token "
            f"counts. For a decoder, {_EXPORT_ADVICE} a cache"
        )


def _listed(names: list[str]) -> str:
    return ", ".join(names[:6]) + ", ..." * (len(names) > 6) or "nothing"


def _logits(outline: Outline) -> Declared:
    others = [each for each in outline.outputs if not _PRESENT.fullmatch(each.name)]
    for each in others:
        if re.fullmatch(r"[\w.]*logits", each.name) and each.dtype in ("float32", "float16"):
            return each
    names = _listed([each.name for each in others])
    raise NoDecoderError(f"gives no `logits` in fp32 or fp16 to choose a token by. It gives {names}")


def _counted(port: Declared) -> Feed:
    """An input that follows from the tokens and their count."""
    role = _ROLES.get(port.name)
    if role is None:
        raise NoDecoderError(f"has an input '{port.name}' that hilbench cannot fill while it generates")
    if port.dtype not in _COUNTING_TYPES or len(port.shape) > 2:
        raise NoDecoderError(f"takes '{port.name}' in a type or with axes that hilbench cannot fill")
    if role in ("ones", "has_past"):
        return Feed(port.name, role, port.dtype, (1,) * len(port.shape))
    *batch, length = port.shape or ("", "")
    if any(isinstance(size, int) and size > 1 for size in batch):
        raise NoDecoderError(f"is fixed at a batch of {batch[0]}, and hilbench generates one sequence")
    if isinstance(length, int) and (length > 1 or role == "mask"):
        raise NoDecoderError(f"fixes '{port.name}' at {length} tokens, and hilbench needs that length open")
    return Feed(port.name, role, port.dtype, (*[1] * len(batch), LENGTH))


def _cache(port: Declared, presents: Mapping[str | None, str], known: Mapping[str, int]) -> Feed:
    present = presents.get(_suffix(_PAST, port.name))
    if present is None:
        raise NoDecoderError(f"has no `present` output to feed its input '{port.name}' with")
    if port.dtype is None or not port.shape:
        raise NoDecoderError(
            f"does not give its cache '{port.name}' a shape and a type that hilbench can fill"
        )
    shape = []
    open_axes = [axis for axis, size in enumerate(port.shape) if isinstance(size, str)]
    for axis, size in enumerate(port.shape):
        if isinstance(size, int):
            shape.append(size)
        elif _LENGTH_AXIS.search(size) or (not size and axis == open_axes[-1]):
            shape.append(LENGTH)
        elif size in known:
            shape.append(known[size])
        elif re.fullmatch(r"(batch(_?size)?|[nb])?", size, re.IGNORECASE):
            shape.append(1)
        else:
            raise NoDecoderError(
                f"leaves '{size}' open in its cache '{port.name}'. Put the model's config.json beside it, "
                f'or give the size as `options: {{"free_dimension.{size}": N}}`'
            )
    return Feed(port.name, "cache", port.dtype, tuple(shape), present)


def _writable(outline: Outline, feeds: tuple[Feed, ...]) -> frozenset[str]:
    """GroupQueryAttention appends in place if `past` and `present` are one buffer, which nothing else may read."""
    present_of = {feed.name: feed.present for feed in feeds if LENGTH in feed.shape}
    readers = Counter(name for node in outline.nodes for name in node.inputs)
    return frozenset(
        past
        for node in outline.nodes
        if node.op == "GroupQueryAttention"
        and tuple(map(present_of.get, pasts := node.inputs[3:5])) == node.outputs[1:3]
        and [readers[name] for name in (*pasts, *node.outputs[1:3])] == [1, 1, 0, 0]
        for past in pasts
    )
