"""The reports' answer to "Why is P99 high?"."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hilbench.report.naming import about, once_each
from hilbench.results.figures import by_stream
from hilbench.results.labels import counted, one_line
from hilbench.results.records import CaseResult, Latency, Tail
from hilbench.results.samples import was_measured

TITLE = "Why is P99 high?"
MOST_CASES = 5


class _LongTail(NamedTuple):
    tail: Tail
    ratio: float  # of P99 to P50
    label: str
    figure: str = "P99"
    timed: str = "calls"


def _long_tails(case: CaseResult, label: str) -> Iterator[_LongTail]:
    def if_long(tail: Tail | None, times: Latency, *words: str) -> Iterator[_LongTail]:
        if tail and tail.verdict in ("associated", "no-cause") and times.p50:
            yield _LongTail(tail, (times.p99 or 0) / times.p50, label, *words)

    tokens = by_stream(case)[0][1].tokens
    if not tokens:
        yield from if_long(case.tail, case.latency_ms)
        return
    yield from if_long(tokens.tail, tokens.next_ms, "The next token's P99", "tokens")
    if case.tail and case.tail.causes:  # whole requests are nearly always too few to show any
        yield from if_long(case.tail, case.latency_ms, "A request's P99", "requests")


def tail_lines(cases: Sequence[CaseResult], labels: Sequence[str]) -> list[str]:
    """Nothing of a tail that is short or has too few calls. The longest tails with a cause come first."""
    long = [
        each
        for case, label in zip(cases, labels, strict=True)
        if was_measured(case)
        for each in _long_tails(case, label)
    ]
    explained = sorted((each for each in long if each.tail.causes), key=lambda each: -each.ratio)
    lines = []
    for each in explained[:MOST_CASES]:
        causes = " ".join(_causes(each.tail, each.timed))
        lines.append(
            about(f"{each.figure} is {each.ratio:.1f} times P50. {causes}", [each.label], len(cases))
        )
    if left_out := len(explained[MOST_CASES:]):
        lines.append(f"A report of one case shows the causes in {counted(left_out, 'more case')}.")
    with_cause = {each.label for each in explained}
    lines += once_each(
        ((each.label, _no_cause(each.tail)) for each in long if each.label not in with_cause), len(cases)
    )
    if explained:
        lines.append("These go together with slowness, which is association and not proof.")
    return list(map(one_line, lines))


def _causes(tail: Tail, timed: str) -> Iterator[str]:
    for cause in tail.causes:
        yield (
            f"{cause.slow_with:,} of the {cause.slow:,} slowest {timed} {cause.description}, "
            f"against {cause.typical_with:,} of {cause.typical:,} typical ones."
        )
    if tail.calls_per_reading >= 1.5:
        yield f"Calls that shared a reading, {tail.calls_per_reading:.0f} on average, count as one."
    if tail.thinned:
        yield "The counts are of a random part of the run."


def _no_cause(tail: Tail) -> str:
    return "No cause seen." + (f" Unobserved: {', '.join(tail.unobserved)}." if tail.unobserved else "")
