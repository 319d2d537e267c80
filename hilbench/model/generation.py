"""One request to a decoder: a pass over the prompt, which gives the first token, and a pass for each later one."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hilbench.errors import InputError
from hilbench.formats.graph.decoder import DecoderModel
from hilbench.model.compute import Compute
from hilbench.model.plan import Plan, Step
from hilbench.model.predict import predict

MAX_TOKENS = 1_000_000

_BLOCK_NUMBER = re.compile(r"(?<![^\W_])\d+\b")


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
    cached_tokens: int = 0  # of the prompt, which are not read again

    def token_ms(self, position: int) -> float:
        """The second token of a request comes from the pass at the position `prompt_tokens`."""
        return float(np.interp(position, self.positions, self.times_ms))

    @property
    def first_ms(self) -> float:
        return self.prefill.latency_ms

    @cached_property
    def next_ms(self) -> float:
        """The mean time between tokens."""
        positions = np.arange(self.positions[0], self.positions[-1] + 1)
        return float(np.interp(positions, self.positions, self.times_ms).mean())

    @property
    def latency_ms(self) -> float:
        return self.first_ms + (self.generated_tokens - 1) * self.next_ms

    @property
    def prefill_per_s(self) -> float:
        return 1e3 * (self.prompt_tokens - self.cached_tokens) / self.first_ms

    @property
    def decode_per_s(self) -> float:
        return 1e3 / self.next_ms

    @cached_property
    def whole(self) -> Plan:
        """The request as one plan. A step is the same layer of all the blocks, over all the passes of a phase."""
        prefill, decode = self.prefill, self.decode
        passes = (self.latency_ms - self.first_ms) / decode.latency_ms
        steps = [*_summed("prefill", prefill, 1, 0.0), *_summed("decode", decode, passes, self.first_ms)]
        prefill_share = self.first_ms / self.latency_ms
        return replace(
            prefill,
            latency_ms=self.latency_ms,
            lower_bound_ms=None,
            handoff_ms=prefill.handoff_ms + passes * decode.handoff_ms,
            energy_mj=prefill.energy_mj + passes * decode.energy_mj,
            confidence=prefill.confidence.with_weaker(decode.confidence),
            busy={
                name: prefill_share * share + (1 - prefill_share) * decode.busy[name]
                for name, share in prefill.busy.items()
            },
            operators=dict(Counter(prefill.operators) + Counter(decode.operators)),
            precisions={**prefill.precisions, **decode.precisions},
            layers=[step for step in steps if step.time_ms],
        )

    def figures(self) -> dict[str, Any]:
        return {
            "prompt_tokens": self.prompt_tokens,
            "generated_tokens": self.generated_tokens,
            "first_ms": self.first_ms,
            "next_ms": self.next_ms,
            "prefill_per_s": self.prefill_per_s,
            "decode_per_s": self.decode_per_s,
            "prefill_bound": self.prefill.bound,
            "decode_bound": self.decode.bound,
        }

    def as_json(self) -> dict[str, Any]:
        return self.whole.as_json() | {"tokens": self.figures()}


def _summed(phase: str, plan: Plan, passes: float, start_ms: float) -> Iterator[Step]:
    alike: dict[tuple[str, str], list[Step]] = defaultdict(list)
    for step in plan.layers:
        alike[_BLOCK_NUMBER.sub("*", step.name), step.unit].append(step)
    for (name, _), steps in alike.items():
        total = replace(
            max(steps, key=lambda step: step.time_ms),
            name=f"{phase} {name}",
            start_ms=start_ms,
            time_ms=passes * sum(step.time_ms for step in steps),
            handoff_ms=passes * sum(step.handoff_ms for step in steps),
            flops=passes * sum(step.flops for step in steps),
        )
        start_ms += total.time_ms + total.handoff_ms
        yield total


def _decoded_positions(prompt_tokens: int, generated_tokens: int) -> range:
    """The last token is not fed back. A request for one token has no such pass, and is given the next one's."""
    return range(prompt_tokens, prompt_tokens + max(generated_tokens - 1, 1))


def middle_position(prompt_tokens: int, generated_tokens: int) -> int:
    decoded = _decoded_positions(prompt_tokens, generated_tokens)
    return decoded[len(decoded) // 2]


def predict_generation(
    decoder: DecoderModel,
    compute: Compute,
    prompt_tokens: int,
    generated_tokens: int,
    cached_tokens: int = 0,
    decode_clock_share: Mapping[str, float] | None = None,
    **conditions: Any,
) -> GenerationPlan:
    """`conditions` are the keywords of `predict`: the policy, threads, clocks and so on."""
    if not (
        min(prompt_tokens - cached_tokens, generated_tokens) >= 1
        and prompt_tokens + generated_tokens <= MAX_TOKENS
    ):
        raise InputError(
            f"a request has a prompt and an answer of 1 token or more, and {MAX_TOKENS:,} at most"
        )
    decoded = _decoded_positions(prompt_tokens, generated_tokens)
    middle = middle_position(prompt_tokens, generated_tokens)
    # The cost stops growing where a window fills.
    bends = {each.window - 1 for each in decoder.attentions if each.window and each.window - 1 in decoded}
    decoding: dict[str, Any] = conditions | {
        "clock_share": decode_clock_share or conditions.get("clock_share")
    }
    passes = {
        position: predict(decoder.graph(1, position), compute, **decoding)
        for position in sorted({decoded[0], middle, decoded[-1], *bends})
    }
    return GenerationPlan(
        prompt_tokens,
        generated_tokens,
        prefill=predict(decoder.graph(prompt_tokens - cached_tokens, cached_tokens), compute, **conditions),
        decode=passes[middle],
        positions=list(passes),
        times_ms=[plan.latency_ms for plan in passes.values()],
        cached_tokens=cached_tokens,
    )
