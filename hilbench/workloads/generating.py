"""Which workloads generate tokens, and how many."""

from typing import NamedTuple

from hilbench.scenario.workload import Workload

# A short question and a short answer. Eleven such requests bound the next token's P99.
PROMPT_TOKENS, GENERATED_TOKENS = 128, 64

DECODER_SUFFIXES = (".gguf", ".litertlm")  # formats that hold nothing else


class Lengths(NamedTuple):
    """Of a request, as the scenario gives them. None is left to the runtime."""

    prompt: int | None
    generated: int | None


def asked_lengths(workload: Workload) -> Lengths | None:
    """None for a workload that does not generate."""
    lengths = Lengths(workload.prompt_tokens, workload.generated_tokens)
    is_decoder = workload.model and workload.model.suffix.lower() in DECODER_SUFFIXES
    return lengths if any(lengths) or (is_decoder and workload.runtime != "command") else None
