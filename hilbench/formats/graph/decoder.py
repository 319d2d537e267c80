"""A language model as the cost model sees it, and the graph of one pass of some tokens through it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from hilbench.formats.graph import Graph, GraphLayer
from hilbench.formats.graph.builder import MAX_LAYERS, GraphError
from hilbench.formats.graph.kinds import Kind
from hilbench.vocabulary import Precision

MAX_BLOCKS = 1_000
MAX_SIZE = 10**9
NEEDS_TOKENS = "it is a language model, which is costed by the tokens of a request and not as one call"
NOT_A_DECODER = "it is no language model with a KV cache"


@dataclass(frozen=True)
class Projection:
    """A matrix that multiplies each token, or `experts` of them of which a token meets `experts_used`.

    `weight_bytes` is the size of one weight as it is stored, with its share of its block's scales.
    """

    name: str
    depth: int
    channels: int
    weight_bytes: float
    precision: Precision
    experts: int = 1
    experts_used: int = 1

    def __post_init__(self) -> None:
        _check_sizes(self.name, self.depth, self.channels, self.experts, self.experts_used)

    @property
    def weights_per_token(self) -> int:
        return self.depth * self.channels * self.experts_used

    def weights_read(self, tokens: int) -> int:
        """A matrix is read once for all the tokens of a pass, each of which picks its experts at random."""
        experts = self.experts * (1 - (1 - self.experts_used / self.experts) ** tokens)
        return round(self.depth * self.channels * experts)


@dataclass(frozen=True)
class CachedAttention:
    """Attention over a KV cache. With a `window`, a token sees only so many of the latest positions.

    Attention that is not `fused` is a chain of plain operators. They copy the cache to append to it, copy it
    again to repeat each KV head for its group, and compute the scores that the mask then hides.
    """

    heads: int
    kv_heads: int
    key_size: int
    value_size: int
    element_bytes: float = 2
    window: int | None = None
    fused: bool = True

    def __post_init__(self) -> None:
        _check_sizes("attention", self.heads, self.kv_heads, self.key_size, self.value_size)

    def visible(self, positions: int) -> int:
        return min(positions, self.window or positions)

    def cache_bytes(self, positions: int) -> float:
        per_position = self.kv_heads * (self.key_size + self.value_size) * self.element_bytes
        return self.visible(positions) * per_position

    def scores(self, tokens: int, past: int) -> int:
        """How many pairs of a query and a key one head weighs, when `tokens` follow `past` cached ones."""
        if not self.fused:
            return tokens * (past + tokens)
        return self._causal_scores(past + tokens) - self._causal_scores(past)

    def _causal_scores(self, positions: int) -> int:
        growing = self.visible(positions)
        return growing * (growing + 1) // 2 + (positions - growing) * growing


@dataclass(frozen=True)
class DecoderBlock:
    """A block without attention, as in a recurrent or hybrid model, costs its projections."""

    before_attention: tuple[Projection, ...]
    attention: CachedAttention | None
    after_attention: tuple[Projection, ...]

    @property
    def projections(self) -> tuple[Projection, ...]:
        return (*self.before_attention, *self.after_attention)


@dataclass(frozen=True)
class DecoderModel:
    """`head` makes the logits, of the last token alone unless `all_logits`. A tied one is the embedding's table."""

    name: str
    blocks: tuple[DecoderBlock, ...]
    head: Projection
    all_logits: bool = False
    context_length: int | None = None
    runtime: str | None = None

    def __post_init__(self) -> None:
        if not 0 < len(self.blocks) <= MAX_BLOCKS:
            raise GraphError(f"a decoder has from 1 to {MAX_BLOCKS:,} blocks, not {len(self.blocks):,}")
        if len(self.projections) > MAX_LAYERS:
            raise GraphError(f"more than the limit of {MAX_LAYERS:,} layers")

    @property
    def projections(self) -> list[Projection]:
        return [*(each for block in self.blocks for each in block.projections), self.head]

    @property
    def attentions(self) -> list[CachedAttention]:
        return [block.attention for block in self.blocks if block.attention]

    @cached_property
    def precision(self) -> Precision:
        """That of most of the blocks' multiplications."""
        weights: Counter[Precision] = Counter()
        for each in self.projections[:-1] or [self.head]:
            weights[each.precision] += each.weights_per_token
        return weights.most_common(1)[0][0]

    @property
    def weights_per_token(self) -> int:
        return sum(each.weights_per_token for each in self.projections)

    @property
    def weight_bytes_per_token(self) -> float:
        return sum(each.weights_per_token * each.weight_bytes for each in self.projections)

    def cache_bytes(self, positions: int) -> float:
        return sum(attention.cache_bytes(positions) for attention in self.attentions)

    def graph(self, tokens: int, past: int = 0) -> Graph:
        """One pass: a prompt of `tokens`, or one token after `past` others. Each layer follows the last."""
        chain = tuple(
            replace(layer, sources=(index - 1,) if index else ())
            for index, layer in enumerate(self._layers(tokens, past))
        )
        return Graph(
            self.name, chain, (len(chain) - 1,), self.precision, runtime_fuses=False, runtime=self.runtime
        )

    def _layers(self, tokens: int, past: int) -> Iterator[GraphLayer]:
        values = tokens * self.head.depth
        yield GraphLayer("tokens", "input", "input", (), 0.0, 0, tokens)
        # Only the tokens' own rows of the table are read.
        yield _light("embedding", "gather", values)
        for number, block in enumerate(self.blocks):
            yield _light(f"{number}.norm", "norm", values)
            yield from (self._product(each, tokens) for each in block.before_attention)
            if block.attention:
                yield from _attend(str(number), block.attention, tokens, past)
            yield _light(f"{number}.post_norm", "norm", values)
            yield from (self._product(each, tokens) for each in block.after_attention)
            hidden = max((each.depth * each.experts_used for each in block.after_attention), default=0)
            yield _light(f"{number}.activation", "transcendental", tokens * hidden)
            yield _light(f"{number}.residuals", "elementwise", 2 * values)
        yield self._product(self.head, tokens if self.all_logits else 1)

    def _product(self, projection: Projection, tokens: int) -> GraphLayer:
        weights = projection.weights_read(tokens)
        return GraphLayer(
            name=projection.name,
            op="matmul",
            kind="gemm",
            sources=(),
            flops=2.0 * tokens * projection.weights_per_token,
            input_elements=tokens * projection.depth,
            output_elements=tokens * projection.channels * projection.experts_used,
            weight_elements=weights,
            channels=projection.channels,
            depth=projection.depth,
            stored_bytes=weights * projection.weight_bytes,
            precision=None if projection.precision == self.precision else projection.precision,
            single_token=tokens == 1,
        )


def _check_sizes(name: str, *sizes: object) -> None:
    if not all(isinstance(size, int) and 0 < size <= MAX_SIZE for size in sizes):
        raise GraphError(f"{name:.60} cannot have the sizes that the file states")


def _light(name: str, kind: Kind, values: int) -> GraphLayer:
    """What lies between the products is in floating point, however the weights are stored."""
    return GraphLayer(name, kind, kind, (), float(values), values, values, precision="fp32")


def _attend(block: str, attention: CachedAttention, tokens: int, past: int) -> Iterator[GraphLayer]:
    heads, kv_heads = attention.heads, attention.kv_heads
    scores = heads * attention.scores(tokens, past)
    cache_bytes = attention.cache_bytes(past + tokens)
    yield _light(f"{block}.rotary", "elementwise", tokens * (heads + kv_heads) * attention.key_size)
    if not attention.fused:
        repeated_bytes = cache_bytes * heads / kv_heads
        copied_bytes = cache_bytes + repeated_bytes * (heads > kv_heads)
        yield _light(f"{block}.cache", "copy", round(copied_bytes / 4))
        cache_bytes = repeated_bytes
    # Scores are made and used a row at a time, so they never travel to memory.
    yield replace(
        _light(f"{block}.softmax", "softmax", tokens * heads * attention.key_size), flops=float(scores)
    )
    yield GraphLayer(
        name=f"{block}.attention",
        op="attention",
        kind="attention",
        sources=(),
        flops=2.0 * scores * (attention.key_size + attention.value_size),
        input_elements=tokens * heads * attention.key_size,
        output_elements=tokens * heads * attention.value_size,
        channels=heads * attention.value_size,
        depth=attention.key_size,
        stored_bytes=cache_bytes,
        precision="fp32" if attention.element_bytes > 2 else "fp16",
        single_token=tokens == 1,
    )
