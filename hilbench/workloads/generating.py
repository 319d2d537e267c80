"""Which workloads generate tokens, and how many."""

from collections.abc import Iterator
from typing import NamedTuple

from hilbench.scenario.workload import Workload

# A short question and a short answer. Eleven such requests bound the next token's P99.
PROMPT_TOKENS, GENERATED_TOKENS = 128, 64

DECODER_SUFFIXES = (".gguf", ".litertlm")  # formats that hold nothing else


class Lengths(NamedTuple):
    """Of a request, as the scenario gives them. None is left to the runtime."""

    prompt: int | None
    generated: int | None
    is_prompt_cached: bool = False

    @property
    def read(self) -> int | None:
        """Of a cached prompt only the last token is read again, for its logits."""
        return 1 if self.is_prompt_cached else self.prompt

    def or_usual(self) -> tuple[int, int]:
        return self.prompt or PROMPT_TOKENS, self.generated or GENERATED_TOKENS


def request_lengths(workload: Workload) -> tuple[int, int]:
    """Of the prompt and the answer, for a runtime that generates."""
    return Lengths(workload.prompt_tokens, workload.generated_tokens).or_usual()


def context_problems(workload: Workload, context: int | None) -> Iterator[tuple[str, str]]:
    """A request that is too long for the model, under the key of its longer part."""
    prompt, generated = request_lengths(workload)
    if workload.model and context and prompt + generated > context:
        is_prompt_longer = (workload.prompt_tokens or 0) > (workload.generated_tokens or 0)
        yield (
            "prompt_tokens" if is_prompt_longer else "generated_tokens",
            f"{workload.model.name} has a context of {context:,} tokens, "
            f"too few for {prompt:,} in the prompt and {generated:,} generated",
        )


def asked_lengths(workload: Workload) -> Lengths | None:
    """None for a workload that does not generate."""
    lengths = Lengths(workload.prompt_tokens, workload.generated_tokens, workload.prompt_cache)
    is_decoder = workload.model and workload.model.suffix.lower() in DECODER_SUFFIXES
    return lengths if any(lengths) or is_decoder else None
