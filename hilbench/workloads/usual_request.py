"""The request that a model file gets when there is no scenario to say."""

import contextlib
from pathlib import Path

from hilbench.errors import InputError
from hilbench.formats import load_decoder
from hilbench.workloads.generating import DECODER_SUFFIXES, GENERATED_TOKENS, PROMPT_TOKENS

_ROOMY = 1 << 30  # the context of a model that states none


def usual_request(model: Path, prompt: int | None, generated: int | None) -> tuple[int, int] | None:
    """The lengths of the prompt and the answer, or None for a model that is no decoder.

    Those that are not given are the usual ones, or as much of them as the model's context holds.
    """
    context = context_of(model)
    if not (context or prompt or generated):
        return None
    context = context or _ROOMY
    prompt = prompt or min(PROMPT_TOKENS, max(context - (generated or context // 3), 1))
    return prompt, generated or min(GENERATED_TOKENS, max(context - prompt, 1))


def context_of(model: Path) -> int | None:
    """In tokens, or None for a model that is no decoder. What is wrong with a file is left for its runtime to say."""
    suffix = model.suffix.lower()
    with contextlib.suppress(InputError):
        if suffix == ".onnx":  # as the runners read it, which takes no extra and no time
            from hilbench.workloads.onnxruntime.decoder import read_decoder

            return read_decoder(model).context
        if suffix in (".gguf", ".yaml", ".yml") and (decoder := load_decoder(model)):
            return decoder.context_length or _ROOMY
    return _ROOMY if suffix in DECODER_SUFFIXES else None
