"""A case's tokens.csv: a row for each generated token. A case that generates nothing has no such file."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hilbench.errors import InputError
from hilbench.results.records import CaseResult, Latency, StreamResult
from hilbench.results.samples import PHASE_WORDS, Integers, read_columns, was_measured
from hilbench.results.telemetry import Mask, Values

if TYPE_CHECKING:
    from hilbench.results.folder import Run

TOKENS = "tokens.csv"

# A token takes from the one before it to its own end, and the first from the start of its request.
# `queued_ns` is how long a paced request waited to start, and is 0 for any token but its first.
TOKEN_COLUMNS = {
    "round": np.int16,
    "attempt": np.int16,
    "stream": np.int8,
    "phase": np.bool_,
    "prompt_tokens": np.int32,
    "position": np.int32,
    "queued_ns": np.int64,
    "start_ns": np.int64,
    "duration_ns": np.int64,
}


@dataclass(frozen=True)
class TokenTimes:
    """One entry for each measured token of one stream, in order. A request's first has the position 1."""

    round: Integers
    prompt_tokens: Integers
    position: Integers
    queued_ns: Integers
    start_ns: Integers
    duration_ns: Integers

    def __len__(self) -> int:
        return len(self.round)

    @classmethod
    def joined(cls, parts: Iterable["TokenTimes"]) -> "TokenTimes":
        return cls(*np.concatenate([part.columns() for part in parts], axis=1))

    def columns(self) -> list[Integers]:
        return [getattr(self, field.name) for field in fields(self)]

    def where(self, keep: Mask) -> "TokenTimes":
        return TokenTimes(*(column[keep] for column in self.columns()))

    @property
    def first(self) -> "TokenTimes":
        """Each request's first token, which waits for the prompt to be read."""
        return self.where(self.position == 1)

    @property
    def next(self) -> "TokenTimes":
        return self.where(self.position > 1)

    @property
    def request(self) -> Integers:
        """For each token, the place of its request, from 0."""
        places: Integers = np.cumsum(self.position == 1) - 1
        return places

    @property
    def latency_ms(self) -> Values:
        return (self.queued_ns + self.duration_ns) / 1e6


def step_ms(result: CaseResult | StreamResult) -> Latency:
    """The time from one answer to the next: between a decoder's tokens, or else of a call."""
    tokens = (
        result.tokens if isinstance(result, StreamResult) or not result.streams else result.streams[0].tokens
    )
    return tokens.next_ms if tokens and tokens.next_ms.n else result.latency_ms


def read_tokens(run: "Run", case: CaseResult) -> Mapping[int, TokenTimes]:
    """By stream, for those that generated."""
    return checked_tokens(run.case_folder(case), case)


def checked_tokens(case_folder: Path, case: CaseResult) -> Mapping[int, TokenTimes]:
    """Raises unless they are the ones that the case's figures were taken from."""
    if case.tokens and case.tokens.first_ms.source == "program":  # a log's totals
        return {}
    figures = [stream.tokens for stream in case.streams] or [case.tokens]
    # A case that ended early has rows that no figure counts.
    if not (any(figures) and was_measured(case)):
        return {}
    path = case_folder / TOKENS
    columns = read_columns(path, TOKEN_COLUMNS, np.int64, b"-1", PHASE_WORDS)
    every = TokenTimes(*(columns[field.name] for field in fields(TokenTimes)))
    if (every.position < 1).any() or any((column < 0).any() for column in every.columns()):
        raise InputError(f"{path} is damaged: a token has no position or no time")
    by_stream = {}
    for stream, stored in enumerate(figures):
        if stored:
            own = by_stream[stream] = every.where(~columns["phase"] & (columns["stream"] == stream))
            _check(path, "first", own.first.latency_ms, stored.first_ms)
            _check(path, "next", own.next.latency_ms, stored.next_ms)
    return by_stream


def _check(path: Path, which: str, times_ms: Values, stored: Latency) -> None:
    if len(times_ms) != (stored.n or 0):
        raise InputError(f"{path} is damaged: it has {len(times_ms)} of the case's {stored.n} {which} tokens")
    if stored.mean and not math.isclose(times_ms.mean(), stored.mean, rel_tol=1e-9):
        raise InputError(
            f"{path} is damaged: its {which} tokens' mean is {times_ms.mean():.9g} ms, "
            f"and the case's {stored.mean:.9g} ms"
        )
