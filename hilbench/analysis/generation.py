"""A decoder's figures from the times of its tokens, and whether its requests were the ones asked for."""

import math
from collections.abc import Iterator

import numpy as np

from hilbench.analysis.stats import has_upper_bound, round_sizes_of, samples_needed, shortfall, summarize
from hilbench.analysis.token_tail import token_tail_of
from hilbench.results.findings import finding
from hilbench.results.records import Finding, Tokens
from hilbench.results.samples import Integers
from hilbench.results.tokens import TokenTimes
from hilbench.workloads.generating import Lengths


def tokens_of(times: TokenTimes) -> Tokens:
    """A rate is all tokens over all their time, so a stall counts in it for as long as it lasted."""
    first, later = times.first, times.next
    prompt_tokens = int(np.median(first.prompt_tokens))
    # One token is all that is read of a cached prompt, and takes a step of decoding.
    prefilled = int(first.prompt_tokens.sum()) if prompt_tokens > 1 else 0
    next_ms = summarize(later.latency_ms, round_sizes=round_sizes_of(later.round))
    return Tokens(
        prompt_tokens=prompt_tokens,
        generated_tokens=int(np.median(np.bincount(times.request))),
        first_ms=summarize(first.latency_ms, round_sizes=round_sizes_of(first.round)),
        next_ms=next_ms,
        prefill_per_s=_per_second(prefilled, first.duration_ns),
        decode_per_s=_per_second(len(later), later.duration_ns),
        tail=token_tail_of(times, next_ms),
    )


def _per_second(tokens: int, durations_ns: Integers) -> float | None:
    total_ns = int(durations_ns.sum())
    return 1e9 * tokens / total_ns if tokens and total_ns else None


def requests_needed(generated_tokens: int) -> int:
    """The fewest that bound the first token's P50 and the next token's P99."""
    later = generated_tokens - 1
    return max(samples_needed(50), math.ceil(samples_needed(99) / later) if later else 0)


def length_findings(times: TokenTimes | None, requests: int, asked: Lengths) -> Iterator[Finding]:
    """Figures of other lengths are no answer: a short prompt is read sooner, and early tokens are quicker."""
    timed = len(times.first) if times else 0
    if timed < requests:
        message = f"{requests - timed} of {requests} requests came without usable times for their tokens."
        yield finding("wrong-length", message, requests=requests - timed)
    if not times:
        return
    counts = {
        "read a prompt of": (times.first.prompt_tokens, asked.read),
        "generated": (np.bincount(times.request), asked.generated),
    }
    for did, (lengths, wanted) in counts.items():
        if wanted and len(others := lengths[lengths != wanted]):
            span = " to ".join(map(str, sorted({int(others.min()), int(others.max())})))
            message = f"{len(others)} of {timed} requests {did} {span} tokens, and {wanted} were asked for."
            yield finding("wrong-length", message, requests=len(others), asked=wanted)


def token_findings(tokens: Tokens) -> Iterator[Finding]:
    """In place of those on a case's samples. Nobody waits for the 662 requests that a P99 of theirs needs."""
    needs = {
        "the first token's P50": (tokens.first_ms, "p50", "requests"),
        "the next token's P99": (tokens.next_ms, "p99", "tokens"),
    }
    short = [
        f"{figure} {shortfall(latency, name, things)}"
        for figure, (latency, name, things) in needs.items()
        if latency.n and not has_upper_bound(latency, name)
    ]
    if short:
        yield finding("few-samples", f"For an upper bound, {'; '.join(short)}.", n=tokens.first_ms.n)
    if count := tokens.next_ms.outliers:
        yield finding(
            "outliers", f"{count} of {tokens.next_ms.n} tokens lie far from the median.", count=count
        )
