"""Why the next token's P99 is high, with each cause planted."""

import numpy as np
import pytest

from hilbench.analysis.generation import tokens_of
from hilbench.analysis.stats import summarize
from hilbench.report.tail import tail_lines
from hilbench.results.records import CaseResult
from hilbench.results.tokens import TokenTimes
from tests.report.synthetic import PHONE

REQUEST, POSITION = np.repeat(np.arange(11), 64), np.tile(np.arange(1, 65), 11)


def slowed(factor, seed=0):
    noise = np.random.default_rng(seed).lognormal(0, 0.02, len(POSITION))
    durations_ns = (np.where(POSITION == 1, 8e8, 4e7 * factor) * noise).astype(np.int64)
    ones = np.ones_like(POSITION)
    return tokens_of(TokenTimes(ones, 128 * ones, POSITION, 0 * ones, durations_ns.cumsum(), durations_ns))


@pytest.mark.parametrize(
    ("factor", "kind", "words"),
    [
        (
            1 + (POSITION <= 3),
            "after-prompt",
            "22 of the 22 slowest tokens came within 7 tokens of the first",
        ),
        (1 + POSITION / 64, "late-position", "slowest tokens came in the last quarter of their answer"),
        (1 + (REQUEST == 4) * (POSITION % 2), "one-request", "31 of the 31 slowest tokens came in request 5"),
    ],
)
def test_the_place_of_the_slow_tokens_is_named(factor, kind, words):
    tokens = slowed(factor)
    assert [cause.kind for cause in tokens.tail.causes] == [kind]
    case = CaseResult(
        id="1", name="chat", device=PHONE, status="valid", tokens=tokens, latency_ms=summarize(np.ones(11))
    )
    line = tail_lines([case], ["chat"])[0]
    assert line.startswith("The next token's P99 is ") and words in line


def test_slow_tokens_at_random_places_get_no_cause():
    for seed in range(10):
        is_slow = np.random.default_rng(seed).random(len(POSITION)) < 0.04
        assert slowed(1 + is_slow, seed).tail.verdict == "no-cause"
    assert slowed(1).tail.verdict == "short"
