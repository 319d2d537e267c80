"""How to drive a decoder. The host makes this plan, and each runner only follows it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

LENGTH = -1  # in a shape: the tokens of this step, or for the mask all tokens so far


@dataclass(frozen=True)
class Feed:
    """What one input is given in each step. c/ort_decoder.c has the same roles.

    tokens      the step's tokens
    positions   their positions, from 0
    mask        a 1 for every token so far
    zeros, ones
    has_past    false in the first step, and then true
    cache       zeros of `shape` in the first step, and then the last step's output `present`
    buffer      one tensor of `shape` that is also the output `present`, so that the model writes in place
    """

    name: str
    role: str
    dtype: str
    shape: tuple[int, ...]
    present: str = ""


@dataclass(frozen=True)
class FeedingPlan:
    feeds: tuple[Feed, ...]
    logits: str
    prompt_tokens: int
    generated_tokens: int
    prefill_step: int  # how many of the prompt's tokens one step takes

    @classmethod
    def of(cls, fields: dict[str, Any]) -> FeedingPlan:
        """From `dataclasses.asdict`, by way of JSON."""
        return cls(**{**fields, "feeds": tuple(Feed(**feed) for feed in fields["feeds"])})
