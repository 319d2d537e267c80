"""The reports' answer to "Why is P99 high?"."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from hilbench.results.labels import counted, listed, one_line
from hilbench.results.records import CaseResult, Tail
from hilbench.results.samples import was_measured

TITLE = "Why is P99 high?"
MOST_CASES = 5


def tail_lines(cases: Sequence[CaseResult], labels: Sequence[str]) -> list[str]:
    """Nothing where every tail is short. Among many cases, the longest tails with a cause come first."""
    long = [
        (case.tail, (case.latency_ms.p99 or 0) / case.latency_ms.p50, label)
        for case, label in zip(cases, labels, strict=True)
        if case.tail and case.tail.verdict != "short" and case.latency_ms.p50 and was_measured(case)
        # A decoder's requests are nearly always too few, and the reports show its tokens instead.
        if not (case.tokens and case.tail.verdict == "too-few")
    ]
    explained = sorted((each for each in long if each[0].causes), key=lambda each: -each[1])
    lines = [
        f"{label}: " * (len(cases) > 1) + f"P99 is {ratio:.1f} times P50. " + " ".join(_causes(tail))
        for tail, ratio, label in explained[:MOST_CASES]
    ]
    if left_out := len(explained[MOST_CASES:]):
        lines.append(f"A report of one case shows the causes in {counted(left_out, 'more case')}.")
    unexplained: dict[str, list[str]] = defaultdict(list)
    for tail, _, label in long:
        if not tail.causes:
            unexplained[_no_cause(tail)].append(label)
    lines += [
        text if len(own) == len(cases) else f"{listed(own)}: {text}" for text, own in unexplained.items()
    ]
    if explained:
        lines.append("These go together with slowness, which is association and not proof.")
    return list(map(one_line, lines))


def _causes(tail: Tail) -> Iterator[str]:
    for cause in tail.causes:
        yield (
            f"{cause.slow_with:,} of the {cause.slow:,} slowest calls {cause.description}, "
            f"against {cause.typical_with:,} of {cause.typical:,} typical ones."
        )
    if tail.calls_per_reading >= 1.5:
        yield f"Calls that shared a reading, {tail.calls_per_reading:.0f} on average, count as one."
    if tail.thinned:
        yield "The counts are of a random part of the run."


def _no_cause(tail: Tail) -> str:
    if tail.verdict == "too-few":
        return "No cause seen: there are too few calls to compare."
    return "No cause seen." + f" Unobserved: {', '.join(tail.unobserved)}." * bool(tail.unobserved)
