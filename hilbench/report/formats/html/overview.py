"""The pictures that set a run's cases against each other."""

from collections.abc import Iterator, Sequence

from hilbench.report.formats.html import distributions, prediction, sweeps
from hilbench.report.formats.html.canvas import Picture
from hilbench.results.records import CaseResult
from hilbench.results.tokens import step_ms

_PLAIN = "Latency"


def pictures(
    cases: Sequence[CaseResult], rows: Sequence[distributions.Distribution], all_rows: int
) -> Iterator[Picture]:
    views = _views(cases)
    halves = [
        Picture(f"{what} against {key}", svg, False)
        for what, own in views.items()
        for key, svg in sweeps.curves(own)
    ]
    if scatter := prediction.against_measured(cases):
        labels = dict.fromkeys(case.prediction["label"] for case in cases if case.prediction)
        halves.append(Picture(f"Measured against predicted ({', '.join(labels)})", scatter, False))
    yield from halves
    what, cases = next(iter(views.items()))
    if heat_map := sweeps.heat_map(cases, has_neighbour=len(halves) % 2 == 1):
        has_means = any(case.latency_ms.mean and not case.latency_ms.p50 for case in cases)
        figure = "P50, or else the mean," if has_means else "P50" if what == _PLAIN else f"{what}, P50"
        yield Picture(f"{figure} in milliseconds", *heat_map)
    if len(rows) > 1:
        part = f" of {len(rows)} of the {all_rows:,} cases" if len(rows) < all_rows else ""
        yield Picture(f"Distributions{part}", distributions.draw(rows), True)


def _views(cases: Sequence[CaseResult]) -> dict[str, Sequence[CaseResult]]:
    """The cases with each time that is worth a picture as their latency, by its name. A request's is not."""
    timed = [case for case in cases if case.latency_ms.source]
    if not any(case.tokens for case in timed):
        return {_PLAIN: cases}
    steps = [
        case.model_copy(
            update={
                "latency_ms": step_ms(case),
                "streams": [each.model_copy(update={"latency_ms": step_ms(each)}) for each in case.streams],
            }
        )
        for case in timed
    ]
    if not all(case.tokens and not case.streams for case in timed):
        return {"A call or a next token": steps}
    firsts = [case.model_copy(update={"latency_ms": case.tokens and case.tokens.first_ms}) for case in timed]
    decodes = all(case.tokens and case.tokens.next_ms.n for case in timed)
    return ({"The next token": steps} if decodes else {}) | {"The first token": firsts}
