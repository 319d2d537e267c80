"""Saying which inputs were made up."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from hilbench.inputs.shapes import spelt
from hilbench.results.findings import finding
from hilbench.results.records import FedInput, Finding
from hilbench.workloads.runner.loop.made_up import RANDOM_BYTES, RANDOM_REALS

MAX_NAMED = 3  # of a row of inputs that were filled alike, such as a streaming model's states


def of_fed(inputs: Sequence[FedInput]) -> Iterator[Finding]:
    made_up = [each for each in inputs if each.source == "made up"]
    ones = list(dict.fromkeys(size for each in inputs for size in each.set_to_one))
    if not (made_up or ones):
        return
    parts = [
        f"{_named(list(alike))}: {content}" for content, alike in groupby(made_up, lambda each: each.content)
    ]
    sentences = [f"Inputs were made up. {'; '.join(parts)}."] if parts else []
    message = " ".join([*sentences, *_set_to_one(ones)])
    found = finding("made-up-inputs", message, inputs=[each.name for each in made_up], set_to_one=ones)
    # Noise in place of an image seldom changes the work, and so calls for nothing.
    is_noise = all(each.content in (RANDOM_REALS, RANDOM_BYTES) for each in made_up)
    yield found.model_copy(update={"advice": ""}) if is_noise else found


def of_program(executable: str, ones: Sequence[str] = ()) -> Finding:
    """For a stock program that is given no values."""
    message = " ".join([f"{executable} made up its own inputs.", *_set_to_one(ones)])
    return finding("made-up-inputs", message, set_to_one=list(ones))


def _named(inputs: Sequence[FedInput]) -> str:
    names = [f"{each.name} ({spelt(each.shape)})" if each.shape else each.name for each in inputs]
    return ", ".join(names[:MAX_NAMED]) + (f" and {len(names) - MAX_NAMED} more" if names[MAX_NAMED:] else "")


def _set_to_one(sizes: Sequence[str]) -> list[str]:
    more = f" and {len(sizes) - MAX_NAMED} more" if sizes[MAX_NAMED:] else ""
    return [f"Set to 1, for want of a shape: {', '.join(sizes[:MAX_NAMED])}{more}."] if sizes else []
