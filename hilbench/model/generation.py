"""One request to a decoder: a pass over the prompt, which gives the first token, and a pass for each later one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hilbench.errors import InputError
from hilbench.formats.graph.decoder import DecoderModel
from hilbench.model.compute import Compute
from hilbench.model.plan import Plan
from hilbench.model.predict import predict

MAX_TOKENS = 10_000_000


@dataclass(frozen=True)
class GenerationPlan:
    """A token's position is the number of tokens before it in the cache. `decode` is the pass at the middle one.

    Between the `positions` at which a pass was costed, its time grows in a straight line.
    """

    prompt_tokens: int
    generated_tokens: int
    prefill: Plan
    decode: Plan
    positions: Sequence[int]
    times_ms: Sequence[float]

    def token_ms(self, position: int) -> float:
        """The second token of a request comes from the pass at the position `prompt_tokens`."""
        return float(np.interp(position, self.positions, self.times_ms))

    @property
    def first_ms(self) -> float:
        return self.prefill.latency_ms

    @property
    def next_ms(self) -> float:
        """The mean time between tokens."""
        positions = np.arange(self.positions[0], self.positions[-1] + 1)
        return float(np.interp(positions, self.positions, self.times_ms).mean())

    @property
    def latency_ms(self) -> float:
        return self.first_ms + (self.generated_tokens - 1) * self.next_ms

    @property
    def prefill_per_s(self) -> float:
        return 1e3 * self.prompt_tokens / self.first_ms

    @property
    def decode_per_s(self) -> float:
        return 1e3 / self.next_ms


def decoded_positions(prompt_tokens: int, generated_tokens: int) -> range:
    """The last token is not fed back. A request for one token has no such pass, and is given the next one's."""
    return range(prompt_tokens, prompt_tokens + max(generated_tokens - 1, 1))


def predict_generation(
    decoder: DecoderModel, compute: Compute, prompt_tokens: int, generated_tokens: int, **conditions: Any
) -> GenerationPlan:
    """`conditions` are the keywords of `predict`: the policy, threads, clocks and so on."""
    if not (min(prompt_tokens, generated_tokens) >= 1 and prompt_tokens + generated_tokens <= MAX_TOKENS):
        raise InputError(
            f"a request has a prompt and an answer of 1 token or more, and {MAX_TOKENS:,} at most"
        )
    decoded = decoded_positions(prompt_tokens, generated_tokens)
    middle = decoded[len(decoded) // 2]
    # The cost stops growing where a window fills.
    bends = {each.window - 1 for each in decoder.attentions if each.window and each.window - 1 in decoded}
    passes = {
        position: predict(decoder.graph(1, position), compute, **conditions)
        for position in sorted({decoded[0], middle, decoded[-1], *bends})
    }
    return GenerationPlan(
        prompt_tokens,
        generated_tokens,
        prefill=predict(decoder.graph(prompt_tokens), compute, **conditions),
        decode=passes[middle],
        positions=list(passes),
        times_ms=[plan.latency_ms for plan in passes.values()],
    )
